package wallet

import (
	"context"
	"slices"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/store"
)

// A Roster is the accounts that a caller may use.
type Roster struct {
	// Wallet is the caller's own account, and Default the home's. Either is nil
	// if it is not among Wallets.
	Wallet  *string       `json:"wallet"`
	Default *string       `json:"default"`
	Wallets []RosterEntry `json:"wallets"`
}

// A RosterEntry is one account, with its caps and balances.
type RosterEntry struct {
	Name      string        `json:"name"`
	Address   chain.Address `json:"address"`
	Label     string        `json:"label,omitempty"`
	IsDefault bool          `json:"isDefault"`
	IsActive  bool          `json:"isActive"`
	SpendCaps struct {
		SpendCaps
		Caps
	} `json:"spendCaps"`
	Balances []Balance `json:"balances"`
	// BalanceError is set if no network could be read.
	BalanceError string `json:"balanceError,omitempty"`
}

// Roster lists the accounts that the caller may use, with their balances.
func (w *Wallet) Roster(ctx context.Context) (Roster, error) {
	networks, err := w.Networks()
	if err != nil {
		return Roster{}, err
	}
	var own accounts.Account
	var preferred chain.Address
	visible, err := store.Read(w.db, func(tx *store.Tx) ([]accounts.Account, error) {
		own, _ = w.AccountIn(tx, "") // the list is how a caller with none finds one
		preferred = accounts.Default(tx)
		return w.Visible(tx), nil
	})
	r := Roster{Wallets: make([]RosterEntry, len(visible))}
	for i, balances := range w.Balances(ctx, networks, visible...) {
		a, e := visible[i], &r.Wallets[i]
		*e = RosterEntry{Name: a.Name, Address: a.Address, Label: a.Label, Balances: balances,
			IsDefault: a.Address == preferred, IsActive: a.Address == own.Address}
		e.SpendCaps.SpendCaps, e.SpendCaps.Caps = SpendCaps{a.PerCall, a.PerDay}, CapsOf(a.Policy)
		if len(balances) > 0 && !slices.ContainsFunc(balances, func(b Balance) bool { return b.Error == "" }) {
			e.BalanceError = balances[0].Error
		}
		if e.IsActive {
			r.Wallet = &e.Name
		}
		if e.IsDefault {
			r.Default = &e.Name
		}
	}
	return r, err
}

// Using returns a view whose own account is the one named, within the same
// bounds. The home's default stays as it is.
func (w *Wallet) Using(name string) (*Wallet, accounts.Account, error) {
	a, err := store.Write(w.db, func(tx *store.Tx) (accounts.Account, error) {
		a, err := w.AccountIn(tx, name)
		if err == nil {
			audit.Record(tx, a.Event("account.select", "for one session"))
		}
		return a, err
	})
	caller := w.caller
	caller.Account = a.Address.String() // which a rename does not change
	return w.As(caller), a, err
}
