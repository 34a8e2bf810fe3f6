package swarm

import (
	"context"
	"fmt"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// StatusWaitingForOwner is a funding with no source, which says where to send the money.
const StatusWaitingForOwner = "waiting_for_owner"

// A FundRequest asks for whole cents to go into a swarm's treasury.
type FundRequest struct {
	Name   string
	Amount chain.Amount
	// From pays, under its own caps. With none, nothing is sent.
	From string

	// The rest is as in a [wallet.MoveRequest].
	RequestID     string
	Again, DryRun bool
}

// A Funded is what came of a [FundRequest]. Until it is delivered, the same
// request is a repeat.
type Funded struct {
	Upshot
	Treasury  Seat      `json:"treasury"`
	Network   string    `json:"network"`
	AmountUSD chain.USD `json:"amountUsd"`
	Fund      *Movement `json:"fund,omitempty"`
	// Policy spreads the money, which only a setup does.
	Policy  *Spread    `json:"policy,omitempty"`
	Blocked []Blocked  `json:"blocked"`
	Skipped []Unserved `json:"skipped"`

	db *store.DB
}

// Delivered records that the caller has heard that the money was sent.
func (f Funded) Delivered() error {
	if f.Fund == nil || f.Fund.DryRun || !f.Fund.Complete {
		return nil
	}
	return f.db.Update(func(tx *store.Tx) error { receipts.ReportMovement(tx, f.Fund.ID); return nil })
}

// Close gives up on telling the caller.
func (Funded) Close() error { return nil }

// Fund pays into a swarm's treasury, where the money stays until a rebalance or a draw.
func Fund(ctx context.Context, w *wallet.Wallet, r FundRequest) (Funded, error) {
	if err := checkCents(r.Amount); err != nil {
		return Funded{}, err
	}
	t, err := tellerFor(w, r.Name)
	if err != nil {
		return Funded{}, err
	}
	s := t.swarm
	f := t.funded(r.Amount)
	if r.From == "" {
		network, err := w.TransferNetwork(s.Network)
		f.Upshot = Upshot{Status: StatusWaitingForOwner, Next: "vapi swarm rebalance " + s.Name,
			Message: fmt.Sprintf("Nothing was sent, as no account was named to pay. Send %s USDC on %s to %s, and then rebalance.", r.Amount.Fixed(), network.Title, s.Treasury.Address)}
		return f, err
	}
	from, err := w.Account(r.From)
	if err != nil {
		return Funded{}, err
	}
	m, err := t.payIn(ctx, from.Address, r.Amount, wallet.MoveRequest{RequestID: r.RequestID, Again: r.Again, DryRun: r.DryRun})
	if err != nil {
		return Funded{}, err
	}
	f.Fund, f.Upshot = &m, t.upshot(m, fmt.Sprintf("%s from %s to %s", r.Amount, from.Name, s.Treasury.Account))
	if m.Complete {
		f.Next = "vapi swarm rebalance " + s.Name
	}
	if f.Status == StatusResumed && r.RequestID == "" && !r.DryRun {
		f.Message += " Asking once more now sends it again."
	}
	return f, nil
}

func (t *teller) funded(amount chain.Amount) Funded {
	return Funded{Treasury: t.swarm.Treasury, Network: t.swarm.Network, AmountUSD: chain.USD(amount), Blocked: []Blocked{}, Skipped: []Unserved{}, db: t.w.DB()}
}

// payIn completes r as a payment to the treasury, and makes it.
func (t *teller) payIn(ctx context.Context, from chain.Address, amount chain.Amount, r wallet.MoveRequest) (Movement, error) {
	treasury := t.swarm.Treasury.Address
	r.Reason, r.Accounts, r.Report = "fund", []chain.Address{from, treasury}, unreported
	r.Inputs = append(r.Inputs, t.swarm.CreatedAt.Format(time.RFC3339Nano), from.String(), amount.Atomic())
	r.Plan = func(map[chain.Address]wallet.Funds) ([]receipts.Leg, error) {
		return []receipts.Leg{{From: from, To: treasury, Amount: amount, Purpose: receipts.Send}}, nil
	}
	m, err := t.move(ctx, r)
	if err == nil && m.SentUSD > 0 && !r.DryRun {
		_ = t.w.DB().Update(func(tx *store.Tx) error { return t.swarm.setFunder(tx, from, false) }) // dissolving works it out anew
	}
	return m, err
}

// setFunder makes an account from outside the swarm the treasury's way home.
func (s Swarm) setFunder(tx *store.Tx, funder chain.Address, replace bool) error {
	treasury, _ := accounts.At(tx, s.Treasury.Address)
	if !treasury.IsTreasury() || s.Has(funder) || (!replace && !treasury.Swarm.Funder.IsZero()) {
		return nil
	}
	treasury.Swarm.Funder = funder
	return accounts.Save(tx, treasury)
}

// settleFunder makes the funder the account that has paid in the most, by any
// command, so that a first cent does not claim what others put in.
func (t *teller) settleFunder() error {
	s, paid := t.swarm, map[chain.Address]chain.Amount{}
	var payers []chain.Address
	for e, err := range t.w.Ledger().Entries(receipts.Query{Since: s.CreatedAt}) {
		if err != nil {
			return err
		}
		// A sweep is charged to nothing, and only brings back the treasury's own money.
		if e.Kind == receipts.Transfer && e.State == receipts.Paid && e.PayTo == s.Treasury.Address && e.Network == s.Network && len(e.Charges) > 0 {
			if paid[e.Payer] == 0 {
				payers = append(payers, e.Payer)
			}
			paid[e.Payer] += e.Amount
		}
	}
	return t.w.DB().Update(func(tx *store.Tx) error {
		var funder chain.Address
		for _, payer := range payers {
			if a, _ := accounts.At(tx, payer); paid[payer] > paid[funder] && !a.Removed() && !s.Has(payer) {
				funder = payer
			}
		}
		return s.setFunder(tx, funder, !funder.IsZero())
	})
}
