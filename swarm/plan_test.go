package swarm

import (
	"flag"
	"fmt"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// The properties are seeded. -rapid.seed still picks another.
func init() { _ = flag.Set("rapid.seed", "402") }

func treasuryWith(balance, perCall, room chain.Amount) (f wallet.Funds) {
	f.Address, f.Balance, f.PerCall, f.PerDay, f.RoomToday = chain.Address{0xff}, balance, perCall, room, room
	return f
}

func holding(i, weight int, balance, target chain.Amount) (h holder) {
	h.Member = Member{Seat: Seat{fmt.Sprint("m", i), chain.Address{byte(i + 1)}}, Weight: weight, Target: target}
	h.funds.Balance = balance
	return h
}

// flow is what a plan gives the member, takes from it, and blocks.
func (a allotment) flow(m holder) (given, taken, blocked chain.Amount) {
	for _, leg := range a.legs {
		if leg.To == m.Address {
			given += leg.Amount
		} else if leg.From == m.Address {
			taken += leg.Amount
		}
	}
	for _, b := range a.blocked {
		if b.To == m.Account {
			blocked += b.AmountUSD.Amount()
		}
	}
	return given, taken, blocked
}

func TestPlansOfWorkedExamples(t *testing.T) {
	t.Parallel()
	const cent = chain.Cent
	weighing := func(weights ...int) (members []holder) {
		for i, weight := range weights {
			members = append(members, holding(i, weight, 0, 0))
		}
		return members
	}
	rich, short := treasuryWith(1000*cent, 500*cent, 2000*cent), []holder{holding(0, 2, 0, 200*cent), holding(1, 1, 0, 100*cent)}
	for _, c := range []struct {
		strategy Strategy
		treasury wallet.Funds
		members  []holder
		cents    chain.Amount
		want     string
	}{
		{Even, rich, weighing(1, 1, 1, 1, 1, 1), 100, "[20 16 16 16 16 16] []"},
		{Weights, rich, weighing(2, 1, 1), 10, "[5 3 2] []"},
		{Weights, rich, weighing(9, 1), 1, "[1 0] [{m1 $0.00 share_too_small}]"},
		{Even, rich, weighing(1, 1), 1002, "[0 0] [{m0 $5.01 insufficient_balance} {m1 $5.01 insufficient_balance}]"},
		{Weights, rich, weighing(3, 1), 800, "[0 200] [{m0 $6.00 per_call_cap_exceeded}]"},
		{Targets, treasuryWith(150*cent, 500*cent, 2000*cent), []holder{short[0], holding(1, 1, 300*cent, 100*cent)}, 0, "[200 -200] []"},
		{Targets, treasuryWith(250*cent, 500*cent, 250*cent), short, 0, "[200 50] [{m1 $0.50 insufficient_balance}]"},
		{Targets, treasuryWith(900*cent, 500*cent, 250*cent), short, 0, "[200 50] [{m1 $0.50 per_day_cap_exceeded}]"},
	} {
		planned, err := c.strategy.plan(c.treasury, c.members, c.cents*cent)
		var changes []int64
		for _, m := range c.members {
			given, taken, _ := planned.flow(m)
			changes = append(changes, int64((given-taken)/cent))
		}
		if got := fmt.Sprint(changes, planned.blocked); err != nil || got != c.want {
			t.Errorf("%s of %d cents: got %s (%v), want %s", c.strategy, c.cents, got, err, c.want)
		}
	}
}

func drawSwarm(t *rapid.T) (treasury wallet.Funds, members []holder) {
	// Amounts are of every size, and some are not whole cents.
	scale := rapid.SampledFrom([]chain.Amount{chain.Cent / 3, chain.Cent, 37 * chain.Cent, chain.MaxAmount / 1000}).Draw(t, "scale")
	amount := func(label string, most int) chain.Amount {
		return scale * chain.Amount(rapid.IntRange(0, most).Draw(t, label))
	}
	treasury = treasuryWith(amount("balance", 1000), amount("per call", 100), amount("room", 1000))
	treasury.Open = amount("open", 10)
	for i := range rapid.IntRange(1, MaxAgents).Draw(t, "members") {
		m := holding(i, rapid.IntRange(1, maxWeight).Draw(t, "weight"), amount("balance", 40), amount("target", 40))
		if m.funds.Open, m.funds.PerDay = amount("open", 2), amount("per day", 20); rapid.Bool().Draw(t, "has a ceiling") {
			m.funds.Ceiling = new(amount("ceiling", 60))
		}
		members = append(members, m)
	}
	return treasury, members
}

// drawCents is at least a cent for each member, and mostly within the treasury's means.
func drawCents(t *rapid.T, treasury wallet.Funds, members int) chain.Amount {
	most := rapid.SampledFrom([]chain.Amount{min(treasury.Spendable(), treasury.RoomToday), treasury.Balance, chain.MaxAmount}).Draw(t, "most")
	return chain.Cent * chain.Amount(rapid.Int64Range(int64(members), max(int64(members), int64(most/chain.Cent))).Draw(t, "cents"))
}

func TestSharesAddUpAndAreFair(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		treasury, members := drawSwarm(t)
		amount, strategy := drawCents(t, treasury, len(members)), rapid.SampledFrom([]Strategy{Even, Weights}).Draw(t, "strategy")
		planned, err := strategy.plan(treasury, members, amount)
		if again, _ := strategy.plan(treasury, members, amount); err != nil || !reflect.DeepEqual(planned, again) {
			t.Fatalf("the plans %v and %v differ (%v)", planned, again, err)
		}
		var total, weights chain.Amount
		for _, m := range members {
			weights += chain.Amount(m.Weight)
		}
		for _, m := range members {
			given, _, blocked := planned.flow(m)
			share := given + blocked
			total += share
			off := share/chain.Cent*weights - amount/chain.Cent*chain.Amount(m.Weight)
			if share%chain.Cent != 0 || (strategy == Weights && max(off, -off) >= weights) {
				t.Fatalf("%s of weight %d in %d has %s of %s", m.Account, m.Weight, weights, share, amount)
			}
		}
		if total != amount {
			t.Fatalf("%s is planned or blocked, of %s", total, amount)
		}
	})
}

