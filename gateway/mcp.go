package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/mcp"
)

const (
	maxMCPBody = 4 << 20
	// maxBatch bounds the calls that one request to /mcp runs at once.
	maxBatch = 16
)

// A message is as much of JSON-RPC as the gateway reads.
type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		RequestID json.RawMessage `json:"requestId"`
	} `json:"params"`
}

// messagesIn reads one more than a batch may have. It leaves it to the MCP
// server to say what is wrong with a body.
func messagesIn(body []byte) []*message {
	var batch [maxBatch + 1]*message
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		_ = json.Unmarshal(body, &batch)
	} else {
		_ = json.Unmarshal(body, &batch[0])
	}
	return slices.DeleteFunc(batch[:], func(m *message) bool { return m == nil })
}

func (h *handler) serveMCP(v *visit) error {
	body, err := v.readBody(maxMCPBody)
	if err != nil {
		return err
	}
	if bytes.Contains(body, []byte(v.secret)) { // an argument may reach a seller, a model or a receipt
		return exposed("call")
	}
	messages := messagesIn(body)
	if len(messages) > maxBatch {
		return fault.Usage(netguard.TooLarge, "A batch may have at most %d messages. Nothing was done.", maxBatch)
	}
	wanted, cancel := context.WithCancel(v.request.Context())
	defer cancel()
	for _, m := range messages {
		switch m.Method {
		case "tools/call":
			defer h.calls.add(v.callKey(m.ID), cancel)()
		case "notifications/cancelled":
			h.calls.cancel(v.callKey(m.Params.RequestID))
		}
	}

	server := mcp.New(v.wallet, mcp.Options{ReadOnly: v.token.ReadOnly, Toolsets: v.token.Toolsets, Workers: h.workers,
		Extra: mcp.APITools(v.wallet, v.token.ReadOnly)})
	server.CancelWith(wanted)
	v.request.Body = io.NopCloser(bytes.NewReader(body))
	v.expectReader(mcp.DefaultPatience + writePatience)
	server.ServeHTTP(v, v.request)
	return nil
}

// A callKey tells one client's call from another's, as far as that can be done
// with no session. If two share a key, a cancel stops both, and neither pays twice.
type callKey struct{ token, callID, host, id string }

func (v *visit) callKey(id json.RawMessage) callKey {
	host, _, _ := net.SplitHostPort(v.request.RemoteAddr)
	return callKey{v.token.ID, v.wallet.Caller().Origin.CallID, host, string(id)}
}

// calls are the tool calls under way. A client cancels one in another request,
// and then drops its answer.
type calls struct {
	mu   sync.Mutex
	live map[callKey][]*context.CancelFunc
}

func (c *calls) add(key callKey, cancel context.CancelFunc) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.live == nil {
		c.live = map[callKey][]*context.CancelFunc{}
	}
	c.live[key] = append(c.live[key], &cancel)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.live[key] = slices.DeleteFunc(c.live[key], func(other *context.CancelFunc) bool { return other == &cancel })
		if len(c.live[key]) == 0 {
			delete(c.live, key)
		}
	}
}

func (c *calls) cancel(key callKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cancel := range c.live[key] {
		(*cancel)()
	}
}
