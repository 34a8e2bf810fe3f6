package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/sandbox/inference"
)

func init() {
	// swarmmodel points the wallet at the sandbox's model server.
	scriptCommands["swarmmodel"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Check(sandboxOf(ts).UseModel(ts.Getenv("VAPI_HOME"), inference.DefaultModel))
	}
}

// fitForSwarms gives the wallet a carrier and a model, with no hosted account.
func (w *world) fitForSwarms() *world {
	w.t.Helper()
	must(w.t, config.Set(w.home.Dir, "facilitatorUrl", w.FacilitatorURL))
	must(w.t, w.UseModel(w.home.Dir, inference.DefaultModel))
	return w
}

// newPatron returns a wallet fit for swarms, whose main may spend all that it has.
func (w *world) newPatron(funds chain.Amount) *world {
	w.t.Helper()
	w = w.newWallet(funds).fitForSwarms()
	w.vapi("accounts", "caps", "main", "--per-call", funds.USD(), "--per-day", funds.USD()).ok()
	return w
}

// onChain returns what each of the wallet's accounts holds, if anything.
func (w *world) onChain() map[string]chain.Amount {
	w.t.Helper()
	held := map[string]chain.Amount{}
	for _, a := range w.storedAccounts() {
		balance, err := w.Chain.Balance(common.Address(a.Address))
		if must(w.t, err); balance != 0 {
			held[a.Name] = balance
		}
	}
	return held
}

func (w *world) holdsOnly(want map[string]chain.Amount) {
	w.t.Helper()
	if got := w.onChain(); !maps.Equal(got, want) {
		w.t.Fatalf("the chain shows %v, want %v", got, want)
	}
}

// followFixes runs each command that a setup lists.
func (w *world) followFixes(setup *result) {
	w.t.Helper()
	var listed struct{ Next []struct{ Command string } }
	must(w.t, json.Unmarshal([]byte(setup.stdout), &listed))
	for _, fix := range listed.Next {
		w.vapi(strings.Fields(fix.Command)[1:]...).ok()
	}
}

func TestTwentyMembersWithNoHostedAccount(t *testing.T) {
	t.Parallel()
	type verbs struct{ create, fund, rebalance, status, dissolve func() *result }
	for surface, speak := range map[string]func(*world) verbs{
		"cli": func(w *world) verbs {
			command := func(line string) func() *result {
				return func() *result { return w.json(strings.Fields("swarm " + line)...) }
			}
			return verbs{command("create big --agents 20 --fund 21 --from main"), command("fund big 2 --from main"),
				command("rebalance big --targets helper=0.90,big-helper-19=3,lead=2.50"), command("status big"), command("dissolve big")}
		},
		"mcp": func(w *world) verbs {
			s := w.mcp("--account", "main")
			tool := func(name string, in arguments) func() *result {
				in["name"] = "big"
				return func() *result { return s.call("swarm."+name, in) }
			}
			return verbs{tool("setup", arguments{"agents": 20, "fundUsd": 21, "from": "main"}), tool("fund", arguments{"amountUsd": "2", "from": "main"}),
				tool("rebalance", arguments{"targetsUsd": arguments{"helper": 0.9, "big-helper-19": 3, "lead": 2.5}}), tool("status", arguments{}), tool("dissolve", arguments{})}
		},
	} {
		t.Run(surface, func(t *testing.T) {
			w := newWorld(t).newWallet(30 * chain.Dollar).fitForSwarms()
			do := speak(w)
			team := func(main, treasury, lead, helper chain.Amount) map[string]chain.Amount {
				held := map[string]chain.Amount{"main": main, "big-treasury": treasury, "big-lead-1": lead}
				for i := range 19 {
					held[fmt.Sprint("big-helper-", i+1)] = helper
				}
				maps.DeleteFunc(held, func(_ string, amount chain.Amount) bool { return amount == 0 })
				return held
			}

			// Neither main's default caps nor the treasury's have room for $21.
			first := do.create().has("status", "incomplete").has("members.length", "21").has("next.length", "2").
				has("next.0.command", "vapi accounts caps big-treasury --per-day 21.00")
			w.holdsOnly(map[string]chain.Amount{"main": 30 * chain.Dollar})
			w.followFixes(first)
			do.create().ok().has("status", "ready").has("next.length", "0").has("fund.policy.movement.legs.length", "20")
			do.create().ok().has("fund.status", "resumed")
			w.holdsOnly(team(900*cent, 0, 200*cent, 100*cent))

			w.vapi("approve", do.fund().fails("approval_required", 1).get("approval")).ok()
			do.fund().ok().has("status", "sent")
			w.vapi("accounts", "caps", "big-treasury", "--per-day", "30").ok()
			do.rebalance().ok().has("status", "sent").has("blocked.length", "0")
			do.rebalance().ok().has("status", "balanced")
			want := team(700*cent, 130*cent, 250*cent, 90*cent)
			want["big-helper-19"] = 300 * cent
			w.holdsOnly(want)

			dusty := do.status().ok().has("totalUsd", "23").has("members.1.allocatedInUsd", "1").has("members.1.sweptOutUsd", "0.1").has("members.1.netUsd", "0")
			must(t, w.Chain.Fund(context.Background(), common.HexToAddress(dusty.get("members.7.address")), 7))
			do.dissolve().ok().has("status", "dissolved").has("returnedUsd", "23.000007").has("to", "main")
			w.holdsOnly(map[string]chain.Amount{"main": 30*chain.Dollar + 7})
			do.status().fails("swarm_not_found", 1)
			equal(t, "accounts kept", len(w.storedAccounts()), 22)
		})
	}
}

