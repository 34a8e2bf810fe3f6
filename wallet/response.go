package wallet

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/plainjson"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// CodeReceiptNotWritten is a delivery that the ledger could not record.
const CodeReceiptNotWritten fault.Code = "receipt_write_failed"

// MaxUnpaidBody is the most that [Response.Collect] reads of a free response.
const MaxUnpaidBody = 64 << 20

// A Summary is all that there is to say of a response but its body.
type Summary struct {
	Wallet      string `json:"wallet"`
	Status      int    `json:"status"`
	ResourceURL string `json:"resourceUrl,omitempty"`
	// Location is the header of that name, which may be where a job's result will be.
	Location string `json:"location,omitempty"`
	// Payment is nil, and Receipt empty, if the response cost nothing.
	Payment *Payment `json:"payment"`
	Receipt string   `json:"receipt,omitempty"`
	// Outcome is set if a sign-in was enough.
	Outcome receipts.Outcome `json:"outcome,omitempty"`
	// Replayed marks the stored answer to an earlier call.
	Replayed bool `json:"replayed,omitempty"`
	// Repeated marks an answer that an earlier call's signature paid for.
	Repeated bool `json:"repeated,omitempty"`
	// PreviousReceipt is an earlier try at this purchase that was never delivered.
	PreviousReceipt string  `json:"previousReceipt,omitempty"`
	DryRun          *DryRun `json:"dryRun,omitempty"`
	// Verification is that of a listed API, and ExpectedRequest is what it
	// takes, given when it has refused the request.
	Verification    string           `json:"verification,omitempty"`
	ExpectedRequest *ExpectedRequest `json:"expectedRequest,omitempty"`
}

// A Payment is what a response cost.
type Payment struct {
	receipts.ReceiptQuote
	// State is paid, unless the chain has since shown that the seller never took the money.
	State receipts.State `json:"state"`
	// Transaction is the seller's word until Confirmed says that the chain agrees.
	Transaction chain.Hash `json:"transaction,omitzero"`
	Confirmed   bool       `json:"confirmed"`
	// Settlement is the seller's own account of it, with a link to an explorer.
	Settlement map[string]json.RawMessage `json:"settlement"`
	Proof      *string                    `json:"proof"`
}

// A Response is a seller's answer, whose body is read as it arrives.
//
// The wallet has to know whether a paid body reached whoever asked for it. Call
// [Response.Delivered] once it has. If [Response.Close] comes first, the body is
// stored and the same request gets it without paying again.
type Response struct {
	Summary
	Header http.Header
	Body   io.Reader

	preview int64
	// stored is set if the body is read from disk, and keep if it is neither
	// there nor kept by a flight.
	stored *receipts.Stored
	keep   func(io.Reader) (id string, err error)

	// whole is a body that Collect read to its end and that is stored nowhere.
	whole  []byte
	recall func(whole []byte) error

	once sync.Once
	end  func(delivered bool) error
	err  error
}

// Delivered records that the caller has what it asked for, and closes the
// response. The next identical request is a new purchase.
func (r *Response) Delivered() error { return r.finish(true) }

// Recall takes back Delivered, for a collected response that its caller turns
// out to have dropped. The same request then gets it without paying again.
func (r *Response) Recall() error {
	if r.recall == nil {
		return nil
	}
	return r.recall(r.whole)
}

// Close releases the response. After Delivered it does nothing.
func (r *Response) Close() error { return r.finish(false) }

func (r *Response) finish(delivered bool) error {
	r.once.Do(func() {
		if r.end == nil {
			return
		}
		if err := r.end(delivered); err != nil && r.Receipt != "" {
			r.err = fault.New(CodeReceiptNotWritten, "The payment stays counted, but its outcome could not be recorded. %w", err).
				WithReceipt(r.Receipt).WithNext("vapi pay --resume %s", r.Receipt)
		}
	})
	return r.err
}

// A Result is a response that has been read.
type Result struct {
	Summary
	Content
}

// Collect reads the body. If the request set a Preview, a longer body is
// stored and only its start returned. It does not close the response.
func (r *Response) Collect() (Result, error) {
	content, err := r.collect()
	if err != nil && r.Receipt != "" && content.BodyBytes > 0 {
		err = fault.From(err).With("body", content.Body) // it was paid for, so its start is better than nothing
	}
	return Result{r.Summary, content}, err
}

