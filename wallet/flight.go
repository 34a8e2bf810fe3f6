package wallet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// recordAfter is how long a seller's answer waits to share a commit with its
// delivery. Most are delivered at once; a stream is recorded as it starts.
const recordAfter = 20 * time.Millisecond

// A flight is a request that carries a payment. It runs on a goroutine of its
// own, so that its outcome is recorded whatever becomes of the caller.
type flight struct {
	*call
	hop     hop
	network chain.Network
	attempt *receipts.Attempt
	// rechallenge is the seller's answer to the payment, if that was a new 402.
	rechallenge *x402.Challenge

	callerCtx context.Context
	ctx       context.Context // outlives the caller's
	abort     context.CancelCauseFunc

	answers  chan answer
	answered atomic.Bool
	body     *io.PipeReader
	pipe     *io.PipeWriter
	drained  atomic.Bool // the whole body has gone to the caller

	decide    sync.Once
	decided   chan struct{}
	delivered bool // set before decided is closed

	done   chan struct{}
	endErr error // set before done is closed
}

type answer struct {
	resp *Response
	err  error
}

func (c *call) newFlight(ctx context.Context, h hop, network chain.Network) *flight {
	f := &flight{call: c, hop: h, network: network, callerCtx: ctx,
		answers: make(chan answer, 1), decided: make(chan struct{}), done: make(chan struct{})}
	f.ctx, f.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	f.body, f.pipe = io.Pipe()
	return f
}

// awaited reports whether the caller is still there. Once it has a response,
// only closing that says otherwise: servers cancel a call as they finish it.
func (f *flight) awaited() bool {
	select {
	case <-f.decided:
		return f.delivered
	default:
		return f.answered.Load() || f.callerCtx.Err() == nil
	}
}

// fly sends the payment and waits, for as long as the caller does, for the
// seller's answer to begin.
func (f *flight) fly() (*Response, error) {
	f.flights.add(f)
	go func() {
		defer close(f.done)
		defer f.flights.remove(f)
		defer f.abort(nil)
		f.run()
	}()
	select {
	case a := <-f.answers:
		f.answered.Store(true)
		return a.resp, a.err
	case <-f.callerCtx.Done():
		_ = f.end(false) // with or without the record, the next call is a repeat
		return nil, stillRunning(f.attempt.Entry)
	}
}

// end takes the caller's last word, and returns once that is on disk.
func (f *flight) end(delivered bool) error {
	if f.conclude(delivered); !f.delivered {
		f.attempt.Leave()
	}
	_ = f.body.Close()
	if f.delivered {
		f.abort(errors.New("the caller took all that it wanted"))
	} else if !f.drained.Load() {
		time.AfterFunc(receipts.GuardTime, func() { f.abort(errors.New("it went on for an hour")) })
		return f.attempt.Abandon()
	}
	<-f.done
	return f.endErr
}

func (f *flight) conclude(delivered bool) {
	f.decide.Do(func() {
		f.delivered = delivered
		close(f.decided)
	})
}

func (f *flight) run() {
	e := f.attempt.Entry
	patience := cmp.Or(f.Timeout, min(max(e.Expiry().Sub(e.Time), defaultTimeout), MaxTimeout))
	started := time.Now()
	resp, err := f.exchange(f.ctx, f.hop, f.attempt.Signed, patience)
	crash.Point("pay-after-send")
	reply := receipts.Reply{Took: time.Since(started)}
	if err != nil {
		f.fail(reply, f.unanswered(err))
		return
	}
	defer resp.Body.Close()

	reply.Status = resp.StatusCode
	if s := x402.ParseSettlement(resp.Header); s != nil {
		reply.Settled = s.Success
		if evidence := []byte(f.redact(string(s.Raw))); json.Valid(evidence) {
			reply.Evidence = evidence
		}
		if s.Transaction != nil {
			reply.Transaction = *s.Transaction
		}
	}
	if !reply.Served() {
		f.fail(f.unserved(reply, resp))
		return
	}
	f.serve(reply, resp)
}