var _ = mcpTour("swarm capital", func(s *mcpSession) {
	s.fitForSwarms()
	s.call("swarm.setup", arguments{"name": "crew", "strategy": "weights", "roles": []string{"lead", "scout", "scout"}, "fundUsd": 0.1, "from": "main"}).ok().has("status", "ready")
	s.holdsOnly(map[string]chain.Amount{"main": 190 * cent, "crew-lead-1": 5 * cent, "crew-scout-1": 3 * cent, "crew-scout-2": 2 * cent})
	s.call("swarm.add", arguments{"name": "crew", "role": "scout", "targetUsd": 0.04}).ok().has("members.4.account", "crew-scout-3")
	s.call("swarm.fund", arguments{"name": "crew", "amountUsd": 5}).ok().has("status", "waiting_for_owner")
	for range 2 { // an answer that was delivered makes the next call a new one
		s.call("swarm.fund", arguments{"name": "crew", "amountUsd": 0.02, "from": "main"}).ok().has("status", "sent")
	}
	s.call("swarm.rebalance", arguments{"name": "crew", "targetsUsd": arguments{"lead": 0, "scout-1": 0.03, "scout-2": 0.02}}).ok().has("status", "sent")
	s.call("swarm.leave", arguments{"name": "crew", "member": "crew-scout-1"}).ok().has("status", "left")
	s.call("swarm.status", arguments{"name": "crew"}).ok().has("treasury.balanceUsd", "0.08").has("members.2.balanceUsd", "0.04")
	s.call("swarm.dissolve", arguments{"name": "crew"}).ok().has("status", "dissolved")
	s.holdsOnly(map[string]chain.Amount{"main": 200 * cent})
})

