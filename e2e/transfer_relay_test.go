package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/hosted"
)

var sendToOwner = []string{"send", "0.05", "--to", "owner"}

func TestRelayErrorTable(t *testing.T) {
	shared := newWorld(t)
	for _, row := range []struct {
		hosted.Fault
		// refusal is the code of the error, or empty for an unknown outcome.
		refusal, says string
	}{
		{Fault: hosted.Fault{Status: 403, Code: "payer_mismatch"}, refusal: "payer_mismatch"},
		{Fault: hosted.Fault{Status: 403, Code: "payee_not_allowed"}, refusal: "recipient_not_allowed"},
		{Fault: hosted.Fault{Status: 409, Code: "in_progress"}},
		{Fault: hosted.Fault{Status: 409, Code: "authorization_used"}},
		{Fault: hosted.Fault{Status: 422, Code: "authorization_invalid"}, refusal: "authorization_invalid"},
		{Fault: hosted.Fault{Status: 429, Body: `{"error":"relay_limit","resetsAt":"2031-01-01T00:00:00Z"}`}, refusal: "relay_limit", says: "2031-01-01"},
		{Fault: hosted.Fault{Status: 502, Code: "relay_failed"}, refusal: "relay_failed"},
		{Fault: hosted.Fault{Status: 503, Code: "temporarily_unavailable"}},
		{Fault: hosted.Fault{Status: 404}, refusal: "relay_unsupported"},
		{Fault: hosted.Fault{Status: 0}},
		{Fault: hosted.Fault{Status: 500}},
		{Fault: hosted.Fault{Status: 200, Body: `{"value":"1"}`}},
	} {
		t.Logf("%+v", row.Fault)
		w := shared.newWallet(chain.Dollar)
		w.link("main")
		w.Hosted.Inject(hosted.Relay, row.Fault)
		first := w.json(sendToOwner...).says(row.says)
		if row.refusal == "" {
			first.exits(3).has("status", "unknown").has("txHash", "null")
		} else {
			first.fails(row.refusal, 1)
		}
		// Whatever was answered, the signature is still good, and still counted.
		equal(t, "sent", w.spent(), 0)
		w.json("accounts").has("0.spentTodayUsd", "0.05")
		w.json(sendToOwner...).ok().has("nonce", first.get("nonce")).has("toKind", "owner")
		equal(t, "sent", w.spent(), 5*cent)

		// The chain has the last word on a relay that did the work and said otherwise.
		row.After = true
		w.Hosted.Inject(hosted.Relay, row.Fault)
		sent := w.json(sendToOwner...).ok().has("status", "sent")
		sent.has("txHash", w.Chain.TransfersFrom(w.home.Address)[1].Tx.Hex())
	}
}

func TestRelayThatNeverAnswers(t *testing.T) {
	w := newWorld(t)
	w.link("main")
	w.Hosted.Inject(hosted.Relay, hosted.Fault{Hold: make(chan struct{})})
	s, send := w.mcp(), arguments{"from": "main", "to": "owner", "amountUsd": 0.05}
	ctx, giveUp := context.WithCancel(t.Context())
	s.begin(ctx, "accounts.send", send)
	eventually(t, "the relay has the transfer", func() bool { return w.Hosted.Requests(hosted.Relay) == 1 })
	giveUp()
	eventually(t, "its outcome is recorded", func() bool { return w.json("receipts").get("receipts.0.error.code") == "settlement_unknown" })
	s.call("accounts.send", send).ok().has("status", "sent").has("replayed", "true")
	equal(t, "sent", w.spent(), 5*cent)
}

