package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

// Why a run is not going on.
const (
	ReasonFinished     = "finished"
	ReasonMaxSteps     = "max_steps"
	ReasonRouterBudget = "router_budget"
	ReasonRunBudget    = "run_budget"
	ReasonPaused       = "paused"
	ReasonError        = "error"
	ReasonWaiting      = "waiting_approval"
	ReasonNotApproved  = "not_approved"
	ReasonStopped      = "stopped"
	ReasonInterrupted  = "interrupted"
)

const (
	// maxCalls is how many of one reply's calls are made.
	maxCalls = 16
	// maxWords is the most characters that are kept of a reply or an answer.
	maxWords = 40_000
	// maxArguments is the most bytes of one call's arguments.
	maxArguments = 256 << 10
	// maxOutput is the most characters of a tool's output that the model sees.
	maxOutput = 8000
)

// A halt is a step's word that the run does not go on. It travels as an error.
type halt struct {
	swarm.Stop
	answer *string
	// approval is what the run waits for: its own or, if delegated, its child's.
	approval  string
	delegated bool
}

func (h *halt) Error() string { return h.Reason + ": " + h.Detail }

func stopped(reason, detail, next string) *halt {
	return &halt{Stop: swarm.Stop{Reason: reason, Detail: detail, Next: next}}
}

func finished(answer string) *halt {
	return &halt{Stop: swarm.Stop{Reason: ReasonFinished}, answer: new(safetext.Clip(answer, maxWords))}
}

// A turn is a run as it is stored, read for one step. Nothing outlives it but
// what it writes.
type turn struct {
	// w is the run's own view of the wallet, within its bounds and budget.
	w     *wallet.Wallet
	hooks Hooks
	scrub scrubber

	run     swarm.Run
	account accounts.Account
	profile swarm.Profile
	entries []entry
	// index and tool are those of the call being made.
	index int
	tool  string
}

// step takes one step of a run that this process holds: it asks the model,
// unless the last reply has calls left, and then makes the calls.
func step(ctx context.Context, w *wallet.Wallet, id string, hooks Hooks) error {
	t := &turn{w: w, hooks: hooks}
	err := w.DB().View(func(tx *store.Tx) error {
		t.run, _ = swarm.GetRun(tx, id)
		t.entries, t.scrub = entriesOf(tx, id), newScrubber(tx)
		return nil
	})
	if err != nil {
		return err
	}
	t.w = w.As(callerOf(t.run))

	reply, done := t.lastReply()
	if reply == nil || (done > 0 && done == len(reply.Calls)) {
		if err := t.think(ctx); err != nil {
			return err
		}
		reply, done = t.lastReply()
	}
	if len(reply.Calls) == 0 {
		return finished(reply.Text)
	}
	for t.index = done; t.index < len(reply.Calls); t.index++ {
		if err := t.refresh(ctx); err != nil {
			return err
		}
		if err := t.call(ctx, reply.Calls[t.index]); err != nil {
			return err
		}
	}
	return nil
}

// callerOf is whom a run acts as, in whichever process.
func callerOf(r swarm.Run) wallet.Caller {
	c := wallet.Caller{Account: r.Member.String(), Confine: r.Bounds.Confine, Origin: r.Bounds.Origin,
		Budgets: append(slices.Clone(r.Bounds.Budgets), r.BudgetID()), ApproveAbove: r.Bounds.ApproveAbove}
	c.Origin.Run, c.Origin.Swarm = r.ID, r.Swarm
	return c
}

// refresh reads what others may have changed, and halts if that forbids going on.
func (t *turn) refresh(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return t.w.DB().View(func(tx *store.Tx) (err error) {
		if t.run, _ = swarm.GetRun(tx, t.run.ID); t.run.StopAsked {
			return stopped(ReasonStopped, "", "")
		}
		for _, id := range t.run.Bounds.Budgets {
			if b, _, ok := receipts.GetBudget(tx, id, clock.Now()); !ok || (!b.Until.IsZero() && !clock.Now().Before(b.Until)) {
				h := stopped(ReasonStopped, "The token that started it has been revoked, or has expired.", "")
				h.Code = receipts.CodeBudgetEnded
				return h
			}
		}
		if t.account, t.profile, err = find(t.w, tx, ""); err != nil {
			return err
		}
		if paused := checkUnpaused(t.account, t.profile); paused != nil {
			return stopped(ReasonPaused, paused.Error(), paused.Next)
		}
		caller := callerOf(t.run)
		if caller.ApproveAbove == nil || t.profile.ApproveAbove < *caller.ApproveAbove {
			caller.ApproveAbove = new(t.profile.ApproveAbove)
		}
		t.w = t.w.As(caller)
		return nil
	})
}

// lastReply returns the model's latest turn, and how many of its calls have a result.
func (t *turn) lastReply() (reply *entry, done int) {
	for i, e := range slices.Backward(t.entries) {
		switch e.Kind {
		case EventReply:
			return &t.entries[i], done
		case EventResult:
			done++
		}
	}
	return nil, 0
}

// write adds an event to the journal.
func (t *turn) write(e entry) error {
	e.Index, e.Text, e.Output = t.index, t.scrub.clean(e.Text), safetext.Clip(t.scrub.clean(e.Output), maxOutput)
	line, err := store.Write(t.w.DB(), func(tx *store.Tx) (Line, error) {
		t.run, _ = swarm.GetRun(tx, t.run.ID)
		if e.Kind == EventReply {
			t.run.Steps++
			swarm.PutRun(tx, t.run)
		}
		return record(tx, t.run, e), nil
	})
	e.Event = line.Event
	if t.entries = append(t.entries, e); err == nil {
		t.hooks.show(line)
	}
	return err
}

// intent returns the terms that were fixed for the call being made, if an
// earlier try got that far.
func (t *turn) intent() (e entry) {
	if i := slices.IndexFunc(t.entries, func(e entry) bool {
		return e.Kind == EventIntent && e.Step == t.run.Steps && e.Index == t.index
	}); i >= 0 {
		e = t.entries[i]
	}
	return e
}

// requestID names the call being made, so that it moves money at most once.
// The model's own ids play no part: it may repeat them.
func (t *turn) requestID() string { return requestID(t.run.ID, t.run.Steps, t.index) }

func requestID(run string, step, index int) string {
	return fmt.Sprintf("%s:step-%d-%d", run, step, index)
}

// cannotThink reports whether a run waits for leave to pay its model. No call
// can be declined in its place, so a refusal ends the run.
func cannotThink(s *swarm.Stop) bool { return s != nil && s.Code == receipts.CodeApprovalRequired }

// awaiting is the halt for an error that asks for a person.
func awaiting(failure *fault.Error, why string) *halt {
	h := stopped(ReasonWaiting, why, failure.Next)
	h.approval, _ = failure.Details["approval"].(string)
	return h
}