func TestAnAgentsSwarmHasNoMoreThanItsMaker(t *testing.T) {
	w := newWorld(t).fitForSwarms()
	w.vapi("accounts", "add", "other", "--no-link").ok()
	w.vapi("swarm", "create", "theirs", "--account", "other").ok()
	w.vapi("accounts", "caps", "main", "--per-call", "0.05", "--per-day", "0.50", "--approve-above", "0.04").ok()
	s := w.mcp("--account", "main")

	more := arguments{"perCallUsd": 9, "perDayUsd": 90}
	s.call("swarm.setup", arguments{"name": "mine", "agents": 1, "caps": more, "treasuryCaps": more}).ok().has("members.1.capped", "false").
		has("next.0.command", "vapi accounts caps mine-treasury --per-call 9.00 --per-day 90.00").has("next.1.kind", "caps")
	s.call("swarm.add", arguments{"name": "mine", "role": "scout"}).ok()
	w.with("CLAUDECODE=1").json("swarm", "add", "mine", "scout", "--caps", "9/90").ok().has("next.0.kind", "caps")
	for _, member := range []string{"mine-lead-1", "mine-scout-1", "mine-scout-2"} {
		w.json("accounts", "caps", member).has("perCallUsd", "0.05").has("perDayUsd", "0.5").has("approveAboveUsd", "0.04")
	}
	w.json("accounts", "caps", "mine-treasury").has("perCallUsd", "5").has("perDayUsd", "20").has("ceilingUsd", "off")

	for _, tool := range []string{"status", "rebalance", "dissolve"} {
		if refusal := s.call("swarm."+tool, arguments{"name": "theirs"}).fails("swarm_not_found", 1); strings.Contains(refusal.stdout, "theirs") {
			refusal.fatalf("it names a hidden swarm")
		}
	}
	s.call("swarm.setup", arguments{"name": "theirs", "targetsUsd": arguments{"lead": 0}}).fails("account_name_taken", 1)
	s.call("swarm.fund", arguments{"name": "mine", "amountUsd": 0.01, "from": "other"}).fails("account_confined", 1)

	s.call("swarm.fund", arguments{"name": "mine", "amountUsd": 0.04, "from": "main"}).ok()
	w.json("pay", w.Seller("/weather").URL, "--account", "mine-treasury").fails("treasury_refused", 1)
	// Once it is an ordinary account, it must not keep a treasury's caps.
	s.call("swarm.dissolve", arguments{"name": "mine"}).ok()
	w.json("accounts", "caps", "mine-treasury").has("perCallUsd", "0.05").has("perDayUsd", "0.5").has("ceilingUsd", "5")
}

func TestDissolveGoesOnlyHome(t *testing.T) {
	shared := newWorld(t)
	start := func() *world {
		w := shared.newWallet(2 * chain.Dollar).fitForSwarms()
		w.json("swarm", "create", "s", "--fund", "0.10", "--from", "main").ok()
		return w
	}

	w := start()
	w.linkUnconfirmed("s-treasury", stranger)
	w.json("swarm", "dissolve", "s").ok().has("to", "main")
	w.holdsOnly(map[string]chain.Amount{"main": 200 * cent})

	w = start()
	w.link("s-treasury")
	w.json("swarm", "dissolve", "s").ok().has("to", hosted.Owner.Hex())
	w.eachGotOnce(10*cent, hosted.Owner)

	// The first cent in does not claim what another account has sent since.
	w = start()
	must(t, w.Chain.Fund(context.Background(), common.HexToAddress(w.json("accounts", "add", "savings", "--no-link").get("address")), 20*cent))
	for range 2 {
		w.json("send", "0.10", "--from", "savings", "--to", "s-treasury").ok()
	}
	w.json("swarm", "dissolve", "s").ok()
	w.holdsOnly(map[string]chain.Amount{"main": 190 * cent, "savings": 30 * cent})
}

func TestSwarmOverTheHostedRelay(t *testing.T) {
	w := newWorld(t)
	w.link("main")
	create := []string{"swarm", "create", "s", "--fund", "0.10", "--from", "main", "--model", inference.DefaultModel, "--strategy", "even"}
	waiting := w.json(append(create, "--no-wait")...).exits(1).has("next.length", "3").has("next.0.kind", "link")
	equal(t, "spent before the links", w.spent(), 0)
	for i := range 3 {
		must(t, w.Hosted.Approve(waiting.get(fmt.Sprintf("next.%d.userCode", i)), hosted.Approval{Owner: hosted.Owner}))
	}
	w.json(create...).ok().has("members.2.linked", "true")
	w.holdsOnly(map[string]chain.Amount{"main": 190 * cent, "s-lead-1": 5 * cent, "s-helper-1": 5 * cent})

	w.json("swarm", "add", "s", "scout", "--no-wait").exits(1).has("next.0.account", "s-scout-1")
	w.json("swarm", "rebalance", "s", "--targets", "lead=0,helper=0.08").ok().has("skipped.0.account", "s-scout-1").has("skipped.0.reason", "not_linked")
	w.json("swarm", "dissolve", "s").ok()
	w.holdsOnly(map[string]chain.Amount{"main": 200 * cent})
}

