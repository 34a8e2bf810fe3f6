package e2e

import (
	"testing"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/hosted"
)

func TestUnfinishedMovementIsShownAndKeepsItsAccounts(t *testing.T) {
	w := newWorld(t)
	viaFacilitator(w)
	recipients := w.addRecipients(2)
	w.json("status").ok().has("unfinishedMovements", "[]")
	w.with("VAPI_CRASH_AT=transfer-after-plan").json("accounts", "distribute", "0.10").exits(-1)
	status := w.json("status").ok().has("unfinishedMovements.0.pendingLegs", "2")
	id := status.get("unfinishedMovements.0.id")
	status.has("next.0", "vapi accounts distribute --resume "+id)
	w.vapi("status").ok().says("Unfinished movements", "2 to sign")
	w.json("accounts", "remove", "r0", "--force").fails("unfinished_movement", 1)

	s := w.mcp()
	s.call("receipts.get", arguments{"id": id}).ok().has("open", "true").has("sentUsd", "0")
	w.with("VAPI_CRASH_AT=transfer-before-receipt").json("accounts", "distribute", "--resume", id).exits(-1)
	s.call("receipts.get", arguments{"id": id}).ok().has("status", "sent")
	s.end().ok()
	w.eachGotOnce(5*cent, recipients...)
	w.json("accounts", "distribute", "0.10").ok()
	equal(t, "sent, once the first was seen through", w.spent(), 20*cent)
}

func TestReceiptsGetEndsTheRepeatOfASettledTransfer(t *testing.T) {
	w := newWorld(t)
	w.link("main")
	w.with("VAPI_CRASH_AT=transfer-after-send").json(sendToOwner...).exits(-1)
	s := w.mcp()
	s.call("receipts.get", arguments{"id": w.json("receipts").get("receipts.0.id")}).ok().has("state", "settled")
	s.call("accounts.send", arguments{"from": "main", "to": "owner", "amountUsd": 0.05}).ok().has("replayed", "false")
	equal(t, "sent", w.spent(), 10*cent)
}

func TestStatusSweepsCeilingsOnlyIfTheChainAnswers(t *testing.T) {
	w := newWorld(t).newWallet(8 * chain.Dollar)
	w.link("main")
	w.Chain.SetRPCMode(evm.RPCHanging)
	before := w.Chain.RPCRequests()
	w.json("status").ok()
	equal(t, "requests left hanging", w.Chain.RPCRequests()-before, 1)
	w.Chain.SetRPCMode(evm.RPCUp)
	w.vapi("status").ok().says("main was over its ceiling, so $3.00 has now gone")
	w.eachGotOnce(3*chain.Dollar, hosted.Owner)
}

func TestApprovalOfAPlanNamesNoSinglePayee(t *testing.T) {
	w := newWorld(t)
	viaFacilitator(w)
	recipients := w.addRecipients(2)
	id := w.json("accounts", "distribute", "1.00").fails("approval_required", 1).get("approval")
	w.vapi("approve", id).ok().says("several recipients", "$0.50 to r0", "$0.50 to r1")
	w.json("accounts", "distribute", "1.00").ok()
	w.eachGotOnce(50*cent, recipients...)
}
