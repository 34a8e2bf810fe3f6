package e2e

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// A history is a wallet with a swarm, and what has been seen of it so far. After
// every step it holds the ledger and the chain to the invariants.
type history struct {
	*world
	db      *store.DB
	ledger  *receipts.Ledger
	carrier *moodyCarrier
	elapsed time.Duration

	minted chain.Amount
	// births counts how often the swarm has been made.
	births int
	before moment
}

// A moment is how things stand between two steps.
type moment struct {
	accounts  map[chain.Address]accounts.Account
	balances  map[string]chain.Amount
	movements map[string]receipts.Movement
	entries   []receipts.Entry
	handed    int // signatures, to the carrier
}

func outsideSwarm(a accounts.Account) bool { return a.Swarm.Name == "" }

func newHistory(w *world) *history {
	h := &history{world: w, db: store.Open(w.home.Dir)}
	h.ledger = receipts.NewLedger(w.home.Dir, h.db)
	h.carrier = w.viaMoodyCarrier(h.recordedFirst)
	h.before = h.look()
	h.minted = h.before.balances["main"]
	return h
}

// recordedFirst checks that a signature and its leg are on disk when a carrier first sees it.
func (h *history) recordedFirst(signed facilitator.Authorization) {
	for e, err := range h.ledger.Entries(receipts.Query{Payer: chain.Address(signed.From), NewestFirst: true}) {
		if err == nil && e.Nonce == signed.Nonce {
			if m, _ := h.ledger.Movement(e.Movement); slices.ContainsFunc(m.Legs, func(l receipts.Leg) bool { return l.Receipt == e.ID }) {
				return
			}
		}
	}
	h.t.Errorf("the carrier got %+v, which is no leg on disk", signed)
}

func (h *history) look() moment {
	now := moment{accounts: map[chain.Address]accounts.Account{}, movements: map[string]receipts.Movement{}}
	for _, a := range h.storedAccounts() {
		now.accounts[a.Address] = a
	}
	for m, err := range h.ledger.Movements("") {
		must(h.t, err)
		now.movements[m.ID] = m
	}
	for e, err := range h.ledger.Entries(receipts.Query{}) {
		must(h.t, err)
		now.entries = append(now.entries, e)
	}
	now.balances, now.handed = h.onChain(), h.carrier.handed()
	return now
}

// check follows a step. The result is nil unless that was a command.
func (h *history) check(step string, r *result) {
	h.t.Helper()
	h.carrier.drain()
	now := h.look()
	h.moneyIsConserved(now)
	h.legsSettleOnce(now)
	h.moneyStaysHome(now)
	h.capsHold(now)
	h.legsNeverChange(now)
	h.accountsHaveOneOpenMovement(now)
	h.onlyEmptyAccountsLeave(now)
	h.setupFundsOnce(now)
	h.sweepsLeaveTheCeiling(now)
	if strings.Contains(step, "--cancel") {
		h.cancelSendsNothing(now, r)
	}
	h.before = now
}

func (h *history) settled(e receipts.Entry) bool {
	_, settled := h.Chain.Settled(common.Address(e.Payer), e.Nonce)
	return settled
}

func (h *history) moneyIsConserved(now moment) {
	total, err := h.Chain.Balance(h.Seller("/weather").PayTo)
	must(h.t, err)
	for _, held := range now.balances {
		total += held
	}
	equal(h.t, "the accounts and the seller together", total, h.minted)
}

// legsSettleOnce also checks that a leg is signed anew only when the chain will
// never take the last signature.
func (h *history) legsSettleOnce(now moment) {
	latest := map[string]receipts.Entry{}
	for _, e := range now.entries {
		leg := fmt.Sprint(e.Movement, e.Payer, e.PayTo)
		if old, again := latest[leg]; again && e.Movement != "" && (h.settled(old) || h.Chain.Now().Before(old.Expiry())) {
			h.t.Fatalf("%s was signed while %s could be spent, or was", e.ID, old.ID)
		}
		if latest[leg] = e; e.Kind == receipts.Transfer && e.State != receipts.Open && h.settled(e) != (e.State == receipts.Paid) {
			h.t.Fatalf("%s is %s, and the chain disagrees", e.ID, e.State)
		}
	}
}

// moneyStaysHome also checks that the ledger has all that the chain shows leaving.
func (h *history) moneyStaysHome(now moment) {
	for _, a := range now.accounts {
		for _, sent := range h.Chain.TransfersFrom(common.Address(a.Address)) {
			i := slices.IndexFunc(now.entries, func(e receipts.Entry) bool { return e.Nonce == sent.Nonce && e.Amount == sent.Amount })
			if i < 0 {
				h.t.Fatalf("%+v is in no receipt", sent)
			}
			e, to := now.entries[i], now.accounts[chain.Address(sent.To)].Name
			home := "s-treasury"
			if a.Name == home {
				home = "main"
			}
			if e.Kind == receipts.Transfer && (to == "" || (len(e.Charges) == 0 && to != home)) {
				h.t.Fatalf("%s sent %s to %s, charged to %v", a.Name, sent.Amount, sent.To, e.Charges)
			}
		}
	}
}

