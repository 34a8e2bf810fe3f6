package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vapi/vapi/wallet"
)

// Preview is the most of a body that one result holds.
const Preview = 16 << 10

var errOutOfTime = errors.New("a tool call has to answer within 50 seconds")

// A Call is one use of a tool. Its context ends when the client cancels, or
// when the answer is due.
type Call struct {
	// Wallet is the caller's view, with its account and its confinement.
	Wallet *wallet.Wallet

	server    *Server
	tool      *Tool
	request   *sdk.CallToolRequest
	arguments json.RawMessage
	held      []Delivery
}

// Deliver ties d to the call's answer. Once a successful result has been
// written to the client, d is told that it was delivered. If the call fails or
// is cancelled, or the write fails, d is closed instead, so that a repeat of
// the call does not pay again.
func (c *Call) Deliver(d Delivery) { c.held = append(c.held, d) }

// Collect reads a response for the call's result, and delivers it with that.
// Its request must have had [Preview] as its preview.
func (c *Call) Collect(resp *wallet.Response) (wallet.Result, error) {
	c.Deliver(resp)
	return resp.Collect()
}

func (s *Server) call(ctx context.Context, req *sdk.CallToolRequest) *sdk.CallToolResult {
	tool, err := s.find(req.Params.Name)
	if err != nil {
		return encode(nil, err, nil)
	}
	c := &Call{Wallet: s.wallet.Load(), server: s, tool: tool, request: req, arguments: req.Params.Arguments}
	if len(c.arguments) == 0 || string(c.arguments) == "null" {
		c.arguments = json.RawMessage("{}")
	}
	timed, cancel := context.WithTimeoutCause(ctx, cmp.Or(s.opts.Patience, DefaultPatience), errOutOfTime)
	defer cancel()
	value, err := tool.run(timed, c)

	var notes map[string]string
	if req.Params.Name == tool.Alias {
		notes = map[string]string{"deprecated": "DEPRECATED: use " + tool.Name}
	}
	result := encode(value, err, notes)
	if result.IsError || s.opts.ReadOnly || ctx.Err() != nil {
		settle(c.held, false)
	} else {
		outboxOf(ctx, req).hold(c.held)
	}
	return result
}
