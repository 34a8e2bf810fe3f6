package wallet

import (
	"context"
	"sync"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// An AccountStatus is an account's limits, and how it stands today.
type AccountStatus struct {
	Name     string        `json:"name"`
	Label    string        `json:"label,omitempty"`
	Default  bool          `json:"default"`
	Address  chain.Address `json:"address"`
	Imported bool          `json:"imported,omitempty"`
	// USDC is the balance on the first enabled network, if it was read in time.
	USDC string `json:"usdc,omitempty"`
	// TotalUSDC is the balance on all enabled networks, if each was read in time.
	TotalUSDC     string             `json:"totalUsdc,omitempty"`
	Caps          StatusCaps         `json:"caps"`
	SpentTodayUSD string             `json:"spentTodayUsd"`
	RoomTodayUSD  string             `json:"roomTodayUsd"`
	Allow         accounts.AllowList `json:"allow,omitempty"`
	Paused        bool               `json:"paused,omitempty"`
	AccountLink
}

// StatusCaps are an account's limits as a status shows them.
type StatusCaps struct {
	Caps
	// CeilingFloorUSD is the per-day cap, where that lifts a lower ceiling.
	CeilingFloorUSD string `json:"ceilingFloorUsd,omitempty"`
}

// Accounts lists the accounts that the caller may use. It does not wait long
// for their balances or links.
func (w *Wallet) Accounts(ctx context.Context) ([]AccountStatus, error) {
	networks, err := w.Networks()
	if err != nil {
		return nil, err
	}
	visible, err := store.Read(w.db, func(tx *store.Tx) ([]accounts.Account, error) { return w.Visible(tx), nil })
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	var links []LinkState
	var asking sync.WaitGroup
	asking.Go(func() { links = w.glanceAtLinks(ctx, visible) })
	balances := w.Balances(ctx, networks, visible...)
	asking.Wait()
	return store.Read(w.db, func(tx *store.Tx) ([]AccountStatus, error) { return standings(tx, visible, balances, links), nil })
}

// standings describes each account, given its row of [Wallet.Balances] and what the
// service said of its link.
func standings(tx *store.Tx, of []accounts.Account, balances [][]Balance, links []LinkState) []AccountStatus {
	list := make([]AccountStatus, len(of))
	preferred, now := accounts.Default(tx), clock.Now()
	for i, a := range of {
		spent, caps := receipts.Spent(tx, a.Address, now), StatusCaps{Caps: CapsOf(a.Policy)}
		caps.PerCallUSD, caps.PerDayUSD = a.PerCall.Fixed(), a.PerDay.Fixed()
		if keeps, set := a.Keeps(); set && keeps > *a.Ceiling {
			caps.CeilingFloorUSD = keeps.Fixed()
		}
		list[i] = AccountStatus{Name: a.Name, Label: a.Label, Default: a.Address == preferred, Address: a.Address,
			Imported: a.Imported, Caps: caps, SpentTodayUSD: spent.Fixed(), RoomTodayUSD: max(a.PerDay-spent, 0).Fixed(),
			Allow: a.Allow, Paused: a.Paused, AccountLink: accountLink(tx, a.Address, links[i])}
		if row := balances[i]; len(row) > 0 && row[0].USDCAtomic != nil {
			list[i].USDC = row[0].USDCAtomic.Fixed()
			if sum, known := total(row); known {
				list[i].TotalUSDC = sum.Fixed()
			}
		}
	}
	return list
}

// total adds up an account's balances. The sum is known if each of them is.
func total(balances []Balance) (sum chain.Amount, known bool) {
	for _, b := range balances {
		if b.USDCAtomic == nil {
			return 0, false
		}
		sum += *b.USDCAtomic
	}
	return sum, true
}
