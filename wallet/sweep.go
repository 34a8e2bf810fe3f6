package wallet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
)

// The ways in which a sweep finds nothing to do.
const (
	CodeNothingToSweep   fault.Code = "nothing_to_sweep"
	CodeOwnerUnconfirmed fault.Code = "owner_not_confirmed"
)

// HeadroomVariable sets how much USDC a sweep leaves for its own gas on Arc.
const HeadroomVariable = "VAPI_ARC_GAS_HEADROOM_USDC"

// A SweepRequest asks for an account to be emptied.
type SweepRequest struct {
	Account string
	// To is an account, "owner" or an address. By default it is the [ReturnAddress].
	To string
	// Network is every enabled one by default.
	Network string
	// Gas sweeps the network's own coin in place of USDC.
	Gas bool
	// ByPerson lets To be anywhere, and allows Gas. Only package admin sets it.
	ByPerson bool
}

// A SweepResult is what a sweep did on each network.
type SweepResult struct {
	Identity
	To      chain.Address `json:"to"`
	Results []Swept       `json:"results"`
}

// Swept is a sweep on one network.
type Swept struct {
	Network string `json:"network"`
	Title   string `json:"-"` // of the network
	// Status is "swept", "error" or [Unknown].
	Status string `json:"status"`
	// AmountAtomic is what has been sent: in wei, for gas.
	AmountAtomic string     `json:"amountAtomic,omitempty"`
	Amount       string     `json:"amount,omitempty"`
	Transaction  chain.Hash `json:"transaction,omitzero"`
	MovementID   string     `json:"movementId,omitempty"`
	Error        string     `json:"error,omitempty"`
	Code         fault.Code `json:"code,omitempty"`
	Next         string     `json:"next,omitempty"`
}

// ExitCode is zero if a network was swept and none is in doubt.
func (r SweepResult) ExitCode() int {
	switch {
	case slices.ContainsFunc(r.Results, func(s Swept) bool { return s.Status == Unknown }):
		return fault.ExitUnknown
	case slices.ContainsFunc(r.Results, func(s Swept) bool { return s.Error == "" }):
		return 0
	}
	return fault.ExitFailure
}

// Sweep sends all that an account can spend, outside its caps. A network that
// fails costs only its own result.
func (w *Wallet) Sweep(ctx context.Context, r SweepRequest) (SweepResult, error) {
	from, err := w.Account(r.Account)
	if err != nil {
		return SweepResult{}, err
	}
	networks, err := w.Networks()
	if err == nil && (r.Network != "" || len(networks) == 0) {
		networks = make(chain.Networks, 1)
		networks[0], err = w.TransferNetwork(r.Network)
	}
	if err != nil {
		return SweepResult{}, err
	}
	leg := receipts.Leg{From: from.Address, Purpose: receipts.Sweep}
	if leg.To, err = w.sweepTarget(from, r); err != nil {
		return SweepResult{}, err
	}
	if r.ByPerson {
		leg.Clearance = receipts.ByPerson
	}

	result := SweepResult{Identity: IdentityOf(from), To: leg.To}
	for _, network := range networks {
		var s Swept
		if r.Gas {
			s, err = w.sweepGas(ctx, network, from, leg.To)
		} else {
			s, err = w.sweepUSDC(ctx, network, leg)
		}
		if s.Network, s.Title, s.Status = network.CAIP2(), network.Title, "swept"; err != nil {
			failure := fault.From(err)
			if s.Status, s.Error, s.Code, s.Next = "error", failure.Error(), failure.Code, failure.Next; failure.ExitCode == fault.ExitUnknown {
				s.Status = Unknown
			}
		}
		result.Results = append(result.Results, s)
	}
	return result, nil
}

// sweepTarget finds where a sweep goes. An owner whom nobody has confirmed gets
// none under that name, even from a person, who may not know of the link.
func (w *Wallet) sweepTarget(from accounts.Account, r SweepRequest) (chain.Address, error) {
	return store.Read(w.db, func(tx *store.Tx) (to chain.Address, err error) {
		name := strings.TrimSpace(r.To)
		home, hasHome := ReturnAddress(tx, from)
		owner, confirmed := link.ConfirmedOwner(tx, from.Address)
		l, unlinked := link.Active(tx, from.Address)
		saysOwner := strings.EqualFold(name, ToOwner)
		switch a, own := accounts.Lookup(tx, name); {
		case own && saysOwner && unlinked == nil:
			return to, ambiguous(name, l.Owner.String(), a.Address.String())
		case own:
			to = a.Address
		case name == "" && hasHome:
			to = home
		case saysOwner && confirmed:
			to = owner
		case (name == "" || saysOwner) && unlinked == nil:
			return to, fault.New(CodeOwnerUnconfirmed, "No person has confirmed that %s is the owner of %s. Nothing was sent.", l.Owner, from.Name).
				WithNext("vapi owner confirm --account %s", from.Name)
		case name == "" || saysOwner:
			return to, fault.Usage(link.CodeNotLinked, "%s has no owner to sweep to. Give an address, or link it with `vapi login`.", from.Name).
				WithNext("vapi sweep <address> --account %s", from.Name)
		case !strings.HasPrefix(strings.ToLower(name), "0x"):
			return to, accounts.NotFound(name, w.Visible(tx))
		default:
			if to, err = chain.ParseAddress(name); err != nil {
				return to, err
			}
		}
		goesHome := (hasHome && to == home) || (confirmed && to == owner)
		switch {
		case to == from.Address || to.IsZero():
			return to, fault.New(receipts.CodeRecipient, "%s cannot be swept to %s. Nothing was sent.", from.Name, accounts.NameOf(tx, to))
		case !r.ByPerson && (r.Gas || !goesHome):
			return to, fault.New(receipts.CodeRecipient, "This sweep to %s passes %s's caps, and %w. Nothing was sent.", to, from.Name, ErrElsewhere)
		}
		return to, nil
	})
}

