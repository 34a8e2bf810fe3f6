package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

// The ways in which a swarm takes a task.
const (
	// ModeLead gives it to one member, who may draw on the treasury and delegate.
	ModeLead = "lead"
	// ModeEach gives it to every member, and the treasury to none.
	ModeEach = "each"
	// ModeAgent is that of any one run but a lead's.
	ModeAgent = "agent"
)

// MaxTask is the most characters that a task may have.
const MaxTask = 4000

// DefaultDraw is what a lead may take from the treasury unless it is told otherwise.
const DefaultDraw = 2 * chain.Dollar

// Start gives one agent a task. With no budget, only its account's caps bound it.
func Start(w *wallet.Wallet, name, task string, budget *chain.Amount) (*Job, error) {
	if err := checkTask(task); err != nil {
		return nil, err
	}
	return startJob(w, func(tx *store.Tx, j *Job) error {
		a, err := eligible(w, tx, name)
		if err != nil {
			return err
		}
		r := newRun(w, tx, a.Address, task)
		for _, s := range swarm.All(tx, w) {
			if m, err := s.Member(a.Address.String()); err == nil {
				r.Swarm, r.Role = s.Name, m.Role
			}
		}
		r.Budget, j.ID = budget, r.ID
		return j.take(tx, r, EventStart)
	})
}

// A Task is work for a swarm.
type Task struct {
	Swarm, Text string
	// Mode is by default [ModeLead], and Lead the first member with that role.
	Mode, Lead string
	// Budget is each member's: by default, what is left of its per-day cap.
	Budget *chain.Amount
	// Draw is by default [DefaultDraw].
	Draw *chain.Amount
}

// StartSwarm gives a swarm a task.
func StartSwarm(w *wallet.Wallet, t Task) (*Job, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	return startJob(w, func(tx *store.Tx, j *Job) error {
		s, err := swarm.FindIn(tx, w, t.Swarm)
		if err != nil {
			return err
		}
		if t.Mode == ModeEach {
			return j.startEach(tx, s, t)
		}
		return j.startLead(tx, s, t)
	})
}

// startJob opens the vault first, so that a run which could not sign is never made.
func startJob(w *wallet.Wallet, gather func(*store.Tx, *Job) error) (*Job, error) {
	if err := w.Vault().Ready(); err != nil {
		return nil, err
	}
	return newJob(w, gather)
}

func (t Task) check() error {
	switch {
	case !slices.Contains([]string{"", ModeLead, ModeEach}, t.Mode):
		return fault.Usage(fault.InvalidInput, "The mode is %s or %s.", ModeLead, ModeEach)
	case t.Mode == ModeEach && t.Lead != "":
		return fault.Usage(fault.InvalidInput, "In mode %s every member runs, so there is no lead to name.", ModeEach)
	}
	return checkTask(t.Text)
}

func checkTask(task string) error {
	if n := utf8.RuneCountInString(strings.TrimSpace(task)); n == 0 || n > MaxTask {
		return fault.Usage(fault.InvalidInput, "A task has from 1 to %d characters.", MaxTask)
	}
	return nil
}

func (j *Job) startLead(tx *store.Tx, s swarm.Swarm, t Task) error {
	lead, err := leadOf(s, t.Lead)
	if err != nil {
		return err
	}
	for _, m := range s.Members {
		_, err := eligible(j.w, tx, m.Address.String())
		if err != nil && m.Address == lead.Address {
			return err
		} else if err != nil {
			j.skip(m, err)
		}
	}
	r := t.runFor(j.w, tx, s, lead)
	r.Draw, j.ID = cmp.Or(t.Draw, new(DefaultDraw)), r.ID
	return j.take(tx, r, EventStart)
}

func leadOf(s swarm.Swarm, name string) (swarm.Member, error) {
	if name != "" {
		m, err := s.Member(name)
		if err != nil {
			return m, fault.New(CodeInvalidLead, "%w", err).WithNext("vapi swarm status %s", s.Name)
		}
		return m, nil
	}
	if i := slices.IndexFunc(s.Members, func(m swarm.Member) bool { return m.Role == swarm.RoleLead }); i >= 0 {
		return s.Members[i], nil
	}
	return swarm.Member{}, fault.New(CodeNoLead, "No member of %s has the role lead. Name the one to lead, or use the mode each.", s.Name).
		WithNext("vapi swarm add %s lead", s.Name)
}

func (j *Job) startEach(tx *store.Tx, s swarm.Swarm, t Task) error {
	j.ID = swarm.NewRunID()
	var reasons []string
	for _, m := range s.Members {
		r := t.runFor(j.w, tx, s, m)
		r.Parent = j.ID
		_, err := eligible(j.w, tx, m.Address.String())
		if err == nil && t.Budget == nil && *r.Budget < chain.Cent {
			err = fault.New(CodeNoBudget, "Its per-day cap is used up.")
		}
		if err != nil {
			j.skip(m, err)
			reasons = append(reasons, fmt.Sprintf(" %s: %s.", m.Account, fault.From(err).Code))
		} else if err := j.take(tx, r, EventStart); err != nil {
			return err
		}
	}
	if len(j.runs) == 0 {
		return fault.New(CodeNoMembers, "No member of %s can run.%s", s.Name, strings.Join(reasons, "")).
			With("skipped", j.Skipped).WithNext("vapi swarm status %s", s.Name)
	}
	return nil
}

func (j *Job) skip(m swarm.Member, why error) {
	j.Skipped = append(j.Skipped, Skip{m.Account, m.Role, fault.From(why).Code})
}

func (t Task) runFor(w *wallet.Wallet, tx *store.Tx, s swarm.Swarm, m swarm.Member) swarm.Run {
	r := newRun(w, tx, m.Address, t.Text)
	a, _ := accounts.At(tx, m.Address)
	r.Swarm, r.Role = s.Name, m.Role
	r.Budget = cmp.Or(t.Budget, new(max(a.PerDay-receipts.Spent(tx, a.Address, clock.Now()), 0)))
	return r
}

// newRun makes a run within the bounds of w's caller.
func newRun(w *wallet.Wallet, tx *store.Tx, member chain.Address, task string) swarm.Run {
	c := w.Caller()
	if root, ok := accounts.Lookup(tx, c.Confine); ok {
		c.Confine = root.Address.String() // which a rename does not change
	}
	return swarm.Run{ID: swarm.NewRunID(), Member: member, Task: newScrubber(tx).clean(strings.TrimSpace(task)), StartedAt: clock.Now(),
		Bounds: swarm.Bounds{Confine: c.Confine, Origin: c.Origin, Budgets: c.Budgets, ApproveAbove: c.ApproveAbove}}
}

// eligible returns an agent that could start a run now, or says why it could not.
func eligible(w *wallet.Wallet, tx *store.Tx, name string) (accounts.Account, error) {
	a, p, err := find(w, tx, name)
	if err != nil {
		return a, err
	}
	if paused := checkUnpaused(a, p); paused != nil {
		return a, paused
	}
	return a, swarm.CheckIdle(w, tx, a.Address)
}
