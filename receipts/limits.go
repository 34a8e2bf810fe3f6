package receipts

import (
	"cmp"
	"fmt"
	"net/url"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
)

// The refusals of a limit. After each of them no signature has left the process.
const (
	CodeMaxPrice   fault.Code = "max_price_exceeded"
	CodePerCallCap fault.Code = "per_call_cap_exceeded"
	CodePerDayCap  fault.Code = "per_day_cap_exceeded"
	CodePaused     fault.Code = "account_paused"
	CodeNotAllowed fault.Code = "not_allowed"
)

// judge holds a reservation against the limits, innermost first.
func (l *Ledger) judge(tx *store.Tx, r Reservation) (verdict, error) {
	e, now := r.Entry, l.now()
	a, ok := accounts.At(tx, e.Payer)
	if !ok || a.Removed() {
		return verdict{}, fault.New(accounts.CodeUnknown, "%s is not an account of this wallet. Nothing was paid.", e.Payer)
	}
	if e.Amount <= 0 || e.Amount > chain.MaxAmount {
		return verdict{}, fault.New(chain.InvalidAmount, "%s is not an amount that can be paid.", e.Amount)
	}

	v := verdict{account: a}
	if e.MaxPrice != nil && e.Amount > *e.MaxPrice {
		v.refusal = overLimit(CodeMaxPrice, e.Amount, *e.MaxPrice, "The price %s is over this call's maximum of %s.", e.Amount, *e.MaxPrice)
		return v, nil
	}
	if v.refusal = r.checkRecipient(tx, a); v.refusal != nil {
		return v, nil
	}
	if !r.Uncapped {
		if v.applyPolicy(tx, r, now); v.refusal != nil {
			return v, nil
		}
	}
	for _, id := range r.Budgets {
		if v.applyBudget(tx, id, e.Amount, now); v.refusal != nil {
			break
		}
	}
	return v, nil
}

func (v *verdict) applyPolicy(tx *store.Tx, r Reservation, now time.Time) {
	a, e := v.account, r.Entry
	if v.refusal = barred(a, e.Terms); v.refusal != nil {
		return
	}
	v.charges = append(v.charges, dayTally(a.Address, now))
	if r.overCap {
		return
	}
	if over := overCap(a, cmp.Or(r.largest, e.Amount), e.Amount, Spent(tx, a.Address, now)); over != nil {
		v.full = over.code == CodePerDayCap
		if e.Kind == Payment {
			v.refusal = over.refusal(a, e.Amount)
		} else {
			// A person can allow this one without raising the cap for all that follow.
			v.ask, v.overCap = over.reason, true
		}
		return
	}
	for _, threshold := range []*chain.Amount{a.ApproveAbove, r.ApproveAbove} {
		if threshold != nil && e.Amount > *threshold && !r.approved {
			v.ask = fmt.Sprintf("%s is over %s's approval threshold of %s.", e.Amount, a.Name, *threshold)
		}
	}
}

// barred refuses what the account may not pay at any price.
func barred(a accounts.Account, t Terms) *fault.Error {
	if a.Paused {
		return fault.New(CodePaused, "The account %s is paused. Nothing was sent.", a.Name).
			WithNext("vapi accounts resume %s", a.Name)
	}
	if t.Kind != Transfer && a.IsTreasury() {
		return fault.New(CodeTreasury, "%s is a swarm's treasury, which pays no seller. Nothing was sent; pay from one of its members.", a.Name).
			WithNext("vapi swarm status %s", a.Swarm.Name)
	}
	if t.Kind == Transfer || len(a.Allow) == 0 {
		return nil
	}
	u, err := url.Parse(t.URL)
	if err != nil {
		return fault.From(err)
	}
	if a.Allow.Allows(u, t.PayTo) {
		return nil
	}
	return fault.New(CodeNotAllowed, "Neither %s nor the payee %s is on %s's allow list. Nothing was sent.", safetext.Line(u.Host), t.PayTo, a.Name).
		WithNext("vapi accounts allow %s %s", a.Name, safetext.Quote(u.Host))
}

// An excess is an amount that does not fit under one of an account's caps.
type excess struct {
	code         fault.Code
	limit, spent chain.Amount
	reason       string
}

// overCap judges an amount that is paid in calls of at most largest.
func overCap(a accounts.Account, largest, amount, spent chain.Amount) *excess {
	switch {
	case largest > a.PerCall:
		return &excess{CodePerCallCap, a.PerCall, spent,
			fmt.Sprintf("%s is over %s's per-call cap of %s.", largest, a.Name, a.PerCall)}
	case spent+amount > a.PerDay:
		return &excess{CodePerDayCap, a.PerDay, spent,
			fmt.Sprintf("%s would take %s past its per-day cap of %s: %s is spent or still open, until 00:00 UTC.", amount, a.Name, a.PerDay, spent)}
	}
	return nil
}

// refusal names the smallest raise that lets the amount through.
func (x excess) refusal(a accounts.Account, amount chain.Amount) *fault.Error {
	raise := "vapi accounts caps " + a.Name
	if amount > a.PerCall {
		raise += " --per-call " + amount.Fixed()
	}
	if x.spent+amount > a.PerDay {
		raise += " --per-day " + (x.spent + amount).Fixed()
	}
	return overLimit(x.code, amount, x.limit, "%s", x.reason).With("spentUsd", x.spent.USD()).WithNext("%s", raise)
}

func overLimit(code fault.Code, amount, limit chain.Amount, format string, args ...any) *fault.Error {
	return fault.New(code, format+" Nothing was paid.", args...).With("attemptedUsd", amount.USD()).With("limitUsd", limit.USD())
}
