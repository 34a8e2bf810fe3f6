package admin

import (
	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// EditPolicy changes an account's policy. Only loosening it needs a person.
func (a *Admin) EditPolicy(name string, edit func(*accounts.Policy) error) (accounts.Account, error) {
	account, err := a.w.Tighten(name, edit)
	if !fault.Is(err, wallet.CodePersonRequired) {
		return account, err
	}
	if err := a.Authorize("loosen an account's limits"); err != nil {
		return account, err
	}
	return store.Write(a.w.DB(), func(tx *store.Tx) (accounts.Account, error) {
		account, err := a.w.AccountIn(tx, name)
		if err != nil {
			return account, err
		}
		old := account.Policy
		if err := edit(&account.Policy); err != nil {
			return account, err
		}
		a.Record(tx, account.Event("policy.loosen", wallet.DescribeChange(old, account.Policy)))
		return account, accounts.Save(tx, account)
	})
}

// Use makes an account the default.
func (a *Admin) Use(name string) (accounts.Account, error) {
	return store.Write(a.w.DB(), func(tx *store.Tx) (accounts.Account, error) {
		account, err := a.w.AccountIn(tx, name)
		if err == nil {
			accounts.SetDefault(tx, account)
			a.Record(tx, account.Event("account.use", ""))
		}
		return account, err
	})
}

// Approve lets one payment through on exactly the terms that were asked for.
func (a *Admin) Approve(id string) (receipts.Approval, error) {
	if err := a.Authorize("approve a payment"); err != nil {
		return receipts.Approval{}, err
	}
	return store.Write(a.w.DB(), func(tx *store.Tx) (receipts.Approval, error) {
		approval, err := a.w.Ledger().Grant(tx, id)
		if err == nil {
			account, _ := accounts.At(tx, approval.Payer)
			a.Record(tx, account.Event("approval.grant", approval.Amount.String()+" to "+approval.PayTo.String()+" "+approval.URL))
		}
		return approval, err
	})
}
