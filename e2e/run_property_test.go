package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"pgregory.net/rapid"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

// An urge is one call that a model makes, whether or not it may.
type urge struct {
	Tool, Ware, Member string
	Cents              int
}

// A runPlan is what the models of one job want, and what befalls it.
type runPlan struct {
	Mode         string
	Budget, Draw int
	Lead, Helper [][]urge
	// Kills are the crash points of one process after another.
	Kills   []string
	Approve bool
}

// wares are the listed prices. "rising" asks more once it has been inspected,
// and "mute" never answers a payment.
var wares = map[string]chain.Amount{"cheap": cent, "fair": 3 * cent, "pricey": 8 * cent, "rising": 2 * cent, "mute": cent}

func drawRunPlan(t *rapid.T) runPlan {
	urges := func(tools ...string) *rapid.Generator[[][]urge] {
		return rapid.SliceOfN(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) urge {
			return urge{
				Tool:   rapid.SampledFrom(tools).Draw(t, "tool"),
				Ware:   rapid.SampledFrom([]string{"fair", "cheap", "pricey", "fair", "rising", "cheap", "mute"}).Draw(t, "ware"),
				Member: rapid.SampledFrom([]string{"helper-1", "helper-2", "lead-1"}).Draw(t, "member"),
				Cents:  rapid.SampledFrom([]int{5, 2, 9, 1}).Draw(t, "cents"),
			}
		}), 1, 3), 2, 3)
	}
	kill := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprint(rapid.SampledFrom([]string{
			"run-before-result", "pay-after-send", "run-after-draw", "transfer-after-send", "pay-after-reserve", "run-after-reply",
			"transfer-after-reserve", "run-after-return", "run-after-result", "transfer-after-plan", "pay-after-sign", "run-before-reply",
		}).Draw(t, "point"), ":", rapid.IntRange(1, 2).Draw(t, "visit"))
	})
	return runPlan{
		Mode:   rapid.SampledFrom([]string{"lead", "lead", "each"}).Draw(t, "mode"),
		Budget: rapid.SampledFrom([]int{7, 12, 9, 3}).Draw(t, "budget"), Draw: rapid.SampledFrom([]int{12, 20, 15, 6}).Draw(t, "draw"),
		Lead:   urges("swarm_delegate", "call_pay", "swarm_allocate", "call_read", "swarm_delegate").Draw(t, "lead"),
		Helper: urges("call_pay", "call_pay", "swarm_delegate", "call_pay", "swarm_allocate", "call_read", "call_pay").Draw(t, "helper"),
		Kills:  rapid.SliceOfN(kill, 2, 5).Draw(t, "kills"), Approve: rapid.Bool().Draw(t, "approve"),
	}
}

func TestRunInvariantsHoldUnderKills(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		plan := drawRunPlan(rt)
		if !t.Run("plan", func(t *testing.T) {
			t.Logf("%+v", plan)
			stage := stagePlan(t, plan)
			killed := stage.play()
			// Only a lost reply lets a kill change what a run learns, and so does next.
			if plan.Kills = nil; stage.sellers["mute"].Signatures() == 0 {
				if calm := stagePlan(t, plan).play(); !maps.Equal(killed, calm) {
					t.Fatalf("with kills the chain shows %v, and without them %v", killed, calm)
				}
			}
		}) {
			rt.FailNow()
		}
	})
}

// A planStage is a swarm whose models follow a plan, and whose sellers note
// every signature under the call that sent it.
type planStage struct {
	*world
	runPlan
	sellers map[string]*seller.Seller

	mu    sync.Mutex
	sales []planSale
}

type planSale struct{ Task, Call, ware, signature string }

func stagePlan(t *testing.T, plan runPlan) *planStage {
	box, err := sandbox.Start()
	must(t, err)
	t.Cleanup(box.Close)
	s := &planStage{world: (&world{t: t, Sandbox: box}).newWallet(0), runPlan: plan, sellers: map[string]*seller.Seller{}}
	for ware, price := range wares {
		s.sellers[ware] = s.offering(ware, &seller.Seller{Price: price, ServeResend: true, Handler: func(w http.ResponseWriter, r *http.Request) {
			sale := planSale{ware: ware, signature: r.Header.Get("Payment-Signature")}
			body, _ := io.ReadAll(r.Body)
			_ = json.Unmarshal(body, &sale) // a call with no body is one that should not have paid
			s.mu.Lock()
			defer s.mu.Unlock()
			if !slices.Contains(s.sales, sale) {
				s.sales = append(s.sales, sale)
			}
		}})
	}
	s.sellers["mute"].AfterSettle = seller.Drop
	rising := s.sellers["rising"]
	risen := &seller.Seller{Price: 2 * rising.Price, PayTo: rising.PayTo, URL: rising.URL, Facilitator: s.Facilitator}
	s.MarketMux.HandleFunc("POST "+strings.TrimPrefix(rising.URL, s.MarketURL), func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 { // an inspection
			rising.ServeHTTP(w, r)
		} else {
			risen.ServeHTTP(w, r)
		}
	})
	s.thinking(s.think).withCrew(50*cent, 20*cent)
	s.vapi("agent", "set", "crew-lead-1", "--approve-above", "0.07").ok()
	s.vapi("agent", "set", "crew-helper-1", "--grants", "read,allocate,delegate", "--approve-above", "0.02").ok()
	return s
}