func TestRelaysUsedOnAResumeIsCheckedOnChain(t *testing.T) {
	w := newWorld(t)
	w.link("main")
	w.Hosted.Inject(hosted.Relay, hosted.Fault{Status: 503}, hosted.Fault{Status: 409, Code: "authorization_used", After: true})
	w.json("send", "--resume", w.json(sendToOwner...).exits(3).get("nonce")).ok().has("status", "sent").has("replayed", "true")
	w.eachGotOnce(5*cent, hosted.Owner)

	w.Hosted.Inject(hosted.Relay, hosted.Fault{Status: 503}, hosted.Fault{Status: 409, Code: "authorization_used"})
	lie := w.start("send", "--json", "--resume", w.json(sendToOwner...).exits(3).get("nonce"))
	eventually(t, "the relay has lied", func() bool { return w.Hosted.Requests(hosted.Relay) == 4 })
	must(t, w.Chain.AdvanceTime(11*time.Minute))
	lie.wait().fails("transfer_expired", 1)
	w.eachGotOnce(5*cent, hosted.Owner)
}

func TestRefusalThatTheChainCannotCheckIsUnknown(t *testing.T) {
	w := newWorld(t)
	w.link("main")
	answer := make(chan struct{})
	w.Hosted.Inject(hosted.Relay, hosted.Fault{Status: 502, Code: "relay_failed", After: true, Hold: answer})
	send := w.start(append(sendToOwner, "--json")...)
	eventually(t, "the money has moved", func() bool { return w.spent() > 0 })
	w.Chain.SetRPCMode(evm.RPCFailing)
	close(answer)
	send.wait().exits(3).has("status", "unknown")
}

func TestResumeSignsNothingForAnOwnerWhoIsGone(t *testing.T) {
	w := newWorld(t)
	viaFacilitator(w)
	w.linkUnconfirmed("main", stranger)
	w.with("VAPI_CRASH_AT=transfer-after-plan").json("accounts", "distribute", "0.10", "--to", "owner").exits(-1)
	w.link("main")
	id := w.json("status").get("unfinishedMovements.0.id")
	w.json("accounts", "distribute", "--resume", id).exits(1).has("legs.0.reason", "recipient_not_allowed").has("open", "false")
	equal(t, "sent", w.spent(), 0)
}

func TestRelaysWordIsCheckedOnChain(t *testing.T) {
	w := newWorld(t)
	w.link("main")
	w.Hosted.Inject(hosted.Relay, hosted.Fault{Status: 200, Body: fmt.Sprintf(
		`{"txHash":"0x%064x","network":"eip155:1337402","from":%q,"to":%q,"value":"50000"}`, 1, w.home.Address, hosted.Owner)})
	lie := w.start(append(sendToOwner, "--json")...)
	eventually(t, "the relay has lied", func() bool { return w.Hosted.Requests(hosted.Relay) == 1 })
	must(t, w.Chain.AdvanceTime(11*time.Minute))
	lie.wait().fails("transfer_expired", 1)
	w.json("accounts").has("0.spentTodayUsd", "0.00")
	equal(t, "sent", w.spent(), 0)
}

// brokenFacilitator returns the URL of one that settles nothing, and answers 502.
func (w *world) brokenFacilitator() string {
	url, err := w.Listen(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.FacilitatorMux.ServeHTTP(out, r)
		} else {
			http.Error(out, "down", http.StatusBadGateway)
		}
	}))
	must(w.t, err)
	return url
}

func TestRefusedSignatureGoesToTheNextCarrier(t *testing.T) {
	w := newWorld(t)
	w.link("main")
	viaGas(w)
	w.vapi("config", "set", "facilitatorUrl", w.brokenFacilitator()).ok()
	w.Hosted.Inject(hosted.Relay, hosted.Fault{Status: 429, Code: "relay_limit"})
	w.json(sendToOwner...).ok()
	w.json("receipts").has("receipts.length", "1")
	w.eachGotOnce(5*cent, hosted.Owner)
}

func TestRelayTakesLargeAmountsInPieces(t *testing.T) {
	w := newWorld(t).newWallet(120 * chain.Dollar)
	w.link("main")
	w.json("send", "60", "--to", "owner").fails("no_carrier", 1).says("distribute")
	w.with("CLAUDECODE=1").json("sweep").ok().has("results.0.amountAtomic", "120000000")
	w.json("accounts", "movements").has("movements.0.legs.length", "3").has("movements.0.legs.2.amountUsd", "20")
	equal(t, "sent", w.spent(), 120*chain.Dollar)
}

