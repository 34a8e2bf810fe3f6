package mcp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vapi/vapi/wallet"
)

// A parcel reports what became of it.
type parcel chan string

func (p parcel) Delivered() error { p <- "delivered"; return nil }
func (p parcel) Close() error     { p <- "closed"; return nil }
func (p parcel) Recall() error    { p <- "recalled"; return nil }

func (p parcel) is(t *testing.T, want string) {
	t.Helper()
	synctest.Wait()
	got := "held"
	if len(p) > 0 {
		got = <-p
	}
	if got != want || len(p) > 0 {
		t.Fatalf("the parcel is %s, with %d more words, want %s", got, len(p), want)
	}
}

// shop returns a server whose tool "test.buy" holds a parcel, and then does work.
func shop(t *testing.T, work func(context.Context) error) (*Server, parcel) {
	p := make(parcel, 2)
	buy := Tool{Name: "test.buy", Handler: HandleRaw(json.RawMessage(`{"type":"object"}`), func(ctx context.Context, c *Call, _ json.RawMessage) (any, error) {
		c.Deliver(p)
		return struct{}{}, work(ctx)
	})}
	w, err := wallet.Open(wallet.Options{Home: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	return New(w, Options{Extra: func() []Tool { return []Tool{buy} }}), p
}

func atOnce(context.Context) error { return nil }

const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`

const buy = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"test.buy","_meta":{"progressToken":"p"}}}`

// A peer is a client whose pipes hold nothing, so that an answer is written
// only as it is read.
type peer struct {
	t      *testing.T
	in     *io.PipeWriter
	out    *io.PipeReader
	reader *bufio.Reader
	signal context.CancelFunc
}

func connect(t *testing.T, s *Server) *peer {
	serverIn, in := io.Pipe()
	out, serverOut := io.Pipe()
	ctx, signal := context.WithCancel(context.Background())
	p := &peer{t, in, out, bufio.NewReader(out), signal}
	done := make(chan error)
	go func() { done <- s.Serve(ctx, serverIn, serverOut) }()
	t.Cleanup(func() {
		if err := errors.Join(in.Close(), out.Close(), <-done); err != nil {
			t.Error(err)
		}
	})
	p.say(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{},"clientInfo":{"name":"test"}}}`)
	p.hears("2025-03-26")
	return p
}

func (p *peer) say(line string) { go fmt.Fprintln(p.in, line); synctest.Wait() }

func (p *peer) hears(texts ...string) {
	p.t.Helper()
	line, err := p.reader.ReadString('\n')
	for _, text := range texts {
		if !strings.Contains(line, text) {
			p.t.Fatalf("got %.300q (%v), want %s", line, err, text)
		}
	}
}

func TestDeliveryFollowsTheWrite(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*peer)
		want string
	}{
		"the client reads it":      {func(p *peer) { p.hears(`"result"`) }, "delivered"},
		"the write fails":          {func(p *peer) { p.out.Close() }, "closed"},
		"cancelled during a write": {func(p *peer) { p.say(cancel); p.hears(`"result"`) }, "closed"},
		"a signal during a write":  {func(p *peer) { p.signal(); time.Sleep(2 * time.Second) }, "closed"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, parcel := shop(t, atOnce)
				client := connect(t, server)
				client.say(buy)
				parcel.is(t, "held")
				c.then(client)
				parcel.is(t, c.want)
			})
		})
	}
}

func TestACancelThatCrossesTheAnswerRecallsIt(t *testing.T) {
	for after, want := range map[time.Duration]string{time.Millisecond: "recalled", time.Minute: "held"} {
		synctest.Test(t, func(t *testing.T) {
			server, parcel := shop(t, atOnce)
			client := connect(t, server)
			client.say(buy)
			client.hears(`"result"`)
			parcel.is(t, "delivered")
			time.Sleep(after)
			client.say(cancel)
			parcel.is(t, want)
		})
	}
}

func TestAFailedCallDeliversNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, parcel := shop(t, func(context.Context) error { return errors.New("no") })
		client := connect(t, server)
		client.say(buy)
		client.hears(`"isError":true`)
		parcel.is(t, "closed")
	})
}

func TestACancelledCallGetsNoAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, parcel := shop(t, func(ctx context.Context) error { <-ctx.Done(); return nil })
		client := connect(t, server)
		client.say(buy)
		client.say(cancel)
		parcel.is(t, "closed")
		client.say(`{"jsonrpc":"2.0","id":2,"method":"ping"}`)
		client.hears(`"id":2`)
	})
}

func TestCallsUnderWayFinishAfterTheInputEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, parcel := shop(t, func(ctx context.Context) error { time.Sleep(time.Second); return ctx.Err() })
		client := connect(t, server)
		client.say(buy)
		client.in.Close()
		client.hears(`"structuredContent":{}`)
		parcel.is(t, "closed")
	})
}

func TestAStuckToolStillAnswersInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, parcel := shop(t, func(context.Context) error { time.Sleep(time.Hour); return nil })
		client, started := connect(t, server), time.Now()
		client.say(buy)
		client.hears("notifications/progress", `"progress":1`)
		for line := ""; !strings.Contains(line, "still_running"); {
			line, _ = client.reader.ReadString('\n')
		}
		if took := time.Since(started); took >= 50*time.Second {
			t.Errorf("the answer took %s", took)
		}
		time.Sleep(time.Hour)
		parcel.is(t, "closed")
	})
}

func TestABatchIsDeliveredAsOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, parcel := shop(t, atOnce)
		client := connect(t, server)
		client.say(`[` + buy + `,{"jsonrpc":"2.0","id":"b","method":"ping"}]`)
		parcel.is(t, "held")
		client.hears(`[{`, `"id":1`, `"id":"b"`)
		parcel.is(t, "delivered")
	})
}

func TestABadLineCostsOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, _ := shop(t, atOnce)
		client := connect(t, server)
		for line, answer := range map[string]string{
			`{"cut`: "not JSON", `[]`: "not a JSON-RPC", `7`: "not a JSON-RPC", `{"jsonrpc":"2.0","id":{},"method":"ping"}`: "not a JSON-RPC",
			strings.Repeat("x", MaxMessage+1):                              "at most 16 MiB",
			`{"jsonrpc":"2.0","id":2,"method":"nothing"}`:                  "-32601",
			`{"jsonrpc":"2.0","id":2,"method":"tools/call"}`:               `"error"`,
			"\n\ufeff" + `{"jsonrpc":"2.0","id":2,"method":"ping"}` + "\r": `"result"`,
		} {
			client.say(line)
			client.hears(answer)
		}
	})
}

type brokenReply struct{ http.ResponseWriter }

func (brokenReply) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestDeliveryOverHTTP(t *testing.T) {
	for want, reply := range map[string]http.ResponseWriter{"delivered": httptest.NewRecorder(), "closed": brokenReply{httptest.NewRecorder()}} {
		synctest.Test(t, func(t *testing.T) {
			server, parcel := shop(t, atOnce)
			request := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(buy))
			request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
			server.ServeHTTP(reply, request)
			parcel.is(t, want)
		})
	}
}
