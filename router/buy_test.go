package router_test

import (
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/wallet"
)

func (w *world) buy(requestID string) (*router.Purchase, error) {
	return w.Buy(w.t.Context(), router.BuyRequest{Tier: chain.Dollar, RequestID: requestID})
}

func TestAnOfferThatIsNotTheTierIsNotPaid(t *testing.T) {
	w := newWorld(t).linked()
	for code, reply := range map[fault.Code]hosted.Fault{
		link.CodeService:     {Status: 401, Code: "owner_required"},
		link.CodeNotReady:    {Status: 403, Code: "account_not_ready"},
		link.CodeUnavailable: {Status: 503},
	} {
		w.Hosted.Inject(inference.TopUp, reply)
		_, err := w.buy("")
		fails(t, err, code)
	}
	w.Hosted.Inject(inference.TopUp, hosted.Fault{Status: 200, Body: `{"status":"accepted"}`})
	_, err := w.buy("")
	fails(t, err, link.CodeService)

	w.Router.Tiers["1"].Challenge = seller.Set("amount", "1000001")
	_, err = w.buy("")
	fails(t, err, receipts.CodeMaxPrice)
	equal(t, "signatures", w.Router.Tiers["1"].Signatures(), 0)
}

func TestAPurchaseStandsWhateverFailsAfterIt(t *testing.T) {
	w := newWorld(t).linked().withoutCompute(0)
	down := hosted.Fault{Status: 503}
	w.Hosted.Inject(inference.BalanceKey, down)
	w.Hosted.Inject(inference.Usage, down, down)
	bought, err := w.buy("")
	must(t, err)
	must(t, bought.Delivered())
	equal(t, "balance", bought.Balance, nil)
	equal(t, "warned", bought.Warning != "", true)

	w.ask(hello())
	equal(t, "spent", w.spent(w.main), chain.Dollar)
}

func TestARepeatBuysNothingThoughTheTokenHasChanged(t *testing.T) {
	w := newWorld(t).linked()
	for i, requestID := range []string{"", "order-1"} {
		first, err := w.buy(requestID)
		must(t, err)
		if requestID == "" {
			must(t, first.Close())
		} else {
			must(t, first.Delivered())
		}
		w.Hosted.ExpireTokens(common.Address(w.main.Address))
		second, err := w.buy(requestID)
		must(t, err)
		must(t, second.Delivered())
		equal(t, "receipt", second.Receipt, first.Receipt)
		equal(t, "replayed", second.Replayed, true)
		equal(t, "spent", w.spent(w.main), chain.Amount(i+1)*chain.Dollar)
	}
}

func TestARefillWaitsForUsageToShowTheLastPurchase(t *testing.T) {
	w := newWorld(t).linked().withoutCompute(0).refilling()
	w.Router.EditOwner(hosted.Owner, func(o *inference.Owner) { o.Shown = &inference.Owner{} })
	bought, err := w.buy("")
	must(t, err)
	must(t, bought.Delivered())

	w.Client = w.inRun("run", 5*chain.Dollar)
	equal(t, "a refill's code", w.ask(hello()).TopUpError.Code, router.CodeTopUpPending)
	w.Router.EditOwner(hosted.Owner, func(o *inference.Owner) { o.BalanceSpent = chain.Dollar })
	equal(t, "receipt", w.refused(router.CodeTopUpPending).Receipt, bought.Receipt)
	equal(t, "spent", w.spent(w.main), chain.Dollar)

	w.Router.EditOwner(hosted.Owner, func(o *inference.Owner) { o.Shown = nil })
	equal(t, "balance", w.ask(hello()).TopUp.Balance.Remaining, router.Dollars(chain.Dollar))
	equal(t, "a further purchase", w.ask(hello()).TopUp, nil)
	equal(t, "spent", w.spent(w.main), 2*chain.Dollar)
}

func TestARefillOfUnknownFateIsReplacedOnlyOnceItHasExpired(t *testing.T) {
	w := newWorld(t).linked().withoutCompute(0).refilling()
	tier := w.Router.Tiers["1"]
	tier.BeforeSettle = func(sale *seller.Sale) bool { return tier.Signatures() == 1 && seller.Drop(sale) }
	w.refused(wallet.CodeUnknown)
	w.refused(router.CodeTopUpPending)
	equal(t, "signatures", tier.Signatures(), 1)

	must(t, w.Chain.AdvanceTime(5*time.Minute))
	_, _ = w.Chat(t.Context(), hello()) // the chain's clock is now ahead of the new signature
	equal(t, "signatures", tier.Signatures(), 2)
}

func TestARefillIsForTheOwnerThatItWasAllowedFor(t *testing.T) {
	w := newWorld(t).linked().refilling()
	stranger := common.HexToAddress("0x6666666666666666666666666666666666666666")
	grant, err := w.wallet.BeginLink(t.Context(), w.main, wallet.LinkOptions{Replace: true})
	must(t, err)
	must(t, w.Hosted.Approve(grant.UserCode, hosted.Approval{Owner: stranger}))
	_, err = w.wallet.Links().Await(t.Context(), grant)
	must(t, err)
	w.Router.EditOwner(stranger, func(o *inference.Owner) { o.Compute = 0 })
	w.refused(router.CodeExhausted)
	equal(t, "spent", w.spent(w.main), 0)
}
