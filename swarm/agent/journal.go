package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

// pollEvery is how often a process looks for what another has stored.
const pollEvery = 150 * time.Millisecond

// journal has one row for each event, under its run and its number. A row is
// written once, and the conversation is rebuilt from the rows.
var journal = store.Table[entry]("run-journal")

// The kinds of event.
const (
	EventStart  = "start"
	EventResume = "resume"
	// EventReply is the model's turn. It is stored before any of its calls is made.
	EventReply = "reply"
	// EventIntent fixes the terms of a call that spends, before it does.
	EventIntent  = "intent"
	EventWaiting = "waiting"
	EventResult  = "result"
	EventEnd     = "end"
	// EventReturn is a delegated run giving back what it left.
	EventReturn = "return"
)

// How a call went.
const (
	callOK       = "ok"
	callDeclined = "declined"
	callFailed   = "failed"
)

// An Event is one thing that happened in a run.
type Event struct {
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	Step int       `json:"step"`
	// Text is the model's words in a reply, and otherwise ours for a person.
	// It may quote a seller.
	Text  string `json:"text,omitempty"`
	Calls []Call `json:"calls,omitempty"`

	// Index says which of the step's calls the event is about.
	Index  int    `json:"index"`
	Tool   string `json:"tool,omitempty"`
	Status string `json:"status,omitempty"`
	// Output is what the model is told.
	Output   string `json:"output,omitempty"`
	Receipt  string `json:"receipt,omitempty"`
	Approval string `json:"approval,omitempty"`
	// Spent is what counted against the run's budget by then.
	Spent chain.Amount `json:"spentAtomic"`
}

// A Call is the model's use of a tool.
type Call struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// An entry is an event, and what later steps need to know of it.
type entry struct {
	Event
	// Shown are the refs that a search gave. Unfiltered says that it asked for
	// more than a default search does.
	Shown      []string    `json:"shown,omitempty"`
	Unfiltered bool        `json:"unfiltered,omitempty"`
	Offer      *offer      `json:"offer,omitempty"`
	Purchase   *purchase   `json:"purchase,omitempty"`
	Delegation *delegation `json:"delegation,omitempty"`
}

// A Line is an event, and whose it is.
type Line struct {
	RunID  string `json:"runId"`
	Member string `json:"member"`
	Event
	// Budget is the run's, if it has one.
	Budget *chain.Amount `json:"budgetAtomic,omitempty"`
	// Abreast says that other members work on the task at the same time.
	Abreast bool `json:"-"`
}

func lineOf(tx *store.Tx, r swarm.Run, e Event) Line {
	return Line{RunID: r.ID, Member: accounts.NameOf(tx, r.Member), Event: e, Budget: r.Budget, Abreast: r.Parent != "" && !r.Delegated}
}

// record adds e to a run's journal and, if it is of lasting interest, to the
// audit trail.
func record(tx *store.Tx, r swarm.Run, e entry) Line {
	e.Time, e.Step, e.Spent = clock.Now(), r.Steps, spent(tx, r.BudgetID())
	number := 0
	for key := range journal.Scan(tx, store.Range{Prefix: r.ID + "/", Reverse: true}) {
		_, _ = fmt.Sscanf(key, "%x", &number) // we wrote it
		break
	}
	journal.Put(tx, fmt.Sprintf("%s/%08x", r.ID, number+1), e)

	member, _ := accounts.At(tx, r.Member)
	if name := e.auditName(); name != "" {
		audit.Record(tx, member.Event("agent.run."+name, r.ID))
	}
	return lineOf(tx, r, e.Event)
}

func (e entry) auditName() string {
	switch {
	case e.Kind == EventStart, e.Kind == EventResume, e.Kind == EventEnd:
		return e.Kind
	case e.Kind == EventReply:
		return "step"
	case e.Status == callDeclined:
		return callDeclined
	case e.Receipt != "":
		return "pay"
	}
	return ""
}

func entriesOf(tx *store.Tx, id string) (entries []entry) {
	for _, e := range journal.Scan(tx, store.Range{Prefix: id + "/"}) {
		entries = append(entries, e)
	}
	return entries
}

func spent(tx *store.Tx, budget string) chain.Amount {
	_, amount, _ := receipts.GetBudget(tx, budget, clock.Now())
	return amount
}

// Logs gives show the events of a run and of those under it, oldest first. With
// follow it goes on until none of them is being worked on, or ctx ends.
func Logs(ctx context.Context, w *wallet.Wallet, id string, follow bool, show func([]Line) error) error {
	seen := map[string]string{}
	for {
		var lines []Line
		working := false
		err := w.DB().View(func(tx *store.Tx) error {
			runs, err := family(w, tx, id)
			for _, r := range runs {
				for key, e := range journal.Scan(tx, store.Range{Prefix: r.ID + "/", After: seen[r.ID]}) {
					seen[r.ID] = key
					lines = append(lines, lineOf(tx, r, e.Event))
				}
				working = working || inHand(swarm.StateOf(w, tx, r))
			}
			return err
		})
		if err != nil {
			return err
		}
		slices.SortStableFunc(lines, func(a, b Line) int { return a.Time.Compare(b.Time) })
		if err := show(lines); err != nil || !follow || !working || !clock.Sleep(ctx, pollEvery) {
			return err
		}
	}
}

// inHand reports whether a run goes on without anyone's help.
func inHand(s swarm.RunState) bool { return s == swarm.RunStarting || s == swarm.RunRunning }
