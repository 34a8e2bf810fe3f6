package admin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// The refusals to rename or remove an account.
const (
	CodeNameReused     fault.Code = "account_name_reused"
	CodeAccountInUse   fault.Code = "account_in_use"
	CodeAccountFunded  fault.Code = "account_has_funds"
	CodeBalanceUnknown fault.Code = "balance_unknown"
)

// editAccount changes an account and records the event that edit returns. It
// goes by the address, since a name may have moved during a prompt.
func (a *Admin) editAccount(account accounts.Account, edit func(*store.Tx, *accounts.Account) (audit.Event, error)) (accounts.Account, error) {
	return store.Write(a.w.DB(), func(tx *store.Tx) (accounts.Account, error) {
		account, err := a.w.AccountIn(tx, account.Address.String())
		if err != nil {
			return account, err
		}
		event, err := edit(tx, &account)
		if err != nil {
			return account, err
		}
		a.Record(tx, event)
		return account, accounts.Save(tx, account)
	})
}

// Label sets the note beside an account's name. The empty label clears it.
func (a *Admin) Label(account accounts.Account, label string) (accounts.Account, error) {
	label, err := accounts.ParseLabel(label)
	if err != nil {
		return account, err
	}
	return a.editAccount(account, func(_ *store.Tx, account *accounts.Account) (audit.Event, error) {
		account.Label = label
		return account.Event("account.label", label), nil
	})
}

// Rename gives an account another name. Agents are confined by name, so a name
// that moves takes them along: that needs a person, and force if the name was
// once another account's.
func (a *Admin) Rename(account accounts.Account, name string, force bool) (accounts.Account, error) {
	name, err := accounts.ParseName(name)
	if err != nil {
		return account, err
	}
	if err := a.authorizeFor(account, "rename "+account.Name+" to "+name); err != nil {
		return account, err
	}
	return a.editAccount(account, func(tx *store.Tx, account *accounts.Account) (_ audit.Event, err error) {
		old := account.Name
		if *account, err = accounts.Rename(tx, *account, name); err != nil {
			return audit.Event{}, err
		}
		if other, reused := accounts.FormerHolder(tx, *account, name); reused && !force && name != old {
			err = fault.New(CodeNameReused, "The name %s once stood for %s. An agent that was set up with --account %s would get to spend from %s. Nothing was changed.",
				name, other.Address, name, old).WithNext("vapi accounts rename %s %s --force", old, name)
		}
		return account.Event("account.rename", old+" to "+name), err
	})
}

// Remove moves an account to the trash, once confirm has returned nil. Its key,
// limits and receipts stay, so [Admin.RestoreAccount] undoes it. Its link is revoked.
func (a *Admin) Remove(ctx context.Context, account accounts.Account, confirm func() error) (accounts.Account, error) {
	if err := a.authorizeFor(account, "remove "+account.Name); err != nil {
		return account, err
	}
	if err := confirm(); err != nil {
		return account, err
	}
	removed, err := a.removeIfEmpty(ctx, account)
	if err != nil {
		refusal := account.Event("account.remove.refused", err.Error())
		refusal.Code = fault.From(err).Code
		_ = audit.Note(a.w.DB(), a.stamp(refusal)) // refused either way
	}
	return removed, err
}

func (a *Admin) removeIfEmpty(ctx context.Context, account accounts.Account) (accounts.Account, error) {
	// Entries are resolved first, so that the balance shows what they brought in.
	if _, err := a.w.ResumeAll(ctx); err != nil {
		return account, err
	}
	networks, err := a.w.Networks()
	if err != nil {
		return account, err
	}
	balances := a.w.Balances(ctx, networks, account)[0]
	// Only an account that can go loses its link.
	if err := a.w.DB().View(func(tx *store.Tx) error { return cmp.Or(stillNeeded(tx, account), stillFunded(account, balances)) }); err != nil {
		return account, err
	}
	if _, err := a.w.Unlink(ctx, account.Address.String(), false); err != nil {
		return account, fmt.Errorf("%s was not removed. %w", account.Name, err)
	}
	return a.editAccount(account, func(tx *store.Tx, account *accounts.Account) (audit.Event, error) {
		if err := stillNeeded(tx, *account); err != nil {
			return audit.Event{}, err
		}
		for _, approval := range a.w.Ledger().Approvals(tx) {
			if approval.Payer == account.Address {
				_, _ = a.w.Ledger().Deny(tx, approval.ID) // fails only if it has just lapsed
			}
		}
		account.RemovedAt = clock.Now()
		return account.Event("account.remove", ""), nil
	})
}

