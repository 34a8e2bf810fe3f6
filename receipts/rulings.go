package receipts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
)

// A ruling is the limits' answer to a leg, or to all that one payer sends.
type ruling struct {
	Reservation
	verdict
}

// CheckPlan returns the refusal that a limit would give [Ledger.Save] now, if
// any. It changes nothing.
func (l *Ledger) CheckPlan(p Proposal) error {
	return l.db.View(func(tx *store.Tx) error {
		rulings, err := l.judgePlan(tx, p)
		for _, r := range rulings {
			if err := l.foretell(tx, r.Reservation, r.verdict); err != nil {
				return err
			}
		}
		return err
	})
}

// judgePlan rules on each payer's capped legs as one sum, so that a plan is
// refused before any of it moves, and a person is asked once for all of it.
func (l *Ledger) judgePlan(tx *store.Tx, p Proposal) ([]ruling, error) {
	var sums []ruling
	recipients := map[chain.Address][]string{}
	digest := p.Purchase.Digest
	for i, leg := range p.Legs {
		r := p.Reservation(Reservation{ApproveAbove: p.ApproveAbove, Owner: p.Owner}, i)
		v, err := l.judge(tx, r)
		if err != nil || v.refusal != nil {
			return []ruling{{r, v}}, err
		}
		if r.Uncapped {
			continue
		}
		at := slices.IndexFunc(sums, func(sum ruling) bool { return sum.Entry.Payer == leg.From })
		if at < 0 {
			at, sums = len(sums), append(sums, ruling{Reservation: r})
		} else {
			sums[at].Entry.Amount += leg.Amount
		}
		sums[at].largest = max(sums[at].largest, leg.Amount)
		recipients[leg.From] = append(recipients[leg.From], fmt.Sprintf("%s to %s", leg.Amount, accounts.NameOf(tx, leg.To)))
		digest = Hash(digest, leg.From.String(), leg.To.String(), leg.Amount.Atomic())
	}
	for i := range sums {
		sum := &sums[i]
		sum.Purchase = Purchase{Scope: p.Purchase.Scope, Digest: digest} // an approval is for exactly these legs
		var err error
		if sum.verdict, err = l.judge(tx, sum.Reservation); err != nil {
			return nil, err
		}
		if list := recipients[sum.Entry.Payer]; sum.ask != "" && len(list) > 1 {
			sum.ask += fmt.Sprintf(" The %s is %d transfers: %s.", sum.Entry.Amount, len(list), strings.Join(list, ", "))
			if slices.ContainsFunc(p.Legs, func(l Leg) bool { return l.From == sum.Entry.Payer && l.Purpose != Sweep && l.To != sum.Entry.PayTo }) {
				sum.Entry.PayTo = chain.Address{} // to show the first would say that it gets all
			}
		}
	}
	return sums, nil
}

// Payee says who gets the money. The approval of a plan may have no one payee.
func (t Terms) Payee() string {
	if t.PayTo.IsZero() {
		return "several recipients"
	}
	return t.PayTo.String()
}
