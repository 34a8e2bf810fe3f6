package e2e

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/swarm/agent"
)

func TestRunKilledAnywhereGoesOnWithoutPayingAgain(t *testing.T) {
	t.Parallel()
	for _, point := range []string{
		"run-before-reply:2", "run-after-reply:1", "transfer-after-plan", "transfer-after-reserve", "transfer-after-send", "run-after-draw",
		"pay-after-sign", "pay-after-reserve", "pay-after-send", "run-before-result:2", "run-after-result:2", "transfer-after-send:2", "run-after-return",
	} {
		t.Run(point, func(t *testing.T) {
			w := newWorld(t)
			sold := w.offering("goods", &seller.Seller{Price: 3 * cent, ServeResend: true, Handler: seller.JSON(200, seller.Object{"goods": "apples"})})
			w.thinking(byRole(reciting(delegating("helper-1", 0.10)), reciting(searching("wares"), payingFor("goods")))).withCrew(100*cent, 0)

			w.killedAt(point, "swarm", "run", "crew", "Buy apples", "--json")
			runs := w.runs()
			lead := runs[len(runs)-1]
			equal(t, "state", lead.State, "unknown")
			w.json("runs", "resume", runs[0].RunID).ok().has("runId", lead.RunID).has("members.length", "2").has("drawUsedUsd", "0.1").
				has("members.1.budgetUsd", "0.1").has("members.1.spentUsd", "0.03").has("members.1.returnedUsd", "0.07").says(`apples\\\"`)
			equal(t, "signatures", sold.Signatures(), 1)
			w.holdsOnly(map[string]chain.Amount{"main": 200 * cent, "crew-treasury": 97 * cent})
		})
	}
}

func TestRunHoldsItsMemberUntilItIsStopped(t *testing.T) {
	w := newWorld(t)
	h, helper := hesitating(reciting(searching("weather"), payingFor("weather"), payingFor("weather")), 2)
	w.thinking(byRole(reciting(delegating("helper-1", 0.10)), helper)).withCrew(100*cent, 0)

	codes := w.race(6, func(int) []string { return []string{"swarm", "run", "crew", "Shop", "--detach"} })
	equal(t, "of six starts", fmt.Sprint(codes), "map[:1 member_busy:5]")
	w.reach(h)
	for _, args := range [][]string{{"agent", "run", "crew-helper-1", "x"}, {"swarm", "remove", "crew", "helper-1"}, {"swarm", "dissolve", "crew"}, {"runs", "resume", w.runs()[0].RunID}} {
		w.json(args...).exits(1).says("is busy with the run")
	}

	w.json("swarm", "stop", "crew", "--all").ok().has("stopped.length", "2").has("stopped.0.state", "stopped").has("stopped.0.returnedUsd", "0.09")
	w.holdsOnly(map[string]chain.Amount{"main": 200 * cent, "crew-treasury": 99 * cent})
	w.json("swarm", "stop", "crew", "--all").ok().has("stopped.length", "0")
	w.vapi("swarm", "remove", "crew", "lead-1").ok()
	w.json("runs", "resume", w.runs()[0].RunID).fails("member_not_found", 1)
}

func TestRunThatIsKilledAndThenStoppedGivesBackItsChildsMoney(t *testing.T) {
	w := newWorld(t)
	w.thinking(byRole(reciting(delegating("helper-1", 0.10)), reciting(searching("weather"), payingFor("weather")))).withCrew(100*cent, 0)
	w.killedAt("run-after-result:2", "swarm", "run", "crew", "Shop", "--json")
	lead := w.runs()[1].RunID
	w.with("VAPI_VAULT_PASSWORD=").vapi("runs", "stop", lead).ok().says("Stopped "+lead, "is not back in the treasury")
	w.json("runs", "stop", lead).ok().has("unchanged.1.returnedUsd", "0.09")
	w.holdsOnly(map[string]chain.Amount{"main": 200 * cent, "crew-treasury": 99 * cent})
}

