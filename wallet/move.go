package wallet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// turnPatience is how long a movement waits for others that are being run on
// its accounts.
const turnPatience = 3 * time.Minute

// A MoveRequest asks for several transfers as one saved plan.
type MoveRequest struct {
	// Reason is a word for what the movement does, such as "rebalance".
	Reason string
	// Swarm files it under a swarm. It is the caller's own by default.
	Swarm string
	// Network is the first enabled one by default.
	Network string

	// Accounts are those whose funds Plan needs: every payer, at least.
	Accounts []chain.Address
	// Plan returns the legs, with From, To, Amount, Purpose and Phase set. A leg
	// may spend what an earlier phase brings in. Plan runs again if the funds go
	// out of date, and not at all for a repeat.
	Plan func(map[chain.Address]Funds) ([]receipts.Leg, error)

	// Inputs are all that the caller asked for. With the same reason, swarm,
	// network and inputs, a request repeats one that was not seen through, and
	// carries that on.
	Inputs []string
	// RequestID makes it a repeat for good.
	RequestID string
	// Again makes a new movement although the last like it has ended unreported,
	// or with failed legs. It suits a plan that follows from the balances alone.
	Again bool
	// DryRun plans, and saves and signs nothing.
	DryRun bool

	// Budgets are charged for the legs that count against caps, with the caller's own.
	Budgets []string
	// Also runs in the transaction that saves the plan, and can fail it.
	Also func(*store.Tx, receipts.Movement) error
	// Report, if set, passes the result on. Unless it succeeds, the same request
	// is still a repeat.
	Report func(Movement) error
}

// Move plans a movement, saves it, and sends the legs of each phase together.
// It waits for movements that others are running on the same accounts.
//
// With an error, nothing new was signed. Once the plan is saved, how each leg
// fared is in the result: see [Movement.Err].
func (w *Wallet) Move(ctx context.Context, r MoveRequest) (Movement, error) {
	if err := checkRequestID(r.RequestID); err != nil {
		return Movement{}, err
	}
	network, err := w.TransferNetwork(r.Network)
	if err != nil {
		return Movement{}, err
	}
	r.Swarm = cmp.Or(r.Swarm, w.caller.Origin.Swarm)
	purchase := receipts.Purchase{
		Digest: receipts.Hash(append([]string{r.Reason, r.Swarm, network.CAIP2()}, r.Inputs...)...),
		Scope:  w.caller.scope(), RequestID: r.RequestID, Again: r.Again,
	}
	for {
		m, err := w.tryMove(ctx, r, network, purchase)
		if !errors.Is(err, receipts.ErrStale) && !errors.Is(err, receipts.ErrRepeat) {
			return m, err
		}
		if !clock.Sleep(ctx, joinEvery) {
			return Movement{}, stopped(ctx)
		}
	}
}

func checkRequestID(id string) error {
	if len(id) > MaxRequestID || id != safetext.Line(id) {
		return invalid("A request id is one line of at most %d characters, with no space at either end.", MaxRequestID)
	}
	return nil
}

func nothingSent(cause error) error {
	return fmt.Errorf("The balances could not be read, so nothing was sent: %w", cause)
}

func stopped(ctx context.Context) error {
	return fault.New(CodeRequestFailed, "The call was stopped before it sent anything: %w.", context.Cause(ctx))
}

func (w *Wallet) tryMove(ctx context.Context, r MoveRequest, network chain.Network, purchase receipts.Purchase) (Movement, error) {
	obstacles, err := w.makeWay(ctx, r.Accounts...)
	if err != nil {
		return Movement{}, err
	}
	p := receipts.Proposal{Purchase: purchase, ApproveAbove: w.caller.ApproveAbove, Owner: confirmedOwner, Also: r.Also}
	earlier, err := store.Read(w.db, func(tx *store.Tx) (*receipts.Movement, error) {
		p.Basis = receipts.BasisNow(tx)
		return w.ledger.EarlierMovement(tx, purchase)
	})
	switch {
	case err != nil:
		return Movement{}, err
	case earlier != nil && r.DryRun:
		return w.present(*earlier, nil, func(m *Movement) { m.DryRun, m.Replayed = true, true }, r.Report)
	case earlier != nil:
		return w.resumeMovement(ctx, *earlier, purchase, r.Report)
	case len(obstacles) > 0:
		return Movement{}, obstacles[0].Unfinished()
	}

	p.Plan = receipts.Plan{Reason: r.Reason, Network: network.CAIP2(), Asset: network.USDC, Origin: w.caller.Origin,
		Budgets: slices.Compact(slices.Sorted(slices.Values(slices.Concat(w.caller.Budgets, r.Budgets))))}
	p.Origin.Swarm = r.Swarm
	if p.Legs, err = w.planLegs(ctx, r, network); err != nil {
		return Movement{}, err
	}
	if len(p.Legs) == 0 {
		// There may be nothing to send only because the money was on its way.
		if err := w.db.View(func(tx *store.Tx) error { return p.Basis.Check(tx, r.Accounts...) }); err != nil {
			return Movement{}, err
		}
		return w.present(p.Movement, nil, func(m *Movement) { m.DryRun = r.DryRun }, r.Report)
	}
	if !r.DryRun {
		if err := w.vault.Ready(); err != nil { // a locked vault must leave no plan in the way
			return Movement{}, err
		}
	}
	c := w.carriersFor(network, p.Legs)
	p.Piece = func(leg receipts.Leg) chain.Amount { return c.piece(ctx, leg) }
	pieces, err := p.Pieces()
	if err != nil {
		return Movement{}, err
	}
	noCarrier := c.require(ctx, pieces...)
	if r.DryRun {
		refusal := cmp.Or(noCarrier, w.ledger.CheckPlan(p))
		return w.present(receipts.Movement{Plan: p.Plan, Legs: pieces}, nil, func(m *Movement) {
			if m.DryRun = true; refusal != nil {
				m.Refusal = fault.From(refusal)
			}
		}, r.Report)
	}
	if noCarrier != nil {
		return Movement{}, noCarrier
	}
	if err := w.makeWayFor(ctx, p.Legs); err != nil {
		return Movement{}, err
	}
	m, err := w.ledger.Save(p)
	if err != nil {
		return Movement{}, err
	}
	crash.Point("transfer-after-plan")
	return (&mover{carriers: c, Movement: m}).run(ctx, r.Report)
}

