package swarm

import (
	"context"
	"errors"
	"fmt"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// How an operation on a swarm's money ends.
const (
	StatusSent       = "sent"
	StatusIncomplete = "incomplete"
	StatusBlocked    = "blocked"
	// StatusResumed is a repeat, which sent nothing twice.
	StatusResumed = "resumed"
	// StatusPlanned is a dry run.
	StatusPlanned = "planned"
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

// An Upshot is what every operation on a swarm's money reports.
type Upshot struct {
	Status string `json:"status"`
	// Earlier are the open movements that were in the way, and were finished first.
	Earlier []Movement `json:"earlier,omitempty"`
	Message string     `json:"message"`
	Next    string     `json:"next,omitempty"`

	err error
}

// Err is nil if the operation did what was asked, or would.
func (u Upshot) Err() error { return u.err }

// fail records why the operation stopped short.
func (u *Upshot) fail(status string, err error) {
	u.Status, u.Message, u.Next, u.err = status, err.Error(), fault.From(err).Next, err
}

// upshot says how a movement fared. What is the money and where it went.
func (t *teller) upshot(m Movement, what string) Upshot {
	u := Upshot{Status: StatusSent, Earlier: t.older, Message: "Sent " + what + "."}
	switch {
	case m.Refusal != nil:
		u.fail(StatusPlanned, fmt.Errorf("Nothing was signed, and it would be refused: %w", m.Refusal))
	case m.Err() != nil:
		u.fail(StatusIncomplete, m.Err())
	case m.Resumed:
		u.Status, u.Message = StatusResumed, "An earlier call had already asked for this. It has sent "+what+", once."
	case m.DryRun:
		u.Status, u.Message = StatusPlanned, "Nothing was signed. This would send "+what+"."
	}
	return u
}

// A teller moves a swarm's money for one operation.
type teller struct {
	w     *wallet.Wallet
	swarm Swarm
	// older are the movements that were in the way, and were taken up first.
	older []Movement
}

func tellerFor(w *wallet.Wallet, name string) (*teller, error) {
	s, err := Find(w, name)
	return &teller{w: w, swarm: s}, err
}

// reload reads the swarm as it is now.
func (t *teller) reload() (err error) {
	t.swarm, err = store.Read(t.w.DB(), t.swarm.current)
	return err
}

// errUnreported keeps a movement a repeat for whoever asked for it, who has yet
// to hear how it went.
var errUnreported = errors.New("swarm: the movement is not reported yet")

func unreported(wallet.Movement) error { return errUnreported }

func asMovement(m wallet.Movement, err error) (Movement, error) {
	if errors.Is(err, errUnreported) {
		err = nil
	}
	return movementOf(m), err
}

// move makes a movement of the swarm's, after finishing any that are in its way.
// It tries the request first, since the one in the way may be this very request.
func (t *teller) move(ctx context.Context, r wallet.MoveRequest) (Movement, error) {
	also := r.Also
	r.Swarm, r.Network = t.swarm.Name, t.swarm.Network
	r.Also = func(tx *store.Tx, m receipts.Movement) error {
		_, err := t.swarm.edit(tx, func(*Swarm) error { return nil })
		if err == nil && also != nil {
			err = also(tx, m)
		}
		return err
	}
	m, err := asMovement(t.w.Move(ctx, r))
	// A plan that follows from the balances alone is out of date once it is resumed.
	outdated := err == nil && r.Again && len(r.Inputs) == 0 && m.Resumed
	switch {
	case !outdated && !fault.Is(err, receipts.CodeUnfinished):
		return m, err
	case r.DryRun:
		return Movement{}, fault.New(receipts.CodeUnfinished,
			"An earlier movement is unfinished. Without a dry run it is finished first, and the plan depends on how that goes. Nothing was sent.").
			WithNext("vapi swarm status %s", t.swarm.Name)
	case outdated && m.Open:
		return m, nil
	case outdated:
		t.older = append(t.older, m)
	default:
		if err := t.finish(ctx, append([]chain.Address{t.swarm.Treasury.Address}, r.Accounts...)); err != nil {
			return Movement{}, err
		}
	}
	if m, err = asMovement(t.w.Move(ctx, r)); err != nil && len(t.older) > 0 {
		last := t.older[len(t.older)-1]
		err = fault.From(fmt.Errorf("The earlier movement %s (%s) is now finished, with %s sent. As for this request: %w", last.ID, last.Reason, last.SentUSD, err)).With("earlier", t.older)
	}
	return m, err
}

func (t *teller) finish(ctx context.Context, of []chain.Address) error {
	open, err := store.Read(t.w.DB(), func(tx *store.Tx) ([]receipts.Movement, error) { return receipts.OpenMovementsOf(tx, of...), nil })
	if err != nil {
		return err
	}
	for _, saved := range open {
		m, err := asMovement(t.w.ResumeMovement(ctx, saved.ID, unreported))
		if err != nil {
			return err
		}
		if t.older = append(t.older, m); m.Open {
			cause := fault.From(m.Err())
			unfinished := fault.New(receipts.CodeUnfinished, "The earlier movement %s (%s) could not be finished, so this was not begun. %v", m.ID, m.Reason, cause)
			unfinished.ExitCode = cause.ExitCode
			return unfinished.With("movementId", m.ID).WithNext("%s", m.Next)
		}
	}
	return nil
}
