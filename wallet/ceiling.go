package wallet

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// ReasonCeiling is the reason of a movement that sweeps what is above a ceiling.
const ReasonCeiling = "ceiling"

const (
	// leastExcess is the least that is worth a sweep.
	leastExcess = 10 * chain.Cent
	// Payments have an account's balance read once in lookEvery, and it is swept
	// at most once in sweepEvery, however that goes.
	lookEvery  = time.Minute
	sweepEvery = 10 * time.Minute
	// sweepPatience is how long a command waits for ceiling sweeps.
	sweepPatience = 10 * time.Second
)

// ceilingTimes has the latest "look" and "sweep" of each account, in all processes.
var ceilingTimes = store.Table[time.Time]("ceiling-times")

// sweeps are the ceiling sweeps that this process has under way.
type sweeps struct {
	mu     sync.Mutex
	looked map[chain.Address]time.Time
	closed bool
	ctx    context.Context
	abort  context.CancelFunc
	live   sync.WaitGroup
}

// start runs the sweep in the background, unless the account was looked at lately.
func (s *sweeps) start(account chain.Address, sweep func(context.Context)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || time.Since(s.looked[account]) < lookEvery {
		return
	}
	if s.looked == nil {
		s.looked = map[chain.Address]time.Time{}
		s.ctx, s.abort = context.WithCancel(context.Background())
	}
	s.looked[account] = time.Now()
	s.live.Go(func() { sweep(s.ctx) })
}

// wait gives the sweeps a while to finish. One that is cut short is on disk,
// and the next takes it up.
func (s *sweeps) wait(ctx context.Context) {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	if s.abort == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sweepPatience)
	defer cancel()
	context.AfterFunc(ctx, s.abort)
	s.live.Wait()
}

// afterPayment runs once a seller has served a payment. It must not block. With
// nowhere to sweep to, it costs one read of the database a minute.
func (w *Wallet) afterPayment(a accounts.Account, _ receipts.Entry) {
	if a.Ceiling == nil {
		return
	}
	w.sweeps.start(a.Address, func(ctx context.Context) {
		sweepable, _ := store.Read(w.db, func(tx *store.Tx) (bool, error) { return hasCeiling(tx, a), nil })
		if sweepable && w.takeTurn("look", a, lookEvery) {
			w.sweepCeilings(ctx, a)
		}
	})
}

// SweepCeilings sends what each of the caller's accounts holds above its ceiling
// to its [ReturnAddress], and returns the sweeps that it ran. It never prompts
// and never fails: a sweep that cannot be made goes in the audit trail.
func (w *Wallet) SweepCeilings(ctx context.Context) []Movement {
	sweepable, _ := store.Read(w.db, func(tx *store.Tx) ([]accounts.Account, error) {
		return slices.DeleteFunc(w.Visible(tx), func(a accounts.Account) bool { return !hasCeiling(tx, a) }), nil
	})
	if len(sweepable) == 0 || !w.unlocked() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sweepPatience)
	defer cancel()
	return w.sweepCeilings(ctx, sweepable...)
}

func hasCeiling(tx *store.Tx, a accounts.Account) bool {
	_, hasHome := ReturnAddress(tx, a)
	return hasHome && a.Ceiling != nil && !a.Paused
}

// sweepDue reports whether balances that were just read give a sweep anything to do.
func sweepDue(tx *store.Tx, of []accounts.Account, balances [][]Balance) bool {
	for i, a := range of {
		if len(balances[i]) == 0 || balances[i][0].USDCAtomic == nil || !hasCeiling(tx, a) {
			continue
		}
		open := receipts.OpenMovementsOf(tx, a.Address)
		if excessOf(a, *balances[i][0].USDCAtomic) > 0 || len(open) > 0 && open[0].Reason == ReasonCeiling {
			return true
		}
	}
	return false
}

func excessOf(a accounts.Account, held chain.Amount) chain.Amount {
	if keeps, set := a.Keeps(); set && held-keeps >= leastExcess {
		return held - keeps
	}
	return 0
}

func (w *Wallet) sweepCeilings(ctx context.Context, of ...accounts.Account) (swept []Movement) {
	w = w.As(Caller{Confine: w.caller.Confine}) // a sweep is no part of a token's or a run's spending
	network, err := w.TransferNetwork("")
	if err != nil {
		return nil
	}
	glance, cancel := context.WithTimeout(ctx, glancePatience)
	defer cancel()
	for i, row := range w.Balances(glance, chain.Networks{network}, of...) {
		if row[0].USDCAtomic == nil || ctx.Err() != nil {
			break
		}
		m, err := w.sweepCeiling(ctx, network, of[i], *row[0].USDCAtomic)
		if err != nil {
			event := of[i].Event("ceiling.skipped", err.Error())
			event.Code = fault.From(err).Code
			_ = audit.Note(w.db, event) // there is nobody else to tell
		} else if m.ID != "" {
			swept = append(swept, m)
		}
	}
	return swept
}

func (w *Wallet) sweepCeiling(ctx context.Context, network chain.Network, a accounts.Account, held chain.Amount) (Movement, error) {
	var home chain.Address
	open, err := store.Read(w.db, func(tx *store.Tx) ([]receipts.Movement, error) {
		home, _ = ReturnAddress(tx, a)
		return receipts.OpenMovementsOf(tx, a.Address), nil
	})
	switch {
	case err != nil:
		return Movement{}, err
	case len(open) > 0 && open[0].Reason == ReasonCeiling && open[0].Owes(a.Address) && !w.ledger.Attended(open[0]):
		return w.resumeMovement(ctx, open[0], receipts.Purchase{}, nil)
	case len(open) > 0 || excessOf(a, held) == 0 || !w.takeTurn("sweep", a, sweepEvery):
		return Movement{}, nil
	}
	return w.Move(ctx, MoveRequest{
		Reason: ReasonCeiling, Swarm: a.Swarm.Name, Network: network.Name, Accounts: []chain.Address{a.Address},
		Inputs: []string{a.Address.String()}, Again: true,
		Plan: func(funds map[chain.Address]Funds) ([]receipts.Leg, error) {
			now := funds[a.Address]
			return []receipts.Leg{{From: a.Address, To: home, Amount: excessOf(now.Account, now.Spendable()), Purpose: receipts.Sweep}}, nil
		},
	})
}

// takeTurn reports whether no process has done this for the account lately, and
// records that this one does.
func (w *Wallet) takeTurn(what string, a accounts.Account, every time.Duration) bool {
	taken, _ := store.Write(w.db, func(tx *store.Tx) (bool, error) {
		key, now := what+accounts.Key(a.Address), clock.Now()
		if last, ok := ceilingTimes.Get(tx, key); ok && now.Sub(last).Abs() < every {
			return false, nil
		}
		ceilingTimes.Put(tx, key, now)
		return true, nil
	})
	return taken
}
