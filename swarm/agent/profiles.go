package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

// usagePatience keeps a silent Router from stalling a list.
const usagePatience = 3 * time.Second

// An Agent is an account and its profile.
type Agent struct {
	Name string `json:"name"`
	wallet.Identity
	Model           string    `json:"model"`
	Paused          bool      `json:"paused"`
	VerifiedOnly    bool      `json:"verifiedOnly"`
	ApproveAboveUSD chain.USD `json:"approveAboveUsd"`
	MaxSteps        int       `json:"maxSteps"`
	Tools           []string  `json:"tools"`
	Grants          []string  `json:"grants"`
	PerCallUSD      chain.USD `json:"perCallUsd"`
	PerDayUSD       chain.USD `json:"perDayUsd"`
	// Date is the UTC day that the spending is of.
	Date              string    `json:"date"`
	CallSpentTodayUSD chain.USD `json:"callSpentTodayUsd"`
	// RunID is the run that holds it, if one does.
	RunID string `json:"runId,omitempty"`

	LinkedOwner *chain.Address `json:"linkedOwner"`
	// RouterRemainingTodayUSD is filled in by [All], for a linked agent.
	RouterRemainingTodayUSD *chain.USD `json:"routerRemainingTodayUsd"`
}

func agentOf(w *wallet.Wallet, tx *store.Tx, a accounts.Account, p swarm.Profile) Agent {
	now := clock.Now()
	v := Agent{Name: a.Name, Identity: wallet.IdentityOf(a), Model: p.Model, Paused: p.Paused, VerifiedOnly: p.VerifiedOnly,
		ApproveAboveUSD: chain.USD(p.ApproveAbove), MaxSteps: p.MaxSteps, Tools: p.Tools, Grants: p.Grants,
		PerCallUSD: chain.USD(a.PerCall), PerDayUSD: chain.USD(a.PerDay),
		Date: clock.Day(now), CallSpentTodayUSD: chain.USD(receipts.Spent(tx, a.Address, now))}
	if r, held := swarm.Holder(w, tx, a.Address); held {
		v.RunID = r.ID
	}
	if l, err := link.Active(tx, a.Address); err == nil {
		v.LinkedOwner = &l.Owner
	}
	return v
}

// All returns the agents that the caller may use, oldest first.
func All(ctx context.Context, w *wallet.Wallet) ([]Agent, error) {
	agents := []Agent{}
	err := w.DB().View(func(tx *store.Tx) error {
		for _, a := range w.Visible(tx) {
			if p, ok := swarm.ProfileOf(tx, a.Address); ok {
				agents = append(agents, agentOf(w, tx, a, p))
			}
		}
		return nil
	})
	ctx, cancel := context.WithTimeout(ctx, usagePatience)
	defer cancel()
	var asking sync.WaitGroup
	for i, a := range agents {
		if a.LinkedOwner != nil {
			asking.Go(func() {
				if usage, err := router.New(w).Usage(ctx, router.Source{Account: a.Address.String()}); err == nil {
					agents[i].RouterRemainingTodayUSD = new(chain.USD(usage.Compute.Remaining))
				}
			})
		}
	}
	asking.Wait()
	return agents, err
}

// Authorize returns nil if a person asks for an act, which completes "Only a
// person can …". Pass nil where no person can be asking.
type Authorize func(act string) error

// Create makes an agent of an account. Anyone may, with a profile that allows
// no more than the default one.
func Create(w *wallet.Wallet, name string, p swarm.Profile, authorize Authorize) (Agent, error) {
	return save(w, name, "agent.create", authorize, func(tx *store.Tx, a accounts.Account) (old, _ swarm.Profile, _ error) {
		return swarm.DefaultProfile(p.Model), p, CheckNew(tx, a.Name)
	})
}

// CheckNew refuses a name that is already an agent's.
func CheckNew(tx *store.Tx, name string) error {
	a, _ := accounts.Lookup(tx, name)
	if _, exists := swarm.ProfileOf(tx, a.Address); exists {
		return fault.New(CodeExists, "%s is already an agent. Nothing was changed.", a.Name).WithNext("vapi agent set %s --help", a.Name)
	}
	return nil
}

