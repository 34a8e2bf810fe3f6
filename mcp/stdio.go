package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vapi/vapi/internal/plainjson"
)

// Serve answers one client on a pair of streams. When in ends it finishes the
// calls under way and returns. When ctx ends it cancels them.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	c := &stream{out: out, incoming: make(chan jsonrpc.Message), byID: map[jsonrpc.ID]*exchange{}, byExtra: map[*sdk.RequestExtra]*exchange{}}
	c.open, c.close = context.WithCancel(ctx)
	c.listening, c.hangUp = context.WithCancel(c.open)
	defer c.abandon()
	session, err := s.sdk.Connect(context.WithValue(ctx, courierKey{}, c), c, nil)
	if err != nil {
		return err
	}
	go c.receive(in)

	ended := make(chan error, 1)
	go func() { ended <- session.Wait() }()
	<-c.open.Done()
	select {
	case <-ended:
	case <-time.After(time.Second): // a write to a client that has stopped reading
	}
	return nil
}

// A stream is newline-delimited JSON-RPC. The SDK's own cannot say whether an
// answer was written, drops those under way when its input ends, and ends the
// session at one bad line.
type stream struct {
	open      context.Context
	close     context.CancelFunc
	listening context.Context // until the client closes its end
	hangUp    context.CancelFunc
	incoming  chan jsonrpc.Message

	writing sync.Mutex
	out     io.Writer
	// recording is shared from before a repeat's answer is written until its
	// delivery is on disk.
	recording sync.RWMutex

	mu         sync.Mutex
	byID       map[jsonrpc.ID]*exchange
	byExtra    map[*sdk.RequestExtra]*exchange
	unanswered sync.WaitGroup
	// recent are the latest answers, for a cancellation that crosses one.
	recent []*exchange
}

// A client drops the answer to a call that it has cancelled. One that cancels
// later than crossingTime after the answer is only tidying up.
const (
	crossingTime    = time.Second
	crossingAnswers = 64
)

// An exchange is a request that has yet to be answered.
type exchange struct {
	outbox
	id jsonrpc.ID
	// answered frees the id, which the client may use again as soon as it has read the answer.
	answered   bool
	answeredAt time.Time
	// cancelled means that the client wants no answer.
	cancelled atomic.Bool
	// extra travels with the request to its handler, which is not told the id.
	extra sdk.RequestExtra
	batch *batch
}

// A batch is requests that came on one line, and are answered on one.
type batch struct {
	exchanges []*exchange
	answers   []json.RawMessage
}

func (c *stream) Connect(context.Context) (sdk.Connection, error) { return c, nil }
func (c *stream) SessionID() string                               { return "" }

func (c *stream) Close() error {
	c.close()
	return nil
}

func (c *stream) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-c.incoming:
		return message, nil
	case <-c.open.Done():
		return nil, io.EOF
	}
}

func (c *stream) receive(in io.Reader) {
	defer c.close()
	for line, err := range lines(in) {
		var messages []jsonrpc.Message
		var batched bool
		if err == nil {
			messages, batched, err = decodeLine(line)
		}
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
			_ = c.send(refusalOf(refusal)) // a failed write has closed the stream
		}
		for _, message := range c.admit(messages, batched) {
			select {
			case c.incoming <- message:
			case <-c.open.Done():
				return
			}
		}
	}
	c.hangUp()
	c.unanswered.Wait()
}

// admit notes the requests among messages, and drops one whose id is in use.
func (c *stream) admit(messages []jsonrpc.Message, batched bool) []jsonrpc.Message {
	var group *batch
	if batched {
		group = &batch{}
	}
	admitted := messages[:0]
	for _, message := range messages {
		req, ok := message.(*jsonrpc.Request)
		switch {
		case !ok || req.Method == "subscriptions/listen": // which ends only with the session
		case req.IsCall() && !c.expect(req, group):
			continue
		case req.Method == "notifications/cancelled":
			c.cancelled(req.Params)
		}
		admitted = append(admitted, message)
	}
	return admitted
}

