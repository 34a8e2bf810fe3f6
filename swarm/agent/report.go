package agent

import (
	"cmp"
	"context"
	"slices"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

// Runtime is where every run takes place: no key leaves this machine.
const Runtime = "local"

// The most characters of each answer in a list. One run's own report has it all.
const (
	listedAnswer = 300
	sharedAnswer = 2000
)

// A Report is how a run stands. Its task and answer are not safe to print.
type Report struct {
	RunID       string         `json:"runId,omitempty"`
	ParentRunID string         `json:"parentRunId,omitempty"`
	Member      string         `json:"member"`
	Role        string         `json:"role,omitempty"`
	Swarm       string         `json:"swarm,omitempty"`
	Kind        string         `json:"kind,omitempty"`
	Mode        string         `json:"mode,omitempty"`
	State       swarm.RunState `json:"state,omitempty"`
	// Status is the state, with "error" for "failed"; or "skipped", for Reason.
	Status    string `json:"status"`
	Reason    string `json:"reason,omitempty"`
	Task      string `json:"task,omitempty"`
	StartedAt string `json:"startedAt,omitempty"`
	EndedAt   string `json:"endedAt,omitempty"`
	// ExitCode is there once it has ended: 0 if it finished, 3 with a payment in doubt, else 1.
	ExitCode *int `json:"exitCode,omitempty"`
	Steps    int  `json:"steps"`

	Answer *string `json:"answer"`
	// AnswerCut says that asking for this run alone gives more.
	AnswerCut      bool        `json:"answerCut,omitempty"`
	StoppedBecause *swarm.Stop `json:"stoppedBecause"`
	// SpentUSD counts payments that are still open.
	SpentUSD  router.Dollars  `json:"spentUsd"`
	BudgetUSD *router.Dollars `json:"budgetUsd"`
	// ReturnedUSD is what a delegated run has given back to the treasury. Owes
	// says that it is over, and has yet to.
	Owes        bool            `json:"owes,omitempty"`
	ReturnedUSD *router.Dollars `json:"returnedUsd,omitempty"`
	Approval    string          `json:"approval,omitempty"`
	Next        string          `json:"next,omitempty"`
}

func reportOf(w *wallet.Wallet, tx *store.Tx, r swarm.Run, answerLength int) Report {
	state, resume := swarm.StateOf(w, tx, r), "vapi runs resume "+r.ID
	v := Report{RunID: r.ID, ParentRunID: r.Parent, Member: accounts.NameOf(tx, r.Member), Role: r.Role, Swarm: r.Swarm,
		Kind: Runtime, Mode: ModeAgent, State: state, Status: string(state), Task: safetext.Clip(r.Task, listedAnswer),
		StartedAt: clock.ISO(r.StartedAt), Steps: r.Steps, StoppedBecause: r.Stop,
		SpentUSD: router.Dollars(spent(tx, r.BudgetID())), BudgetUSD: (*router.Dollars)(r.Budget), ReturnedUSD: (*router.Dollars)(r.Returned)}
	if r.Draw != nil {
		v.Mode = ModeLead
	}
	if r.Answer != nil {
		v.Answer = new(safetext.Clip(*r.Answer, answerLength))
		v.AnswerCut = *v.Answer != *r.Answer
	}
	switch {
	case state == swarm.RunWaiting:
		v.Approval = r.Approval
		if !undecided(w, tx, r.Approval) {
			v.Next = resume
		}
	case state == swarm.RunUnknown:
		v.StoppedBecause = &swarm.Stop{Reason: ReasonInterrupted, Detail: "The process that ran it is gone.", Next: resume}
	case r.State == swarm.RunWaiting:
		v.StoppedBecause = &swarm.Stop{Reason: ReasonNotApproved, Detail: "What it waited for was denied, or lapsed.", Next: resume}
	case !state.Active():
		v.EndedAt, v.ExitCode = clock.ISO(r.ChangedAt), new(v.exitCode())
	}
	if state == swarm.RunFailed {
		v.Status = ReasonError
	}
	if stop := v.StoppedBecause; stop != nil {
		if v.Next = cmp.Or(v.Next, stop.Next); v.Next == "" && (stop.Reason == ReasonInterrupted || (stop.Reason == ReasonError && !r.Delegated)) {
			v.Next = resume
		}
	}
	if v.Owes = over(r) && owes(r); v.Owes {
		v.Next = "vapi runs stop " + r.ID // which gives back what it left
	}
	return v
}

func (r Report) exitCode() int {
	switch {
	case r.RunID == "" || r.State == swarm.RunFinished: // a member that was skipped has not failed
		return 0
	case r.StoppedBecause != nil && r.StoppedBecause.InDoubt:
		return fault.ExitUnknown
	}
	return fault.ExitFailure
}

// A Listing is some runs, newest first, or one and those under it.
type Listing struct {
	Swarm string   `json:"swarm,omitempty"`
	Runs  []Report `json:"runs"`
}

// List reports on the run with this id or, for none, on the latest runs that
// the caller may see. A swarm's name keeps to that swarm.
func List(w *wallet.Wallet, swarmName, id string, limit int) (Listing, error) {
	return store.Read(w.DB(), func(tx *store.Tx) (Listing, error) {
		runs, name, err := selected(w, tx, swarmName, id, limit)
		l := Listing{Swarm: name, Runs: reportsOf(w, tx, runs, id)}
		return l, err
	})
}

func reportsOf(w *wallet.Wallet, tx *store.Tx, runs []swarm.Run, id string) []Report {
	reports := make([]Report, len(runs))
	for i, r := range runs {
		length := listedAnswer
		if r.ID == id || (id != "" && len(runs) == 1) {
			length = maxWords
		} else if id != "" {
			length = sharedAnswer
		}
		reports[i] = reportOf(w, tx, r, length)
	}
	return reports
}

// selected returns the runs that [List] does, and the swarm's name as it is
// stored. A limit of zero is none.
func selected(w *wallet.Wallet, tx *store.Tx, swarmName, id string, limit int) (runs []swarm.Run, name string, err error) {
	if swarmName != "" {
		s, err := swarm.FindIn(tx, w, swarmName)
		if name = s.Name; err != nil {
			return nil, "", err
		}
	}
	if id != "" {
		if runs, err = family(w, tx, id); err == nil && name != "" && runs[0].Swarm != name {
			return nil, name, runNotFound()
		}
		return runs, name, err
	}
	for r := range swarm.Runs(tx, name) {
		if !sees(w, tx, r) {
			continue
		}
		if runs = append(runs, r); len(runs) == limit {
			break
		}
	}
	return runs, name, nil
}

// An Outcome is how a job stands.
type Outcome struct {
	RunID string `json:"runId"`
	Mode  string `json:"mode"`
	// Members has the runs, a lead's before its children's, and then those who were skipped.
	Members      []Report       `json:"members"`
	DrawUsedUSD  router.Dollars `json:"drawUsedUsd"`
	DrawLimitUSD router.Dollars `json:"drawLimitUsd"`
	Net          []Net          `json:"net"`
	NetError     string         `json:"netError,omitempty"`
}

// A Net is what a member holds, against what the treasury has given it.
type Net struct {
	Member         string    `json:"member"`
	BalanceUSD     chain.USD `json:"balanceUsd"`
	AllocatedInUSD chain.USD `json:"allocatedInUsd"`
	SweptOutUSD    chain.USD `json:"sweptOutUsd"`
	NetUSD         chain.USD `json:"netUsd"`
}

// Outcome reports on the job from what is stored.
func (j *Job) Outcome() (Outcome, error) {
	o := Outcome{RunID: j.ID, Mode: ModeEach, Net: []Net{}}
	err := j.w.DB().View(func(tx *store.Tx) error {
		runs, err := family(j.w, tx, j.ID)
		if err != nil {
			return err
		}
		o.Members = reportsOf(j.w, tx, runs, j.ID)
		if r := runs[0]; r.ID == j.ID {
			o.Mode, o.DrawUsedUSD, o.DrawLimitUSD = o.Members[0].Mode, router.Dollars(spent(tx, r.DrawID())), router.Dollars(*cmp.Or(r.Draw, new(chain.Amount)))
		}
		return nil
	})
	for _, s := range j.Skipped {
		o.Members = append(o.Members, Report{Member: s.Member, Role: s.Role, Status: "skipped", Reason: string(s.Reason)})
	}
	return o, err
}

// AddBalances fills in o's Net, which it asks the chain for.
func (j *Job) AddBalances(ctx context.Context, o *Outcome) {
	var standing swarm.Standing
	s, err := swarm.Find(j.w, o.Members[0].Swarm)
	if err == nil {
		standing, err = s.Standing(ctx, j.w)
	}
	if err != nil {
		o.NetError = err.Error()
	}
	for _, m := range standing.Members {
		o.Net = append(o.Net, Net{m.Account, m.BalanceUSD, m.AllocatedInUSD, m.SweptOutUSD, m.NetUSD})
	}
}

// Going reports whether a process is still working on one of the runs.
func (o Outcome) Going() bool {
	return slices.ContainsFunc(o.Members, func(r Report) bool { return inHand(r.State) })
}

// ExitCode is that of the run which fared worst. One that has not ended counts as failed.
func (o Outcome) ExitCode() (code int) {
	for _, r := range o.Members {
		code = max(code, r.exitCode())
	}
	return code
}

// Unfinished returns the runs that ended otherwise than by finishing, or have not ended.
func (o Outcome) Unfinished() []Report {
	return slices.DeleteFunc(slices.Clone(o.Members), func(r Report) bool { return r.RunID == "" || r.State == swarm.RunFinished })
}

// A Detached is a job that goes on in the background.
type Detached struct {
	Detached bool           `json:"detached"`
	RunID    string         `json:"runId"`
	Mode     string         `json:"mode"`
	Kind     string         `json:"kind"`
	State    swarm.RunState `json:"state"`
	Runs     []Report       `json:"runs"`
	Skipped  []Skip         `json:"skipped"`
	// Log is the command that follows it.
	Log     string `json:"log"`
	Message string `json:"message"`
}

// Detached reports on a job that a worker has.
func (j *Job) Detached() (Detached, error) {
	o, err := j.Outcome()
	if err != nil {
		return Detached{}, err
	}
	runs := o.Members[:len(o.Members)-len(j.Skipped)]
	return Detached{Detached: true, RunID: j.ID, Mode: o.Mode, Kind: Runtime, State: runs[0].State, Runs: runs, Skipped: j.Skipped,
		Log: "vapi runs logs -f " + j.ID, Message: "The run " + j.ID + " goes on in the background."}, nil
}
