package swarm

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
)

// DefaultModel is the model of a member whose swarm names none.
const DefaultModel = "venice/claude-sonnet-5"

// Limits on a profile.
const (
	MaxInstructions = 20_000
	MaxSteps        = 50
	maxModel        = 200
)

// What a profile can let its model do. Tools act on the agent's own account;
// grants reach further.
const (
	ToolSearch  = "call.search"
	ToolInspect = "call.inspect"
	ToolPay     = "call.pay"

	GrantRead     = "read"
	GrantDelegate = "delegate"
	GrantAllocate = "allocate"
)

// Every tool and every grant.
var (
	Tools  = []string{ToolSearch, ToolInspect, ToolPay}
	Grants = []string{GrantRead, GrantDelegate, GrantAllocate}
)

// Profiles are keyed by address, so an agent goes by its account's name,
// whatever that becomes.
var profiles = store.Table[Profile]("agent-profiles")

// A Profile makes an account an agent: it says which model drives it, and what
// that model may do.
type Profile struct {
	Model        string `json:"model"`
	Instructions string `json:"instructions"`
	// VerifiedOnly keeps the agent to what a default search shows.
	VerifiedOnly bool `json:"verifiedOnly"`
	// ApproveAbove is the payment or draw past which a run waits for a person.
	ApproveAbove chain.Amount `json:"approveAbove"`
	MaxSteps     int          `json:"maxSteps"`
	Paused       bool         `json:"paused,omitempty"`
	Tools        []string     `json:"tools"`
	Grants       []string     `json:"grants"`
	CreatedAt    time.Time    `json:"createdAt"`
}

// DefaultProfile is that of a new agent outside any swarm.
func DefaultProfile(model string) Profile {
	return Profile{Model: model, VerifiedOnly: true, ApproveAbove: 50 * chain.Cent, MaxSteps: 12,
		Tools: slices.Clone(Tools), Grants: []string{}, CreatedAt: clock.Now()}
}

// MemberProfile is that of a new member. Only a lead may use the treasury.
func MemberProfile(swarm, role, model string) Profile {
	p := DefaultProfile(model)
	p.Instructions = fmt.Sprintf("Your role in the swarm %s is %s. Do the task that you are given, and spend no more than it needs.", swarm, role)
	if p.Grants = []string{GrantRead}; role == "lead" {
		p.Grants = slices.Clone(Grants)
	}
	return p
}

// ProfileOf returns an account's profile, if it has one.
func ProfileOf(tx *store.Tx, account chain.Address) (Profile, bool) {
	return profiles.Get(tx, accounts.Key(account))
}

// PutProfile stores an account's profile. It is for the caller to know that a
// person asks, if it [Profile.Loosens] an earlier one.
func PutProfile(tx *store.Tx, account chain.Address, p Profile) error {
	if err := p.Check(); err != nil {
		return err
	}
	profiles.Put(tx, accounts.Key(account), p)
	return nil
}

// DeleteProfile makes an agent a plain account again.
func DeleteProfile(tx *store.Tx, account chain.Address) { profiles.Delete(tx, accounts.Key(account)) }

// Check refuses a profile that no run could use.
func (p Profile) Check() error {
	switch {
	case p.Model == "" || len(p.Model) > maxModel || p.Model != safetext.Line(p.Model):
		return fault.Usage(fault.InvalidInput, "A model is named by its id, such as %s.", DefaultModel).WithNext("vapi router models")
	case utf8.RuneCountInString(p.Instructions) > MaxInstructions:
		return fault.Usage(fault.InvalidInput, "An agent's instructions may have at most %d characters.", MaxInstructions)
	case p.MaxSteps < 1 || p.MaxSteps > MaxSteps:
		return fault.Usage(fault.InvalidInput, "A run may have from 1 to %d steps.", MaxSteps)
	case !subset(p.Tools, Tools):
		return fault.Usage(fault.InvalidInput, "The tools are %s.", strings.Join(Tools, ", "))
	case !subset(p.Grants, Grants):
		return fault.Usage(fault.InvalidInput, "The grants are %s.", strings.Join(Grants, ", "))
	}
	return nil
}

// Allows reports whether the profile has this tool or grant.
func (p Profile) Allows(name string) bool {
	return slices.Contains(p.Tools, name) || slices.Contains(p.Grants, name)
}

// Loosens reports whether p allows anything that old does not.
func (p Profile) Loosens(old Profile) bool {
	return p.ApproveAbove > old.ApproveAbove || p.MaxSteps > old.MaxSteps ||
		!subset(p.Tools, old.Tools) || !subset(p.Grants, old.Grants) ||
		(old.VerifiedOnly && !p.VerifiedOnly) || (old.Paused && !p.Paused)
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}
