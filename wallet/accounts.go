package wallet

import (
	"cmp"
	"errors"
	"slices"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault"
)

// The refusals of an account that lies outside the caller's bounds.
const (
	CodeConfined fault.Code = "account_confined"
	CodeScope    fault.Code = "insufficient_scope"
)

// An Identity names the account that a result is about.
type Identity struct {
	Wallet  string        `json:"wallet"`
	Address chain.Address `json:"address"`
}

// IdentityOf returns a's identity.
func IdentityOf(a accounts.Account) Identity { return Identity{a.Name, a.Address} }

// KeyOf names a's key to the vault.
func KeyOf(a accounts.Account) vault.Key {
	return vault.Key{Address: a.Address, Index: a.Index, Imported: a.Imported}
}

// Account returns the account with this name or, for no name, the caller's own.
func (w *Wallet) Account(name string) (accounts.Account, error) {
	return store.Read(w.db, func(tx *store.Tx) (accounts.Account, error) { return w.AccountIn(tx, name) })
}

// AccountIn is [Wallet.Account] within a transaction.
func (w *Wallet) AccountIn(tx *store.Tx, name string) (accounts.Account, error) {
	name = cmp.Or(name, w.caller.Account, w.caller.Confine)
	if w.caller.Confine == "" {
		return accounts.Find(tx, name)
	}
	root, ok := accounts.Lookup(tx, w.caller.Confine)
	if !ok {
		return root, fault.New(accounts.CodeUnknown, "The account that this agent is confined to, %s, does not exist.", w.caller.Confine).
			WithNext("vapi accounts")
	}
	// An account that does not exist gets the same answer as one that is hidden.
	if a, ok := accounts.Lookup(tx, name); ok && accounts.Descends(tx, a, root.Address) {
		return a, nil
	}
	if token := w.caller.Origin.Token; token != "" {
		return accounts.Account{}, fault.New(CodeScope,
			"The token %s may use only the account %s and those made from it. Another account needs a token of its own.", token, root.Name)
	}
	return accounts.Account{}, fault.New(CodeConfined,
		"This server was started with --account %s, so it may use only that account and those made from it.", root.Name)
}

// Sees reports whether the caller may know of a, which may be in the trash.
func (w *Wallet) Sees(tx *store.Tx, a accounts.Account) bool {
	if w.caller.Confine == "" {
		return true
	}
	root, ok := accounts.Lookup(tx, w.caller.Confine)
	return ok && accounts.Descends(tx, a, root.Address)
}

// Visible returns the live accounts that the caller may use, oldest first.
func (w *Wallet) Visible(tx *store.Tx) []accounts.Account {
	return slices.DeleteFunc(accounts.All(tx), func(a accounts.Account) bool { return !w.Sees(tx, a) })
}

// A NewAccount describes an account to derive.
type NewAccount struct {
	Name, Label string
	// Maker is the account of the agent that asks. The new account gets no more
	// than it has. Nil means that a person asks.
	Maker *accounts.Account
}

// AddAccount derives the phrase's next account.
func (w *Wallet) AddAccount(n NewAccount) (accounts.Account, error) {
	a := accounts.Account{Policy: accounts.DefaultPolicy()}
	var err error
	if a.Name, err = accounts.ParseName(n.Name); err != nil {
		return a, err
	}
	if a.Label, err = accounts.ParseLabel(n.Label); err != nil {
		return a, err
	}
	detail := ""
	if n.Maker != nil {
		a.Maker, a.Policy, detail = n.Maker.Address, n.Maker.Inherit(), "made by "+n.Maker.Name
	}

	// The vault may prompt, so it is asked outside the transaction, and another
	// process may take the index meanwhile.
	errTaken := errors.New("index taken")
	for {
		a.Index, err = store.Read(w.db, func(tx *store.Tx) (uint32, error) { return accounts.NextIndex(tx), nil })
		if err != nil {
			return a, err
		}
		addresses, err := w.vault.Derive(a.Index)
		if err != nil {
			return a, err
		}
		a.Address, a.CreatedAt = addresses[0], clock.Now()
		imported := false
		err = w.db.Update(func(tx *store.Tx) error {
			if accounts.NextIndex(tx) != a.Index {
				return errTaken
			}
			if _, imported = accounts.At(tx, a.Address); imported {
				accounts.RetireIndexes(tx, a.Index+1)
				return nil
			}
			audit.Record(tx, a.Event("account.add", detail))
			return accounts.Add(tx, a)
		})
		if !imported && !errors.Is(err, errTaken) {
			return a, err
		}
	}
}
