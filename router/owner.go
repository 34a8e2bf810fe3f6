package router

import (
	"context"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// Balance goes to whoever owns the link, but a purchase's terms name only the
// service. An agent can link a stranger, so what a person allowed for one owner
// must not reach another whom nobody has confirmed.

// guardOwner readies a purchase for an unconfirmed owner.
func (m member) guardOwner(ctx context.Context) error {
	if m.link.Confirmed() {
		return nil
	}
	open, err := store.Write(m.w.DB(), func(tx *store.Tx) ([]receipts.Entry, error) {
		m.withdrawApprovals(tx)
		return receipts.OpenEntries(tx, m.account.Address), nil
	})
	for _, e := range open {
		if e.Kind != receipts.RouterPurchase || !e.Time.Before(m.link.LinkedAt) || m.stateOf(ctx, e) != wallet.Pending {
			continue
		}
		return m.unconfirmed("An open purchase of " + e.Amount.String() + " was signed before this link, and stays counted. It is not sent again").WithReceipt(e.ID)
	}
	return err
}

// withdrawApprovals drops the account's requests and grants to buy past its
// caps, and reports whether there were any.
func (m member) withdrawApprovals(tx *store.Tx) (withdrawn bool) {
	for _, a := range m.w.Ledger().Approvals(tx) {
		if a.Kind == receipts.RouterPurchase && a.Payer == m.account.Address && a.OverCap {
			_, _ = m.w.Ledger().Deny(tx, a.ID) // fails only if it has just lapsed
			withdrawn = true
		}
	}
	return withdrawn
}

// ownerFirst turns a request to pass a cap for an unconfirmed owner into one to confirm that owner.
func (m member) ownerFirst(err error) error {
	if m.link.Confirmed() || !fault.Is(err, receipts.CodeApprovalRequired) {
		return err
	}
	if overCap, _ := store.Write(m.w.DB(), func(tx *store.Tx) (bool, error) { return m.withdrawApprovals(tx), nil }); overCap {
		return m.unconfirmed("Nothing was paid. No balance is bought past the caps of " + m.account.Name)
	}
	return err
}

func (m member) unconfirmed(what string) *fault.Error {
	return fault.New(wallet.CodeOwnerUnconfirmed, "%s until a person confirms the owner %s, who would get it.", what, m.link.Owner).
		WithNext("vapi owner confirm --account %s", m.linkName())
}

// stateOf asks the chain about a purchase, whose payer this caller may not see.
func (m member) stateOf(ctx context.Context, e receipts.Entry) string {
	settlement, stored, _ := m.w.As(wallet.Caller{}).Resume(ctx, e.ID, 0)
	if stored != nil {
		_ = stored.Close()
	}
	if settlement.State == "" {
		return wallet.Pending
	}
	return settlement.State
}