func (c *stream) expect(req *jsonrpc.Request, group *batch) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if x := c.byID[req.ID]; x != nil && !x.answered {
		return false
	}
	x := &exchange{id: req.ID, batch: group}
	if group != nil {
		group.exchanges = append(group.exchanges, x)
	}
	req.Extra, c.byID[req.ID], c.byExtra[&x.extra] = &x.extra, x, x
	c.unanswered.Add(1)
	return true
}

// cancelled notes that the client will ignore an answer, even one that is
// being written or just was.
func (c *stream) cancelled(params json.RawMessage) {
	var p sdk.CancelledParams
	_ = json.Unmarshal(params, &p) // without an id it matches nothing
	id, _ := jsonrpc.MakeID(p.RequestID)
	c.mu.Lock()
	x := c.byID[id]
	for _, written := range slices.Backward(c.recent) {
		if x == nil && written.id == id && time.Since(written.answeredAt) < crossingTime {
			x = written
		}
	}
	c.mu.Unlock()
	if x != nil {
		x.cancelled.Store(true)
		x.withdraw()
	}
}

func (c *stream) outboxFor(req *sdk.CallToolRequest) *outbox {
	c.mu.Lock()
	defer c.mu.Unlock()
	if x := c.byExtra[req.Extra]; x != nil {
		return &x.outbox
	}
	return nil
}

func (c *stream) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := encodeMessage(message)
	if err != nil {
		return err
	}
	response, ok := message.(*jsonrpc.Response)
	if !ok {
		return c.send(line)
	}
	line, answered := c.gather(response.ID, line)
	if line == nil {
		return nil
	}
	if slices.ContainsFunc(answered, (*exchange).endsARepeat) {
		c.recording.RLock()
		defer c.recording.RUnlock()
	}
	// A client that has closed its end may be on its way out, and not reading.
	listening := c.listening.Err() == nil
	if len(answered) != 1 || !answered[0].cancelled.Load() {
		err = c.send(line)
	}
	for _, x := range answered {
		x.settle(listening && err == nil)
		c.forget(x)
	}
	return err
}

// catchUp waits for deliveries that the client may have read already. Without
// that its next purchase could be taken for one more repeat.
func (c *stream) catchUp() {
	c.recording.Lock()
	defer c.recording.Unlock()
}

// gather returns the line to write for an answer, and the requests that it
// answers. There is none until the last answer of a batch.
func (c *stream) gather(id jsonrpc.ID, answer []byte) ([]byte, []*exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	x := c.byID[id]
	if x == nil {
		return answer, nil
	}
	if x.answered = true; x.batch == nil {
		return answer, []*exchange{x}
	}
	if x.batch.answers = append(x.batch.answers, answer); len(x.batch.answers) < len(x.batch.exchanges) {
		return nil, nil
	}
	line, _ := plainjson.Marshal(x.batch.answers) // each is JSON already
	return line, x.batch.exchanges
}

func (c *stream) send(line []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.out.Write(append(line, '\n'))
	if err != nil {
		c.close()
	}
	return err
}

func (c *stream) forget(x *exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byExtra[&x.extra] == nil {
		return
	}
	delete(c.byExtra, &x.extra)
	if c.byID[x.id] == x {
		delete(c.byID, x.id)
	}
	x.answeredAt = time.Now()
	c.recent = append(c.recent[max(len(c.recent)-crossingAnswers+1, 0):], x)
	c.unanswered.Done()
}

// abandon gives up the answers that were never written.
func (c *stream) abandon() {
	c.close()
	c.mu.Lock()
	left := slices.Collect(maps.Values(c.byExtra))
	c.mu.Unlock()
	for _, x := range left {
		x.settle(false)
		c.forget(x)
	}
}