// redact strikes out all that the request carried and the ledger must not.
func (f *flight) redact(text string) string {
	_, secrets := credentials(f.hop.header)
	for i, value := range secrets {
		secrets[i] = value[strings.LastIndexByte(value, ' ')+1:] // without a scheme such as "Bearer"
	}
	const shortestSecret = 8 // striking out less would only garble the text
	secrets = slices.DeleteFunc(secrets, func(s string) bool { return len(s) < shortestSecret })
	return safetext.Redact(text, append(secrets, spendable(f.attempt.Signed)...)...)
}

func (f *flight) fail(reply receipts.Reply, failure *fault.Error) {
	f.conclude(false)
	reply.Error = receipts.Failure{Code: failure.Code, Message: failure.Error()}
	f.endErr = f.attempt.End(reply, false) // if this fails the entry stays open, as the error says
	f.answers <- answer{err: failure}
}

// serve streams a 2xx to the caller, and keeps it if the caller does not take it.
func (f *flight) serve(reply receipts.Reply, resp *http.Response) {
	e := f.attempt.Entry
	head := receipts.Head{Payer: e.Payer, Token: e.Origin.Token, Status: resp.StatusCode, Header: resp.Header.Clone()}
	spool := f.ledger.Responses.Spool(e.ID, head)
	defer spool.Close()

	recorded := make(chan struct{})
	record := time.AfterFunc(recordAfter, func() {
		defer close(recorded)
		_ = f.attempt.Record(reply) // the end records it again
	})
	stop := context.AfterFunc(f.callerCtx, func() { f.pipe.CloseWithError(stillRunning(e)) })
	defer stop()

	response := paidResponse(f.account.Name, e.Hearing(reply), f.network, resp.Header)
	response.Body, response.end, response.preview = f.body, f.end, f.Preview
	response.recall = func(whole []byte) error { return f.ledger.Recall(e.ID, head, whole) }
	f.answers <- answer{resp: response}

	failure := f.pump(spool, resp.Body)
	if failure == nil {
		failure = f.keepForLater(spool)
	}
	f.drained.Store(true)
	if failure == nil {
		_ = f.pipe.Close()
	} else {
		f.conclude(false)
	}
	<-f.decided
	crash.Point("pay-before-receipt")

	if !record.Stop() {
		<-recorded
	}
	if failure == nil && !f.delivered {
		failure = spool.Keep()
	}
	if failure != nil && !f.delivered {
		failure = f.unreadable(reply, failure)
		reply.Error = receipts.Failure{Code: CodeUnreadable, Message: failure.Error()}
	}
	f.endErr = f.attempt.End(reply, f.delivered)
	f.afterPayment(f.account, e)
	f.pipe.CloseWithError(failure)
}

// pump copies the body to the spool and to the caller, for as long as either
// takes it.
func (f *flight) pump(spool *receipts.Spool, body io.Reader) error {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	for {
		n, err := body.Read(buffer[:])
		if n > 0 {
			_, _ = spool.Write(buffer[:n])
			_, gone := f.pipe.Write(buffer[:n])
			if spool.Err() != nil && (gone != nil || f.previewed(spool)) {
				return spool.Err()
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func (f *flight) previewed(spool *receipts.Spool) bool {
	return f.Preview > 0 && spool.Size() > f.Preview
}

// keepForLater stores a body that may be asked for again although this caller
// takes it: to read on, by request id, or by a repeat that has joined the call.
func (f *flight) keepForLater(spool *receipts.Spool) error {
	switch {
	case f.previewed(spool):
		return spool.Keep()
	case f.RequestID != "" || f.attempt.Entry.Abandoned:
		_ = spool.Keep() // this caller has it all, and a later one pays nothing either way
	}
	return nil
}