func TestRelayCarriesADistributionTogether(t *testing.T) {
	w := newWorld(t)
	w.link("main")
	// Twenty agents of the same owner, on another device.
	elsewhere := w.newWallet(0)
	var recipients []common.Address
	var names []string
	for i := range 20 {
		names = append(names, fmt.Sprint("far", i))
		recipients = append(recipients, common.HexToAddress(elsewhere.json("accounts", "add", names[i], "--no-link").ok().get("address")))
		elsewhere.link(names[i])
	}
	w.Chain.SetBlockTime(2 * time.Second)
	distribute := []string{"accounts", "distribute", "1", "--to", strings.Join(names, ",")}
	w.with("VAPI_CRASH_AT=transfer-after-reserve:20").json(distribute...).exits(-1)
	w.json(distribute...).ok()
	w.eachGotOnce(5*cent, recipients...)
	w.landedTogether()

	third := w.newWallet(0)
	twin := third.json("accounts", "add", "far0", "--no-link").ok().get("address")
	third.link("far0")
	w.json("send", "0.01", "--to", "far0").fails("ambiguous_recipient", 1).says(twin, recipients[0].Hex())
	w.Hosted.Revoke(recipients[1])
	w.json("send", "0.01", "--to", "far1").fails("recipient_not_allowed", 1)
}

func TestLinkingAStrangerMovesNothingBeyondTheCaps(t *testing.T) {
	w := newWorld(t).newWallet(50 * chain.Dollar)
	viaFacilitator(w)
	s, agent := w.mcp(), w.with("CLAUDECODE=1")
	must(t, w.Hosted.Approve(s.call("auth.link", nil).ok().get("userCode"), hosted.Approval{Owner: stranger}))
	eventually(t, "the link is made", func() bool { return s.call("auth.status", nil).get("linked") == "true" })
	s.call("accounts.caps", arguments{"name": "main", "ceilingUsd": 0}).ok()

	s.call("call.pay", arguments{"url": w.Seller("/weather").URL}).ok()
	s.call("vapi.status", nil).ok()
	agent.json("pay", w.Seller("/weather").URL).ok()
	agent.json().ok()
	agent.json("owner", "confirm", stranger.Hex()).fails("person_required", 1)
	agent.json("sweep").fails("owner_not_confirmed", 1)
	w.json("sweep").fails("owner_not_confirmed", 1)
	agent.json("sweep", stranger.Hex()).fails("person_required", 1)
	agent.json("accounts", "distribute", "40", "--to", "owner").fails("approval_required", 1)
	s.call("accounts.send", arguments{"from": "main", "to": "owner", "amountUsd": 40}).fails("approval_required", 1)
	equal(t, "transfers to the stranger", len(w.Chain.TransfersTo(stranger)), 0)

	for range 9 {
		s.call("accounts.send", arguments{"from": "main", "to": "owner", "amountUsd": 0.1}).ok().has("replayed", "false")
	}
	s.call("accounts.send", arguments{"from": "main", "to": stranger.Hex(), "amountUsd": 0.1, "again": true}).fails("approval_required", 1)
	s.end()
	equal(t, "spent", w.spent(), 92*cent)
}

var _ = mcpTour("transfer", func(s *mcpSession) {
	to := s.call("accounts.add", arguments{"name": "scout", "link": false}).ok().get("address")
	send := arguments{"from": "main", "to": "scout", "amountUsd": "0.05", "requestId": "first"}
	s.call("accounts.send", send).fails("no_carrier", 1)
	viaFacilitator(s.world)
	s.call("accounts.send", send).ok().has("status", "sent").has("toKind", "account").has("replayed", "false")
	s.call("accounts.send", send).ok().has("replayed", "true")
	s.call("accounts.send", arguments{"from": "main", "to": stranger.Hex(), "amountUsd": 0.05}).fails("recipient_not_allowed", 1)
	s.eachGotOnce(5*cent, common.HexToAddress(to))
})
