package swarm

import (
	"fmt"
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/wallet"
)

// The refusals to make a swarm, or one of its accounts.
const (
	CodeInvalid   fault.Code = "invalid_swarm"
	CodeNameTaken fault.Code = "account_name_taken"
	CodeElsewhere fault.Code = "account_in_other_swarm"
)

// Limits on a swarm.
const (
	// MaxAgents is the most members that it is set up with, and MaxMembers the most that it has.
	MaxAgents  = 20
	MaxMembers = 100
	maxName    = 16
	maxRole    = 8
)

// A treasury's caps are its own, since it pays only its members.
const (
	treasuryPerCall = 5 * chain.Dollar
	treasuryPerDay  = 20 * chain.Dollar
)

// A claim reserves an account's name for a swarm before the account is made. So
// a setup that was cut short, or follows a dissolve, finds its own accounts
// again and never takes over another's.
type claim struct {
	Maker  chain.Address `json:"maker"`
	Joined bool          `json:"joined,omitempty"`
}

var claims = store.Table[claim]("swarm-claims") // account name

func parseSwarmName(name string) (string, error) {
	if name = fold(name); !wellFormed(name, maxName, "-") {
		return "", fault.Usage(CodeInvalid, "A swarm's name starts with a letter, and has at most %d letters, digits and hyphens.", maxName)
	}
	return name, nil
}

func parseRole(role string) (string, error) {
	if role = fold(role); !wellFormed(role, maxRole, "") {
		return "", fault.Usage(CodeInvalid, "A role starts with a letter, and has at most %d letters and digits.", maxRole)
	}
	return role, nil
}

func wellFormed(word string, longest int, alsoAllowed string) bool {
	return word != "" && len(word) <= longest && word[0] >= 'a' && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789"+alsoAllowed) == ""
}

// newMember returns the role's nth member, which has no account yet.
func (s Swarm) newMember(role string, n int) Member {
	m := Member{Seat: Seat{Account: fmt.Sprintf("%s-%s-%d", s.Name, role, n)}, Role: role, Weight: 1, Target: chain.Dollar, Ceiling: new(5 * chain.Dollar)}
	if role == RoleLead {
		m.Weight, m.Target, m.Ceiling = 2, 2*chain.Dollar, new(10*chain.Dollar)
	}
	return m
}

// checkClaimable refuses a name that belongs to an account which is not the swarm's to take.
func (s Swarm) checkClaimable(tx *store.Tx, name string) error {
	a, exists := accounts.Lookup(tx, name)
	c, _ := claims.Get(tx, name)
	switch {
	case !exists:
		return nil
	case a.Swarm.Name != "":
		return fault.New(CodeElsewhere, "The account %s is in a swarm already. Choose another name for this one.", name)
	case c.Maker != s.Maker || a.Maker != s.Maker:
		return fault.New(CodeNameTaken, "There is already an account named %s. Choose another name for the swarm, or rename that account.", name).
			WithNext("vapi accounts rename %s <new name>", name)
	}
	return nil
}

// makeAccounts gives each seat an account. It has no more than its maker's
// policy and no place in the swarm until it is seated.
func (s Swarm) makeAccounts(w *wallet.Wallet, seats ...*Seat) error {
	if err := w.Vault().Ready(); err != nil {
		return err
	}
	maker, err := store.Write(w.DB(), func(tx *store.Tx) (accounts.Account, error) {
		for _, seat := range seats {
			if err := s.checkClaimable(tx, seat.Account); err != nil {
				return accounts.Account{}, err
			}
			if a, exists := accounts.Lookup(tx, seat.Account); exists {
				seat.Address = a.Address
			} else {
				claims.Put(tx, seat.Account, claim{Maker: s.Maker})
			}
		}
		maker, _ := accounts.At(tx, s.Maker)
		return maker, nil
	})
	for _, seat := range seats {
		if err == nil && seat.Address.IsZero() {
			var a accounts.Account
			if a, err = w.AddAccount(wallet.NewAccount{Name: seat.Account, Maker: &maker}); fault.Is(err, accounts.CodeExists) {
				a, err = w.Account(seat.Account) // a call like this one has just made it
			}
			seat.Address = a.Address
			crash.Point("swarm-after-account")
		}
	}
	return err
}

// seat gives an account its place, and the limits that go with it.
func (s Swarm) seat(tx *store.Tx, seat Seat, limit func(*accounts.Policy)) error {
	a, _ := accounts.At(tx, seat.Address)
	if err := s.checkClaimable(tx, a.Name); err != nil {
		return err
	}
	if a.Removed() {
		return fault.New(accounts.CodeUnknown, "The account %s has just been removed.", a.Name).WithNext("vapi accounts restore %s", a.Name)
	}
	a.Swarm = accounts.Place{Name: s.Name, Treasury: s.Treasury.Address}
	limit(&a.Policy)
	claims.Put(tx, a.Name, claim{Maker: s.Maker, Joined: true})
	audit.Record(tx, a.Event("swarm.join", s.Name))
	return accounts.Save(tx, a)
}

func (s Swarm) seatTreasury(tx *store.Tx) error {
	caps := s.Policy.TreasuryCaps
	return s.seat(tx, s.Treasury, func(p *accounts.Policy) { p.PerCall, p.PerDay, p.Ceiling = caps.PerCallAtomic, caps.PerDayAtomic, nil })
}

// seatMember keeps a profile that the account has from an earlier swarm.
func (s Swarm) seatMember(tx *store.Tx, m Member, caps wallet.SpendCaps) error {
	err := s.seat(tx, m.Seat, func(p *accounts.Policy) {
		p.PerCall, p.PerDay, p.Ceiling = min(p.PerCall, caps.PerCallAtomic), min(p.PerDay, caps.PerDayAtomic), m.Ceiling
	})
	if _, kept := ProfileOf(tx, m.Address); kept || err != nil {
		return err
	}
	return PutProfile(tx, m.Address, MemberProfile(s.Name, m.Role, s.Model))
}

// lesser returns as much of the caps that were asked for as most allows.
func lesser(most wallet.SpendCaps, asked *wallet.SpendCaps) wallet.SpendCaps {
	if asked == nil {
		return most
	}
	return wallet.SpendCaps{PerCallAtomic: min(most.PerCallAtomic, asked.PerCallAtomic), PerDayAtomic: min(most.PerDayAtomic, asked.PerDayAtomic)}
}

func checkCaps(asked ...*wallet.SpendCaps) error {
	for _, caps := range asked {
		if caps != nil {
			if err := changeTo(*caps).Apply(&accounts.Policy{}); err != nil {
				return err
			}
		}
	}
	return nil
}

func changeTo(caps wallet.SpendCaps) wallet.CapsChange {
	return wallet.CapsChange{PerCall: &caps.PerCallAtomic, PerDay: &caps.PerDayAtomic}
}
