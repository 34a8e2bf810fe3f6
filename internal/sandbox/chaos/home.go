package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault/secrets"
)

const (
	price  = chain.Cent
	plenty = 1_000_000 * chain.Dollar
)

// A buyer is an account, or a token of one, and how many in 100 purchases it makes.
type buyer struct {
	account, token string
	weight         int
}

var buyers = []buyer{
	{"main", "", 62}, {"main", "free", 30},
	{"tight", "", 2}, {"tight", "wide", 2}, // one cap, reached by every way in
	{"main", "narrow", 2}, {"main", "thin", 2},
}

// Transfers go from the sender and the dealer to the payees.
var payees = []string{"payee-1", "payee-2", "payee-3"}

type caps struct{ perCall, perDay chain.Amount }

// accountCaps gives the accounts that have one a per-day cap of about 60% of
// what they will ask for, so that callers race for its last cent every day.
func (s *storm) accountCaps() map[string]caps {
	return map[string]caps{
		"main":    {2 * price, plenty},
		"tight":   {2 * price, 2 * s.tokenBudget()},
		"sender":  {2 * chain.Dollar, chain.Dollar * chain.Amount(4*s.perShift(s.kills/6, 2)*3/4)},
		"founder": {plenty, plenty},
		"dealer":  {plenty, plenty},
	}
}

func (s *storm) tokenBudget() chain.Amount {
	return price * chain.Amount(max(s.payments/s.days*12/1000, 1))
}

func (s *storm) tokenBudgets() map[string]chain.Amount {
	return map[string]chain.Amount{"free": plenty, "wide": plenty, "narrow": s.tokenBudget(), "thin": s.tokenBudget()}
}

// furnish opens the market and makes the home.
func (s *storm) furnish(ctx context.Context) error {
	carrier, err := s.openMarket()
	if err != nil {
		return err
	}
	if err := errors.Join(s.WriteConfig(s.home.Dir), config.Set(s.home.Dir, "facilitatorUrl", carrier), s.makeAccounts()); err != nil {
		return err
	}
	if err := s.makeSwarm(ctx); err != nil {
		return err
	}
	for _, address := range s.addresses {
		if err := s.Chain.Fund(ctx, address, plenty/2); err != nil { // well under every ceiling
			return err
		}
	}
	s.secrets = map[string]string{}
	for _, b := range buyers {
		if b.token == "" {
			continue
		}
		var made struct{ Token string }
		if err := s.must(ctx, &made, "tokens", "create", b.token, "--account", b.account, "--per-day", s.tokenBudgets()[b.token].Fixed()); err != nil {
			return err
		}
		s.secrets[b.token] = made.Token
	}
	// Sends to the first payee go by the relay, and the rest by the facilitator
	// or, when that fails, on the dealer's gas.
	for _, name := range []string{"sender", payees[0]} {
		if a := s.login(ctx, name, fate{}); a.exit != 0 {
			return fmt.Errorf("vapi login: %s", a.out)
		}
	}
	err = s.Chain.FundGas(ctx, s.addresses["dealer"])
	s.Chain.SetBlockTime(40 * time.Millisecond)
	return err
}

// makeAccounts does what `vapi init` and `vapi accounts add` do, with a password
// that is cheap to try.
func (s *storm) makeAccounts() error {
	phrase := secrets.NewPhrase()
	names := append([]string{"main", "tight", "sender", "dealer", "founder", "spare"}, payees...)
	s.addresses = map[string]common.Address{}
	if _, err := secrets.Create(s.home.Dir, phrase, secrets.Options{Password: s.home.Password, CheapKDF: true}); err != nil {
		return err
	}
	return store.Open(s.home.Dir).Update(func(tx *store.Tx) error {
		for i, name := range names {
			derived, err := phrase.Derive(uint32(i))
			if err != nil {
				return err
			}
			limit := s.accountCaps()[name]
			s.addresses[name] = common.Address(derived[0])
			if err := accounts.Add(tx, accounts.Account{Name: name, Address: derived[0], Index: uint32(i), CreatedAt: time.Now(),
				Policy: accounts.Policy{PerCall: limit.perCall, PerDay: limit.perDay}}); err != nil {
				return err
			}
		}
		return nil
	})
}

// login links an account, with an owner who approves at once.
func (s *storm) login(ctx context.Context, account string, f fate) answer {
	ctx, done := context.WithCancel(ctx)
	defer done()
	go func() {
		for ; ctx.Err() == nil; pause(ctx, 10*time.Millisecond) {
			if code := s.Hosted.PendingCode(s.addresses[account]); code != "" {
				_ = s.Hosted.Approve(code, hosted.Approval{}) // the command reports a failure
			}
		}
	}()
	return s.vapi(ctx, f, "login", "--no-browser", "--account", account)
}

// must runs a command that has to succeed, and decodes what it prints.
func (s *storm) must(ctx context.Context, into any, args ...string) error {
	a := s.vapi(ctx, fate{patience: 10 * time.Minute}, args...)
	if a.exit != 0 {
		return fmt.Errorf("vapi %v: exit %d: %.500s", args, a.exit, a.out)
	}
	return json.Unmarshal(a.out, into)
}
