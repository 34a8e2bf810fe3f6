package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

// openSwarm makes the swarm s with $10 in its treasury, and opens it in this process.
func (w *world) openSwarm() (*wallet.Wallet, swarm.Swarm) {
	w.t.Helper()
	w.json("swarm", "create", "s", "--fund", "10", "--from", "main", "--targets", "lead=0,helper=0").ok()
	opened, err := wallet.Open(wallet.Options{Home: w.home.Dir, Account: "main", Prompt: func() (string, error) { return password, nil }})
	must(w.t, err)
	w.t.Cleanup(func() { opened.Close(context.Background()) })
	s, err := swarm.Find(opened, "s")
	must(w.t, err)
	return opened, s
}

func TestDrawsStayWithinTheirBudget(t *testing.T) {
	w := newWorld(t).newPatron(10 * chain.Dollar)
	carrier := w.viaMoodyCarrier(nil)
	opened, s := w.openSwarm()
	w.vapi("accounts", "caps", "s-helper-1", "--ceiling", "1.25").ok()
	must(t, opened.DB().Update(func(tx *store.Tx) error {
		receipts.PutBudget(tx, "draw", receipts.Budget{Owner: "the draw", Limit: new(2 * chain.Dollar)})
		return nil
	}))
	view := opened.As(wallet.Caller{Confine: "s-lead-1", Origin: receipts.Origin{Run: "run_1"}, Budgets: []string{"draw"}, ApproveAbove: new(chain.Dollar)})
	lead, helper := s.Members[0].Address, s.Members[1].Address
	draw := func(id string, member chain.Address, amount chain.Amount, want string) {
		t.Helper()
		d, err := s.Draw(t.Context(), view, swarm.DrawRequest{Member: member, Amount: amount, RequestID: id})
		got := d.Status + " " + d.SentUSD.String()
		if err != nil {
			got = string(fault.From(err).Code)
		}
		for _, b := range d.Blocked {
			got += " " + string(b.Reason)
		}
		equal(t, "draw "+id, got, want)
	}

	draw("a", helper, 101*cent, "approval_required")
	draw("b", helper, 50*cent, "sent $0.50")
	draw("b", helper, 50*cent, "sent $0.50")
	draw("b", lead, 50*cent, "request_conflict")
	draw("c", helper, 50*cent, "sent $0.50")
	draw("d", helper, 101*cent, "draw_exceeded")
	for range 2 {
		draw("e", helper, 50*cent, "sent $0.25 recipient_ceiling")
	}
	draw("f", helper, 10*cent, "blocked $0.00 recipient_ceiling")

	// A refusal frees nothing while the signature can be spent.
	carrier.become(carrierRefuses)
	draw("g", lead, 75*cent, "incomplete $0.00")
	carrier.settleKept()
	carrier.become(carrierSettles)
	draw("h", lead, cent, "draw_exceeded")
	draw("g", lead, 75*cent, "sent $0.75")

	for range 2 {
		returned, err := s.Return(t.Context(), view, swarm.DrawRequest{Member: helper, Amount: 40*cent + 1, RequestID: "back"})
		must(t, err)
		equal(t, "returned", returned.SentUSD.Amount(), 40*cent+1)
	}
	draw("f", helper, 10*cent, "draw_exceeded")
	w.holdsOnly(map[string]chain.Amount{"s-treasury": 840*cent + 1, "s-lead-1": 75 * cent, "s-helper-1": 85*cent - 1})
}

func TestLeaveAndDissolveWaitForRunsAndOpenPayments(t *testing.T) {
	w := newWorld(t).newPatron(10 * chain.Dollar)
	opened, s := w.openSwarm()
	w.json("swarm", "rebalance", "s", "--targets", "lead=1,helper=1").ok()
	before := w.onChain()
	refused := func(code string) {
		t.Helper()
		for _, line := range []string{"swarm remove s lead-1", "swarm dissolve s", "swarm dissolve s --dry-run"} {
			w.json(strings.Fields(line)...).fails(code, 1)
		}
		w.holdsOnly(before)
	}

	run := swarm.Run{ID: swarm.NewRunID(), Member: s.Members[0].Address}
	hold, err := store.Write(opened.DB(), func(tx *store.Tx) (*swarm.Hold, error) { return swarm.Take(opened, tx, &run) })
	must(t, err)
	w.json("swarm", "status", "s").ok().has("runs.0.runId", run.ID).has("runs.0.member", "s-lead-1")
	refused("member_busy")
	hold.Release()

	w.with("VAPI_CRASH_AT=pay-after-reserve").json("pay", w.Seller("/weather").URL, "--account", "s-lead-1").exits(-1)
	refused("open_payments")
	must(t, w.Chain.AdvanceTime(signatureLife))
	w.with("VAPI_CLOCK_OFFSET="+signatureLife.String()).json("swarm", "dissolve", "s").ok()
	w.holdsOnly(map[string]chain.Amount{"main": 10 * chain.Dollar})
}

func TestOlderWorkIsFinishedAndThenTheRequestIsDone(t *testing.T) {
	w := newWorld(t).newPatron(10 * chain.Dollar)
	w.json("swarm", "create", "s").ok()
	fund := strings.Fields("swarm fund s 3 --from main")
	w.with("VAPI_CRASH_AT=transfer-after-reserve").json(fund...).exits(-1)
	w.json("swarm", "status", "s").has("openMovements.0.unknownLegs", "1")
	w.json("swarm", "rebalance", "s", "--dry-run").fails("unfinished_movement", 1)
	w.json("swarm", "rebalance", "s").ok().has("earlier.0.sentUsd", "3").has("status", "sent")
	// Whoever asked for the funding has yet to hear of it.
	w.json(fund...).ok().has("status", "resumed")
	w.holdsOnly(map[string]chain.Amount{"main": 700 * cent, "s-lead-1": 200 * cent, "s-helper-1": 100 * cent})

	w.with("VAPI_CRASH_AT=transfer-after-plan").json("swarm", "rebalance", "s", "--targets", "lead=0").exits(-1)
	w.json("swarm", "rebalance", "s", "--targets", "lead=0.50").ok().has("earlier.0.sentUsd", "2").has("movement.sentUsd", "0.5")
	w.json(fund...).ok().has("status", "sent")
	w.holdsOnly(map[string]chain.Amount{"main": 400 * cent, "s-treasury": 450 * cent, "s-lead-1": 50 * cent, "s-helper-1": 100 * cent})
}
