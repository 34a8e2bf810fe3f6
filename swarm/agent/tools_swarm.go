package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

// A delegation names the run that a call starts, before its money moves.
type delegation struct {
	Child  string        `json:"child"`
	Member chain.Address `json:"member"`
}

// run is the child, once it has been sent its budget.
func (d delegation) run(lead swarm.Run, in arguments, sent chain.Amount) swarm.Run {
	return swarm.Run{ID: d.Child, Member: d.Member, Swarm: lead.Swarm, Parent: lead.ID, Delegated: true,
		Task: strings.TrimSpace(in.text("task")), Bounds: lead.Bounds, Budget: &sent, StartedAt: clock.Now()}
}

func (t *turn) allocate(ctx context.Context, in arguments) (outcome, error) {
	amount := in.usd("amount_usd")
	if t.intent().Kind == "" {
		note := strings.TrimSpace(fmt.Sprintf("Taking %s from the treasury. %s", amount, safetext.Clip(in.text("reason"), 200)))
		if err := t.write(entry{Event: Event{Kind: EventIntent, Tool: t.tool, Text: note}}); err != nil {
			return outcome{}, err
		}
	}
	drawn, refusal, err := t.draw(ctx, swarm.DrawRequest{Member: t.run.Member, Amount: amount, Reason: swarm.ReasonAllocate})
	if drawn == nil {
		return refusal, err
	}
	return succeeded(drawn, "Took %s from the treasury.", drawn.SentUSD), nil
}

// draw pays a member from the treasury. Unless the chain shows it sent, it
// returns instead the call's result, or why the run halts.
func (t *turn) draw(ctx context.Context, r swarm.DrawRequest) (*swarm.Drawn, outcome, error) {
	s, err := swarmOf(t.w, t.run)
	if err != nil {
		return nil, outcome{}, err
	}
	caller := t.w.Caller()
	caller.Budgets, r.RequestID = append(slices.Clone(t.run.Bounds.Budgets), t.run.DrawID()), t.requestID()
	drawn, err := s.Draw(ctx, t.w.As(caller), r)
	crash.Point("run-after-draw")
	if err == nil && drawn.Status == swarm.StatusIncomplete {
		err = drawn.Movement.Err()
	}
	switch {
	case fault.Is(err, receipts.CodeApprovalRequired):
		return nil, outcome{}, awaiting(fault.From(err), fmt.Sprintf("It would take %s from the treasury, which needs a person.", r.Amount))
	case fault.Is(err, swarm.CodeDrawExceeded):
		return nil, declined("%s", err.Error()), nil
	case err != nil && isGrave(fault.From(err)):
		return nil, outcome{}, err
	case err != nil:
		return nil, failed(err), nil
	case drawn.SentUSD == 0:
		refusal := declined("The treasury cannot send %s: %s.", r.Amount, blockedBy(drawn))
		refusal.Output = encode(drawn)
		return nil, refusal, nil
	}
	return &drawn, outcome{}, nil
}

func blockedBy(d swarm.Drawn) string {
	var reasons []string
	for _, b := range d.Blocked {
		reasons = append(reasons, string(b.Reason))
	}
	return strings.Join(reasons, ", ")
}

// swarmOf is for a run that was allowed its swarm when it started.
func swarmOf(w *wallet.Wallet, r swarm.Run) (swarm.Swarm, error) {
	return swarm.Find(w.As(wallet.Caller{}), r.Swarm)
}

