package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A fleet is the long-lived processes: `vapi mcp` and `vapi serve`. One that
// has died is replaced when it is next wanted.
type fleet struct {
	stdio    [3]berth
	gateways [2]berth
}

type berth struct {
	mu     sync.Mutex
	server *server
}

type server struct {
	kill context.CancelFunc
	dead chan struct{}
	// life is how many more calls it takes before it is killed, at any step of them.
	life atomic.Int64

	url    string
	client *http.Client

	input   io.WriteCloser
	lastID  atomic.Int64
	waiting sync.Map // id → chan []byte
}

func (f *fleet) stop() {
	for _, berths := range [][]berth{f.stdio[:], f.gateways[:]} {
		for i := range berths {
			if v := berths[i].server; v != nil {
				v.kill()
				<-v.dead
			}
		}
	}
}

// at returns the berth's server for one call.
func (s *storm) at(ctx context.Context, b *berth, dice *rand.Rand, args ...string) *server {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.server == nil || b.server.gone() {
		b.server = s.launch(ctx, args)
	}
	v := b.server
	if v.life.Add(-1) == 0 {
		time.AfterFunc(time.Duration(dice.Int64N(int64(30*time.Millisecond))), v.kill)
	}
	return v
}

func (v *server) gone() bool {
	select {
	case <-v.dead:
		return true
	default:
		return false
	}
}

func (s *storm) launch(ctx context.Context, args []string) *server {
	dice := s.dice("server", s.serial.Add(1))
	v := &server{dead: make(chan struct{}), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: mostCallers}}}
	ctx, v.kill = context.WithCancel(context.WithoutCancel(ctx))

	// A server is to take about a quarter of the kills.
	life := 1 + dice.IntN(1+8*s.payments/max(s.kills, 1))
	var f fate
	if dice.IntN(2) == 0 {
		f = fate{point: s.pickPoint(dice, []string{"pay-", "store-", "mcp-"}), visit: life}
		life *= 2
	}
	v.life.Store(int64(life))

	p := s.command(ctx, f, args...)
	input, errIn := p.StdinPipe()
	output, errOut := p.StdoutPipe()
	if errIn != nil || errOut != nil || p.Start() != nil {
		s.book.breach(misbehaved, "vapi %v did not start", args)
		close(v.dead)
		return v
	}
	v.input = input
	lines := bufio.NewReader(output)
	if args[0] == "mcp" {
		v.write(object{"id": 0, "method": "initialize", "params": object{
			"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "chaos", "version": "1"}}})
	}
	var hello struct{ URL string }
	first, _ := lines.ReadBytes('\n')
	_ = json.Unmarshal(first, &hello) // if it has died, so will its calls
	if v.url = hello.URL; args[0] == "mcp" {
		v.write(object{"method": "notifications/initialized"})
	}
	go func() {
		v.listen(lines)
		_ = p.Wait()
		s.bury(p)
		v.client.CloseIdleConnections()
		close(v.dead)
	}()
	return v
}

type object = map[string]any

func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

func (v *server) write(message object) {
	message["jsonrpc"] = "2.0"
	_, _ = v.input.Write(append(encode(message), '\n')) // a dead server shows in its output
}

// A toolReply is the JSON-RPC answer to a call of a tool.
type toolReply struct {
	ID     int64
	Result struct{ Content []struct{ Text string } }
}

func (r toolReply) text() []byte {
	if len(r.Result.Content) == 0 {
		return nil
	}
	return []byte(r.Result.Content[0].Text)
}

// listen hands out every answer that the server wrote, up to its last.
func (v *server) listen(lines *bufio.Reader) {
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		var r toolReply
		if json.Unmarshal(line, &r) != nil {
			continue
		}
		if caller, ok := v.waiting.LoadAndDelete(r.ID); ok {
			caller.(chan []byte) <- r.text()
		}
	}
}

// ping returns once the server has read all that was sent before. Until it has
// read a cancellation, no other process can know of it.
func (v *server) ping() {
	id, pong := v.lastID.Add(1), make(chan []byte, 1)
	v.waiting.Store(id, pong)
	v.write(object{"id": id, "method": "ping"})
	select {
	case <-pong:
	case <-v.dead:
	case <-time.After(patience):
	}
}

func toolCall(id int64, tool string, arguments object) object {
	return object{"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": object{"name": tool, "arguments": arguments}}
}

// overStdio calls a tool of some `vapi mcp`, and cancels the call if ctx ends.
func (s *storm) overStdio(ctx context.Context, dice *rand.Rand, tool string, arguments object) answer {
	v := s.at(ctx, &s.fleet.stdio[dice.IntN(len(s.fleet.stdio))], dice, "mcp")
	if v.gone() {
		return answer{}
	}
	id, replies := v.lastID.Add(1), make(chan []byte, 1)
	v.waiting.Store(id, replies)
	v.write(toolCall(id, tool, arguments))
	select {
	case text := <-replies:
		return s.hear(text)
	case <-ctx.Done():
		v.write(object{"method": "notifications/cancelled", "params": object{"requestId": id}})
		v.ping()
	case <-v.dead:
		if len(replies) > 0 {
			return s.hear(<-replies)
		}
	}
	return answer{}
}

// overHTTP makes a request of some `vapi serve`. As for any HTTP client, a
// response that breaks off is no response.
func (s *storm) overHTTP(ctx context.Context, dice *rand.Rand, token, method, path, body string, header http.Header) (status int, _ []byte) {
	v := s.at(ctx, &s.fleet.gateways[dice.IntN(len(s.fleet.gateways))], dice, "serve", "--json", "--listen", "127.0.0.1:0")
	request, err := http.NewRequestWithContext(ctx, method, v.url+path, strings.NewReader(body))
	if err != nil {
		return 0, nil
	}
	request.Header = header
	header.Set("Authorization", "Bearer "+s.secrets[token])
	response, err := v.client.Do(request)
	if err == nil {
		defer response.Body.Close()
		var text []byte
		if text, err = io.ReadAll(response.Body); err == nil {
			return response.StatusCode, text
		}
	}
	// A dying process closes its sockets a moment before it lets go of its lock.
	select {
	case <-v.dead:
	case <-time.After(500 * time.Millisecond):
	}
	return 0, nil
}