// planLegs reads the funds, and checks what the request makes of them.
func (w *Wallet) planLegs(ctx context.Context, r MoveRequest, network chain.Network) ([]receipts.Leg, error) {
	funds, err := w.Funds(ctx, network, r.Accounts...)
	if err != nil {
		return nil, nothingSent(err)
	}
	legs, err := r.Plan(funds)
	if err != nil {
		return nil, err
	}
	legs = slices.DeleteFunc(slices.Clone(legs), func(l receipts.Leg) bool { return l.Amount == 0 })
	slices.SortStableFunc(legs, func(a, b receipts.Leg) int { return cmp.Compare(a.Phase, b.Phase) })
	if err := w.db.View(func(tx *store.Tx) error { return w.mayRun(tx, legs) }); err != nil {
		return nil, err
	}

	owed, landed := map[chain.Address]chain.Amount{}, 0
	for i, leg := range legs {
		if _, read := funds[leg.From]; !read || leg.Amount < 0 {
			return nil, fault.New(fault.Internal, "The plan takes %s from %s, which it cannot.", leg.Amount, leg.From)
		}
		for ; legs[landed].Phase < leg.Phase; landed++ {
			owed[legs[landed].To] -= legs[landed].Amount
		}
		owed[leg.From] += leg.Amount
		if last := i == len(legs)-1 || legs[i+1].Phase != leg.Phase; last {
			for _, leg := range legs[landed : i+1] {
				if short := funds[leg.From].covers(owed[leg.From], network); short != nil {
					return nil, short
				}
			}
		}
	}
	return legs, nil
}

// mayRun refuses legs whose payers are not the caller's to spend from.
func (w *Wallet) mayRun(tx *store.Tx, legs []receipts.Leg) error {
	for _, leg := range legs {
		if _, err := w.AccountIn(tx, leg.From.String()); err != nil {
			return err
		}
	}
	return nil
}

// makeWayFor fails if a movement that nobody is running touches the legs' accounts.
func (w *Wallet) makeWayFor(ctx context.Context, legs []receipts.Leg) error {
	var touched []chain.Address
	for _, leg := range legs {
		touched = append(touched, leg.From, leg.To)
	}
	obstacles, err := w.makeWay(ctx, touched...)
	if len(obstacles) > 0 {
		return obstacles[0].Unfinished()
	}
	return err
}

// makeWay waits for the movements that are being run on these accounts, asks
// the chain about the rest, and returns those that are still open.
func (w *Wallet) makeWay(ctx context.Context, of ...chain.Address) ([]receipts.Movement, error) {
	deadline, asked := time.Now().Add(turnPatience), false
	for {
		attended := false
		open, err := store.Read(w.db, func(tx *store.Tx) ([]receipts.Movement, error) {
			open := receipts.OpenMovementsOf(tx, of...)
			attended = slices.ContainsFunc(open, w.ledger.Attended)
			return open, nil
		})
		switch {
		case err != nil || len(open) == 0:
			return nil, err
		case attended && time.Now().Before(deadline):
			if !clock.Sleep(ctx, 2*joinEvery) {
				return nil, stopped(ctx)
			}
		case asked:
			return open, nil
		default:
			for _, m := range open {
				_, _ = w.refresh(ctx, m) // what cannot be learnt stays open
			}
			asked = true
		}
	}
}
