package e2e

import (
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

var formYes = &sdk.ElicitResult{Action: "accept", Content: arguments{"approve": true}}

func TestMCPApprovalByForm(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{"2025-06-18", "2025-11-25", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			w := newWorld(t)
			w.json("accounts", "caps", "main", "--approve-above", "0.005").ok()
			weather := w.Seller("/weather")
			var reply atomic.Pointer[sdk.ElicitResult]
			var forms atomic.Int64
			s, in := w.mcpAs(mcpClient{revision: revision, reply: func(form *sdk.ElicitParams) *sdk.ElicitResult {
				if !strings.Contains(form.Message, "$0.01 from main to "+weather.PayTo.Hex()) {
					t.Errorf("the form says %q", form.Message)
				}
				forms.Add(1)
				return reply.Load()
			}}), arguments{"url": weather.URL}

			for _, no := range []*sdk.ElicitResult{{Action: "decline"}, {Action: "cancel"}, {Action: "accept"}, {Action: "accept", Content: arguments{"approve": false}}} {
				reply.Store(no)
				s.call("call.pay", in).fails("approval_required", 1).says("vapi approve ap_")
			}
			equal(t, "signatures", weather.Signatures(), 0)

			reply.Store(formYes)
			s.call("call.pay", in).ok()
			s.call("call.pay", in).ok()
			s.call("call.pay", arguments{"url": w.Seller("/dear").URL}).fails("per_call_cap_exceeded", 1)
			equal(t, "forms", forms.Load(), 6)
			equal(t, "spent", w.spent(), 2*cent)
			w.json("audit").ok().says("approval.consent")
		})
	}
}

func TestMCPAReplyCountsOnlyForItsOwnQuestion(t *testing.T) {
	w := newWorld(t)
	w.json("accounts", "caps", "main", "--approve-above", "0.005").ok()
	s := w.mcpAs(mcpClient{manual: true, reply: func(*sdk.ElicitParams) *sdk.ElicitResult { return nil }})
	answer := func(path, state string) *sdk.CallToolResult {
		return s.callRaw(&sdk.CallToolParams{Name: "call.pay", Arguments: arguments{"url": w.Seller(path).URL},
			RequestState: state, InputResponses: sdk.InputResponseMap{"approve": formYes}})
	}
	question := answer("/weather", "made up")
	equal(t, "asks despite a made-up state", question.NeedsInput(), true)
	s.read("call.pay", answer("/weather", question.RequestState)).ok()
	again := answer("/weather", question.RequestState)
	equal(t, "asks despite a used state", again.NeedsInput(), true)
	s.read("call.pay", answer("/members", again.RequestState)).fails("approval_required", 1)
	equal(t, "spent", w.spent(), cent)
}

func TestMCPApprovalInTheTerminal(t *testing.T) {
	w := newWorld(t)
	w.json("accounts", "caps", "main", "--approve-above", "0.005").ok()
	s, in := w.mcp(), arguments{"url": w.Seller("/weather").URL}
	w.json("approve", s.call("call.pay", in).fails("approval_required", 1).get("approval")).ok()
	s.call("call.pay", in).ok()
	s.call("call.pay", in).fails("approval_required", 1)
	equal(t, "spent", w.spent(), cent)
}

func TestMCPConsentNeverPassesACap(t *testing.T) {
	w := newWorld(t)
	opened := w.inProcess()
	_, err := opened.Pay(t.Context(), wallet.Request{URL: w.Seller("/dear").URL, Kind: receipts.RouterPurchase})
	id, _ := fault.From(err).Details["approval"].(string)
	_, err = opened.AskConsent(id)
	equal(t, "asking", fault.From(err).Code, wallet.CodePersonRequired)
	equal(t, "consenting", fault.From(opened.Consent(id, "test")).Code, wallet.CodePersonRequired)
	w.json("status").ok().has("approvals.0.id", id).has("approvals.0.granted", "false")
}
