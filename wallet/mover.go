package wallet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
)

// CodeNotAttempted is why a leg that was never signed is not sent.
const CodeNotAttempted fault.Code = "not_attempted"

const sweepLapsed = "The ceiling sweep lapsed."

// ResumeMovement carries on a saved movement. It sends live authorizations
// again, and signs only for legs that have none: those that were never signed,
// and those whose signature the chain shows expired. Report may be nil, and is
// as in a [MoveRequest].
func (w *Wallet) ResumeMovement(ctx context.Context, id string, report func(Movement) error) (Movement, error) {
	m, err := w.findMovement(id)
	if err != nil {
		return Movement{}, err
	}
	return w.resumeMovement(ctx, m, receipts.Purchase{}, report)
}

// FinishMovements resumes each open movement that these accounts take part in.
func (w *Wallet) FinishMovements(ctx context.Context, of ...chain.Address) ([]Movement, error) {
	open, err := w.makeWay(ctx, of...)
	var results []Movement
	for _, m := range open {
		result, err := w.resumeMovement(ctx, m, receipts.Purchase{}, nil)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, err
}

func (w *Wallet) resumeMovement(ctx context.Context, m receipts.Movement, p receipts.Purchase, report func(Movement) error) (Movement, error) {
	pending := slices.DeleteFunc(slices.Clone(m.Legs), func(l receipts.Leg) bool { return !l.Open() })
	if err := w.db.View(func(tx *store.Tx) error { return w.mayRun(tx, pending) }); err != nil {
		return Movement{}, err
	}
	network, err := w.networkOf(receipts.Entry{Terms: receipts.Terms{Network: m.Network, Asset: m.Asset}})
	if err != nil {
		return Movement{}, err
	}
	_, _ = w.refresh(ctx, m) // a leg that cannot be asked about is sent again, which is safe
	for before := m; ; {
		if m, err = w.ledger.Attend(before.ID, p); !errors.Is(err, receipts.ErrRunning) {
			break
		}
		if !clock.Sleep(ctx, 2*joinEvery) {
			return Movement{}, before.Unfinished()
		}
	}
	if err != nil {
		return Movement{}, err
	}
	pending = slices.DeleteFunc(slices.Clone(m.Legs), func(l receipts.Leg) bool { return !l.Open() })
	return (&mover{carriers: w.carriersFor(network, pending), Movement: m, resumed: true}).run(ctx, report)
}

// refresh asks the chain about a movement's live legs, and returns it as it
// then stands. The error says why the chain did not answer, if it did not.
func (w *Wallet) refresh(ctx context.Context, m receipts.Movement) (receipts.Movement, error) {
	ctx, cancel := context.WithTimeout(ctx, chainPatience)
	defer cancel()
	var unanswered error
	for _, f := range w.reconcile(ctx, m.LiveEntries()) {
		unanswered = cmp.Or(unanswered, f.err)
	}
	fresh, err := store.Write(w.db, func(tx *store.Tx) (receipts.Movement, error) { return w.dropLapsedSweep(tx, m.ID) })
	if err != nil {
		return m, err
	}
	return fresh, unanswered
}

// dropLapsedSweep closes what is left of a ceiling sweep that nobody is running.
// Its amount is out of date, and the next sweep works out another.
func (w *Wallet) dropLapsedSweep(tx *store.Tx, id string) (receipts.Movement, error) {
	m, err := receipts.GetMovement(tx, id)
	if err != nil || m.Reason != ReasonCeiling || w.ledger.Attended(m) {
		return m, err
	}
	return receipts.CloseLegs(tx, id, func(int, receipts.Leg) receipts.Failure {
		return receipts.Failure{Code: CodeNotAttempted, Message: sweepLapsed}
	})
}

// A mover is one run of a movement that the caller attends.
type mover struct {
	*carriers
	Movement receipts.Movement
	resumed  bool

	mu sync.Mutex
	// setbacks say why legs, by position, were not signed in this run.
	setbacks map[int]*fault.Error
}

func (r *mover) run(ctx context.Context, report func(Movement) error) (result Movement, err error) {
	r.setbacks = map[int]*fault.Error{}
	for {
		first := slices.IndexFunc(r.Movement.Legs, receipts.Leg.Open)
		if first < 0 || ctx.Err() != nil {
			break
		}
		phase := r.Movement.Legs[first].Phase
		if err := r.runPhase(ctx, phase); err != nil {
			r.setBack(first, err)
		}
		if slices.ContainsFunc(r.Movement.Legs, func(l receipts.Leg) bool { return l.Phase == phase && l.Open() }) {
			break
		}
		crash.Point("transfer-after-phase")
	}
	result, err = r.present(r.Movement, r.setbacks, func(m *Movement) { m.Replayed = r.resumed }, report)
	// If this fails, the next request like it is a repeat, which sends nothing.
	_ = r.ledger.Leave(r.Movement.ID, err == nil && ctx.Err() == nil && r.Movement.Complete())
	return result, err
}

// runPhase sends all the open legs of one phase together.
func (r *mover) runPhase(ctx context.Context, phase int) (err error) {
	var positions []int
	unfunded := false
	for i, leg := range r.Movement.Legs {
		unfunded = unfunded || (leg.Phase < phase && !leg.Sent())
		if leg.Phase == phase && leg.Open() {
			positions = append(positions, i)
		}
	}
	if unfunded {
		for _, i := range positions {
			r.setBack(i, fault.New(CodeNotAttempted, "A leg that had to land first was not sent."))
		}
	} else {
		r.send(ctx, r.screen(ctx, positions))
	}
	m, err := store.Write(r.db, func(tx *store.Tx) (receipts.Movement, error) {
		return receipts.CloseLegs(tx, r.Movement.ID, func(i int, _ receipts.Leg) receipts.Failure {
			if why := r.setbacks[i]; why != nil && isFinal(why.Code) {
				return receipts.Failure{Code: why.Code, Message: why.Error()}
			}
			return receipts.Failure{}
		})
	})
	if err == nil {
		r.Movement = m
	}
	return err
}

// isFinal reports whether a leg that was refused for this reason is given up.
// After any other, such as a pause or a locked vault, it waits to be resumed.
func isFinal(code fault.Code) bool {
	return slices.Contains([]fault.Code{CodeNotAttempted, CodeInsufficientBalance, accounts.CodeUnknown, receipts.CodeBudget,
		receipts.CodeBudgetEnded, receipts.CodeRecipient, receipts.CodeTreasury, receipts.CodeNotAllowed}, code)
}

func (r *mover) setBack(position int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setbacks[position] = fault.From(err)
}

// screen leaves out the legs that are no longer worth a signature. Since the
// plan was saved, their carrier or their money may have gone.
func (r *mover) screen(ctx context.Context, positions []int) []int {
	var payers []chain.Address
	for _, i := range positions {
		if leg := r.Movement.Legs[i]; leg.Due() && !slices.Contains(payers, leg.From) {
			payers = append(payers, leg.From)
		}
	}
	if !r.resumed || len(payers) == 0 {
		return positions
	}
	funds, err := r.Funds(ctx, r.network, payers...)
	if err == nil {
		err = r.vault.Ready()
	}
	owed := map[chain.Address]chain.Amount{}
	return slices.DeleteFunc(positions, func(i int) bool {
		leg := r.Movement.Legs[i]
		if !leg.Due() {
			return false
		}
		why := err
		if r.Movement.Reason == ReasonCeiling {
			why = fault.New(CodeNotAttempted, sweepLapsed)
		} else if why == nil {
			why = cmp.Or(r.stillLinked(ctx, leg), r.require(ctx, leg))
		}
		// Money that is only signed away may come back, so it is no reason to give up.
		held := funds[leg.From]
		held.Open = 0
		if short := held.covers(owed[leg.From]+leg.Amount, r.network); why == nil && short != nil {
			why = short
		}
		if why != nil {
			r.setBack(i, why)
			return true
		}
		owed[leg.From] += leg.Amount
		return false
	})
}

// stillLinked refuses a leg whose recipient only a link vouched for, once the
// payer's link no longer does. A person may have ended it for that very reason.
func (r *mover) stillLinked(ctx context.Context, leg receipts.Leg) error {
	if leg.Clearance != receipts.ByLink {
		return nil
	}
	l, err := store.Read(r.db, func(tx *store.Tx) (link.Link, error) { return link.Active(tx, leg.From) })
	if err == nil && leg.To != l.Owner {
		family := r.relay.family(ctx, l)
		if err = family.err; err == nil && !family.Includes(leg.To) {
			return unlinkedRecipient(leg)
		}
	}
	if link.Absent(err) {
		return unlinkedRecipient(leg)
	}
	return err
}

func unlinkedRecipient(leg receipts.Leg) error {
	return fault.New(receipts.CodeRecipient, "%s is no longer the sender's owner or one of that owner's accounts.", leg.To)
}

func (r *mover) send(ctx context.Context, positions []int) {
	parcels := make([]*parcel, len(positions))
	together(positions, func(n, i int) {
		var err error
		if parcels[n], err = r.take(ctx, i); err != nil {
			r.setBack(i, err)
		}
	})
	parcels = slices.DeleteFunc(parcels, func(p *parcel) bool { return p == nil })
	r.dispatch(ctx, parcels...)
	together(parcels, func(_ int, p *parcel) { _ = p.end(true) }) // the chain's word is already recorded
}

// take returns a leg's one live authorization, and makes it if there is none.
func (r *mover) take(ctx context.Context, position int) (*parcel, error) {
	leg := r.Movement.Legs[position]
	if leg.Due() {
		return r.consign(ctx, r.Movement.Reservation(r.newReservation(receipts.Terms{}, receipts.Purchase{}), position))
	}
	attempt, err := r.ledger.Retry(leg.Receipt)
	if errors.Is(err, receipts.ErrRunning) || errors.Is(err, receipts.ErrFinished) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return newParcel(attempt), nil
}
