package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

const (
	// overtime is how long a tool has to wind up once its context has ended.
	overtime = 3 * time.Second
	// heartbeat is how often a client that asked for progress hears of a slow call.
	heartbeat = 5 * time.Second
)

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
	steps     atomic.Int64

	held    []Delivery
	readOn  string
	picture *wallet.Picture
}

// Deliver ties d to the call's answer. Once a successful result has been
// written to the client, d is told that it was delivered. If the call fails or
// is cancelled, or the write fails, d is closed instead, so that a repeat of
// the call does not pay again.
func (c *Call) Deliver(d Delivery) { c.held = append(c.held, d) }

// Progress tells a client that asked for it how the call is going.
func (c *Call) Progress(ctx context.Context, message string) {
	if token := c.request.Params.GetProgressToken(); token != nil {
		_ = c.request.Session.NotifyProgress(ctx, // nothing relies on it
			&sdk.ProgressNotificationParams{ProgressToken: token, Progress: float64(c.steps.Add(1)), Message: message})
	}
}

func (s *Server) call(ctx context.Context, req *sdk.CallToolRequest) *answer {
	tool := s.find(req.Params.Name)
	if tool == nil {
		return failed(fault.Usage(CodeUnknownTool, "This server has no tool `%s`. Nothing was done.", plainName(req.Params.Name)), notes{})
	}
	c := &Call{Wallet: s.wallet.Load(), server: s, tool: tool, request: req, arguments: req.Params.Arguments}
	c.Wallet.ResumeLinks()
	if len(c.arguments) == 0 || string(c.arguments) == "null" {
		c.arguments = json.RawMessage("{}")
	}
	timed, cancel := context.WithTimeoutCause(ctx, cmp.Or(s.opts.Patience, DefaultPatience), errOutOfTime)
	defer cancel()

	answers, unwanted := make(chan *answer), make(chan struct{})
	defer close(unwanted)
	go func() {
		select {
		case answers <- c.answer(timed):
		case <-unwanted:
			settle(c.held, false)
		}
	}()
	a := c.await(timed, answers)
	switch {
	case a == nil:
		return failed(fault.Unknown(wallet.CodeStillRunning, "%s did not finish in time, and may yet take effect. Look before you try anything else.", tool.Name).
			WithNext("vapi status"), notes{})
	case a.IsError || s.opts.ReadOnly || ctx.Err() != nil:
		settle(c.held, false)
	default:
		outboxOf(ctx, req).hold(c.held)
	}
	crash.Point("mcp-before-answer")
	return a
}

// await returns nil if the tool is stuck on what no context ends, such as a lock.
func (c *Call) await(ctx context.Context, answers <-chan *answer) *answer {
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for ctx.Err() == nil {
		select {
		case a := <-answers:
			return a
		case <-beat.C:
			c.Progress(ctx, "Still working")
		case <-ctx.Done():
		}
	}
	select {
	case a := <-answers:
		return a
	case <-time.After(overtime):
		return nil
	}
}

func (c *Call) answer(ctx context.Context) *answer {
	if client, ok := ctx.Value(courierKey{}).(*stream); ok {
		client.catchUp()
	}
	var value any
	err := c.server.withheld(c.tool)
	if err == nil {
		value, err = c.runApproved(ctx)
	}
	if question, ok := value.(*answer); ok {
		return question
	}
	var n notes
	if c.request.Params.Name == c.tool.Alias {
		n.Deprecated = "DEPRECATED: use " + c.tool.Name
	}
	if err != nil {
		failure := fault.From(err)
		c.recordRefusal(failure)
		n.Collect = c.howToCollect(failure)
		return failed(failure, n)
	}
	n.ReadOn = c.readOn
	return succeeded(value, n, c.picture)
}
