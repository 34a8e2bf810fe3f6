package wallet

import (
	"context"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// CodeInsufficientBalance is a transfer of more than its payer can spend.
const CodeInsufficientBalance fault.Code = "insufficient_balance"

// Funds are what one account has on one network.
type Funds struct {
	accounts.Account
	Balance chain.Amount
	// Open is signed away, and may yet leave the balance.
	Open chain.Amount
	// RoomToday is what is left under the per-day cap.
	RoomToday chain.Amount
}

// Spendable is what is there whatever becomes of the open entries.
func (f Funds) Spendable() chain.Amount { return max(f.Balance-f.Open, 0) }

// covers refuses an amount that is not spendable.
func (f Funds) covers(amount chain.Amount, network chain.Network) *fault.Error {
	if amount <= f.Spendable() {
		return nil
	}
	held, next := f.Balance.String(), "vapi fund --account "+f.Name
	if f.Open > 0 {
		held, next = held+", of which "+f.Open.String()+" is signed away", "vapi pay --resume"
	}
	return fault.New(CodeInsufficientBalance, "%s cannot send %s: on %s it holds %s. Nothing was sent.", f.Name, amount, network.Title, held).WithNext("%s", next)
}

// Funds reads what each of these accounts has, after asking the chain about
// their open entries. The caller need not be able to see them.
func (w *Wallet) Funds(ctx context.Context, network chain.Network, of ...chain.Address) (map[chain.Address]Funds, error) {
	ctx, cancel := context.WithTimeout(ctx, chainPatience)
	defer cancel()
	openNow := func(tx *store.Tx) (open []receipts.Entry, _ error) {
		for _, address := range of {
			open = append(open, receipts.OpenEntries(tx, address)...)
		}
		return open, nil
	}
	before, err := store.Read(w.db, openNow)
	if err != nil {
		return nil, err
	}
	for _, address := range of {
		before = append(before, w.unproven(address)...)
	}
	// An entry that is paid while the balances are read may be in them or not,
	// so whatever is open on either side of the read is taken off.
	open := map[string]receipts.Entry{}
	for _, f := range w.reconcile(ctx, before) {
		if !f.Confirmed {
			open[f.ID] = f.Entry
		}
	}
	balances, err := w.rpc(network).Balances(ctx, of)
	if err != nil {
		return nil, err
	}
	return store.Read(w.db, func(tx *store.Tx) (map[chain.Address]Funds, error) {
		after, _ := openNow(tx)
		for _, e := range after {
			open[e.ID] = e
		}
		signedAway := map[chain.Address]chain.Amount{}
		for _, e := range open {
			if e.Network == network.CAIP2() {
				signedAway[e.Payer] += e.Amount
			}
		}
		funds := map[chain.Address]Funds{}
		for i, address := range of {
			a, _ := accounts.At(tx, address)
			funds[address] = Funds{a, balances[i], signedAway[address], max(a.PerDay-receipts.Spent(tx, address, clock.Now()), 0)}
		}
		return funds, nil
	})
}

// unproven returns an account's latest payments that only a seller has called
// paid. Some sellers serve first and take the money later.
func (w *Wallet) unproven(account chain.Address) (recent []receipts.Entry) {
	const most = 20
	looked := 0
	for e, err := range w.ledger.Entries(receipts.Query{Payer: account, Since: clock.Now().Add(-x402.MaxValidity), NewestFirst: true}) {
		if looked++; err != nil || looked > most {
			break
		}
		if e.State == receipts.Paid && !e.Confirmed {
			recent = append(recent, e)
		}
	}
	return recent
}