func TestRunWaitsForAPerson(t *testing.T) {
	t.Parallel()
	park := func(t *testing.T) (_ *world, id, approval string) {
		w := newWorld(t)
		w.thinking(byRole(reciting(delegating("helper-1", 0.60)), reciting(payingFor("weather")))).withCrew(100*cent, 0)
		parked := w.json("swarm", "run", "crew", "Shop").exits(1).has("members.0.state", "waiting_approval").has("drawUsedUsd", "0")
		return w, parked.get("runId"), parked.get("members.0.approval")
	}
	t.Run("approved", func(t *testing.T) {
		w, id, draw := park(t)
		w.vapi("status").ok().says(draw, id)
		w.json("swarm", "run", "crew", "Shop").fails("member_busy", 1)
		w.with("CLAUDECODE=1").json("approve", draw).fails("person_required", 1)
		w.json("approve", draw).ok().has("resumed", id)

		// The helper pays for what it has not searched for, which parks it and its lead.
		lead := w.settled(id)
		equal(t, "the lead's state", lead.State, "waiting_approval")
		w.json("approve", lead.Approval).ok().has("resumed", id)
		equal(t, "the answer has the weather", strings.Contains(w.settled(id).Answer, "Lisbon"), true)
		w.holdsOnly(map[string]chain.Amount{"main": 200 * cent, "crew-treasury": 99 * cent})
	})
	t.Run("denied", func(t *testing.T) {
		w, id, draw := park(t)
		w.json("approve", draw, "--deny").ok().has("resumed", id)
		equal(t, "the model was told", strings.Contains(w.settled(id).Answer, "did not approve"), true)
		w.holdsOnly(map[string]chain.Amount{"main": 200 * cent, "crew-treasury": 100 * cent})
	})
	t.Run("lapsed", func(t *testing.T) {
		w, id, _ := park(t)
		later := w.with("VAPI_CLOCK_OFFSET=25h")
		later.json("runs", "list", id).ok().has("runs.0.state", "stopped").has("runs.0.stoppedBecause.reason", "not_approved")
		later.json("swarm", "status", "crew").ok().has("runs.length", "0")
		later.json("runs", "resume", id).ok().says("did not approve")
	})
	t.Run("stopped", func(t *testing.T) {
		w, id, _ := park(t)
		w.vapi("runs", "stop", id).ok()
		w.json("approve").ok().has("approvals.length", "0")
	})
}

func TestDetachedRunSignsHoweverTheVaultWasOpened(t *testing.T) {
	w := newWorld(t).withAgent(inference.Shopper)
	bare := w.with("VAPI_VAULT_PASSWORD=")
	detach := []string{"agent", "run", "main", "weather", "--detach"}
	bare.json(detach...).fails("vault_locked", 1)
	equal(t, "runs made with a locked vault", len(w.runs()), 0)

	for i, start := range []func(){
		func() { w.vapi(detach...).ok() },
		func() { // a pipe gives the password only once
			if runtime.GOOS == "windows" {
				w.vapi(detach...).ok()
				return
			}
			bare.with("VAPI_VAULT_PASSWORD_FILE=/dev/stdin").feeding(password).vapi(detach...).ok()
		},
		func() { w.vapi("vault", "unlock").ok(); bare.vapi(detach...).ok() },
	} {
		start()
		equal(t, "state", w.settled(w.runs()[0].RunID).State, "finished")
		equal(t, "spent", w.spent(), chain.Amount(i+1)*cent)
	}
}

func TestInterruptedRunIsLeftToResume(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	w := newWorld(t)
	h, script := hesitating(inference.Shopper, 3)
	run := w.withAgent(script).start("agent", "run", "main", "weather")
	w.reach(h)
	must(t, run.Process.Signal(os.Interrupt))
	run.wait().exits(1).says("Next: vapi runs resume run_")
	close(h.ended)
	w.vapi("runs", "resume", w.runs()[0].RunID).ok().says("Lisbon")
	equal(t, "spent", w.spent(), cent)
}

func TestEachStepIsAFunctionOfWhatIsStored(t *testing.T) {
	w := newWorld(t).withAgent(inference.Shopper)
	w.vapi("vault", "unlock").ok()
	w.killedAt("run-before-reply", "agent", "run", "main", "weather", "--json")
	id, steps := w.runs()[0].RunID, 0
	for more := true; more; steps++ {
		var err error
		more, err = agent.Step(t.Context(), w.inProcess(), id)
		must(t, err)
	}
	equal(t, "steps", steps, 4)
	equal(t, "state", w.runs()[0].State, "finished")
	equal(t, "spent", w.spent(), cent)
}

