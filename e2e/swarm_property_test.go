package e2e

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"pgregory.net/rapid"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

var swarmHistories = flag.Int("swarm.histories", 4, "how many random histories of a swarm to play")

const (
	// setupAmount is one that no other funding has.
	setupAmount = 407 * cent
	setupLine   = "swarm create s --agents 3 --fund 4.07 --from main"
	// signatureLife outlasts an authorization and the margin after it.
	signatureLife = 11 * time.Minute
)

// A happening is one step in a swarm's history: a command or an event, and what
// goes wrong during it.
type happening struct {
	What    string
	Account int // picks among whatever accounts there are by then
	Mood    carrierMood
	KillAt  string
	// Then is what comes of a movement that the step leaves open.
	Then string
}

var happenings = rapid.Custom(func(t *rapid.T) happening {
	usd := func(most int) string { return (cent * chain.Amount(rapid.IntRange(1, most).Draw(t, "cents"))).Fixed() }
	// A sample would favour the first values, and a history should try them all.
	pick := func(label string, from ...string) string { return rapid.Permutation(from).Draw(t, label)[len(from)/2] }
	rebalance := "swarm rebalance s --targets lead=" + usd(600) + ",helper=" + usd(300)
	return happening{
		What: pick("what", setupLine, setupLine, "swarm fund s "+usd(300)+" --from main", "swarm fund s 1 --from main", rebalance, rebalance, "swarm rebalance s",
			"swarm add s helper", "swarm remove s $ACCOUNT", "swarm dissolve s", "pay $WEATHER --account $ACCOUNT", "pay --resume",
			"windfall", "windfall", "expiry", "late settlement"),
		Then:    pick("then", "", "", "", "", "--resume", "--cancel", "expiry --resume", "expiry --cancel", "expiry repeat", "repeat"),
		Account: rapid.IntRange(0, 99).Draw(t, "account"),
		Mood: carrierMood(pick("mood", string(carrierSettles), string(carrierSettles), string(carrierSettles), string(carrierSettles),
			string(carrierRefuses), string(carrierStalls), string(carrierMumbles), string(carrierPicks))),
		KillAt: pick("kill", append(make([]string, 14), "transfer-after-plan", "transfer-after-sign", "transfer-after-reserve", "transfer-after-reserve:2", "transfer-after-send",
			"transfer-before-receipt", "transfer-after-phase", "swarm-after-funding", "swarm-before-release", "store-before-commit:2", "store-before-commit:5")...),
	}
})

// Each history is drawn from its number as the seed, and played by real processes.
func TestMoneyInvariantsHoldInRandomHistories(t *testing.T) {
	t.Parallel()
	for seed := range *swarmHistories {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := newHistory(newWorld(t).newPatron(40 * chain.Dollar))
			h.play(happening{What: setupLine, KillAt: []string{"", "transfer-after-reserve"}[seed%2]})
			for _, next := range rapid.SliceOfN(happenings, 24, 24).Example(seed) {
				h.play(next)
			}
			h.windUp()
		})
	}
}

func (h *history) play(next happening) {
	h.t.Helper()
	all := h.storedAccounts()
	account := all[next.Account%len(all)]
	switch next.What {
	case "windfall":
		amount := chain.Amount(next.Account%3)*3*chain.Dollar + 3
		must(h.t, h.Chain.Fund(context.Background(), common.Address(account.Address), amount))
		h.minted += amount
		h.check(next.What, nil)
		next.What = "status" // which sweeps what is over a ceiling
		h.play(next)
		return
	case "expiry":
		h.passTime(signatureLife)
	case "late settlement":
		h.carrier.settleKept()
	default:
		next.What = strings.NewReplacer("$ACCOUNT", account.Name, "$WEATHER", h.Seller("/weather").URL).Replace(next.What)
		h.run(next)
		h.followUp(next)
		return
	}
	h.t.Log(next.What)
	h.check(next.What, nil)
}

func (h *history) followUp(last happening) {
	h.t.Helper()
	open, err := store.Read(h.db, func(tx *store.Tx) ([]receipts.Movement, error) { return receipts.OpenMovements(tx), nil })
	if must(h.t, err); len(open) == 0 {
		return
	}
	for then := range strings.FieldsSeq(last.Then) {
		switch then {
		case "expiry":
			h.passTime(signatureLife)
		case "repeat":
			h.run(happening{What: last.What})
		default:
			h.run(happening{What: "accounts distribute " + then + " " + open[0].ID, Mood: last.Mood})
		}
	}
}

func (h *history) run(next happening) *result {
	h.t.Helper()
	next.Mood = cmp.Or(next.Mood, carrierSettles)
	h.carrier.become(next.Mood)
	r := h.with("VAPI_CRASH_AT="+next.KillAt, "VAPI_CLOCK_OFFSET="+h.elapsed.String()).json(strings.Fields(next.What)...)
	outcome := "killed at " + next.KillAt
	if r.exit >= 0 {
		outcome = r.get("status") + r.get("code")
	}
	h.t.Logf("%s, while the carrier %s: %s", next.What, next.Mood, outcome)
	if outcome == "internal_error" || strings.Contains(r.stderr, "panic") {
		r.fatalf("it broke")
	}
	h.check(next.What, r)
	return r
}

func (h *history) passTime(d time.Duration) {
	must(h.t, h.Chain.AdvanceTime(d))
	h.elapsed += d
}

// windUp shows that no history leaves money stuck: with the faults gone, one
// dissolve brings it all home.
func (h *history) windUp() {
	h.t.Helper()
	h.carrier.settleKept()
	h.passTime(24 * time.Hour)
	h.run(happening{What: "swarm create s"}).ok()
	h.run(happening{What: "swarm fund s 0.01 --from main --again"}).ok()

	// With no word from the chain, nothing may be taken for empty.
	h.Chain.SetRPCMode(evm.RPCFailing)
	h.run(happening{What: "swarm dissolve s"}).exits(1)
	h.Chain.SetRPCMode(evm.RPCUp)

	inSwarm := slices.DeleteFunc(h.storedAccounts(), outsideSwarm)
	h.run(happening{What: "swarm dissolve s"}).ok().has("to", "main")
	for _, a := range inSwarm {
		equal(h.t, "left in "+a.Name, h.onChain()[a.Name], 0)
	}
	h.run(happening{What: "receipts verify"}).ok()
}