func TestPlansKeepEveryLimit(t *testing.T) {
	t.Parallel()
	for _, strategy := range []Strategy{Targets, Even, Weights} {
		rapid.Check(t, func(t *rapid.T) {
			treasury, members := drawSwarm(t)
			planned, _ := strategy.plan(treasury, members, drawCents(t, treasury, len(members)))
			var out, back chain.Amount
			for _, m := range members {
				given, taken, _ := planned.flow(m)
				out, back = out+given, back+taken
				keeps, hasCeiling := m.funds.Keeps()
				switch {
				case (given+taken)%chain.Cent != 0 || given > treasury.PerCall || taken > m.funds.Spendable():
					t.Fatalf("%+v is given %s and gives %s", m, given, taken)
				case given > 0 && hasCeiling && m.funds.Balance+given > keeps:
					t.Fatalf("%s takes %+v over its ceiling", given, m)
				// It passes no target, whether or not what is signed away is then spent.
				case strategy == Targets && ((given > 0 && m.funds.Balance+given > m.Target) || (taken > 0 && m.funds.Spendable()-taken < m.Target)):
					t.Fatalf("+%s -%s takes %+v past its target", given, taken, m)
				}
			}
			if out > treasury.Spendable()+back || out > treasury.RoomToday {
				t.Fatalf("%+v pays %s, and gets %s back", treasury, out, back)
			}
			for _, leg := range planned.legs {
				if capped := leg.Purpose == receipts.Send; capped != (leg.From == treasury.Address) || capped != (leg.Phase == 1) {
					t.Fatalf("the leg %+v is out of place", leg)
				}
			}
		})
	}
}

func TestOneRebalanceReachesTheTargetsOnceTheCapsItNamesAreSet(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		treasury, members := drawSwarm(t)
		var lacking chain.Amount
		for i := range members {
			m := &members[i]
			m.funds.Ceiling, m.funds.Open, m.funds.Balance, m.Target = nil, 0, wholeCents(m.funds.Balance), wholeCents(m.Target)
			lacking += m.Target - m.funds.Balance
		}
		treasury.Balance, treasury.Open = max(lacking, 0), 0
		raise := Targets.capsNeeded(treasury, members, 0)
		if raise.PerCall != nil {
			treasury.PerCall = *raise.PerCall
		}
		if raise.PerDay != nil {
			treasury.RoomToday = *raise.PerDay
		}
		planned := planTargets(treasury, members)
		for _, m := range members {
			if given, taken, _ := planned.flow(m); m.funds.Balance+given-taken != m.Target {
				t.Fatalf("%+v is given %s and gives %s, with %v blocked", m, given, taken, planned.blocked)
			}
		}
	})
}