func (r *Response) collect() (Content, error) {
	if r.preview <= 0 {
		body, err := io.ReadAll(r.Body)
		r.whole = body
		return contentOf(body, r.Header, int64(len(body))), err
	}
	start, err := io.ReadAll(io.LimitReader(r.Body, r.preview+1))
	content := contentOf(start, r.Header, r.preview)
	if err != nil || !content.Truncated {
		r.whole = start
		return content, err
	}
	content.ResponseID = r.Receipt
	rest := &counter{Reader: r.Body}
	switch {
	case r.stored != nil:
		rest.n = r.stored.Body.Size() - content.BodyBytes
	case r.keep != nil:
		content.ResponseID, err = r.keep(io.MultiReader(bytes.NewReader(start), rest))
	default:
		_, err = io.Copy(io.Discard, rest)
	}
	content.BodyBytes += rest.n
	return content, err
}

type counter struct {
	io.Reader
	n int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.n += int64(n)
	return n, err
}

func (c *call) unpaidResponse(resp *http.Response, h hop) *Response {
	keep := func(body io.Reader) (string, error) {
		id := store.NewID(clock.Now())
		spool := c.ledger.Responses.Spool(id, receipts.Head{Payer: c.account.Address, Token: c.caller.Origin.Token, Status: resp.StatusCode, Header: resp.Header})
		defer spool.Close()
		if _, err := io.Copy(spool, io.LimitReader(body, MaxUnpaidBody+1)); err != nil {
			return "", err
		}
		if spool.Size() > MaxUnpaidBody {
			return "", fault.New(netguard.TooLarge, "%s answered with over %d MiB. Nothing was paid; `vapi pay` streams a body of any size.", h.host(), MaxUnpaidBody>>20)
		}
		return id, spool.Keep()
	}
	return &Response{
		Summary: Summary{Wallet: c.account.Name, Status: resp.StatusCode, ResourceURL: h.url.String(), Location: locationOf(resp.Header, h.url.String())},
		Header:  resp.Header, Body: unpaidBody{resp.Body, h}, preview: c.Preview, keep: keep,
		end: func(bool) error { return resp.Body.Close() },
	}
}

// An unpaidBody says of a failed read that it cost nothing.
type unpaidBody struct {
	source io.Reader
	hop    hop
}

func (b unpaidBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.hop.failed(err)
	}
	return n, err
}

// paidResponse describes what an entry bought. It has no body yet.
func paidResponse(account string, e receipts.Entry, network chain.Network, header http.Header) *Response {
	p := &Payment{ReceiptQuote: e.Quote(), State: e.State, Transaction: e.Transaction, Confirmed: e.Confirmed && e.State == receipts.Paid}
	_ = json.Unmarshal(e.Reply.Evidence, &p.Settlement) // there may be none
	delete(p.Settlement, "explorerUrl")                 // a link that we show is ours
	if link := network.TxURL(e.Transaction); p.Settlement != nil && link != "" && e.Transaction != (chain.Hash{}) {
		p.Settlement["explorerUrl"] = plainjson.Of(link)
	}
	if proof := header.Get("X-Vapi-Payment-Proof"); proof != "" {
		p.Proof = &proof
	}
	return &Response{Header: header, Summary: Summary{
		Wallet: account, Status: e.Reply.Status, ResourceURL: e.URL, Location: locationOf(header, e.URL), Payment: p, Receipt: e.ID,
		Repeated: e.Abandoned, PreviousReceipt: e.Follows,
	}}
}

// replay returns the entry's stored answer, or nil if there is none.
func (w *Wallet) replay(account string, e receipts.Entry, preview int64) (*Response, error) {
	stored, err := w.ledger.Responses.Open(e.ID)
	if stored == nil {
		return nil, err
	}
	network, _ := w.networkOf(e) // without it, a result only lacks its link to an explorer
	r := paidResponse(account, e.Hearing(receipts.Reply{Status: stored.Status}), network, stored.Header)
	r.Replayed, r.Repeated = true, true
	r.Body, r.stored, r.preview = stored.Body, stored, preview
	if !e.Delivered {
		r.recall = func([]byte) error { return w.ledger.Recall(e.ID, stored.Head, nil) }
	}
	r.end = func(delivered bool) error {
		_ = stored.Close()
		if !delivered || e.Delivered {
			return nil
		}
		return w.ledger.Deliver(e.ID, stored.Status)
	}
	return r, nil
}
