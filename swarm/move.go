package swarm

import (
	"context"
	"slices"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// A Movement is one of the wallet's, made for a swarm.
type Movement struct {
	wallet.Movement
	// Resumed means that an earlier call planned it.
	Resumed bool `json:"resumed"`
	// Complete means that every leg was sent.
	Complete bool `json:"complete"`
}

func movementOf(m wallet.Movement) Movement {
	return Movement{m, m.Replayed, m.Status == wallet.Sent}
}

// A teller moves a swarm's money for one operation.
type teller struct {
	w     *wallet.Wallet
	swarm Swarm
	// older are the movements that were in the way, and were taken up first.
	older []Movement
}

// move makes a movement of the swarm's, after finishing any that are in its way.
// It tries the request first: a repeat that was finished as older work would be
// sent twice.
func (t *teller) move(ctx context.Context, r wallet.MoveRequest) (Movement, error) {
	also := r.Also
	r.Swarm, r.Network = t.swarm.Name, t.swarm.Network
	r.Also = func(tx *store.Tx, m receipts.Movement) error {
		_, err := t.swarm.edit(tx, func(s *Swarm) error { s.Moves++; return nil })
		if err == nil && also != nil {
			err = also(tx, m)
		}
		return err
	}
	m, err := t.w.Move(ctx, r)
	// A plan that follows from the balances is out of date once it has been resumed.
	outdated := err == nil && r.Again && m.Replayed
	switch {
	case !outdated && !fault.Is(err, receipts.CodeUnfinished):
		return movementOf(m), err
	case r.DryRun:
		return Movement{}, fault.New(receipts.CodeUnfinished,
			"An earlier movement is unfinished. Without a dry run it is finished first, and the plan depends on how that goes. Nothing was sent.").
			WithNext("vapi swarm status %s", t.swarm.Name)
	case outdated && m.Open:
		return movementOf(m), nil
	case outdated:
		t.older = append(t.older, movementOf(m))
	default:
		if err := t.finish(ctx, r); err != nil {
			return Movement{}, err
		}
	}
	m, err = t.w.Move(ctx, r)
	return movementOf(m), err
}

func (t *teller) finish(ctx context.Context, r wallet.MoveRequest) error {
	finished, err := t.w.FinishMovements(ctx, slices.Concat(r.Accounts, t.swarm.Addresses()[:1])...)
	for _, m := range finished {
		t.older = append(t.older, movementOf(m))
		if m.Open && err == nil {
			cause := fault.From(m.Err())
			unfinished := fault.New(receipts.CodeUnfinished, "The earlier movement %s (%s) could not be finished, so nothing new was signed. %v", m.ID, m.Reason, cause)
			unfinished.ExitCode = cause.ExitCode
			err = unfinished.With("movementId", m.ID).WithNext("%s", m.Next)
		}
	}
	return err
}