func (s *planStage) think(c inference.Conversation) inference.Turn {
	task, steps := c.Said("user"), s.Helper
	if c.Offers("swarm_allocate") {
		steps = s.Lead
	}
	switch {
	case c.Step() == 0:
		return searching("wares")
	case c.Step() > len(steps):
		return inference.Say("Done.")
	}
	var turn inference.Turn
	for i, u := range steps[c.Step()-1] {
		call, dollars := fmt.Sprintf("%s/%d.%d", task, c.Step(), i), float64(u.Cents)/100
		turn = turn.And(u.Tool, arguments{
			"ref": u.Ware, "body": arguments{"Task": task, "Call": call}, "max_usd": 1, "url": s.sellers[u.Ware].URL,
			"amount_usd": dollars, "member": u.Member, "task": call, "budget_usd": dollars,
		})
		turn.Calls[i].ID = "same" // which must not make two calls one
	}
	return turn
}

// play runs the job to its end, checks the invariants and returns the balances.
func (s *planStage) play() map[string]chain.Amount {
	dollars := func(cents int) string { return (chain.Amount(cents) * cent).USD() }
	command := []string{"swarm", "run", "crew", "job", "--mode", s.Mode, "--budget", dollars(s.Budget), "--draw", dollars(s.Draw)}
	for kills := s.Kills; command != nil; {
		process := s.world
		if len(kills) > 0 && command[0] != "approve" {
			process, kills = s.with("VAPI_CRASH_AT="+kills[0]), kills[1:]
		}
		if out := process.json(command...); command[0] == "approve" {
			s.settled(out.ok().get("resumed"))
		} else {
			s.t.Logf("%v: exit %d", command[:2], out.exit)
		}
		command = s.next()
	}
	s.check()
	return s.onChain()
}

// next returns the command that the job needs, if any.
func (s *planStage) next() []string {
	runs := s.runs()
	for _, r := range runs {
		if r.State == "unknown" {
			return []string{"runs", "resume", r.RunID}
		}
	}
	for _, r := range runs {
		if r.State == "waiting_approval" {
			s.json("agent", "run", r.Member, "a second run").fails("member_busy", 1)
			return []string{"approve", r.Approval, fmt.Sprint("--deny=", !s.Approve)}
		}
	}
	return nil
}

func (s *planStage) check() {
	t, treasury := s.t, s.addressNamed("crew-treasury")
	usd := func(n json.Number) chain.Amount {
		amount, err := chain.ParseUSD(n.String())
		must(t, err)
		return amount
	}
	var drawn, paid, total chain.Amount
	for _, transfer := range s.Chain.TransfersFrom(treasury) {
		drawn += transfer.Amount
	}
	if drawn > chain.Amount(s.Draw)*cent || (s.Mode == "each" && drawn > 0) {
		t.Errorf("%s left the treasury", drawn)
	}

	runs, tasks := s.runs(), map[string]bool{}
	for _, r := range runs {
		member := s.addressNamed(r.Member)
		var spent chain.Amount
		var calls []string
		last := ""
		for _, sale := range s.sales {
			if sale.Task == r.Task && payerOf(s.sellers[sale.ware], sale.signature) == member {
				if slices.Contains(calls, sale.Call) {
					t.Errorf("the call %s was signed for twice", sale.Call)
				}
				spent, calls, last = spent+wares[sale.ware], append(calls, sale.Call), sale.ware
			}
		}
		if paid += spent; spent > usd(r.BudgetUSD) || spent != usd(r.SpentUSD) {
			t.Errorf("%+v paid %s", r, spent)
		}
		if r.State != "finished" && (r.StoppedBecause.Code != "settlement_unknown" || last != "mute") {
			t.Errorf("%+v did not finish, and last paid for %q", r, last)
		}
		if r.Task == "job" {
			continue
		}
		funded := slices.ContainsFunc(s.Chain.TransfersFrom(treasury), func(x evm.Transfer) bool { return x.To == member && x.Amount == usd(r.BudgetUSD) })
		if tasks[r.Task] || strings.Count(r.Task, "/") != 1 || !funded || usd(r.ReturnedUSD) != usd(r.BudgetUSD)-spent {
			t.Errorf("the child %+v is a second one, too deep, unfunded, or kept money", r)
		}
		tasks[r.Task] = true
	}

	// What the sellers hold is what the calls above account for, at inspected prices.
	var takings chain.Amount
	for _, sold := range s.sellers {
		balance, err := s.Chain.Balance(sold.PayTo)
		must(t, err)
		takings += balance
	}
	for _, balance := range s.onChain() {
		total += balance
	}
	equal(t, "the sellers' takings", takings, paid)
	equal(t, "all the money", total+takings, 110*cent)
	t.Logf("%d runs drew %s and paid %s", len(runs), drawn, paid)
}

func payerOf(s *seller.Seller, header string) common.Address {
	payments := s.Payments()
	return payments[slices.IndexFunc(payments, func(p seller.Payment) bool { return p.Header == header })].Authorization.From
}
