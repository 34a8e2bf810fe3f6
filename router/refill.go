package router

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/lockfile"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// A mark is how much an owner had bought, by the service's count, before this
// home last set out to buy more. While the count stays there, no purchase that
// the ledger holds since then has shown up in it.
type mark struct {
	Time      time.Time    `json:"time"`
	Purchased chain.Amount `json:"purchased"`
}

var marks = store.Table[mark]("router-purchase-marks") // by owner

func (m member) refillRule() (rule wallet.Refill, set bool, err error) {
	err = m.w.DB().View(func(tx *store.Tx) error {
		rule, set = wallet.RefillOf(tx, m.link.Address)
		return nil
	})
	return rule, set, err
}

// isLow reports whether rule calls for a purchase. With no allowance, the
// account could spend none of it.
func isLow(u Usage, rule wallet.Refill) bool {
	return u.Compute.Allowance > 0 && (u.remaining() < rule.Below || u.remaining() <= 0)
}

// refill buys balance if it is low and a person has asked for that. However many
// processes find it low, one buys. It returns the latest usage that it has read.
func (m member) refill(ctx context.Context, usage Usage, requestID string) (Usage, *Purchase, error) {
	rule, set, err := m.refillRule()
	if err != nil || !set || !isLow(usage, rule) {
		return usage, nil, err
	}
	unlock, err := m.lockPurchases(ctx)
	if err != nil {
		return usage, nil, err
	}
	defer unlock()

	now, err := m.usage(ctx)
	if err != nil {
		return usage, nil, err
	}
	if usage = now; !isLow(usage, rule) {
		return usage, nil, nil
	}
	switch unseen, err := m.unseenPurchase(ctx, usage); {
	case err != nil:
		return usage, nil, err
	case unseen != nil:
		return usage, nil, fault.New(CodeTopUpPending, "The Router balance is low, but does not show an earlier purchase of %s yet, so no more was bought.", unseen.Amount).
			WithReceipt(unseen.ID).WithNext("vapi pay --resume %s", unseen.ID)
	}

	if requestID == "" {
		requestID = receipts.Hash(m.account.Address.String(), m.link.APIBase, m.link.Owner.String(), usage.balance().Purchased.String())
	}
	// Usage shows every earlier purchase, so this one repeats none of them.
	bought, err := m.buy(ctx, BuyRequest{Tier: rule.Tier, RequestID: requestID + "/top-up/" + rule.Tier.USD(), Again: true})
	if fault.Is(err, receipts.CodeBudget) || fault.Is(err, receipts.CodeBudgetEnded) {
		refused := fault.From(fmt.Errorf("The Router balance is low, and no more could be bought. %w", err))
		refused.Code = CodeTopUpRefused
		return usage, nil, refused
	} else if err != nil {
		return usage, nil, fmt.Errorf("The Router balance is low, so vapi set out to buy %s more. %w", rule.Tier, err)
	}
	_ = bought.Delivered() // with or without that record, the mark keeps it from being bought again
	if bought.Balance != nil {
		usage.Balance = bought.Balance
	}
	return usage, bought, nil
}

// unseenPurchase returns a purchase for this owner that usage does not show yet
// and that may have been paid. If there is none, it sets the mark for the next.
func (m member) unseenPurchase(ctx context.Context, usage Usage) (*receipts.Entry, error) {
	key, next := accounts.Key(m.link.Owner), mark{clock.Now(), chain.Amount(usage.balance().Purchased)}
	last, err := store.Read(m.w.DB(), func(tx *store.Tx) (mark, error) { last, _ := marks.Get(tx, key); return last, nil })
	if err != nil {
		return nil, err
	}
	if !last.Time.IsZero() && next.Purchased <= last.Purchased {
		for e, err := range m.w.Ledger().Entries(receipts.Query{Since: last.Time}) {
			if err != nil || (e.Kind == receipts.RouterPurchase && m.mayAdd(ctx, e)) {
				return &e, err
			}
		}
	}
	return nil, m.w.DB().Update(func(tx *store.Tx) error { marks.Put(tx, key, next); return nil })
}

// mayAdd reports whether a purchase may add to this owner's balance.
func (m member) mayAdd(ctx context.Context, e receipts.Entry) bool {
	// An account with no link bought for its lender, who may be this owner's.
	payer, _ := store.Read(m.w.DB(), func(tx *store.Tx) (link.Link, error) { l, _ := link.Get(tx, e.Payer); return l, nil })
	if e.State == receipts.Expired || (!payer.Owner.IsZero() && payer.Owner != m.link.Owner) {
		return false
	}
	return e.State == receipts.Paid || m.stateOf(ctx, e) != wallet.Expired
}

// lockPurchases keeps other processes from buying for the same owner.
func (m member) lockPurchases(ctx context.Context) (unlock func(), err error) {
	unlock, err = lockfile.Lock(ctx, filepath.Join(m.w.Home(), "links", "balance-"+m.link.Owner.String()+".lock"))
	if err != nil {
		return nil, fault.New(wallet.CodeRequestFailed, "Waiting for another purchase of balance failed: %w. This call paid nothing.", err)
	}
	return unlock, nil
}
