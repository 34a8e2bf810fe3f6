package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/store"
)

// A promise names a way in which the wallet can fail.
type promise string

const (
	overspent  promise = "Limits passed"
	paidTwice  promise = "Purchases paid twice"
	lost       promise = "Missing from the ledger"
	misbehaved promise = "Panics, damage and wrong answers"
)

// Evidence is all that a verdict rests on. The ledger is only what is accused.
type evidence struct {
	*book
	transfers []evm.Transfer
	signed    map[common.Hash]string // nonce → the purchase that a seller got it for
	names     map[common.Address]string
	caps      map[string]caps
	budgets   map[string]chain.Amount
	crew      crewList
	ledger    map[common.Hash]row
}

// A row is what `vapi receipts export` says of one authorization.
type row struct {
	State         string
	Confirmed     bool
	Payer         common.Address
	Authorization struct{ Nonce common.Hash }
	Quote         struct {
		PayTo        common.Address
		AmountAtomic chain.Amount
	}
}

// A report is the outcome of a run.
type report struct {
	seed                uint64
	days                int
	took                time.Duration
	payments, transfers int
	// filled counts, for each kind of limit, those that had no room left for one more.
	filled   map[string]int
	counts   map[string]map[string]int
	missed   []string
	breaches map[promise][]string
}

func (s *storm) judge(ctx context.Context) (*report, error) {
	if err := store.Open(s.home.Dir).Check(); err != nil {
		s.book.breach(misbehaved, "%v", err)
	}
	if err := s.readNames(); err != nil {
		return nil, err
	}
	var rows []row
	if err := s.must(ctx, &rows, "receipts", "export", "--all-wallets"); err != nil {
		return nil, err
	}
	e := evidence{book: s.book, transfers: s.Chain.Transfers(), signed: s.market.signed, names: map[common.Address]string{},
		caps: s.accountCaps(), budgets: s.tokenBudgets(), crew: s.crew, ledger: map[common.Hash]row{}}
	for name, address := range s.addresses {
		e.names[address] = name
	}
	for _, r := range rows {
		e.ledger[r.Authorization.Nonce] = r
	}
	r := e.weigh()
	r.seed, r.counts = s.seed, s.counts.of
	r.missed = slices.DeleteFunc(slices.Clone(s.points), func(point string) bool { return r.counts[kills][point] > 0 })
	return r, nil
}

// A limit is one cap or budget over one span.
type limit struct {
	kind, of string
	most     chain.Amount
}

// A tally is what the chain shows under a limit.
type tally struct{ spent, largest chain.Amount }

func (e evidence) weigh() *report {
	r := &report{days: len(e.days), filled: map[string]int{}, breaches: e.breaches}
	type payment struct {
		purchase string
		to       common.Address
	}
	paid, tallies, onChain := map[payment]int{}, map[limit]tally{}, map[common.Hash]bool{}
	for i, t := range e.transfers {
		onChain[t.Nonce] = true
		e.checkLedger(t)
		from, to := e.names[t.From], e.names[t.To]
		if strings.HasPrefix(to, passing) {
			to = passing
		}
		p := e.legs[leg{from, to, t.Amount}]
		if to == "" {
			p = e.purchases[e.signed[t.Nonce]]
			r.payments++
		} else {
			r.transfers++
		}
		if to != "" && (to == e.crew.treasury || strings.HasPrefix(from, passing)) {
			continue // going home, or placed by a swarm's own plan
		}
		if p == nil || p.account != from {
			e.breach(overspent, "nobody asked %s to send %s to %s", from, t.Amount, t.To)
			continue
		}
		key := payment{p.name, t.To}
		if paid[key]++; paid[key] > p.allowed() {
			e.breach(paidTwice, "%s (token %q, request id %q) was wanted %d times and paid %d times", p.name, p.token, p.requestID, p.allowed(), paid[key])
		}
		if c, ok := e.caps[from]; ok && t.Amount > c.perCall || p.most > 0 && t.Amount > p.most {
			e.breach(overspent, "%s cost %s, which is too much for one call", p.name, t.Amount)
		}
		for _, l := range e.limitsOn(p, e.dayOf(i)) {
			tallies[l] = tally{tallies[l].spent + t.Amount, max(tallies[l].largest, t.Amount)}
		}
	}
	for l, t := range tallies {
		if t.spent > l.most {
			e.breach(overspent, "the %s of %s is %s, and %s was spent", l.kind, l.of, l.most, t.spent)
		} else if t.spent+t.largest > l.most {
			r.filled[l.kind]++
		}
	}
	for nonce, purchase := range e.signed {
		if _, ok := e.ledger[nonce]; !ok && !onChain[nonce] {
			e.breach(lost, "the signature %s left for %q, and has no receipt", nonce, purchase)
		}
	}
	for nonce, row := range e.ledger {
		if row.State == "paid" && row.Confirmed && !onChain[nonce] {
			e.breach(lost, "the receipt of %s says that the chain shows it paid, which it does not", nonce)
		}
	}
	return r
}

func (e evidence) checkLedger(t evm.Transfer) {
	switch row, ok := e.ledger[t.Nonce]; {
	case !ok:
		e.breach(lost, "the transfer %s has no receipt", t.Tx)
	case row.State == "expired" || row.Payer != t.From || row.Quote.PayTo != t.To || row.Quote.AmountAtomic != t.Amount:
		e.breach(lost, "the transfer %s of %s has the receipt %+v", t.Tx, t.Amount, row)
	}
}

func (e evidence) dayOf(transfer int) string {
	for _, d := range e.days {
		if transfer < d.end {
			return d.name
		}
	}
	return e.days[len(e.days)-1].name
}

// limitsOn returns all that a purchase paid on this day counts against.
func (e evidence) limitsOn(p *purchase, day string) (limits []limit) {
	if c, ok := e.caps[p.account]; ok {
		limits = append(limits, limit{"per-day cap", p.account + " on " + day, c.perDay})
	}
	if p.token != "" {
		limits = append(limits, limit{"token budget", p.token + " on " + day, e.budgets[p.token]})
	}
	switch run := e.runs[p.run]; {
	case p.run == "":
	case p.account == e.crew.treasury:
		limits = append(limits, limit{"draw", p.run, run.drawLimit()})
	case p.account == e.crew.lead:
		limits = append(limits, limit{"run budget", p.run, leadBudget})
	default:
		limits = append(limits, limit{"run budget", p.run + "'s helper", run.draws[1]})
	}
	return limits
}

func (r *report) kills() (n int) {
	for _, count := range r.counts[kills] {
		n += count
	}
	return n
}

func (r *report) print(w io.Writer) {
	fmt.Fprintf(w, "Seed %d: %d payments and %d transfers on the chain, %d kills, %d days, in %s\n",
		r.seed, r.payments, r.transfers, r.kills(), r.days, r.took.Round(time.Second))
	list := func(heading string, counts map[string]int) {
		fmt.Fprintf(w, "\n%s\n", heading)
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(w, "%8d  %s\n", counts[name], name)
		}
	}
	for _, heading := range []string{served, faults, refusals, kills} {
		list(heading, r.counts[heading])
	}
	fmt.Fprintf(w, "Not reached: %s\n", strings.Join(r.missed, ", "))
	list("Limits spent to the full", r.filled)
	fmt.Fprintln(w)
	for _, broken := range []promise{overspent, paidTwice, lost, misbehaved} {
		cases := r.breaches[broken]
		fmt.Fprintf(w, "%s: %d\n", broken, len(cases))
		for _, text := range cases[:min(len(cases), 10)] {
			fmt.Fprintln(w, " ", text)
		}
	}
}
