// Package agent lets a model work on a task with an account's money, within a
// budget that the ledger holds.
//
// A run is a record and a journal. Taking a step reads both, and stores the
// model's reply before acting on it; whatever moves money does so under a
// request id made of the run, the step and the call. So any process can take a
// run up where another was killed, and nothing is paid twice.
package agent

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

// The ways in which a run is refused.
const (
	CodeNoProfile   fault.Code = "no_profile"
	CodeExists      fault.Code = "agent_exists"
	CodePaused      fault.Code = "paused"
	CodeNoBudget    fault.Code = "no_budget"
	CodeNoLead      fault.Code = "no_lead"
	CodeInvalidLead fault.Code = "invalid_lead"
	CodeNoMembers   fault.Code = "no_eligible_members"
	CodeRunNotFound fault.Code = "run_not_found"
	CodeRunFinished fault.Code = "run_finished"
	CodeNoWorker    fault.Code = "worker_not_started"
)

// abreast is how many members of one job take steps at a time.
const abreast = 4

// A Job is the runs of one task, which this process holds. It must be given to
// [Job.Run] or [Job.Detach], once.
type Job struct {
	// ID is the run's or, in mode "each", the one that the runs share.
	ID      string
	Skipped []Skip

	w    *wallet.Wallet
	runs []*held
}

// A Skip is a member that takes no part, and why.
type Skip struct {
	Member string     `json:"member"`
	Role   string     `json:"role"`
	Reason fault.Code `json:"reason"`
}

// newJob makes a job of the runs that gather takes, all in one transaction.
func newJob(w *wallet.Wallet, gather func(*store.Tx, *Job) error) (*Job, error) {
	j := &Job{w: w, Skipped: []Skip{}}
	if err := w.DB().Update(func(tx *store.Tx) error { return gather(tx, j) }); err != nil {
		j.release()
		return nil, err
	}
	return j, nil
}

func (j *Job) take(tx *store.Tx, r swarm.Run, why string) error {
	h, err := take(j.w, tx, r, why)
	if err == nil {
		j.runs = append(j.runs, h)
	}
	return err
}

func (j *Job) release() {
	for _, h := range j.runs {
		h.hold.Release()
	}
}

// Run works in this process until every run has ended or is parked. How they
// ended is in their reports: an error means that it could not be stored. If ctx
// ends first, they are left to be resumed.
func (j *Job) Run(ctx context.Context, hooks Hooks) error {
	var group errgroup.Group
	group.SetLimit(abreast)
	failures := make([]error, len(j.runs))
	for i, h := range j.runs {
		group.Go(func() error {
			failures[i] = h.drive(ctx, j.w, hooks)
			return nil
		})
	}
	_ = group.Wait() // one run's failure does not cut another short
	return errors.Join(failures...)
}

// Step takes one step of a run that no process is driving, from what is stored
// of it, and reports whether there are more to take.
func Step(ctx context.Context, w *wallet.Wallet, id string) (more bool, _ error) {
	j, err := resume(w, id, "")
	if err != nil {
		return false, err
	}
	defer j.release()
	var going []*held
	for _, h := range j.runs {
		more, err := h.advance(ctx, w, Hooks{})
		if err != nil {
			return false, err
		}
		if more {
			going = append(going, h)
		}
	}
	return len(going) > 0, handOver(w, going)
}