func TestTwentyMembersRunInBothModes(t *testing.T) {
	t.Parallel()
	for surface, speak := range map[string]func(*world) func(mode string) *result{
		"cli": func(w *world) func(string) *result {
			return func(mode string) *result {
				return w.json("swarm", "run", "big", mode+" weather", "--mode", mode, "--budget", "0.02")
			}
		},
		"mcp": func(w *world) func(string) *result {
			s := w.mcp("--account", "main")
			return func(mode string) *result {
				return s.call("swarm.run", arguments{"name": "big", "task": mode + " weather", "mode": mode, "budgetUsd": "0.02"})
			}
		},
	} {
		t.Run(surface, func(t *testing.T) {
			w := newWorld(t).newPatron(5 * chain.Dollar).thinking(func(c inference.Conversation) inference.Turn {
				if c.Offers("swarm_delegate") {
					return reciting(delegating("helper-7", 0.05).And("swarm_delegate", arguments{"member": "helper-19", "task": "help", "budget_usd": "0.02"}))(c)
				}
				return inference.Shopper(c)
			})
			w.vapi("swarm", "create", "big", "--agents", "20", "--model", inference.DefaultModel, "--fund", "3", "--from", "main", "--targets", "lead=0.10,helper=0.10").ok()
			run := speak(w)
			for mode, runs := range map[string]int{"each": 20, "lead": 3} {
				id := run(mode).ok().get("runId")
				w.settled(id) // on a slow machine, a call may answer first
				reports := w.runs(id)
				equal(t, "runs", len(reports), runs)
				for _, r := range reports {
					equal(t, r.Member+" has the weather", r.State == "finished" && strings.Contains(r.Answer, "Lisbon"), true)
				}
			}
			equal(t, "the treasury", w.onChain()["big-treasury"], 98*cent)
			w.vapi("swarm", "rebalance", "big").ok()
			w.vapi("swarm", "dissolve", "big").ok()
			w.holdsOnly(map[string]chain.Amount{"main": (500 - 22) * cent})
		})
	}
}

func TestStopTakesBackWhatAChildWasSentBeforeItStarted(t *testing.T) {
	t.Parallel()
	for point, sent := range map[string]bool{"transfer-after-plan": false, "transfer-after-reserve": true, "transfer-after-send": true, "run-after-draw": true} {
		t.Run(point, func(t *testing.T) {
			w := newWorld(t)
			w.thinking(reciting(delegating("helper-1", 0.10))).withCrew(100*cent, 0)
			w.killedAt(point, "swarm", "run", "crew", "Shop", "--json")
			lead := w.runs()[0].RunID
			stop := w.json("swarm", "stop", "crew", "--all").ok().has("stopped.0.exitCode", "1")
			w.json("swarm", "status", "crew").ok().has("openMovements.length", "0")
			if sent {
				stop.has("stopped.1.member", "crew-helper-1").has("stopped.1.returnedUsd", "0.1")
				w.json("runs", "resume", lead).exits(1).has("members.0.exitCode", "0").has("drawUsedUsd", "0.1")
			}
			w.holdsOnly(map[string]chain.Amount{"main": 200 * cent, "crew-treasury": 100 * cent})
		})
	}
}

func TestRunOfADissolvedSwarmTakesNothingFromItsSuccessor(t *testing.T) {
	w := newWorld(t)
	w.thinking(byRole(reciting(delegating("helper-1", 0.10)), reciting(searching("weather"))))
	w.vapi("swarm", "create", "crew", "--fund", "0.10", "--from", "main", "--targets", "lead=0,helper=0").ok()
	w.killedAt("run-after-result", "swarm", "run", "crew", "Shop", "--json")
	w.vapi("swarm", "dissolve", "crew").ok()

	w.withCrew(0, cent).vapi("swarm", "stop", "crew", "--all").ok()
	equal(t, "the new helper's balance", w.onChain()["crew-helper-1"], cent)
}

func TestRunsThatMingleNameTheirMemberOnEachLine(t *testing.T) {
	w := newWorld(t)
	w.thinking(inference.Shopper).withCrew(0, cent)
	w.vapi("swarm", "run", "crew", "weather", "--mode", "each", "--budget", "0.05").ok().
		says("crew-lead-1  Paid $0.01 for weather. $0.04 left.", "crew-helper-2  Finished")
}