// capsHold counts by the chain: all that it has taken, or still could.
func (h *history) capsHold(now moment) {
	exposed, counted := map[string]chain.Amount{}, map[string]chain.Amount{}
	for _, e := range now.entries {
		if m := now.movements[e.Movement]; slices.ContainsFunc(m.Legs, func(l receipts.Leg) bool { return l.From == e.Payer && l.Purpose == receipts.Sweep }) {
			continue
		}
		payer, day := now.accounts[e.Payer], fmt.Sprint(clock.Day(e.Time), e.Payer)
		if h.settled(e) || h.Chain.Now().Before(e.Expiry()) {
			exposed[day] += e.Amount
		}
		if e.State != receipts.Expired {
			counted[day] += e.Amount
		}
		// Only this step's entries are judged, as a treasury's caps drop when it is dissolved.
		if was := h.before.accounts[e.Payer]; was.IsTreasury() {
			payer = was
		}
		fresh := !slices.ContainsFunc(h.before.entries, func(old receipts.Entry) bool { return old.ID == e.ID })
		if fresh && (e.Amount > payer.PerCall || exposed[day] > payer.PerDay) {
			h.t.Fatalf("%s takes %s to %s today, past its caps", e.Amount, payer.Name, exposed[day])
		}
	}
	must(h.t, h.db.View(func(tx *store.Tx) error {
		for _, e := range now.entries {
			day := fmt.Sprint(clock.Day(e.Time), e.Payer)
			if spent := receipts.Spent(tx, e.Payer, e.Time); spent != counted[day] || spent < exposed[day] {
				return fmt.Errorf("%s counts %s, has %s unexpired and %s exposed", e.Payer, spent, counted[day], exposed[day])
			}
		}
		return nil
	}))
}

func (h *history) legsNeverChange(now moment) {
	for id, m := range h.before.movements {
		equal(h.t, "the legs of "+id, len(now.movements[id].Legs), len(m.Legs))
		for i, was := range m.Legs {
			is := now.movements[id].Legs[i]
			if is.From != was.From || is.To != was.To || is.Amount != was.Amount || (!was.Open() && (is.Sent() != was.Sent() || is.Closed != was.Closed || is.Receipt != was.Receipt)) {
				h.t.Fatalf("a leg of %s was %+v, and is %+v", id, was, is)
			}
		}
	}
}

func (h *history) accountsHaveOneOpenMovement(now moment) {
	busy := map[chain.Address]string{}
	for id, m := range now.movements {
		for _, leg := range m.Legs {
			if other := busy[leg.From]; m.Open() && other != "" && other != id {
				h.t.Fatalf("%s pays in both %s and %s", leg.From, other, id)
			} else if m.Open() {
				busy[leg.From] = id
			}
		}
	}
}

func (h *history) onlyEmptyAccountsLeave(now moment) {
	for address, was := range h.before.accounts {
		is, kept := now.accounts[address]
		open := slices.ContainsFunc(now.entries, func(e receipts.Entry) bool {
			return e.State == receipts.Open && (e.Payer == address || e.PayTo == address)
		})
		if !kept || (outsideSwarm(is) && !outsideSwarm(was) && (now.balances[is.Name] > 0 || open)) {
			h.t.Fatalf("%s is gone with %s (kept: %t, open entries: %t)", was.Name, now.balances[was.Name], kept, open)
		}
	}
}

func (h *history) setupFundsOnce(now moment) {
	for address, a := range now.accounts {
		if a.IsTreasury() && !h.before.accounts[address].IsTreasury() {
			h.births++
		}
	}
	fundings := 0
	for _, sent := range h.Chain.TransfersFrom(h.home.Address) {
		if sent.Amount == setupAmount {
			fundings++
		}
	}
	if fundings > h.births {
		h.t.Fatalf("%d swarms were funded %d times", h.births, fundings)
	}
}

func (h *history) sweepsLeaveTheCeiling(now moment) {
	for id, m := range now.movements {
		if _, old := h.before.movements[id]; !old && m.Reason == wallet.ReasonCeiling {
			a := now.accounts[m.Legs[0].From]
			h.t.Log("a ceiling sweep of", a.Name)
			if keeps, _ := a.Keeps(); h.before.balances[a.Name]-m.Legs[0].Amount < keeps {
				h.t.Fatalf("a sweep of %s from %s leaves %s under its ceiling", m.Legs[0].Amount, h.before.balances[a.Name], a.Name)
			}
		}
	}
}

func (h *history) cancelSendsNothing(now moment, r *result) {
	equal(h.t, "signatures made", len(now.entries), len(h.before.entries))
	equal(h.t, "signatures handed over", now.handed, h.before.handed)
	closures := func(m receipts.Movement) (closed []receipts.Failure) {
		for _, leg := range m.Legs {
			closed = append(closed, leg.Closed)
		}
		return closed
	}
	for id, m := range now.movements {
		if r.exit > 0 && m.Reason != wallet.ReasonCeiling && !reflect.DeepEqual(closures(m), closures(h.before.movements[id])) {
			r.fatalf("it was refused, and changed %s", id)
		}
	}
}
