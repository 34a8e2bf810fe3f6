package wallet

import (
	"context"
	"sync"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// checkPatience bounds a chain read that a payment is waiting for.
const checkPatience = 5 * time.Second

// A finding is an entry after the chain was asked about it.
type finding struct {
	receipts.Entry
	chainTime time.Time
	// err is why the chain did not answer. The entry is then as it was.
	err error
}

// reconcile asks the chain about entries and records what it shows. A network
// that fails costs only its own entries.
func (w *Wallet) reconcile(ctx context.Context, entries []receipts.Entry) []finding {
	type token struct {
		network string
		asset   chain.Address
	}
	findings := make([]finding, len(entries))
	groups := map[token][]*finding{}
	for i, e := range entries {
		findings[i].Entry = e
		t := token{e.Network, e.Asset}
		groups[t] = append(groups[t], &findings[i])
	}
	var wg sync.WaitGroup
	for _, group := range groups {
		wg.Go(func() {
			err := w.reconcileGroup(ctx, group)
			for _, f := range group {
				f.err = err
			}
		})
	}
	wg.Wait()
	return findings
}

func (w *Wallet) reconcileGroup(ctx context.Context, group []*finding) error {
	network, err := w.networkOf(group[0].Entry)
	if err != nil {
		return err
	}
	entries, questions := make([]receipts.Entry, len(group)), make([]chain.Authorization, len(group))
	for i, f := range group {
		entries[i], questions[i] = f.Entry, f.Authorization()
	}
	shown, err := w.rpc(network).Authorizations(ctx, questions)
	if err != nil {
		return err
	}
	if entries, err = w.ledger.Settle(entries, shown); err != nil {
		return err
	}
	for i, f := range group {
		f.Entry, f.chainTime = entries[i], shown[i].ChainTime
	}
	return nil
}

// networkOf returns an entry's network, with the token that it was signed for
// whatever the settings say now: any other would show it unused.
func (w *Wallet) networkOf(e receipts.Entry) (chain.Network, error) {
	networks, err := w.allNetworks()
	if err != nil {
		return chain.Network{}, err
	}
	network, ok := networks.Find(e.Network)
	if !ok {
		return network, fault.New(chain.UnsupportedNetwork, "The network %s is no longer in the settings.", e.Network).WithNext("vapi config list")
	}
	network.USDC = e.Asset
	return network, nil
}

// check returns the entry as the chain has it or, if that cannot be learnt
// quickly, as it was.
func (w *Wallet) check(ctx context.Context, e receipts.Entry) receipts.Entry {
	if e.Confirmed {
		return e
	}
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	return w.reconcile(ctx, []receipts.Entry{e})[0].Entry
}

// releaseExpired gives back to the limits whatever the chain shows can no
// longer be spent. If it cannot tell, everything stays counted.
func (w *Wallet) releaseExpired(ctx context.Context, payer chain.Address) {
	open, _ := store.Read(w.db, func(tx *store.Tx) ([]receipts.Entry, error) { return w.ledger.Unattended(tx, payer), nil })
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	w.reconcile(ctx, open)
}
