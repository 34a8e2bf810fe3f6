package router

import (
	"context"
	"encoding/json"
	"math"
	"math/big"
	"net/http"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/link"
)

// Dollars is an amount that is a number in JSON, as the service keeps its books.
type Dollars chain.Amount

func (d Dollars) String() string { return chain.Amount(d).String() }

// MarshalJSON writes a number.
func (d Dollars) MarshalJSON() ([]byte, error) { return []byte(chain.Amount(d).USD()), nil }

// UnmarshalJSON rounds to a millionth: the service adds up prices per token in
// floating point, and may run a little below zero.
func (d *Dollars) UnmarshalJSON(data []byte) error {
	var dollars float64
	err := json.Unmarshal(data, &dollars)
	most := float64(chain.MaxAmount)
	*d = Dollars(max(-most, min(math.Round(dollars*float64(chain.Dollar)), most)))
	return err
}

// Usage is what an account has spent at the Router. It lags a little.
type Usage struct {
	Compute Compute `json:"compute"`
	// Balance is nil if the owner has never bought any.
	Balance *Balance `json:"balance"`
	// Refill is set if vapi buys more balance when it runs low.
	Refill *Refill `json:"routerRefill,omitempty"`
}

// A Refill buys Tier of balance whenever less than Below is left.
type Refill struct {
	Tier  Dollars `json:"tierUsd"`
	Below Dollars `json:"belowUsd"`
}

// Compute is the day's inference that the owner's stake pays for.
type Compute struct {
	Allowance  Dollars `json:"allowanceUsd"`
	Spent      Dollars `json:"spentTodayUsd"`
	Remaining  Dollars `json:"remainingTodayUsd"`
	ResetsAt   string  `json:"resetsAt"`
	OwnerLimit Dollars `json:"ownerLimitUsd"`
	OwnerSpent Dollars `json:"ownerSpentUsd"`
}

// A Balance is prepaid, and shared by all of an owner's agents.
type Balance struct {
	Purchased Dollars `json:"purchasedUsd"`
	Spent     Dollars `json:"spentUsd"`
	Remaining Dollars `json:"remainingUsd"`
}

func (u Usage) balance() Balance {
	if u.Balance == nil {
		return Balance{}
	}
	return *u.Balance
}

func (u Usage) remaining() chain.Amount { return chain.Amount(u.balance().Remaining) }

// Usage returns a linked account's allowance and its owner's balance.
func (c Client) Usage(ctx context.Context, s Source) (Usage, error) {
	m, err := c.member(ctx, s)
	if err != nil {
		return Usage{}, err
	}
	usage, err := m.usage(ctx)
	if err != nil {
		return Usage{}, err
	}
	rule, set, err := m.refillRule()
	if set {
		usage.Refill = &Refill{Dollars(rule.Tier), Dollars(rule.Below)}
	}
	return usage, err
}

func (m member) usage(ctx context.Context) (Usage, error) {
	var reply struct {
		Compute *Compute `json:"compute"`
		Balance *Balance `json:"balance"`
	}
	if err := m.manage(ctx, http.MethodGet, "/router", &reply); err != nil {
		return Usage{}, err
	}
	if reply.Compute == nil { // taken for zeros, it would call for a purchase
		return Usage{}, fault.New(link.CodeService, "The service's reply holds no Router usage. Try again later.")
	}
	resets, err := time.Parse(time.RFC3339, reply.Compute.ResetsAt)
	if err != nil {
		resets = clock.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)
	}
	reply.Compute.ResetsAt = clock.ISO(resets)
	return Usage{Compute: *reply.Compute, Balance: reply.Balance}, nil
}

// A Stake is what an owner has staked, and the Compute that it earns.
type Stake struct {
	Owner chain.Address `json:"owner"`
	// Stake is in the token's base units, and Formatted in whole tokens.
	Stake        string  `json:"stake"`
	Formatted    string  `json:"stakeFormatted"`
	ComputeToday Dollars `json:"computeTodayUsd"`
	// URL is the page where the owner stakes.
	URL string `json:"stakeUrl"`
}

// Stake returns the stake of a linked account's owner.
func (c Client) Stake(ctx context.Context, s Source) (Stake, error) {
	m, err := c.member(ctx, s)
	if err != nil {
		return Stake{}, err
	}
	var stake Stake
	if err := m.manage(ctx, http.MethodGet, "/stake", &stake); err != nil {
		return Stake{}, err
	}
	const decimals, mostDigits = 18, 78 // of a uint256
	units, ok := new(big.Int).SetString(safetext.Clip(stake.Stake, mostDigits), 10)
	if !ok {
		return Stake{}, fault.New(link.CodeService, "The service's reply holds no stake. Try again later.")
	}
	tokens := new(big.Rat).SetFrac(units, big.NewInt(1e18)).FloatString(decimals)
	stake.Formatted = strings.TrimSuffix(strings.TrimRight(tokens, "0"), ".")
	if _, err := netguard.ParseURL(stake.URL); err != nil || stake.URL != safetext.Line(stake.URL) {
		stake.URL = ""
	}
	return stake, nil
}
