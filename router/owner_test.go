package router_test

import (
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// approvedForTheOwner has a person confirm the owner, and allow one purchase past the caps.
func (w *world) approvedForTheOwner() *world {
	w.main.PerCall = 10 * chain.Cent
	w.update(func(tx *store.Tx) { must(w.t, accounts.Save(tx, w.main)) })
	_, err := w.buy("")
	fails(w.t, err, wallet.CodeOwnerUnconfirmed)
	w.update(func(tx *store.Tx) {
		equal(w.t, "requests that wait", len(w.wallet.Ledger().Approvals(tx)), 0)
		must(w.t, link.Confirm(tx, w.main.Address, chain.Address(hosted.Owner)))
	})
	_, err = w.buy("")
	id := fails(w.t, err, receipts.CodeApprovalRequired).Details["approval"].(string)
	w.update(func(tx *store.Tx) {
		_, err := w.wallet.Ledger().Grant(tx, id)
		must(w.t, err)
	})
	return w
}

// strangerGetsNothing relinks as an agent could, and repeats the purchase.
func (w *world) strangerGetsNothing() {
	_, err := w.wallet.Unlink(w.t.Context(), "", false)
	must(w.t, err)
	grant, err := w.wallet.BeginLink(w.t.Context(), w.main, wallet.LinkOptions{})
	must(w.t, err)
	must(w.t, w.Hosted.Approve(grant.UserCode, hosted.Approval{Owner: common.Address{0x66}}))
	_, err = w.wallet.Links().Await(w.t.Context(), grant)
	must(w.t, err)

	bought, err := w.buy("")
	if err == nil {
		must(w.t, bought.Close()) // or closing the wallet would wait for it
	}
	equal(w.t, "spent", w.spent(w.main), 0)
	fails(w.t, err, wallet.CodeOwnerUnconfirmed)
}

func TestAnApprovalBuysNothingForAStranger(t *testing.T) {
	newWorld(t).linked().approvedForTheOwner().strangerGetsNothing()
}

func TestAnApprovedSignatureBuysNothingForAStranger(t *testing.T) {
	w := newWorld(t).linked().approvedForTheOwner()
	asIs := make(chan struct{})
	close(asIs)
	w.Hosted.Inject(inference.TopUp, hosted.Fault{Slow: asIs}, hosted.Fault{Status: 400})
	if _, err := w.buy(""); err == nil {
		t.Fatal("the purchase was meant to be left open")
	}
	w.strangerGetsNothing()
}
