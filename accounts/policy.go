package accounts

import (
	"slices"

	"github.com/vapi/vapi/chain"
)

// A Policy is what an account may spend without a person's say.
type Policy struct {
	// PerCall and PerDay are the caps. An amount equal to a cap passes, so a
	// cap of zero blocks everything. The day is the UTC day.
	PerCall chain.Amount `json:"perCall"`
	PerDay  chain.Amount `json:"perDay"`
	// Ceiling is the most that the account keeps. Nil is no ceiling.
	Ceiling *chain.Amount `json:"ceiling"`
	// ApproveAbove is the price past which a payment waits for a person. Nil
	// is no threshold.
	ApproveAbove *chain.Amount `json:"approveAbove,omitempty"`
	Allow        AllowList     `json:"allow,omitempty"`
	Paused       bool          `json:"paused,omitempty"`
}

// DefaultPolicy is the policy of an account that a person has just made.
func DefaultPolicy() Policy {
	return Policy{PerCall: 10 * chain.Cent, PerDay: chain.Dollar, Ceiling: new(5 * chain.Dollar)}
}

// Keeps returns the ceiling in effect, if there is one. It is never below the
// per-day cap, or a sweep would take what the account may spend today.
func (p Policy) Keeps() (most chain.Amount, set bool) {
	if p.Ceiling == nil {
		return 0, false
	}
	return max(*p.Ceiling, p.PerDay), true
}

// Inherit returns the most that an account made by p's agent may have.
func (p Policy) Inherit() Policy {
	child := DefaultPolicy()
	child.PerCall = min(child.PerCall, p.PerCall)
	child.PerDay = min(child.PerDay, p.PerDay)
	child.ApproveAbove, child.Allow, child.Paused = p.ApproveAbove, slices.Clone(p.Allow), p.Paused
	return child
}

// Loosens reports whether p allows anything that old does not.
func (p Policy) Loosens(old Policy) bool {
	return p.PerCall > old.PerCall || p.PerDay > old.PerDay ||
		above(p.Ceiling, old.Ceiling) || above(p.ApproveAbove, old.ApproveAbove) ||
		p.Allow.Widens(old.Allow) || (old.Paused && !p.Paused)
}

// above compares two limits, of which nil is the highest.
func above(limit, old *chain.Amount) bool {
	return old != nil && (limit == nil || *limit > *old)
}
