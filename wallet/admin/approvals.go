package admin

import (
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// Approve lets one payment through on exactly the terms that were asked for.
func (a *Admin) Approve(id string) (receipts.Approval, error) {
	if err := a.Authorize("approve a payment"); err != nil {
		return receipts.Approval{}, err
	}
	return a.decideApproval(id, "approval.grant", a.w.Ledger().Grant)
}

// Deny withdraws a request, or a grant that has not been used. Anyone may.
func (a *Admin) Deny(id string) (receipts.Approval, error) {
	return a.decideApproval(id, "approval.deny", a.w.Ledger().Deny)
}

func (a *Admin) decideApproval(id, event string, decide func(*store.Tx, string) (receipts.Approval, error)) (receipts.Approval, error) {
	return store.Write(a.w.DB(), func(tx *store.Tx) (receipts.Approval, error) {
		approval, err := decide(tx, id)
		if err == nil {
			account, _ := accounts.At(tx, approval.Payer)
			a.Record(tx, account.Event(event, strings.TrimSpace(approval.Amount.String()+" to "+approval.Payee()+" "+approval.URL)))
		}
		return approval, err
	})
}
