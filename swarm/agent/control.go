package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

// stopPatience is how long [Stop] waits to see a worker let go.
const stopPatience = 10 * time.Second

// family returns the run with this id, if there is one, and then those under
// that id, oldest first.
func family(w *wallet.Wallet, tx *store.Tx, id string) ([]swarm.Run, error) {
	var runs []swarm.Run
	if id = strings.ToLower(strings.TrimSpace(id)); strings.HasPrefix(id, "run_") {
		runs = slices.Collect(swarm.Runs(tx, id))
		if r, ok := swarm.GetRun(tx, id); ok {
			runs = append(runs, r)
		}
	}
	slices.Reverse(runs)
	if runs = slices.DeleteFunc(runs, func(r swarm.Run) bool { return !sees(w, tx, r) }); len(runs) == 0 {
		return nil, runNotFound()
	}
	return runs, nil
}

func runNotFound() error {
	return fault.New(CodeRunNotFound, "No run has that id.").WithNext("vapi runs list")
}

// sees reports whether the caller may know of r. A token knows only its own runs.
func sees(w *wallet.Wallet, tx *store.Tx, r swarm.Run) bool {
	member, _ := accounts.At(tx, r.Member)
	token := w.Caller().Origin.Token
	return w.Sees(tx, member) && (token == "" || token == r.Bounds.Origin.Token)
}

// Resume takes up a run that has not finished, from its last step. A delegated
// run goes on as part of its lead's.
func Resume(w *wallet.Wallet, id string) (*Job, error) {
	if err := w.Vault().Ready(); err != nil {
		return nil, err
	}
	return resume(w, id, EventResume)
}

func resume(w *wallet.Wallet, id, why string) (*Job, error) {
	return newJob(w, func(tx *store.Tx, j *Job) error {
		runs, err := family(w, tx, id)
		if err == nil && runs[0].Delegated {
			runs, err = family(w, tx, runs[0].Parent)
		}
		if err != nil {
			return err
		}
		if j.ID = runs[0].ID; runs[0].Parent != "" && !strings.EqualFold(j.ID, strings.TrimSpace(id)) {
			j.ID = runs[0].Parent
		}
		var obstacle error
		for _, r := range runs {
			switch {
			case r.Delegated || r.State == swarm.RunFinished:
			case r.ID != j.ID && r.State == swarm.RunFailed && r.Stop.InDoubt:
				obstacle = fault.New(r.Stop.Code, "The run %s has a payment in doubt, so it goes on only if it is named.", r.ID).WithNext("vapi runs resume %s", r.ID)
			default:
				obstacle = cmp.Or(obstacle, j.retake(tx, r, why))
			}
		}
		if len(j.runs) > 0 {
			return nil
		}
		return cmp.Or[error](obstacle, fault.New(CodeRunFinished, "The run %s has finished.", j.ID).WithNext("vapi runs logs %s", j.ID))
	})
}

func (j *Job) retake(tx *store.Tx, r swarm.Run, why string) error {
	if s, ok := swarm.Get(tx, r.Swarm); r.Swarm != "" && (!ok || !s.Hosts(r)) {
		return fault.New(swarm.CodeMemberNotFound, "%s is no longer in the swarm %s, so its run cannot go on.", accounts.NameOf(tx, r.Member), r.Swarm)
	}
	return j.take(tx, r, why)
}

// Parked returns the run to resume now that an approval has been granted or
// denied, if there is one. For a delegated run it is the lead's.
func Parked(w *wallet.Wallet, approval receipts.Approval) (id string, _ error) {
	return store.Read(w.DB(), func(tx *store.Tx) (string, error) {
		r, ok := swarm.GetRun(tx, approval.Origin.Run)
		if r.Delegated {
			r, ok = swarm.GetRun(tx, r.Parent)
		}
		// A worker that is still at it finds the decision by itself.
		if !ok || r.Approval != approval.ID || inHand(swarm.StateOf(w, tx, r)) || (!approval.Granted && cannotThink(r.Stop)) {
			return "", nil
		}
		return r.ID, nil
	})
}

// A Stopping is what came of asking runs to stop.
type Stopping struct {
	Swarm   string   `json:"swarm,omitempty"`
	Stopped []Report `json:"stopped"`
	// Unchanged had ended already.
	Unchanged []Report `json:"unchanged"`
	// Failed can sign nothing more, but their workers have yet to let go.
	Failed []Report `json:"failed"`
}

// Stop ends a run and those under it or, with no id, every run of a swarm. Once
// it returns they can sign nothing more, whether or not their workers listen.
func Stop(ctx context.Context, w *wallet.Wallet, swarmName, id string) (Stopping, error) {
	s := Stopping{Stopped: []Report{}, Unchanged: []Report{}, Failed: []Report{}}
	var runs []swarm.Run
	asked := map[string]bool{}
	err := w.DB().Update(func(tx *store.Tx) (err error) {
		if runs, s.Swarm, err = selected(w, tx, swarmName, id, 0); id == "" {
			runs = slices.DeleteFunc(runs, func(r swarm.Run) bool {
				_, _, cutOff := unstarted(tx, r)
				return !r.State.Active() && !owes(r) && !cutOff
			})
		}
		for _, r := range runs {
			asked[r.ID] = askToStop(w, tx, r)
		}
		return err
	})
	if err != nil {
		return s, err
	}
	waiting, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	var unsettled error
	for i := 0; i < len(runs); i++ { // which grows
		if err := await(waiting, w, runs[i].ID); err != nil {
			return s, err
		}
		if runs[i].Delegated {
			giveBack(ctx, w, runs[i].ID)
			continue
		}
		child, err := recall(ctx, w, runs[i].ID)
		if unsettled = cmp.Or(unsettled, err); child.ID != "" {
			runs, asked[child.ID] = append(runs, child), true
		}
	}
	if unsettled != nil {
		return s, unsettled
	}
	return s, w.DB().View(func(tx *store.Tx) error {
		for _, r := range runs {
			r, _ = swarm.GetRun(tx, r.ID)
			switch report := reportOf(w, tx, r, listedAnswer); {
			case !asked[r.ID]:
				s.Unchanged = append(s.Unchanged, report)
			case inHand(report.State):
				s.Failed = append(s.Failed, report)
			default:
				s.Stopped = append(s.Stopped, report)
			}
		}
		return nil
	})
}

// askToStop reports whether r had yet to end.
func askToStop(w *wallet.Wallet, tx *store.Tx, r swarm.Run) bool {
	if over(r) {
		return false
	}
	closeBudgets(tx, r)
	if r.StopAsked = true; swarm.StateOf(w, tx, r) != swarm.RunRunning {
		conclude(w, tx, &r, stopped(ReasonStopped, "", ""))
	}
	swarm.PutRun(tx, r)
	return true
}

// over reports whether r came to an end, as opposed to being cut off or parked.
func over(r swarm.Run) bool { return !r.State.Active() && r.Stop.Reason != ReasonInterrupted }

// await returns once no process is working on the runs of this id, or ctx has ended.
func await(ctx context.Context, w *wallet.Wallet, id string) error {
	for {
		working, err := store.Read(w.DB(), func(tx *store.Tx) (bool, error) {
			runs, err := family(w, tx, id)
			return slices.ContainsFunc(runs, func(r swarm.Run) bool { return inHand(swarm.StateOf(w, tx, r)) }), err
		})
		if err != nil || !working || !clock.Sleep(ctx, pollEvery) {
			return err
		}
	}
}
