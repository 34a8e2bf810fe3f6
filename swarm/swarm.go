// Package swarm keeps teams of agents that share one treasury. It makes their
// accounts, plans how capital is spread among them, and runs them within a budget.
//
// It has no journal of its own for money. Every transfer is a leg of one of the
// wallet's movements, so it is held to the same limits, and recovered in the
// same way, as any other.
package swarm

import (
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/wallet"
)

// The ways in which finding a swarm or a member fails.
const (
	CodeNotFound       fault.Code = "swarm_not_found"
	CodeMemberNotFound fault.Code = "member_not_found"
)

// The roles that a swarm has unless others are named.
const (
	RoleLead   = "lead"
	RoleHelper = "helper"
)

var swarms = store.Table[Swarm]("swarms")

// A Swarm is one treasury and its members, on one network. Accounts are known by
// address: their names and limits are filled in whenever the swarm is read.
type Swarm struct {
	Name      string    `json:"name"`
	Network   string    `json:"network"` // CAIP-2
	CreatedAt time.Time `json:"createdAt"`
	// Maker is the account that the swarm's accounts are made from.
	Maker    chain.Address `json:"maker"`
	Treasury Seat          `json:"treasury"`
	// Members are in the order in which they joined, which breaks ties in plans.
	Members []Member `json:"members"`
	// Roles are those that it was set up with, whoever has joined or left since.
	Roles []string `json:"roles"`
	// Model is what a new member's profile gets.
	Model  string `json:"model"`
	Policy struct {
		// Strategy spreads the funding at setup.
		Strategy     Strategy         `json:"strategy"`
		TreasuryCaps wallet.SpendCaps `json:"treasuryCaps"`
		// MemberCaps are the most that a new member starts with.
		MemberCaps wallet.SpendCaps `json:"memberCaps"`
	} `json:"policy"`
	SetupFunding *SetupFunding `json:"setupFunding,omitempty"`
	// Revision grows with every change and every movement, which tells whether
	// balances that were read still hold.
	Revision int `json:"revision"`
}

// A Seat is one of a swarm's accounts.
type Seat struct {
	Account string        `json:"account"`
	Address chain.Address `json:"address,omitzero"`
}

// A Member is an agent of a swarm.
type Member struct {
	Seat
	Role   string `json:"role"`
	Weight int    `json:"weight"`
	// Target is the balance that a rebalance brings it to.
	Target  chain.Amount  `json:"targetAtomic"`
	Ceiling *chain.Amount `json:"ceilingAtomic"`
}

// SetupFunding is the one funding that setting up a swarm does, however often
// that is repeated.
type SetupFunding struct {
	AmountUSD chain.USD     `json:"amountUsd"`
	From      chain.Address `json:"from"`
	// MovementID pays the treasury, and SpreadID the members.
	MovementID string `json:"movementId"`
	SpreadID   string `json:"spreadId,omitempty"`
}

// Get returns the swarm with exactly this name, whoever may see it.
func Get(tx *store.Tx, name string) (Swarm, bool) {
	s, ok := swarms.Get(tx, name)
	if ok {
		s.refresh(tx)
	}
	return s, ok
}

func (s *Swarm) refresh(tx *store.Tx) {
	treasury, _ := accounts.At(tx, s.Treasury.Address)
	s.Treasury.Account = treasury.Name
	s.Policy.TreasuryCaps = wallet.SpendCaps{PerCallAtomic: treasury.PerCall, PerDayAtomic: treasury.PerDay}
	for i, m := range s.Members {
		a, _ := accounts.At(tx, m.Address)
		s.Members[i].Account, s.Members[i].Ceiling = a.Name, a.Ceiling
	}
}

// All returns the swarms that the caller may see, by name. A confined caller
// sees those that were made from its account.
func All(tx *store.Tx, w *wallet.Wallet) []Swarm {
	var all []Swarm
	for _, s := range swarms.Scan(tx, store.Range{}) {
		if s.seenBy(tx, w) {
			s.refresh(tx)
			all = append(all, s)
		}
	}
	return all
}

func (s Swarm) seenBy(tx *store.Tx, w *wallet.Wallet) bool {
	maker, _ := accounts.At(tx, s.Maker)
	return w.Sees(tx, maker)
}

// Find returns the swarm with this name, if the caller may see it.
func Find(w *wallet.Wallet, name string) (Swarm, error) {
	return store.Read(w.DB(), func(tx *store.Tx) (Swarm, error) { return FindIn(tx, w, name) })
}

// FindIn is [Find] within a transaction.
func FindIn(tx *store.Tx, w *wallet.Wallet, name string) (Swarm, error) {
	if s, ok := Get(tx, fold(name)); ok && s.seenBy(tx, w) {
		return s, nil
	}
	var names []string
	for _, s := range All(tx, w) {
		names = append(names, s.Name)
	}
	if len(names) == 0 {
		return Swarm{}, fault.New(CodeNotFound, "There is no swarm yet.").WithNext("vapi swarm create <name>")
	}
	return Swarm{}, fault.New(CodeNotFound, "No swarm has that name. The swarms are: %s.", strings.Join(names, ", ")).WithNext("vapi swarm list")
}

// Member returns the member with this name or address. The name may leave out
// the swarm's own: "helper-1" will do for "research-helper-1".
func (s Swarm) Member(name string) (Member, error) {
	for _, wanted := range []string{fold(name), s.Name + "-" + fold(name)} {
		for _, m := range s.Members {
			if m.Account == wanted || fold(m.Address.String()) == wanted {
				return m, nil
			}
		}
	}
	var names []string
	for _, m := range s.Members {
		names = append(names, m.Account)
	}
	if len(names) == 0 {
		return Member{}, fault.New(CodeMemberNotFound, "The swarm %s has no members.", s.Name).WithNext("vapi swarm add %s <role>", s.Name)
	}
	return Member{}, fault.New(CodeMemberNotFound, "No member of %s has that name. Its members are: %s.", s.Name, strings.Join(names, ", ")).
		WithNext("vapi swarm status %s", s.Name)
}

// Has reports whether the account is a member.
func (s Swarm) Has(account chain.Address) bool {
	return slices.ContainsFunc(s.Members, func(m Member) bool { return m.Address == account })
}

// Addresses returns the treasury's address, and then the members'.
func (s Swarm) Addresses() []chain.Address {
	addresses := []chain.Address{s.Treasury.Address}
	for _, m := range s.Members {
		addresses = append(addresses, m.Address)
	}
	return addresses
}

// current returns s as it is stored now. It fails if s has been dissolved, even
// if another swarm has its name.
func (s Swarm) current(tx *store.Tx) (Swarm, error) {
	stored, ok := Get(tx, s.Name)
	if !ok || !stored.CreatedAt.Equal(s.CreatedAt) {
		return s, fault.New(CodeNotFound, "The swarm %s has been dissolved.", s.Name).WithNext("vapi swarm list")
	}
	return stored, nil
}

// edit changes the stored swarm, and returns it.
func (s Swarm) edit(tx *store.Tx, change func(*Swarm) error) (Swarm, error) {
	stored, err := s.current(tx)
	if err != nil {
		return s, err
	}
	if err := change(&stored); err != nil {
		return s, err
	}
	stored.Revision++
	swarms.Put(tx, s.Name, stored)
	stored.refresh(tx)
	return stored, nil
}

func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
