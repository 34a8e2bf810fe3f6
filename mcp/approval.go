package mcp

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// approveField is required, since some clients accept an empty form by themselves.
const approveField = "approve"

// runApproved runs the tool. If that has to wait for a person and the client
// can ask one, it has them asked, and on a yes runs the tool again. Any other
// reply leaves the refusal, and with it the way through the terminal.
//
// The value is an [*answer] where the client has to call again with the reply.
func (c *Call) runApproved(ctx context.Context) (any, error) {
	if refusal := c.server.questions.take(c.request.Params.RequestState); refusal != nil {
		reply, _ := c.request.Params.InputResponses[approveField].(*sdk.ElicitResult)
		return c.runIfAgreed(ctx, refusal, reply)
	}
	value, refusal := c.tool.run(ctx, c)
	client, askable := ctx.Value(courierKey{}).(*stream)
	if !fault.Is(refusal, receipts.CodeApprovalRequired) || !askable || !showsForms(c.request.ClientCapabilities()) {
		return value, refusal
	}
	approval, err := c.Wallet.AskConsent(approvalID(refusal))
	if err != nil {
		return nil, refusal
	}
	settle(c.held, false)
	c.held = nil
	if isStateless(c.request) {
		return &answer{Type: "input_required", InputRequests: sdk.InputRequestMap{approveField: form(approval)},
			RequestState: c.server.questions.put(refusal)}, nil
	}
	asking, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(client.listening, stop)()
	reply, _ := c.request.Session.Elicit(asking, form(approval)) // no reply is a no
	return c.runIfAgreed(ctx, refusal, reply)
}

func (c *Call) runIfAgreed(ctx context.Context, refusal error, reply *sdk.ElicitResult) (any, error) {
	if reply == nil || reply.Action != "accept" || reply.Content[approveField] != true {
		return nil, fault.From(refusal).With("asked", "The person was asked in this app, and did not approve.")
	}
	client := "an MCP client"
	if info := c.request.ClientInfo(); info != nil {
		client = info.Name
	}
	if err := c.Wallet.Consent(approvalID(refusal), client); err != nil {
		return nil, err
	}
	return c.tool.run(ctx, c)
}

func approvalID(refusal error) string {
	id, _ := fault.From(refusal).Details["approval"].(string)
	return id
}

func showsForms(client *sdk.ClientCapabilities) bool {
	return client != nil && client.Elicitation != nil && (client.Elicitation.Form != nil || client.Elicitation.URL == nil)
}

func form(a wallet.Approval) *sdk.ElicitParams {
	message := fmt.Sprintf("Pay %s from %s to %s on %s?\n%s", a.AmountUSD, a.Wallet, a.Payee(), a.Network, a.Reason)
	if a.ResourceURL != "" {
		message += "\nFor " + a.Method + " " + safetext.Brief(a.ResourceURL, 300)
	}
	return &sdk.ElicitParams{Mode: "form", Message: message, RequestedSchema: &schema{Type: "object", Required: []string{approveField},
		Properties: map[string]*schema{approveField: {Type: "boolean", Description: "Approve this one payment"}}}}
}

// questions are the forms that are out with the client, by a key that cannot
// be guessed and works once.
type questions struct {
	mu   sync.Mutex
	open map[string]question
}

type question struct {
	refusal error
	asked   time.Time
}

func (q question) lapsed() bool { return time.Since(q.asked) > receipts.GrantLife }

func (qs *questions) put(refusal error) (key string) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.open == nil {
		qs.open = map[string]question{}
	}
	maps.DeleteFunc(qs.open, func(_ string, q question) bool { return q.lapsed() })
	key = rand.Text()
	qs.open[key] = question{refusal, time.Now()}
	return key
}

func (qs *questions) take(key string) (refusal error) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.open[key]
	if delete(qs.open, key); q.lapsed() {
		return nil
	}
	return q.refusal
}
