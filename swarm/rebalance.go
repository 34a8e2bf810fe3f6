package swarm

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// StatusBalanced is a rebalance that found every member at its target.
const StatusBalanced = "balanced"

// An Unserved is a member that a plan left out.
type Unserved struct {
	Account string     `json:"account"`
	Reason  fault.Code `json:"reason"`
}

// A RebalanceRequest asks for each member to be brought to its target.
type RebalanceRequest struct {
	Name string
	// Targets hold for this call only. A key is a role or, ahead of that, a member.
	Targets map[string]chain.Amount
	DryRun  bool
}

// A Spread is what came of spreading money among the members.
type Spread struct {
	Upshot
	Movement *Movement  `json:"movement,omitempty"`
	Blocked  []Blocked  `json:"blocked"`
	Skipped  []Unserved `json:"skipped"`
}

// Rebalance takes back what members hold above their targets and tops up the
// others, as one movement.
func Rebalance(ctx context.Context, w *wallet.Wallet, r RebalanceRequest) (Spread, error) {
	t, err := tellerFor(w, r.Name)
	if err == nil {
		err = t.swarm.retarget(r.Targets)
	}
	if err != nil {
		return Spread{}, err
	}
	return t.spread(ctx, Targets, 0, wallet.MoveRequest{Reason: "rebalance", Again: true, DryRun: r.DryRun})
}

// retarget sets the targets of the roles and members named, in s alone.
func (s *Swarm) retarget(targets map[string]chain.Amount) error {
	byRole, byMember := map[string]chain.Amount{}, map[string]chain.Amount{}
	for _, key := range slices.Sorted(maps.Keys(targets)) {
		table, name := byRole, fold(key)
		if !slices.ContainsFunc(s.Members, func(m Member) bool { return m.Role == name }) {
			m, err := s.Member(key)
			if err != nil {
				return fault.Usage(CodeMemberNotFound, "A target is for a role or a member, and %.40q is neither. %w", key, err)
			}
			table, name = byMember, m.Account
		}
		if _, twice := table[name]; twice {
			return fault.Usage(fault.InvalidInput, "The target of %s is given twice.", name)
		}
		table[name] = targets[key]
	}
	for i, m := range s.Members {
		if target, set := byMember[m.Account]; set {
			s.Members[i].Target = target
		} else if target, set := byRole[m.Role]; set {
			s.Members[i].Target = target
		}
	}
	return nil
}

// spread completes r as the strategy's plan, and makes it.
func (t *teller) spread(ctx context.Context, strategy Strategy, amount chain.Amount, r wallet.MoveRequest) (Spread, error) {
	s, members := t.swarm, t.swarm.Members
	var planned allotment
	var remedy string
	r.Accounts = s.Addresses()
	r.Plan = func(funds map[chain.Address]wallet.Funds) (_ []receipts.Leg, err error) {
		treasury, held := funds[s.Treasury.Address], holdersOf(members, funds)
		planned, err = strategy.plan(treasury, held, amount)
		remedy = s.remedy(planned.blocked, strategy.capsNeeded(treasury, held, amount))
		return planned.legs, err
	}
	result := Spread{Skipped: []Unserved{}}
	m, err := t.move(ctx, r)
	if fault.Is(err, wallet.CodeNoCarrier) || (m.Refusal != nil && m.Refusal.Code == wallet.CodeNoCarrier) {
		if members, result.Skipped = t.served(ctx); len(members) > 0 && len(result.Skipped) > 0 {
			m, err = t.move(ctx, r)
		}
	}
	if err != nil {
		return Spread{}, err
	}
	result.Blocked = append([]Blocked{}, planned.blocked...)
	t.describeSpread(&result, m, remedy)
	return result, nil
}

// served leaves out the members that no carrier would reach. Only the hosted
// relay takes some and not others, by whether they are linked.
func (t *teller) served(ctx context.Context) (members []Member, skipped []Unserved) {
	for _, m := range t.swarm.Members {
		if t.w.CheckCarrier(ctx, t.swarm.Network, t.swarm.Treasury.Address, m.Address) == nil {
			members = append(members, m)
		} else {
			skipped = append(skipped, Unserved{m.Account, link.CodeNotLinked})
		}
	}
	return members, skipped
}

func (t *teller) describeSpread(result *Spread, m Movement, remedy string) {
	var out, back, blocked chain.USD
	for _, leg := range m.Legs {
		if leg.Purpose == receipts.Sweep {
			back += leg.AmountUSD
		} else {
			out += leg.AmountUSD
		}
	}
	for _, b := range result.Blocked {
		blocked += b.AmountUSD
	}
	what := fmt.Sprintf("%s to members", out)
	if out == 0 {
		what = fmt.Sprintf("%s back to the treasury", back)
	} else if back > 0 {
		what += fmt.Sprintf(", and %s back to the treasury", back)
	}
	result.Upshot = t.upshot(m, what)
	switch {
	case len(m.Legs) > 0:
		if result.Movement = &m; blocked > 0 && result.err == nil {
			result.Message, result.Next = fmt.Sprintf("%s Another %s is blocked.", result.Message, blocked), remedy
		}
	case blocked > 0:
		result.fail(StatusIncomplete, fault.New(result.Blocked[0].Reason, "Nothing was sent: all of the %s that members should get is blocked.", blocked).WithNext("%s", remedy))
	default:
		result.Status, result.Message = StatusBalanced, "Every member is at its target. There was nothing more to send."
	}
	if len(result.Skipped) > 0 && result.err == nil {
		result.Message += " Members that no carrier would reach were left out."
		result.Next = "vapi login --account " + result.Skipped[0].Account
	}
}

// remedy is the command that unblocks the first of these amounts.
func (s Swarm) remedy(blocked []Blocked, treasuryCaps wallet.CapsChange) string {
	var lacking chain.USD
	for _, b := range blocked {
		switch b.Reason {
		case receipts.CodePerCallCap, receipts.CodePerDayCap:
			return treasuryCaps.Command(s.Treasury.Account)
		case CodeCeiling:
			return "vapi accounts caps " + b.To + " --ceiling <usd>"
		default:
			lacking += b.AmountUSD
		}
	}
	return fmt.Sprintf("vapi swarm fund %s %s --from <account>", s.Name, lacking.Amount().Fixed())
}

// capsNeeded is the least that the treasury's caps must rise by, for them to
// block none of the plan.
func (s Strategy) capsNeeded(treasury wallet.Funds, members []holder, amount chain.Amount) (change wallet.CapsChange) {
	uncapped := treasury
	uncapped.PerCall, uncapped.RoomToday = chain.MaxAmount, chain.MaxAmount
	planned, _ := s.plan(uncapped, members, amount) // a plan that cannot be made needs no room
	var largest, total chain.Amount
	for _, leg := range planned.legs {
		if leg.Purpose == receipts.Send {
			largest, total = max(largest, leg.Amount), total+leg.Amount
		}
	}
	if s != Targets && total > 0 {
		total = amount // shares are paid only if there is room for them all
	}
	return roomFor(treasury, largest, total)
}

// roomFor is the change to a payer's caps that lets it send total today, in
// transfers of at most largest.
func roomFor(payer wallet.Funds, largest, total chain.Amount) (change wallet.CapsChange) {
	if largest > payer.PerCall {
		change.PerCall = &largest
	}
	if total > payer.RoomToday {
		change.PerDay = new(payer.PerDay + total - payer.RoomToday)
	}
	return change
}