func (w *Wallet) sweepUSDC(ctx context.Context, network chain.Network, leg receipts.Leg) (Swept, error) {
	m, err := w.Move(ctx, MoveRequest{
		Reason: "sweep", Network: network.Name, Accounts: []chain.Address{leg.From},
		Inputs: []string{leg.From.String(), leg.To.String()}, Again: true,
		Plan: func(funds map[chain.Address]Funds) (_ []receipts.Leg, err error) {
			held := funds[leg.From]
			leg.Amount = held.Spendable()
			if leg, err = w.LeaveGas(ctx, network, leg); err == nil && leg.Amount == 0 {
				err = fault.New(CodeNothingToSweep, "%s has no USDC to spare on %s.", held.Name, network.Title)
			}
			return []receipts.Leg{leg}, err
		},
	})
	if err != nil {
		return Swept{}, err
	}
	s := Swept{MovementID: m.ID, Transaction: m.Legs[0].TxHash}
	if m.SentUSD > 0 {
		s.AmountAtomic, s.Amount = m.SentUSD.Amount().Atomic(), m.SentUSD.String()
	}
	return s, m.Err()
}

// LeaveGas trims a leg that would empty its payer, where gas is USDC and nobody
// else would pay it.
func (w *Wallet) LeaveGas(ctx context.Context, network chain.Network, leg receipts.Leg) (receipts.Leg, error) {
	if !network.GasIsUSDC() || leg.Amount == 0 {
		return leg, nil
	}
	if c := w.carriersFor(network, []receipts.Leg{leg}); c.piece(ctx, leg) > 0 || c.require(ctx, leg) == nil {
		return leg, nil
	}
	headroom, err := chain.ParseUSD(cmp.Or(os.Getenv(HeadroomVariable), "0.05"))
	if err != nil {
		return leg, fmt.Errorf("%s: %w", HeadroomVariable, err)
	}
	leg.Amount = max(leg.Amount-headroom, 0)
	return leg, nil
}

// sweepGas sends the network's own coin, less the most that doing so can cost.
// It is no authorization, so it has no receipt, and a repeat finds nothing left.
func (w *Wallet) sweepGas(ctx context.Context, network chain.Network, from accounts.Account, to chain.Address) (Swept, error) {
	if network.GasIsUSDC() {
		return Swept{}, fault.New(CodeNothingToSweep, "The gas of %s is USDC.", network.Title)
	}
	if err := cmp.Or(w.db.View(func(tx *store.Tx) error { return receipts.CheckIdle(tx, from.Address) }), w.vault.Ready()); err != nil {
		return Swept{}, err
	}
	unlock, err := w.lockGas(ctx)
	defer unlock()
	if err != nil {
		return Swept{}, err
	}
	node := w.rpc(network)
	t, err := node.Drain(ctx, from.Address, to)
	if err != nil {
		return Swept{}, err
	}
	if t.Value.Sign() <= 0 {
		return Swept{}, fault.New(CodeNothingToSweep, "%s holds less gas on %s than sending it would cost.", from.Name, network.Title)
	}
	hash, err := (&gasSender{Wallet: w, network: network, account: from}).send(ctx, t)
	if unlock(); err != nil {
		return Swept{}, fault.New(CodeTransactionRefused, "The transaction could not be sent, and nothing moved: %w", nodeWord(err))
	}
	ctx, cancel := context.WithTimeout(ctx, pooledPatience)
	defer cancel()
	switch err := node.AwaitTransaction(ctx, hash); {
	case errors.Is(err, chain.ErrReverted):
		return Swept{Transaction: hash}, fault.New(CodeTransactionRefused, "%s did not accept the transfer. Only the fee was spent.", to)
	case err != nil:
		return Swept{Transaction: hash}, fault.Unknown(CodeUnknown, "The transaction %s was broadcast, and is not yet in a block. It may still go through.", hash)
	}
	return Swept{AmountAtomic: t.Value.String(), Amount: t.Value.String() + " wei", Transaction: hash}, nil
}