// Edit changes a profile. Anyone may tighten it; runs follow at their next call.
func Edit(w *wallet.Wallet, name string, edit func(*swarm.Profile), authorize Authorize) (Agent, error) {
	return save(w, name, "agent.set", authorize, func(tx *store.Tx, a accounts.Account) (old, p swarm.Profile, err error) {
		_, old, err = find(w, tx, a.Address.String())
		p = old
		edit(&p)
		return old, p, err
	})
}

// save stores the profile that change gives, asking for a person if it loosens
// the old one. The asking is done outside the transaction.
func save(w *wallet.Wallet, name, event string, authorize Authorize, change func(*store.Tx, accounts.Account) (old, p swarm.Profile, _ error)) (Agent, error) {
	var act string
	for allowed := false; ; allowed = true {
		saved, err := store.Write(w.DB(), func(tx *store.Tx) (Agent, error) {
			a, err := w.AccountIn(tx, name)
			if err != nil {
				return Agent{}, err
			}
			old, p, err := change(tx, a)
			if err = cmp.Or(err, p.Check()); err != nil {
				return Agent{}, err
			}
			changes := describeChange(old, p)
			if p.Loosens(old) && !allowed {
				name, act = a.Address.String(), fmt.Sprintf("loosen the agent %s (%s)", a.Name, changes)
				return Agent{}, fault.New(wallet.CodePersonRequired, "Only a person at the command line can %s. Nothing was changed.", act)
			}
			if changes != "" || event != "agent.set" {
				audit.Record(tx, a.Event(event, changes))
			}
			return agentOf(w, tx, a, p), swarm.PutProfile(tx, a.Address, p)
		})
		if act == "" || allowed || authorize == nil {
			return saved, err
		}
		if err := authorize(act); err != nil {
			return Agent{}, err
		}
	}
}

func describeChange(old, p swarm.Profile) string {
	var changes []string
	if old.Instructions != p.Instructions {
		changes = append(changes, "new instructions")
	}
	for _, c := range [][3]any{
		{"model", old.Model, p.Model}, {"approve above", old.ApproveAbove, p.ApproveAbove}, {"most steps", old.MaxSteps, p.MaxSteps},
		{"tools", old.Tools, p.Tools}, {"grants", old.Grants, p.Grants},
		{"verified only", old.VerifiedOnly, p.VerifiedOnly}, {"paused", old.Paused, p.Paused},
	} {
		if fmt.Sprint(c[1]) != fmt.Sprint(c[2]) {
			changes = append(changes, fmt.Sprintf("%s %v to %v", c[0], c[1], c[2]))
		}
	}
	return strings.Join(changes, ", ")
}

// Revoke makes an agent a plain account again, and stops the run that holds it.
// Its money stays where it is. Its link is for the caller to end.
//
// A paused or tightened profile is a restriction that making the agent anew
// would lift, so dropping one takes a person.
func Revoke(ctx context.Context, w *wallet.Wallet, name string, authorize Authorize) (accounts.Account, error) {
	var p swarm.Profile
	a, err := store.Read(w.DB(), func(tx *store.Tx) (a accounts.Account, err error) {
		a, p, err = find(w, tx, name)
		return a, err
	})
	if err != nil {
		return a, err
	}
	if swarm.DefaultProfile(p.Model).Loosens(p) {
		act := "revoke " + a.Name + ", whose profile is paused or tighter than a new one"
		if authorize == nil {
			return a, fault.New(wallet.CodePersonRequired, "Only a person at the command line can %s. Nothing was changed.", act)
		}
		if err := authorize(act); err != nil {
			return a, err
		}
	}
	var running swarm.Run
	var held bool
	err = w.DB().Update(func(tx *store.Tx) error {
		running, held = swarm.Holder(w, tx, a.Address)
		swarm.DeleteProfile(tx, a.Address)
		audit.Record(tx, a.Event("agent.revoke", ""))
		return nil
	})
	if err == nil && held {
		_, err = Stop(ctx, w, "", running.ID)
	}
	return a, err
}