func TestSwarmCommandsSurviveAKillAnywhere(t *testing.T) {
	t.Parallel()
	transfer := []string{"transfer-after-plan", "transfer-after-reserve", "transfer-after-send", "transfer-before-receipt", "transfer-after-phase"}
	funded := map[string]chain.Amount{"main": 600 * cent, "s-treasury": 100 * cent, "s-lead-1": 200 * cent, "s-helper-1": 100 * cent}
	const create = "create s --fund 4 --from main"
	for line, c := range map[string]struct {
		points []string
		want   map[string]chain.Amount
	}{
		create:                                  {[]string{"swarm-after-account:2", "swarm-after-setup", "swarm-after-funding", "transfer-after-plan:2", "transfer-after-send:2"}, funded},
		"fund s 1 --from main":                  {nil, map[string]chain.Amount{"main": 500 * cent, "s-treasury": 200 * cent, "s-lead-1": 200 * cent, "s-helper-1": 100 * cent}},
		"rebalance s --targets lead=0,helper=4": {nil, map[string]chain.Amount{"main": 600 * cent, "s-helper-1": 400 * cent}},
		"remove s lead-1":                       {[]string{"swarm-before-release"}, map[string]chain.Amount{"main": 600 * cent, "s-treasury": 300 * cent, "s-helper-1": 100 * cent}},
		"dissolve s":                            {[]string{"swarm-before-release", "transfer-after-send:3"}, map[string]chain.Amount{"main": 1000 * cent}},
	} {
		t.Run(strings.Fields(line)[0], func(t *testing.T) {
			shared, command := newWorld(t), strings.Fields("swarm "+line)
			for _, point := range slices.Concat(transfer, c.points) {
				w := shared.newPatron(10 * chain.Dollar)
				if line != create {
					w.json(strings.Fields("swarm " + create)...).ok()
				}
				t.Log(point)
				w.with("VAPI_CRASH_AT=" + point).json(command...).exits(-1)
				w.json(command...).ok()
				w.holdsOnly(c.want)
				equal(t, "accounts", len(w.storedAccounts()), 4)
			}
		})
	}
}

func TestRacingSwarmCommandsDoTheirWorkOnce(t *testing.T) {
	w := newWorld(t).newPatron(10 * chain.Dollar)
	race := func(line string) (succeeded int) {
		var running []*process
		for range 4 {
			running = append(running, w.start(strings.Fields("swarm "+line+" --json")...))
		}
		for _, p := range running {
			if r := p.wait(); r.exit == 0 {
				succeeded++
			} else if r.get("code") != "swarm_not_found" {
				r.fatalf("it failed")
			}
		}
		return succeeded
	}
	equal(t, "setups", race("create s --fund 2 --from main --strategy even"), 4)
	w.holdsOnly(map[string]chain.Amount{"main": 800 * cent, "s-lead-1": 100 * cent, "s-helper-1": 100 * cent})
	equal(t, "adds", race("add s scout --target 0.25"), 4)
	equal(t, "rebalances", race("rebalance s --targets lead=0"), 4)
	w.holdsOnly(map[string]chain.Amount{"main": 800 * cent, "s-helper-1": 100 * cent, "s-scout-1": 25 * cent, "s-scout-2": 25 * cent, "s-scout-3": 25 * cent, "s-scout-4": 25 * cent})
	race("dissolve s")
	w.holdsOnly(map[string]chain.Amount{"main": 1000 * cent})
}
