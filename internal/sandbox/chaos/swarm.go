package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/internal/store"
)

const (
	crew = "crew"
	// passing starts the names of the other swarms, and of their accounts.
	passing    = "passing"
	model      = "sandbox/spendthrift"
	depot      = "depot"
	depotPrice = chain.Dollar
	leadBudget = 2 * depotPrice
	// wishes is how many things a model tries to buy, which no budget covers.
	wishes = 5
)

// A swarmRun is one task. The lead asks the treasury for three amounts that no
// other run asks for, and its draw covers two. The second is its helper's budget.
type swarmRun struct {
	task  string
	draws [3]chain.Amount
}

func (r swarmRun) drawLimit() chain.Amount { return r.draws[0] + r.draws[2] }

// A crewList is the swarm's account names.
type crewList struct{ treasury, lead, helper string }

func (s *storm) makeSwarm(ctx context.Context) error {
	s.Router.Script(model, s.spendthrift)
	if err := errors.Join(s.UseModel(s.home.Dir, model),
		s.must(ctx, new(any), "swarm", "create", crew, "--roles", "lead,helper", "--model", model,
			"--caps", depotPrice.Fixed()+"/"+plenty.Fixed(), "--treasury-caps", plenty.Fixed()+"/"+plenty.Fixed())); err != nil {
		return err
	}
	if err := s.readNames(); err != nil {
		return err
	}
	return errors.Join(
		s.must(ctx, new(any), "agent", "set", s.crew.lead, "--approve-above", plenty.Fixed()),
		s.must(ctx, new(any), "agent", "set", s.crew.helper, "--approve-above", plenty.Fixed()))
}

// readNames learns which address each account has.
func (s *storm) readNames() error {
	return store.Open(s.home.Dir).View(func(tx *store.Tx) error {
		for _, a := range accounts.All(tx) {
			switch s.addresses[a.Name] = common.Address(a.Address); {
			case a.Swarm.Name != crew:
			case a.IsTreasury():
				s.crew.treasury = a.Name
			case strings.Contains(a.Name, "lead"):
				s.crew.lead = a.Name
			default:
				s.crew.helper = a.Name
			}
		}
		return nil
	})
}

var taskName = regexp.MustCompile(`run-\d+`)

// spendthrift is a model that wants more than it may have, and asks again for
// whatever it did not get.
func (s *storm) spendthrift(c inference.Conversation) inference.Turn {
	task := taskName.FindString(c.Said("user"))
	r, paid := s.book.run(task), c.Results("call_pay")
	dollars := func(i int) float64 { return float64(r.draws[i]/chain.Cent) / 100 }
	allocated := len(c.Results("swarm_allocate"))
	switch {
	case len(c.Results("call_search")) == 0:
		return inference.Call("call_search", object{"query": depot, "network": nil})
	case c.Offers("swarm_allocate") && allocated == 0:
		return inference.Call("swarm_allocate", object{"amount_usd": dollars(0), "reason": nil})
	case c.Offers("swarm_delegate") && len(c.Results("swarm_delegate")) == 0:
		return inference.Call("swarm_delegate", object{"member": s.crew.helper, "task": task, "budget_usd": dollars(1)})
	case c.Offers("swarm_allocate") && allocated == 1:
		return inference.Call("swarm_allocate", object{"amount_usd": dollars(2), "reason": nil})
	case len(paid) >= wishes:
		return inference.Call("finish", object{"answer": "done"})
	}
	p := &purchase{callers: 1, buyer: buyer{account: s.crew.helper}, run: task}
	if c.Offers("swarm_delegate") {
		p.account = s.crew.lead
	}
	got := len(slices.DeleteFunc(paid, func(result string) bool { return !strings.Contains(result, "goods") }))
	p.name = fmt.Sprintf("%s.%s.%d", task, p.account, got)
	s.book.open(p)
	return inference.Call("call_pay", object{"ref": depot, "endpoint": nil, "body": string(encode(object{"p": p.name})), "max_usd": 1})
}

// runSwarm gives the swarm a task, and resumes it after each kill.
func (s *storm) runSwarm(ctx context.Context) {
	r := s.book.newRun(s.crew)
	for try := 0; try < 2*tries && ctx.Err() == nil; try++ {
		args := []string{"swarm", "run", crew, r.task, "--budget", leadBudget.Fixed(), "--draw", r.drawLimit().Fixed()}
		var listed struct {
			Runs []struct{ RunID, ParentRunID, Task, State string }
		}
		if err := s.must(ctx, &listed, "runs", "list"); err != nil {
			if ctx.Err() == nil {
				s.book.breach(misbehaved, "%v", err)
			}
			return
		}
		for _, earlier := range listed.Runs {
			if earlier.Task == r.task && earlier.ParentRunID == "" {
				if earlier.State == "finished" {
					s.counts.add(served, "swarm run")
					return
				}
				args = []string{"runs", "resume", earlier.RunID}
			}
		}
		dice := s.dice(r.task, try)
		f := s.doom(dice, time.Second, "pay-", "transfer-")
		if try < 2 {
			f = fate{point: cmp.Or(s.due("run-"), s.pickPoint(dice, []string{"run-"})), visit: 1 + dice.IntN(2)}
		}
		s.vapi(ctx, f, args...)
	}
	s.vapi(ctx, fate{}, "swarm", "stop", crew, "--all")
}

// foundAndDissolve makes a swarm that lasts a moment, and has to be funded once.
func (s *storm) foundAndDissolve(ctx context.Context) {
	p := &purchase{name: fmt.Sprint(passing, "-", s.serial.Add(1)), callers: 1, buyer: buyer{account: "founder"}}
	amount := s.book.mark(p, p.account, 3*chain.Dollar, chain.Cent, passing)
	for _, step := range []struct{ points, args []string }{
		{[]string{"swarm-after", "transfer-after-phase"}, []string{"swarm", "create", p.name, "--model", model, "--fund", amount.Fixed(), "--from", p.account}},
		{[]string{"swarm-before", "transfer-after-phase"}, []string{"swarm", "dissolve", p.name}},
	} {
		dice := s.dice(p.name, step.args[1])
		f := fate{point: cmp.Or(s.due(step.points...), s.pickPoint(dice, step.points)), visit: 1}
		for try := 0; try < tries && s.vapi(ctx, f, step.args...).exit != 0; try++ {
			f = s.doom(dice, time.Second, "transfer-", "store-")
		}
	}
}