func (t *turn) delegate(ctx context.Context, in arguments) (outcome, error) {
	d := t.intent().Delegation
	if d == nil {
		member, err := t.helper(in)
		if err != nil {
			return declined("%s", err.Error()), nil
		}
		d = &delegation{swarm.NewRunID(), member.Address}
		note := fmt.Sprintf("Delegating to %s with %s.", member.Account, in.usd("budget_usd"))
		if err := t.write(entry{Event: Event{Kind: EventIntent, Tool: t.tool, Text: note}, Delegation: d}); err != nil {
			return outcome{}, err
		}
	}
	child, err := getRun(t.w, d.Child)
	if err != nil {
		return outcome{}, err
	}
	if child.ID == "" {
		drawn, refusal, err := t.draw(ctx, swarm.DrawRequest{Member: d.Member, Amount: in.usd("budget_usd"), Reason: swarm.ReasonDelegate})
		if drawn == nil {
			return refusal, err
		}
		child = d.run(t.run, in, chain.Amount(drawn.SentUSD))
	}
	if child, err = t.runChild(ctx, child); err != nil {
		return outcome{}, err
	}
	switch {
	case child.State == swarm.RunWaiting:
		return outcome{}, &halt{Stop: *child.Stop, approval: child.Approval, delegated: true}
	case !over(child):
		return outcome{}, stopped(ReasonInterrupted, "", "")
	}
	t.hooks.show(giveBack(ctx, t.w, child.ID)...)
	report, err := store.Read(t.w.DB(), func(tx *store.Tx) (Report, error) {
		child, _ = swarm.GetRun(tx, child.ID)
		return reportOf(t.w, tx, child, maxWords), nil
	})
	if err != nil {
		return outcome{}, err
	}
	return succeeded(struct {
		Member         string          `json:"member"`
		RunID          string          `json:"runId"`
		BudgetUSD      *router.Dollars `json:"budgetUsd"`
		SpentUSD       router.Dollars  `json:"spentUsd"`
		StoppedBecause string          `json:"stoppedBecause"`
		Answer         *string         `json:"answer"`
	}{report.Member, report.RunID, report.BudgetUSD, report.SpentUSD, child.Stop.Reason, report.Answer},
		"%s spent %s of %s: %s.", report.Member, report.SpentUSD, *report.BudgetUSD, child.Stop.Reason), nil
}

// helper returns the member that a call names, if it could take the task now.
func (t *turn) helper(in arguments) (swarm.Member, error) {
	s, err := swarmOf(t.w, t.run)
	if err != nil {
		return swarm.Member{}, err
	}
	member, err := s.Member(in.text("member"))
	switch {
	case err != nil:
		return member, err
	case member.Address == t.run.Member:
		return member, fault.Usage(fault.InvalidInput, "A run cannot delegate to its own member.")
	}
	if err := checkTask(in.text("task")); err != nil {
		return member, err
	}
	return member, t.w.DB().View(func(tx *store.Tx) error {
		_, err := eligible(t.w, tx, member.Address.String())
		return err
	})
}

// runChild starts or takes up a funded child, and returns it once it has halted.
func (t *turn) runChild(ctx context.Context, child swarm.Run) (swarm.Run, error) {
	j, err := newJob(t.w, func(tx *store.Tx, j *Job) error {
		why := EventResume
		if stored, ok := swarm.GetRun(tx, child.ID); ok && over(stored) {
			return nil
		} else if ok {
			child = stored
		} else {
			s, _ := swarm.Get(tx, child.Swarm)
			member, _ := s.Member(child.Member.String()) // it has just been paid
			why, child.Role = EventStart, member.Role
		}
		// From here on its record is what says that it has money to give back.
		if lead, _ := swarm.GetRun(tx, t.run.ID); lead.StopAsked {
			conclude(t.w, tx, &child, stopped(ReasonStopped, "", ""))
			swarm.PutRun(tx, child)
		} else if err := j.take(tx, child, why); err != nil {
			conclude(t.w, tx, &child, haltOf(context.Background(), err))
			swarm.PutRun(tx, child)
		}
		return nil
	})
	if err == nil {
		err = j.Run(ctx, t.hooks)
	}
	if err != nil {
		return child, err
	}
	return getRun(t.w, child.ID)
}

func getRun(w *wallet.Wallet, id string) (swarm.Run, error) {
	return store.Read(w.DB(), func(tx *store.Tx) (swarm.Run, error) {
		r, _ := swarm.GetRun(tx, id)
		return r, nil
	})
}
