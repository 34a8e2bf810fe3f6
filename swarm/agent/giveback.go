package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

// returnPatience bounds giving back what a child left, which goes on after its
// lead has been stopped.
const returnPatience = time.Minute

// owes reports whether r is delegated, and has yet to give back what it left.
func owes(r swarm.Run) bool { return r.Delegated && r.Returned == nil }

// giveBack returns to the treasury what a delegated run that is over has left of
// its budget. If that fails the money stays with the member, and the run's
// journal and report say so.
func giveBack(ctx context.Context, w *wallet.Wallet, id string) []Line {
	child, err := store.Write(w.DB(), func(tx *store.Tx) (swarm.Run, error) {
		r, _ := swarm.GetRun(tx, id)
		if over(r) && r.Left == nil {
			r.Left = new(max(*r.Budget-spent(tx, r.BudgetID()), 0))
			swarm.PutRun(tx, r)
		}
		return r, nil
	})
	if err != nil || !over(child) || !owes(child) {
		return nil
	}
	returned, err := sendBack(ctx, w, child)
	crash.Point("run-after-return")
	lines, _ := store.Write(w.DB(), func(tx *store.Tx) ([]Line, error) { // unrecorded, it is asked for again under the same id
		r, _ := swarm.GetRun(tx, id)
		e := entry{Event: Event{Kind: EventReturn, Status: callOK, Text: fmt.Sprintf("Gave %s back to the treasury.", returned)}}
		switch {
		case err != nil:
			e.Status, e.Text = callFailed, fmt.Sprintf("The %s that it left is not back in the treasury. %v", *r.Left, err)
		case !owes(r):
			return nil, nil
		default:
			r.Returned = &returned
			swarm.PutRun(tx, r)
		}
		return []Line{record(tx, r, e)}, nil
	})
	return lines
}

func sendBack(ctx context.Context, w *wallet.Wallet, child swarm.Run) (chain.Amount, error) {
	s, err := swarmOf(w, child)
	if *child.Left == 0 || fault.Is(err, swarm.CodeNotFound) || (err == nil && !s.Hosts(child)) {
		return 0, nil // a member that leaves takes nothing with it
	} else if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), returnPatience)
	defer cancel()
	caller := callerOf(child)
	caller.Budgets = nil
	drawn, err := s.Return(ctx, w.As(caller), swarm.DrawRequest{Member: child.Member, Amount: *child.Left, RequestID: child.ID + ":return"})
	if err == nil && drawn.Status == swarm.StatusIncomplete {
		err = drawn.Movement.Err()
	}
	return chain.Amount(drawn.SentUSD), err
}

// unstarted returns the delegation that r was cut off in, and the arguments of
// its call, if its child has no record. That child may have been funded.
func unstarted(tx *store.Tx, r swarm.Run) (intent entry, in arguments, ok bool) {
	if r.Draw == nil || r.State == swarm.RunFinished {
		return intent, nil, false
	}
	t := turn{entries: entriesOf(tx, r.ID), run: r}
	reply, done := t.lastReply()
	t.index = done
	if intent = t.intent(); intent.Delegation == nil {
		return intent, nil, false
	}
	_ = json.Unmarshal([]byte(reply.Calls[done].Arguments), &in) // they were checked before the intent was stored
	_, started := swarm.GetRun(tx, intent.Delegation.Child)
	return intent, in, !started
}

// recall gives a record to the child that a lead funded and never started, so
// that it has money to give back. It returns that child, if there is one.
func recall(ctx context.Context, w *wallet.Wallet, id string) (child swarm.Run, _ error) {
	var lead swarm.Run
	var intent entry
	var in arguments
	found, err := store.Read(w.DB(), func(tx *store.Tx) (ok bool, _ error) {
		lead, _ = swarm.GetRun(tx, id)
		intent, in, ok = unstarted(tx, lead)
		return ok && over(lead), nil
	})
	if !found {
		return child, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), returnPatience)
	defer cancel()
	sent, err := lead.Drew(ctx, w.As(callerOf(lead)), requestID(id, intent.Step, intent.Index))
	if err != nil {
		return child, fault.From(fmt.Errorf("The run %s is stopped, but what it was sending to a member is not settled. Stop it again later. %w", id, err)).
			WithNext("vapi runs stop %s", id)
	}
	return store.Write(w.DB(), func(tx *store.Tx) (swarm.Run, error) {
		lead, _ = swarm.GetRun(tx, id)
		if _, _, ok := unstarted(tx, lead); !ok || sent == 0 || !over(lead) { // or it has been resumed meanwhile
			return swarm.Run{}, nil
		}
		child := intent.Delegation.run(lead, in, sent)
		child.StartedAt = intent.Time
		conclude(w, tx, &child, stopped(ReasonStopped, "", ""))
		swarm.PutRun(tx, child)
		return child, nil
	})
}
