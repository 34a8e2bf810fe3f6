package swarm

import (
	"crypto/rand"
	"fmt"
	"iter"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// A RunState says where a run stands.
type RunState string

// The states of a run. In the first three it holds its member.
const (
	// RunStarting is on its way to a worker.
	RunStarting RunState = "starting"
	RunRunning  RunState = "running"
	// RunWaiting is parked until a person approves a payment or a draw.
	RunWaiting  RunState = "waiting_approval"
	RunFinished RunState = "finished"
	RunFailed   RunState = "failed"
	RunStopped  RunState = "stopped"
	// RunUnknown has lost its worker, and can be resumed.
	RunUnknown RunState = "unknown"
)

// Active reports whether a run in this state holds its member.
func (s RunState) Active() bool { return s == RunStarting || s == RunRunning || s == RunWaiting }

// A Stop says why a run is not going on.
type Stop struct {
	Reason string `json:"reason"`
	Detail string `json:"detail,omitempty"`
	// Code is that of the error behind it. InDoubt says that money may have moved unseen.
	Code    fault.Code `json:"code,omitempty"`
	InDoubt bool       `json:"inDoubt,omitempty"`
	// Next is the command that would help.
	Next string `json:"next,omitempty"`
}

// Bounds are those of whoever started a run. They bind it wherever it goes on.
type Bounds struct {
	Confine      string          `json:"confine,omitempty"`
	Origin       receipts.Origin `json:"origin,omitzero"`
	Budgets      []string        `json:"budgets,omitempty"`
	ApproveAbove *chain.Amount   `json:"approveAbove,omitempty"`
}

// A Run is one agent's work on one task. With its journal, it is all that is
// needed to take the next step.
type Run struct {
	ID     string        `json:"id"`
	Member chain.Address `json:"member"`
	Swarm  string        `json:"swarm,omitempty"`
	Role   string        `json:"role,omitempty"`
	// Parent is the run that delegated this one, or the id that the runs of
	// one task in mode "each" share.
	Parent    string `json:"parent,omitempty"`
	Delegated bool   `json:"delegated,omitempty"`
	Task      string `json:"task"`
	Bounds    Bounds `json:"bounds,omitzero"`
	// Budget is the most that it may pay, if there is a limit. Draw is the
	// most that it may take from the treasury, and only a lead's run has one.
	Budget *chain.Amount `json:"budget,omitempty"`
	Draw   *chain.Amount `json:"draw,omitempty"`

	// State is what was last recorded. [StateOf] says what is true now.
	State     RunState  `json:"state"`
	StartedAt time.Time `json:"startedAt"`
	ChangedAt time.Time `json:"changedAt"`
	Steps     int       `json:"steps"`
	// Approval is what a parked run waits for: its own, or its child's.
	Approval  string `json:"approval,omitempty"`
	StopAsked bool   `json:"stopAsked,omitempty"`

	Stop   *Stop   `json:"stop,omitempty"`
	Answer *string `json:"answer,omitempty"`
	// Left is what a delegated run did not spend, fixed once it is over. Returned
	// is set when that is back in the treasury.
	Left     *chain.Amount `json:"left,omitempty"`
	Returned *chain.Amount `json:"returned,omitempty"`
}

var (
	runs = store.Table[Run]("runs")
	// runsUnder lists the runs of each swarm and of each parent.
	runsUnder = store.Index("runs-under")
)

// NewRunID returns an id that sorts after those of earlier runs.
func NewRunID() string {
	random := make([]byte, 5)
	_, _ = rand.Read(random) // never fails
	return fmt.Sprintf("run_%014x%x", clock.Now().UnixMicro(), random)
}

// GetRun returns the run with this id.
func GetRun(tx *store.Tx, id string) (Run, bool) { return runs.Get(tx, id) }

// PutRun stores a run.
func PutRun(tx *store.Tx, r Run) {
	runs.Put(tx, r.ID, r)
	if r.Swarm != "" {
		runsUnder.Put(tx, r.Swarm+"/"+r.ID, "")
	}
	if r.Parent != "" {
		runsUnder.Put(tx, r.Parent+"/"+r.ID, "")
	}
}

// Runs yields the runs of a swarm or of a parent, or for "" all runs, newest first.
func Runs(tx *store.Tx, under string) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		if under == "" {
			for _, r := range runs.Scan(tx, store.Range{Reverse: true}) {
				if !yield(r) {
					return
				}
			}
			return
		}
		for id := range runsUnder.Scan(tx, store.Range{Prefix: under + "/", Reverse: true}) {
			if r, ok := runs.Get(tx, id); ok && !yield(r) {
				return
			}
		}
	}
}

// BudgetID names the ledger's budget for the run's payments.
func (r Run) BudgetID() string { return "run/" + r.ID }

// DrawID names the ledger's budget for what the run takes from the treasury.
func (r Run) DrawID() string { return "draw/" + r.ID }

// Hosts reports whether r's member is in s, and r is no run of an earlier swarm
// that had the same name.
func (s Swarm) Hosts(r Run) bool { return s.Has(r.Member) && !s.CreatedAt.After(r.StartedAt) }
