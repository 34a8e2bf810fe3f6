package hosted

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"
)

// An Approval is what an owner says on the approval page.
type Approval struct {
	// Owner is [Owner] unless it is set.
	Owner common.Address
	// Trust lets the device link further accounts with no approval, up to this link's Router allowance.
	Trust bool
	// RouterAllowanceUSD, if set, replaces the agent's suggestion.
	RouterAllowanceUSD *float64
}

var errNoGrant = errors.New("no link is waiting for this code")

// PendingCode returns the user code of a wallet's latest request, if it awaits an answer.
func (s *Service) PendingCode(wallet common.Address) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range slices.Backward(s.grants) {
		if g.Wallet == wallet && g.undecided() {
			return g.userCode
		}
	}
	return ""
}

// Approve approves the link that has this user code.
func (s *Service) Approve(userCode string, a Approval) error {
	return s.decide(userCode, func(g *grant) error {
		owner := cmp.Or(a.Owner, Owner)
		if !s.hasRoom(owner, g.Wallet) {
			return errors.New("an owner can have 50 linked agents")
		}
		g.Owner, g.RouterAllowanceUSD = owner, *cmp.Or(a.RouterAllowanceUSD, &g.RouterAllowanceUSD)
		if a.Trust && g.Device != "" {
			s.trusted[device{owner, g.Device}] = g.RouterAllowanceUSD
		}
		return nil
	})
}

// Deny refuses the link that has this user code.
func (s *Service) Deny(userCode string) error {
	return s.decide(userCode, func(g *grant) error { g.denied = true; return nil })
}

// ExpireCode ends the time for approving this user code.
func (s *Service) ExpireCode(userCode string) error {
	return s.decide(userCode, func(g *grant) error { g.expires = time.Time{}; return nil })
}

func (s *Service) decide(userCode string, decision func(*grant) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.grants {
		if strings.EqualFold(g.userCode, strings.TrimSpace(userCode)) && g.undecided() {
			return decision(g)
		}
	}
	return errNoGrant
}

// Edit changes a wallet's link as its owner could, if it has one.
func (s *Service) Edit(wallet common.Address, change func(*Agent)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if agent := s.latest(wallet); agent != nil {
		change(agent)
	}
}

// Revoke ends a wallet's link.
func (s *Service) Revoke(wallet common.Address) { s.Edit(wallet, func(a *Agent) { a.Revoked = true }) }

// ExpireTokens ends a wallet's access tokens early. Its refresh token still works.
func (s *Service) ExpireTokens(wallet common.Address) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, token := range s.access {
		if token.agent.Wallet == wallet {
			delete(s.access, name)
		}
	}
}
