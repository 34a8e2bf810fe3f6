package wallet

import (
	"context"
	"errors"
	"slices"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// A DistributeRequest asks for an amount to be split evenly.
type DistributeRequest struct {
	// From is the caller's own account by default.
	From string
	// To are recipients as in a [SendRequest]. By default they are all the
	// caller's other accounts that are in no swarm.
	To []string
	// Amount is in whole cents.
	Amount chain.Amount

	// The rest is as in a [MoveRequest].
	Network, RequestID string
	Again, DryRun      bool
	Report             func(Movement) error
}

// EvenShares splits an amount n ways in whole cents. The first share takes the remainder.
func EvenShares(amount chain.Amount, n int) ([]chain.Amount, error) {
	if amount%chain.Cent != 0 {
		return nil, fault.Usage(chain.InvalidAmount, "An amount to split is in whole cents, and %s is not.", amount)
	}
	each := amount / chain.Cent / chain.Amount(n) * chain.Cent
	if each <= 0 {
		return nil, fault.Usage(chain.InvalidAmount, "%s is less than a cent for each of %d recipients.", amount, n)
	}
	shares := slices.Repeat([]chain.Amount{each}, n)
	shares[0] += amount - each*chain.Amount(n)
	return shares, nil
}

// Distribute splits an amount evenly, as one movement.
func (w *Wallet) Distribute(ctx context.Context, r DistributeRequest) (Movement, error) {
	from, err := w.Account(r.From)
	if err != nil {
		return Movement{}, err
	}
	recipients, err := w.recipients(ctx, from, r.To)
	if err != nil {
		return Movement{}, err
	}
	shares, err := EvenShares(r.Amount, len(recipients))
	if err != nil {
		return Movement{}, err
	}
	// "All the others" stays the same request when an account is added.
	legs, named := make([]receipts.Leg, len(recipients)), []string{}
	for i, to := range recipients {
		legs[i] = receipts.Leg{From: from.Address, To: to.To, Amount: shares[i], Purpose: receipts.Send, Clearance: to.clearance}
		if len(r.To) > 0 {
			named = append(named, to.To.String())
		}
	}
	slices.Sort(named)
	return w.Move(ctx, MoveRequest{
		Reason: "distribute", Network: r.Network, Accounts: []chain.Address{from.Address},
		Plan:      func(map[chain.Address]Funds) ([]receipts.Leg, error) { return legs, nil },
		Inputs:    append(named, from.Address.String(), r.Amount.Atomic()),
		RequestID: r.RequestID, Again: r.Again, DryRun: r.DryRun, Report: r.Report,
	})
}

func (w *Wallet) recipients(ctx context.Context, from accounts.Account, names []string) (list []Recipient, _ error) {
	if len(names) > receipts.MaxLegs {
		return nil, invalid("An amount is split among at most %d recipients.", receipts.MaxLegs)
	}
	for _, name := range names {
		to, err := w.recipient(ctx, from, name, false)
		if errors.Is(err, ErrElsewhere) {
			return nil, fault.From(err).WithNext("vapi send <amount> --from %s --to %s", from.Name, name)
		} else if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(list, func(other Recipient) bool { return other.To == to.To }) {
			return nil, invalid("%s is among the recipients twice.", to.ToName)
		}
		list = append(list, to)
	}
	if len(names) > 0 {
		return list, nil
	}
	return store.Read(w.db, func(tx *store.Tx) ([]Recipient, error) {
		for _, a := range w.Visible(tx) {
			if a.Address != from.Address && a.Swarm.Treasury.IsZero() {
				list = append(list, Recipient{To: a.Address, ToName: a.Name, ToKind: ToAccount})
			}
		}
		if len(list) == 0 {
			return nil, fault.New(receipts.CodeRecipient, "There is no other account to distribute to. Nothing was sent.").WithNext("vapi accounts add <name>")
		}
		return list, nil
	})
}
