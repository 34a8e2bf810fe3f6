package wallet

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// CodeTransactionRefused is a transaction of our own that the network would not take.
const CodeTransactionRefused fault.Code = "transaction_refused"

const (
	// transferGas is more than a transfer by authorization takes.
	transferGas = 130_000
	// maxCarriedPerDay keeps an agent from burning an account's gas on dust.
	maxCarriedPerDay = 1000
	// nonceMemory is how long our own count of transactions outranks a node's.
	// One that lags may not know of the last yet; later, it has dropped it.
	nonceMemory = 20 * time.Second
)

// A gasLog is what an account has broadcast on one network.
type gasLog struct {
	NextNonce uint64    `json:"nextNonce"`
	Time      time.Time `json:"time"`
	// Count is how many transactions it sent on Time's UTC day.
	Count int `json:"count"`
}

var gasLogs = store.Table[gasLog]("gas-logs") // network + account

func (g gasLog) today(now time.Time) int {
	if clock.Day(g.Time) != clock.Day(now) {
		return 0
	}
	return g.Count
}

// A gasCarrier puts transfers on the chain in transactions from one of the
// caller's own accounts.
type gasCarrier struct {
	*Wallet
	network chain.Network
	legs    []receipts.Leg // all that it may be asked to carry

	asked   bool
	fees    chain.Fees
	holders []gasHolder
	err     error
}

type gasHolder struct {
	accounts.Account
	gas     *big.Int
	carried int
	room    chain.Amount // under its per-day cap
	// full says why its fees do not fit there, once that has been found.
	full error
}

func (g *gasCarrier) declines(ctx context.Context, leg receipts.Leg) error {
	_, err := g.holderFor(ctx, leg)
	return err
}

// holderFor returns the account that pays a leg's gas: its payer if it can.
func (g *gasCarrier) holderFor(ctx context.Context, leg receipts.Leg) (accounts.Account, error) {
	if !g.asked {
		g.asked, g.err = true, g.findHolders(ctx)
	}
	if g.err != nil {
		return accounts.Account{}, fmt.Errorf("The accounts' gas could not be read: %w", g.err)
	}
	why := errAbsent
	for _, payerOnly := range []bool{true, false} {
		for i := range g.holders {
			switch h := &g.holders[i]; {
			case (h.Address == leg.From) != payerOnly || !g.affords(h, leg):
			case !g.fitsCap(h, leg):
				why = h.full
			case h.carried >= maxCarriedPerDay:
				why = fmt.Errorf("%s has paid for %d transactions today, which is the most that an account does", h.Name, h.carried)
			default:
				return h.Account, nil
			}
		}
	}
	return accounts.Account{}, why
}

// feesOf is the most that h would pay for the leg, and for the others that would fall to it.
func (g *gasCarrier) feesOf(h *gasHolder, leg receipts.Leg) *big.Int {
	var count uint64
	for _, other := range g.legs {
		if other.From == h.Address || h.Address != leg.From {
			count++
		}
	}
	return g.fees.For(max(count, 1) * transferGas)
}

func (g *gasCarrier) affords(h *gasHolder, leg receipts.Leg) bool {
	need := g.feesOf(h, leg)
	// Where gas is USDC it is spending, so it falls on no bystander.
	if h.Address != leg.From && (h.Paused || (g.network.GasIsUSDC() && h.Address != leg.To)) {
		return false
	}
	for _, other := range g.legs {
		if g.network.GasIsUSDC() && other.From == h.Address {
			need.Add(need, other.Amount.Wei())
		}
	}
	return h.gas.Cmp(need) >= 0
}

// fitsCap foretells [receipts.Fee.Reserve], so that nothing is signed for fees
// that it would refuse.
func (g *gasCarrier) fitsCap(h *gasHolder, leg receipts.Leg) bool {
	if !g.network.GasIsUSDC() || h.full != nil {
		return h.full == nil
	}
	var unsigned chain.Amount
	for _, other := range g.legs {
		if other.From == h.Address && other.Purpose != receipts.Sweep && !other.Live() {
			unsigned += other.Amount
		}
	}
	// What a person allows past the cap takes its payer's fee along.
	byPerson := unsigned > max(h.room, 0) || (leg.Purpose == receipts.Sweep && leg.Clearance == receipts.ByPerson)
	if h.Address == leg.From && (byPerson || leg.Live()) {
		return true
	}
	if fee := (receipts.Fee{Amount: chain.AmountOfWei(g.feesOf(h, leg))}); unsigned+fee.Amount > h.room {
		h.full = fee.Refusal(h.Account)
	}
	return h.full == nil
}

func (g *gasCarrier) findHolders(ctx context.Context) error {
	var addresses []chain.Address
	err := g.db.View(func(tx *store.Tx) error {
		now := clock.Now()
		for _, a := range g.Visible(tx) {
			log, _ := gasLogs.Get(tx, gasKey(g.network, a))
			g.holders = append(g.holders, gasHolder{Account: a, carried: log.today(now), room: a.PerDay - receipts.Spent(tx, a.Address, now)})
			addresses = append(addresses, a.Address)
		}
		return nil
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, chainPatience)
	defer cancel()
	balances, err := g.rpc(g.network).GasBalances(ctx, addresses)
	if err != nil {
		return err
	}
	for i := range g.holders {
		g.holders[i].gas = balances[i]
	}
	if g.holders = slices.DeleteFunc(g.holders, func(h gasHolder) bool { return h.gas.Sign() == 0 }); len(g.holders) > 0 {
		g.fees, err = g.rpc(g.network).Fees(ctx)
	}
	return err
}

func gasKey(network chain.Network, a accounts.Account) string {
	return network.CAIP2() + "/" + accounts.Key(a.Address)
}

func (g *gasCarrier) carry(ctx context.Context, parcels []*parcel) {
	holders, drafts := make([]accounts.Account, len(parcels)), make([]chain.Transaction, len(parcels))
	together(parcels, func(i int, p *parcel) {
		holders[i], _ = g.holderFor(ctx, p.leg()) // it has not declined, and asks nothing twice
		t := chain.Transaction{ChainID: g.network.ChainID, Fees: g.fees, To: p.Asset,
			Data: chain.TransferCall(p.Authorization(), p.PayTo, p.Amount, [65]byte(common.FromHex(p.signature())))}
		var err error
		if t.Gas, err = g.rpc(g.network).EstimateGas(ctx, holders[i].Address, t); err != nil {
			p.refuse(CodeTransactionRefused, fmt.Sprintf("A trial run of the transaction failed: %v.", nodeWord(err)))
			return
		}
		drafts[i] = t
	})

	senders := map[chain.Address]*gasSender{}
	unlock, lockErr := g.lockGas(ctx)
	defer unlock()
	for i, p := range parcels {
		if drafts[i].Gas == 0 {
			continue
		}
		if senders[holders[i].Address] == nil {
			senders[holders[i].Address] = &gasSender{Wallet: g.Wallet, network: g.network, account: holders[i], err: lockErr}
		}
		switch hash, err := senders[holders[i].Address].sendFor(ctx, p.Entry, drafts[i]); {
		case hash != chain.Hash{}:
			p.taken(hash, pooledPatience)
		case fault.Is(err, receipts.CodePerDayCap):
			p.refuse(receipts.CodePerDayCap, err.Error())
		default:
			p.refuse(CodeTransactionRefused, fmt.Sprintf("%s could not send the transaction: %v.", holders[i].Name, nodeWord(err)))
		}
		crash.Point("transfer-after-send")
	}
}
