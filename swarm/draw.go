package swarm

import (
	"cmp"
	"context"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// CodeDrawExceeded is a draw of more than its run may still take from the treasury.
const CodeDrawExceeded fault.Code = "draw_exceeded"

// The reasons of a run's movements.
const (
	ReasonAllocate = "allocate"
	ReasonDelegate = "delegate"
	ReasonReturn   = "return"
)

// A DrawRequest asks for money to pass between the treasury and one member.
type DrawRequest struct {
	Member chain.Address
	Amount chain.Amount
	// Reason is [ReasonAllocate] by default.
	Reason string
	// RequestID makes a repeat report the first call's movement, and finish it
	// if it is open. One that moved nothing is planned afresh.
	RequestID string
}

// A Drawn is what came of a [DrawRequest].
type Drawn struct {
	// Status is "sent", "incomplete" while any of it is unsent or in doubt, or
	// "blocked" if nothing could be planned.
	Status     string  `json:"status"`
	MovementID *string `json:"movementId"`
	// SentUSD is what the chain shows sent. A ceiling can make it less than was asked.
	SentUSD chain.USD `json:"sentUsd"`
	Blocked []Blocked `json:"blocked"`
	// Resumed means that an earlier call planned it.
	Resumed bool `json:"resumed,omitempty"`
	// Movement has the legs. Its Err says why a draw is incomplete.
	Movement wallet.Movement `json:"-"`
}

// Draw pays a member whole cents from the treasury, within the treasury's caps,
// the member's ceiling, and the view's Budgets and ApproveAbove. With an error,
// nothing new was signed.
//
// It is for the caller to know that the view may draw: its confinement does not
// hide the treasury here.
func (s Swarm) Draw(ctx context.Context, w *wallet.Wallet, r DrawRequest) (Drawn, error) {
	if err := checkCents(r.Amount); err != nil {
		return Drawn{}, err
	}
	r.Reason = cmp.Or(r.Reason, ReasonAllocate)
	drawn, err := s.exchange(ctx, w, r, func(treasury wallet.Funds, m holder) (allotment, error) {
		// The ledger would judge only what the ceiling has left of the request.
		err := w.DB().View(func(tx *store.Tx) error {
			for _, id := range w.Caller().Budgets {
				if b, spent, _ := receipts.GetBudget(tx, id, clock.Now()); b.Limit != nil && spent+r.Amount > *b.Limit {
					return fault.New(receipts.CodeBudget, "%s is more than the %s that is left of the draw of %s. Nothing was sent.", r.Amount, max(*b.Limit-spent, 0), *b.Limit)
				}
			}
			return nil
		})
		return planShares(treasury, []holder{m}, []chain.Amount{r.Amount}), err
	})
	if fault.Is(err, receipts.CodeBudget) {
		exceeded := fault.From(err)
		exceeded.Code = CodeDrawExceeded
		return drawn, exceeded
	}
	return drawn, err
}

// Drew returns what the run's draw with this request id has sent. It plans
// nothing, but sees through a draw that is open.
func (r Run) Drew(ctx context.Context, w *wallet.Wallet, requestID string) (chain.Amount, error) {
	for saved, err := range w.Ledger().Movements(r.Swarm) {
		if err != nil || saved.Time.Before(r.StartedAt) {
			return 0, err
		}
		if saved.RequestID != requestID || saved.Origin.Run != r.ID {
			continue
		}
		m, err := asMovement(unconfined(w).ResumeMovement(ctx, saved.ID, unreported))
		if err == nil && m.Open {
			err = m.Err()
		}
		return chain.Amount(m.SentUSD), err
	}
	return 0, nil
}

// unconfined is for a view that was allowed the treasury when its run started.
func unconfined(w *wallet.Wallet) *wallet.Wallet {
	caller := w.Caller()
	caller.Confine = ""
	return w.As(caller)
}

// Return takes an amount back from a member, or all that it can spend if that is
// less. It is outside every cap and budget, and makes no room in a draw.
func (s Swarm) Return(ctx context.Context, w *wallet.Wallet, r DrawRequest) (Drawn, error) {
	r.Reason = ReasonReturn
	return s.exchange(ctx, w, r, func(treasury wallet.Funds, m holder) (allotment, error) {
		amount := max(min(r.Amount, m.funds.Spendable()), 0)
		return allotment{legs: []receipts.Leg{{From: m.Address, To: treasury.Address, Amount: amount, Purpose: receipts.Sweep}}}, nil
	})
}

func (s Swarm) exchange(ctx context.Context, w *wallet.Wallet, r DrawRequest, plan func(wallet.Funds, holder) (allotment, error)) (Drawn, error) {
	member, err := s.Member(r.Member.String())
	if err != nil {
		return Drawn{}, err
	}
	var planned allotment
	m, err := (&teller{w: unconfined(w), swarm: s}).move(ctx, wallet.MoveRequest{
		Reason: r.Reason, Accounts: []chain.Address{s.Treasury.Address, r.Member},
		Inputs: []string{r.Member.String(), r.Amount.Atomic(), r.RequestID}, RequestID: r.RequestID,
		Plan: func(funds map[chain.Address]wallet.Funds) (_ []receipts.Leg, err error) {
			planned, err = plan(funds[s.Treasury.Address], holder{member, funds[r.Member]})
			return planned.legs, err
		},
	})
	if err != nil {
		return Drawn{}, err
	}
	d := Drawn{Status: StatusSent, MovementID: &m.ID, SentUSD: m.SentUSD, Blocked: append([]Blocked{}, planned.blocked...), Resumed: m.Resumed, Movement: m.Movement}
	if cut := chain.USD(r.Amount) - m.RequestedUSD; m.Resumed && cut > 0 && r.Reason != ReasonReturn {
		d.Blocked = []Blocked{{member.Account, cut, CodeCeiling}} // nothing else trims a draw
	}
	if m.ID == "" {
		d.Status, d.MovementID = StatusBlocked, nil
	} else if !m.Complete {
		d.Status = StatusIncomplete
	}
	return d, nil
}

func checkCents(amount chain.Amount) error {
	if amount <= 0 || amount != wholeCents(amount) {
		return fault.Usage(chain.InvalidAmount, "The amount is in whole cents, and at least one: %s is not. Nothing was sent.", amount)
	}
	return nil
}
