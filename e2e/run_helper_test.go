package e2e

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

// A runReport is what the tests read of a run.
type runReport struct {
	RunID, ParentRunID, Member, State, Task, Approval, Answer string
	SpentUSD, BudgetUSD, ReturnedUSD                          json.Number
	StoppedBecause                                            struct{ Reason, Code string }
}

// thinking gives the wallet a carrier, and makes script the model of its agents.
func (w *world) thinking(script inference.Script) *world {
	w.t.Helper()
	w.Router.Script(inference.DefaultModel, script)
	w.t.Cleanup(func() { // no worker outlives its home
		for _, r := range w.runs() {
			if r.State == "running" || r.State == "starting" {
				w.vapi("runs", "stop", r.RunID)
			}
		}
	})
	return w.fitForSwarms()
}

// withAgent makes main an agent that follows script.
func (w *world) withAgent(script inference.Script, flags ...string) *world {
	w.t.Helper()
	w.thinking(script).vapi(append([]string{"agent", "create", "main"}, flags...)...).ok()
	return w
}

// withCrew makes the swarm "crew": a lead and two helpers, with these balances.
func (w *world) withCrew(treasury, each chain.Amount) *world {
	w.t.Helper()
	w.vapi("swarm", "create", "crew", "--agents", "3", "--model", inference.DefaultModel).ok()
	for name, amount := range map[string]chain.Amount{"crew-treasury": treasury, "crew-lead-1": each, "crew-helper-1": each, "crew-helper-2": each} {
		if amount > 0 {
			must(w.t, w.Chain.Fund(context.Background(), w.addressNamed(name), amount))
		}
	}
	return w
}

func (w *world) addressNamed(name string) common.Address {
	for _, a := range w.storedAccounts() {
		if a.Name == name {
			return common.Address(a.Address)
		}
	}
	w.t.Fatalf("no account is named %s", name)
	return common.Address{}
}

// offering puts a seller on the market and in the registry, to be POSTed to.
func (w *world) offering(ref string, s *seller.Seller) *seller.Seller {
	s.Description = "wares"
	l := sandbox.Listing(ref, w.Sell(s))
	l.Endpoints[0].Method = "POST"
	w.Registry.Add(l)
	return s
}

// runs lists the runs under an id or, with none, all of them, newest first.
func (w *world) runs(id ...string) []runReport {
	w.t.Helper()
	var list struct{ Runs []runReport }
	must(w.t, json.Unmarshal([]byte(w.json(append([]string{"runs", "list", "--limit", "100"}, id...)...).ok().stdout), &list))
	return list.Runs
}

// settled waits until nothing is working on a run, and returns it.
func (w *world) settled(id string) runReport {
	w.t.Helper()
	w.vapi("runs", "logs", "-f", id).ok()
	return w.runs(id)[0]
}

func searching(query string) inference.Turn {
	return inference.Call("call_search", arguments{"query": query, "network": nil})
}

func payingFor(ref string) inference.Turn {
	return inference.Call("call_pay", arguments{"ref": ref, "body": nil, "max_usd": 100})
}

func delegating(member string, budget float64) inference.Turn {
	return inference.Call("swarm_delegate", arguments{"member": member, "task": "help", "budget_usd": budget})
}

// reciting takes the turns, and then answers with all that its tools gave.
func reciting(turns ...inference.Turn) inference.Script {
	return func(c inference.Conversation) inference.Turn {
		if c.Step() < len(turns) {
			return turns[c.Step()]
		}
		var heard []string
		for _, m := range c.Messages {
			if m.Role == "tool" {
				heard = append(heard, m.Content)
			}
		}
		return inference.Call("finish", arguments{"answer": "Heard: " + strings.Join(heard, "\n")})
	}
}

// byRole gives a delegated task one script, and any other task another.
func byRole(lead, helper inference.Script) inference.Script {
	return func(c inference.Conversation) inference.Turn {
		if c.Said("user") == "help" {
			return helper(c)
		}
		return lead(c)
	}
}

// A hesitation keeps a model from taking some of its steps, until it is ended.
type hesitation struct {
	reached, ended chan struct{}
	reach          sync.Once
}

func hesitating(script inference.Script, steps ...int) (*hesitation, inference.Script) {
	h := &hesitation{reached: make(chan struct{}), ended: make(chan struct{})}
	return h, func(c inference.Conversation) inference.Turn {
		if slices.Contains(steps, c.Step()) {
			h.reach.Do(func() { close(h.reached) })
			select {
			case <-h.ended:
			case <-c.Gone:
			}
		}
		return script(c)
	}
}

func (w *world) reach(h *hesitation) {
	w.t.Helper()
	eventually(w.t, "the model is asked", func() bool {
		select {
		case <-h.reached:
			return true
		default:
			return false
		}
	})
}
