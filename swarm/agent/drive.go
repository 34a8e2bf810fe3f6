package agent

import (
	"context"
	"errors"
	"slices"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

// Hooks are how whoever drives a run hears of it. Either may be nil, and both
// may be called from several goroutines.
type Hooks struct {
	// Show is given each event once it is stored.
	Show func(Line)
	// Ask lets a person grant or deny an approval there and then. If it does
	// neither, the run is parked.
	Ask func(approval string)
}

func (h Hooks) show(lines ...Line) {
	for _, line := range lines {
		if h.Show != nil {
			h.Show(line)
		}
	}
}

// A held run is one that this process may take steps of.
type held struct {
	id   string
	hold *swarm.Hold
	// unshown are the events of taking it.
	unshown []Line
}

// take makes this process the one that drives r, and opens its budgets. Why, if
// it is not empty, is the kind of event to record.
func take(w *wallet.Wallet, tx *store.Tx, r swarm.Run, why string) (*held, error) {
	hold, err := swarm.Take(w, tx, &r)
	if err != nil {
		return nil, err
	}
	h := &held{id: r.ID, hold: hold, unshown: unpark(w, tx, &r)}
	r.Stop, r.StopAsked = nil, false
	swarm.PutRun(tx, r)
	receipts.PutBudget(tx, r.BudgetID(), receipts.Budget{Owner: "the run", Limit: r.Budget})
	if r.Draw != nil {
		receipts.PutBudget(tx, r.DrawID(), receipts.Budget{Owner: "the run's draw on the treasury", Limit: r.Draw})
	}
	if why != "" {
		e := entry{Event: Event{Kind: why}}
		if why == EventStart {
			e.Text = r.Task
		}
		h.unshown = append(h.unshown, record(tx, r, e))
	}
	return h, nil
}

// unpark answers the call that r waits on, if its approval was denied or has
// lapsed. Otherwise the call is simply made again. The approval cannot have been
// used, since r is cleared of it before every such try.
func unpark(w *wallet.Wallet, tx *store.Tx, r *swarm.Run) []Line {
	id := r.Approval
	r.Approval = ""
	if _, err := w.Ledger().Approval(tx, id); id == "" || err == nil {
		return nil
	}
	for _, e := range slices.Backward(entriesOf(tx, r.ID)) {
		if e.Kind == EventWaiting && e.Approval == id { // and not a child's
			refusal := declined("A person did not approve it.")
			refusal.Index, refusal.Tool = e.Index, e.Tool
			return []Line{record(tx, *r, refusal.entry)}
		}
	}
	return nil
}

// drive takes steps until the run halts, and then lets go of it.
func (h *held) drive(ctx context.Context, w *wallet.Wallet, hooks Hooks) error {
	defer h.hold.Release()
	for {
		if more, err := h.advance(ctx, w, hooks); !more || err != nil {
			return err
		}
	}
}

// advance takes one step, and reports whether the run is still held. An error
// means that its outcome could not be stored.
func (h *held) advance(ctx context.Context, w *wallet.Wallet, hooks Hooks) (more bool, _ error) {
	hooks.show(h.unshown...)
	h.unshown = nil
	stepCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	go h.watch(stepCtx, w, cancel)

	err := step(stepCtx, w, h.id, hooks)
	if err == nil {
		return true, nil
	}
	end := haltOf(stepCtx, err)
	if end.approval != "" && !end.delegated && hooks.Ask != nil {
		// The approval goes on the record first, in case this process dies at the prompt.
		if err := h.change(w, func(_ *store.Tx, r *swarm.Run) { r.Approval = end.approval }); err != nil {
			return false, err
		}
		hooks.Ask(end.approval)
	}
	err = h.change(w, func(tx *store.Tx, r *swarm.Run) {
		r.Approval = end.approval
		switch a, err := w.Ledger().Approval(tx, r.Approval); {
		case r.Approval == "" || r.StopAsked:
		case err != nil && cannotThink(&end.Stop):
			end = stopped(ReasonNotApproved, "A person did not approve the payment for its model.", "vapi runs resume "+r.ID)
		case err != nil || a.Granted: // decided already
			h.unshown, more = unpark(w, tx, r), true
			return
		}
		h.unshown = conclude(w, tx, r, end)
		h.hold.Release() // before anyone can see that it may be resumed
	})
	if err == nil && !more {
		hooks.show(h.unshown...)
	}
	return more, err
}

func (h *held) change(w *wallet.Wallet, edit func(*store.Tx, *swarm.Run)) error {
	return w.DB().Update(func(tx *store.Tx) error {
		r, _ := swarm.GetRun(tx, h.id)
		edit(tx, &r)
		swarm.PutRun(tx, r)
		return nil
	})
}

// watch cuts a step short when the run is asked to stop.
func (h *held) watch(ctx context.Context, w *wallet.Wallet, cancel func()) {
	for clock.Sleep(ctx, pollEvery) {
		_ = w.DB().View(func(tx *store.Tx) error { // the step meets the same failure
			if r, _ := swarm.GetRun(tx, h.id); r.StopAsked {
				cancel()
			}
			return nil
		})
	}
}

func undecided(w *wallet.Wallet, tx *store.Tx, approval string) bool {
	a, err := w.Ledger().Approval(tx, approval)
	return err == nil && !a.Granted
}

func haltOf(ctx context.Context, err error) *halt {
	if h, ok := errors.AsType[*halt](err); ok {
		return h
	}
	failure := fault.From(err)
	h := stopped(ReasonError, failure.Error(), failure.Next)
	if h.Code, h.InDoubt = failure.Code, failure.ExitCode == fault.ExitUnknown; failure.Receipt != "" {
		h.Detail += " See `vapi pay --resume " + failure.Receipt + "`."
	}
	switch {
	case ctx.Err() == nil:
	case failure.Receipt == "":
		h.Stop = swarm.Stop{Reason: ReasonInterrupted}
	default:
		h.Reason = ReasonInterrupted
	}
	return h
}

// conclude records that r does not go on, and closes its budgets.
func conclude(w *wallet.Wallet, tx *store.Tx, r *swarm.Run, end *halt) []Line {
	stop := end.Stop
	if r.StopAsked && stop.Reason != ReasonFinished {
		if stop.Reason == ReasonWaiting {
			stop = swarm.Stop{}
		}
		_, _ = w.Ledger().Deny(tx, r.Approval) // if there is one
		stop.Reason = ReasonStopped
	}
	stop.Detail = newScrubber(tx).clean(stop.Detail)
	r.Stop, r.Answer, r.StopAsked, r.ChangedAt = &stop, end.answer, false, clock.Now()
	switch stop.Reason {
	case ReasonFinished:
		r.State = swarm.RunFinished
	case ReasonWaiting:
		r.State = swarm.RunWaiting
	case ReasonError:
		r.State = swarm.RunFailed
	default:
		r.State = swarm.RunStopped
	}
	closeBudgets(tx, *r)
	if r.State == swarm.RunWaiting {
		return nil
	}
	return []Line{record(tx, *r, entry{Event: Event{Kind: EventEnd, Status: stop.Reason, Text: stop.Detail}})}
}

func closeBudgets(tx *store.Tx, r swarm.Run) {
	receipts.EndBudget(tx, r.BudgetID())
	receipts.EndBudget(tx, r.DrawID())
}

// find returns the agent with this name or, for no name, the caller's own.
func find(w *wallet.Wallet, tx *store.Tx, name string) (accounts.Account, swarm.Profile, error) {
	a, err := w.AccountIn(tx, name)
	if err != nil {
		return a, swarm.Profile{}, err
	}
	p, ok := swarm.ProfileOf(tx, a.Address)
	if !ok {
		err = fault.New(CodeNoProfile, "The account %s is not an agent: it has no profile.", a.Name).
			WithNext("vapi agent create %s --model %s", a.Name, swarm.DefaultModel)
	}
	return a, p, err
}

func checkUnpaused(a accounts.Account, p swarm.Profile) *fault.Error {
	switch {
	case p.Paused:
		return fault.New(CodePaused, "The agent %s is paused.", a.Name).WithNext("vapi agent resume %s", a.Name)
	case a.Paused:
		return fault.New(CodePaused, "The account %s is paused.", a.Name).WithNext("vapi accounts resume %s", a.Name)
	}
	return nil
}
