package swarm

import (
	"cmp"
	"slices"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// A Strategy says how a treasury's money is spread among the members.
type Strategy string

const (
	// Targets brings each member to its target balance.
	Targets Strategy = "targets"
	// Even gives each the same, and the first what is left over.
	Even Strategy = "even"
	// Weights gives each a share in proportion to its weight.
	Weights Strategy = "weights"
)

// Why an amount is blocked, besides the treasury's balance and caps.
const (
	CodeShareTooSmall fault.Code = "share_too_small"
	CodeCeiling       fault.Code = "recipient_ceiling"
)

// maxWeight keeps a weight times any number of cents within an int64.
const maxWeight = 1_000_000

// A Blocked is an amount that a member should get and cannot. No other member
// gets it in its place.
type Blocked struct {
	To        string     `json:"to"`
	AmountUSD chain.USD  `json:"amountUsd"`
	Reason    fault.Code `json:"reason"`
}

// An allotment is a plan, in whole cents and in the members' order.
type allotment struct {
	legs    []receipts.Leg
	blocked []Blocked
}

// A holder is a member and what it has.
type holder struct {
	Member
	funds wallet.Funds
}

func holdersOf(members []Member, funds map[chain.Address]wallet.Funds) []holder {
	list := make([]holder, len(members))
	for i, m := range members {
		list[i] = holder{m, funds[m.Address]}
	}
	return list
}

func wholeCents(a chain.Amount) chain.Amount { return max(a, 0) / chain.Cent * chain.Cent }

// plan spreads an amount, which [Targets] takes no notice of.
func (s Strategy) plan(treasury wallet.Funds, members []holder, amount chain.Amount) (allotment, error) {
	switch {
	case s == Targets || len(members) == 0:
		return planTargets(treasury, members), nil
	case s == Even:
		shares, err := wallet.EvenShares(amount, len(members))
		if err != nil {
			return allotment{}, err
		}
		return planShares(treasury, members, shares), nil
	}
	return planShares(treasury, members, weightedShares(amount, members)), nil
}

// weightedShares rounds each share down, and gives the spare cents to the
// largest remainders.
func weightedShares(amount chain.Amount, members []holder) []chain.Amount {
	var total chain.Amount
	for _, m := range members {
		total += chain.Amount(m.Weight)
	}
	cents := amount / chain.Cent
	shares, order, spare := make([]chain.Amount, len(members)), make([]int, len(members)), cents
	for i, m := range members {
		share := cents * chain.Amount(m.Weight) / total
		shares[i], order[i], spare = share*chain.Cent, i, spare-share
	}
	remainder := func(i int) chain.Amount { return cents * chain.Amount(members[i].Weight) % total }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(remainder(b), remainder(a)) })
	for _, i := range order[:spare] {
		shares[i] += chain.Cent
	}
	return shares
}

// planShares pays no share unless the treasury could pay them all.
func planShares(treasury wallet.Funds, members []holder, shares []chain.Amount) (a allotment) {
	var total chain.Amount
	for _, share := range shares {
		total += share
	}
	for i, m := range members {
		switch {
		case shares[i] == 0:
			a.blocked = append(a.blocked, Blocked{m.Account, 0, CodeShareTooSmall})
		case total > treasury.Spendable():
			a.block(m, shares[i], wallet.CodeInsufficientBalance)
		case total > treasury.RoomToday:
			a.block(m, shares[i], receipts.CodePerDayCap)
		default:
			a.topUp(treasury, m, a.fit(treasury, m, shares[i]))
		}
	}
	return a
}

// planTargets takes back what is above a target, and tops up with that too. What
// a member has signed away may or may not leave, so it is not taken back, and
// not made up for.
func planTargets(treasury wallet.Funds, members []holder) (a allotment) {
	balance := treasury.Spendable()
	for _, m := range members {
		if excess := wholeCents(m.funds.Spendable() - m.Target); excess > 0 {
			a.legs = append(a.legs, receipts.Leg{From: m.Address, To: treasury.Address, Amount: excess, Purpose: receipts.Sweep})
			balance += excess
		}
	}
	balance, room := wholeCents(balance), wholeCents(treasury.RoomToday)
	for _, m := range members {
		need := a.fit(treasury, m, wholeCents(m.Target-m.funds.Balance))
		given, lack := min(need, balance, room), wallet.CodeInsufficientBalance
		if room < balance {
			lack = receipts.CodePerDayCap
		}
		a.topUp(treasury, m, given)
		a.block(m, need-given, lack)
		balance, room = balance-given, room-given
	}
	return a
}

// fit returns as much of an amount as the member's ceiling and the treasury's
// per-call cap let through, and blocks the rest.
func (a *allotment) fit(treasury wallet.Funds, m holder, amount chain.Amount) chain.Amount {
	if keeps, set := m.funds.Keeps(); set {
		fits := min(amount, wholeCents(keeps-m.funds.Balance))
		a.block(m, amount-fits, CodeCeiling)
		amount = fits
	}
	if amount > treasury.PerCall {
		a.block(m, amount, receipts.CodePerCallCap)
		return 0
	}
	return amount
}

func (a *allotment) topUp(treasury wallet.Funds, m holder, amount chain.Amount) {
	if amount > 0 {
		a.legs = append(a.legs, receipts.Leg{From: treasury.Address, To: m.Address, Amount: amount, Purpose: receipts.Send, Phase: 1})
	}
}

func (a *allotment) block(m holder, amount chain.Amount, reason fault.Code) {
	if amount > 0 {
		a.blocked = append(a.blocked, Blocked{m.Account, chain.USD(amount), reason})
	}
}
