package wallet

import (
	"fmt"
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// CodePersonRequired is an act that only a person at the command line may do.
const CodePersonRequired fault.Code = "person_required"

// Caps are an account's limits, in dollars. A limit that is not set is "off".
type Caps struct {
	PerCallUSD      string `json:"perCallUsd"`
	PerDayUSD       string `json:"perDayUsd"`
	CeilingUSD      string `json:"ceilingUsd"`
	ApproveAboveUSD string `json:"approveAboveUsd"`
}

// SpendCaps are the two caps in atomic units.
type SpendCaps struct {
	PerCallAtomic chain.Amount `json:"perCallAtomic"`
	PerDayAtomic  chain.Amount `json:"perDayAtomic"`
}

// CapsOf shows a policy's limits.
func CapsOf(p accounts.Policy) Caps {
	return Caps{p.PerCall.USD(), p.PerDay.USD(), Limit{p.Ceiling}.String(), Limit{p.ApproveAbove}.String()}
}

// A Limit is an amount, or no limit at all.
type Limit struct{ Amount *chain.Amount }

// ParseLimit reads dollars, or "off".
func ParseLimit(s string) (Limit, error) {
	if strings.EqualFold(strings.TrimSpace(s), "off") {
		return Limit{}, nil
	}
	amount, err := chain.ParseUSD(s)
	return Limit{&amount}, err
}

func (l Limit) String() string {
	if l.Amount == nil {
		return "off"
	}
	return l.Amount.USD()
}

// A CapsChange sets the limits that are not nil.
type CapsChange struct {
	PerCall, PerDay       *chain.Amount
	Ceiling, ApproveAbove *Limit
}

// Apply makes the change. A per-call cap that is not named drops to a lower
// per-day cap.
func (c CapsChange) Apply(p *accounts.Policy) error {
	if c.PerDay != nil {
		p.PerDay, p.PerCall = *c.PerDay, min(p.PerCall, *c.PerDay)
	}
	if c.PerCall != nil {
		p.PerCall = *c.PerCall
	}
	if c.Ceiling != nil {
		p.Ceiling = c.Ceiling.Amount
	}
	if c.ApproveAbove != nil {
		p.ApproveAbove = c.ApproveAbove.Amount
	}
	if p.PerCall > p.PerDay {
		return fault.Usage(fault.InvalidInput, "The per-call cap (%s) cannot be above the per-day cap (%s). Set both.", p.PerCall, p.PerDay)
	}
	return nil
}

// Command is what a person types to make the change.
func (c CapsChange) Command(account string) string {
	command := "vapi accounts caps " + account
	if c.PerCall != nil {
		command += " --per-call " + c.PerCall.Fixed()
	}
	if c.PerDay != nil {
		command += " --per-day " + c.PerDay.Fixed()
	}
	if c.Ceiling != nil {
		command += " --ceiling " + c.Ceiling.String()
	}
	if c.ApproveAbove != nil {
		command += " --approve-above " + c.ApproveAbove.String()
	}
	return command
}

// Tighten edits an account's policy. Anyone may, as long as the result allows
// nothing new; otherwise the error is [CodePersonRequired].
func (w *Wallet) Tighten(name string, edit func(*accounts.Policy) error) (accounts.Account, error) {
	return store.Write(w.db, func(tx *store.Tx) (accounts.Account, error) {
		a, err := w.AccountIn(tx, name)
		if err != nil {
			return a, err
		}
		old := a.Policy
		if err := edit(&a.Policy); err != nil {
			return a, err
		}
		if a.Loosens(old) {
			return a, fault.New(CodePersonRequired, "Only a person at the command line can loosen %s's limits. Nothing was changed.", a.Name)
		}
		if changes := DescribeChange(old, a.Policy); changes != "" {
			audit.Record(tx, a.Event("policy.tighten", changes))
		}
		return a, accounts.Save(tx, a)
	})
}

// DescribeChange lists how a policy differs from old, or is empty if it does not.
func DescribeChange(old, p accounts.Policy) string {
	was, is := CapsOf(old), CapsOf(p)
	var changes []string
	for _, c := range [][3]string{
		{"per call", was.PerCallUSD, is.PerCallUSD},
		{"per day", was.PerDayUSD, is.PerDayUSD},
		{"ceiling", was.CeilingUSD, is.CeilingUSD},
		{"approve above", was.ApproveAboveUSD, is.ApproveAboveUSD},
		{"allow", fmt.Sprint(old.Allow), fmt.Sprint(p.Allow)},
		{"paused", fmt.Sprint(old.Paused), fmt.Sprint(p.Paused)},
	} {
		if c[1] != c[2] {
			changes = append(changes, c[0]+" "+c[1]+" to "+c[2])
		}
	}
	return strings.Join(changes, ", ")
}
