package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/sandbox/evm"

	// vapi is built at run time, so only this import makes a change to it void
	// a cached test result.
	_ "github.com/vapi/vapi/cmd"
)

func TestShortStorm(t *testing.T) {
	t.Parallel()
	r, err := unleash(t.Context(), plan{seed: 1, payments: 400, kills: 24, days: 1, faults: 0.15, timeout: 8 * time.Minute, progress: io.Discard}, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	r.print(&text)
	if len(r.breaches) > 0 {
		t.Fatal(text.String())
	}
	for _, way := range []string{"vapi pay", "vapi mcp", "serve /pay", "serve /mcp", "send", "distribute", "swarm run"} {
		if r.counts[served][way] == 0 {
			t.Errorf("nothing was served by %s", way)
		}
	}
	if r.payments < 400 || r.kills() < 24 || r.counts[refusals]["per_day_cap_exceeded"]+r.counts[refusals]["budget_exceeded"] == 0 {
		t.Error("the storm was too mild to show anything")
	}
	if t.Failed() {
		t.Log(text.String())
	}
}

func TestEveryCutStillFitsTheSource(t *testing.T) {
	t.Parallel()
	root, err := moduleRoot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for name := range safeguards {
		if _, err := writeOverlay(root, t.TempDir(), name); err != nil {
			t.Error(err)
		}
	}
}

func TestTheJudgeIsNeitherBlindNorUnfair(t *testing.T) {
	t.Parallel()
	payer, shop := common.Address{1}, common.Address{2}
	for name, c := range map[string]struct {
		purchase
		paid int
		edit func(*evidence)
		want promise
	}{
		"one caller, paid once":      {purchase: purchase{callers: 1}, paid: 1},
		"one caller, paid twice":     {purchase: purchase{callers: 1}, paid: 2, want: paidTwice},
		"two callers, paid twice":    {purchase: purchase{callers: 2}, paid: 2},
		"one request id, paid twice": {purchase: purchase{callers: 2, requestID: "a"}, paid: 2, want: paidTwice},
		"the cap to the cent":        {purchase: purchase{callers: 3}, paid: 3},
		"past the cap":               {purchase: purchase{callers: 4}, paid: 4, want: overspent},
		"the cap on each of two days": {purchase: purchase{callers: 6}, paid: 6,
			edit: func(e *evidence) { e.days = []day{{"first", 3}, {"second", 6}} }},
		"past a token's budget": {purchase: purchase{callers: 2, buyer: buyer{token: "narrow"}}, paid: 2, want: overspent},
		"past the maximum":      {purchase: purchase{callers: 1, most: price - 1}, paid: 1, want: overspent},
		"nobody asked":          {purchase: purchase{callers: 1}, paid: 1, want: overspent, edit: func(e *evidence) { clear(e.signed) }},
		"no receipt":            {purchase: purchase{callers: 1}, paid: 1, want: lost, edit: func(e *evidence) { clear(e.ledger) }},
		"written off as expired": {purchase: purchase{callers: 1}, paid: 1, want: lost, edit: func(e *evidence) {
			r := e.ledger[common.Hash{}]
			r.State = "expired"
			e.ledger[common.Hash{}] = r
		}},
		"a signature with no receipt": {want: lost, edit: func(e *evidence) { e.signed[common.Hash{9}] = "tide" }},
	} {
		e := evidence{book: newBook(), signed: map[common.Hash]string{}, ledger: map[common.Hash]row{},
			names: map[common.Address]string{payer: "main"}, caps: map[string]caps{"main": {price, 3 * price}}, budgets: (&storm{plan: plan{days: 1}}).tokenBudgets()}
		c.name, c.account = "tide", "main"
		e.open(&c.purchase)
		for i := range c.paid {
			nonce, receipt := common.Hash{byte(i)}, row{State: "open", Payer: payer}
			receipt.Quote.PayTo, receipt.Quote.AmountAtomic = shop, price
			e.transfers = append(e.transfers, evm.Transfer{From: payer, To: shop, Amount: price, Nonce: nonce})
			e.signed[nonce], e.ledger[nonce] = "tide", receipt
		}
		if e.closeDay("today", e.transfers); c.edit != nil {
			c.edit(&e)
		}
		if found := e.weigh().breaches; c.want == "" && len(found) > 0 || c.want != "" && (len(found) != 1 || found[c.want] == nil) {
			t.Errorf("%s: got %q, want %q", name, found, c.want)
		}
	}
}
