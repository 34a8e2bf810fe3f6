package admin

import (
	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/wallet"
)

// EditPolicy changes an account's policy. Only loosening it needs a person.
func (a *Admin) EditPolicy(name string, edit func(*accounts.Policy) error) (accounts.Account, error) {
	account, err := a.w.Account(name)
	if err != nil {
		return account, err
	}
	// From here on the address names it, whatever is renamed during a prompt.
	name = account.Address.String()
	var changes string
	tightened, err := a.w.Tighten(name, func(p *accounts.Policy) error {
		old := *p
		err := edit(p)
		changes = wallet.DescribeChange(old, *p)
		return err
	})
	if !fault.Is(err, wallet.CodePersonRequired) {
		return tightened, err
	}
	if err := a.authorizeFor(account, "loosen "+account.Name+"'s limits ("+changes+")"); err != nil {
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