// stillNeeded holds every reason in the database to keep an account. It runs in
// the transaction that removes it, so no payment can slip in between.
func stillNeeded(tx *store.Tx, account accounts.Account) error {
	refuse := func(why string) *fault.Error {
		return fault.New(CodeAccountInUse, "%s %s. Nothing was removed.", account.Name, why)
	}
	if accounts.Default(tx) == account.Address {
		return refuse("is the default account").WithNext("vapi accounts use <another account>")
	}
	if err := receipts.CheckIdle(tx, account.Address); err != nil {
		return err
	}
	switch place := account.Swarm; {
	case account.IsTreasury():
		return refuse("is the treasury of the swarm "+place.Name).WithNext("vapi swarm dissolve %s", place.Name)
	case place.Name != "":
		return refuse("is a member of the swarm "+place.Name).WithNext("vapi swarm remove %s %s", place.Name, account.Name)
	}
	for _, other := range accounts.All(tx) {
		if other.IsTreasury() && (other.Swarm.Funder == account.Address || other.Maker == account.Address) {
			return refuse("made or funded the swarm "+other.Swarm.Name+", which depends on it").WithNext("vapi swarm dissolve %s", other.Swarm.Name)
		}
	}
	for _, e := range receipts.OpenEntries(tx, chain.Address{}) {
		if e.Payer == account.Address || e.PayTo == account.Address {
			return refuse(fmt.Sprintf("has an open payment of %s", e.Amount)).WithReceipt(e.ID).WithNext("vapi pay --resume %s", e.ID)
		}
	}
	return nil
}

func stillFunded(account accounts.Account, balances []wallet.Balance) error {
	for _, b := range balances {
		switch {
		case b.USDCAtomic == nil:
			return fault.New(CodeBalanceUnknown, "%s may hold money on %s, which could not be read (%s). Nothing was removed.", account.Name, b.Name, b.Error).
				WithNext("vapi doctor")
		case *b.USDCAtomic > 0:
			return fault.New(CodeAccountFunded, "%s holds %s on %s. Move that out first. Nothing was removed.", account.Name, *b.USDCAtomic, b.Name).
				WithNext("vapi sweep <address> --account %s", account.Name)
		}
	}
	return nil
}

// RestoreAccount takes an account out of the trash, with the limits it had.
func (a *Admin) RestoreAccount(name string) (accounts.Account, error) {
	found, err := store.Read(a.w.DB(), func(tx *store.Tx) (accounts.Account, error) { return accounts.FindRemoved(tx, name) })
	if err != nil {
		return found, err
	}
	if err := a.authorizeFor(found, "restore "+found.Name); err != nil {
		return found, err
	}
	return store.Write(a.w.DB(), func(tx *store.Tx) (accounts.Account, error) {
		account, err := accounts.FindRemoved(tx, found.Address.String())
		if err != nil {
			return account, err
		}
		if _, taken := accounts.Lookup(tx, account.Name); taken {
			return account, fault.New(accounts.CodeExists, "Another account is now named %s. Rename that one first.", account.Name).
				WithNext("vapi accounts rename %s <new name>", account.Name)
		}
		account.RemovedAt = time.Time{}
		a.Record(tx, account.Event("account.restore", ""))
		return account, accounts.Save(tx, account)
	})
}
