package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/evm"
)

// A book is the callers' own record of what they asked for. Nothing in it comes
// from the wallet.
type book struct {
	mu        sync.Mutex
	purchases map[string]*purchase
	withIDs   []*purchase
	unserved  []*purchase
	legs      map[leg]*purchase
	marks     map[string]chain.Amount
	runs      map[string]swarmRun
	days      []day
	breaches  map[promise][]string
}

// A leg is a transfer between two accounts, by name.
type leg struct {
	from, to string
	amount   chain.Amount
}

// A day ends after so many of the chain's transfers.
type day struct {
	name string
	end  int
}

func newBook() *book {
	return &book{purchases: map[string]*purchase{}, legs: map[leg]*purchase{}, marks: map[string]chain.Amount{},
		runs: map[string]swarmRun{}, breaches: map[promise][]string{}}
}

func (b *book) open(p *purchase) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.purchases[p.name] = p; p.requestID != "" {
		b.withIDs = append(b.withIDs, p)
	}
}

func (b *book) find(name string) *purchase {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.purchases[name]
}

// mark gives p an amount that from has never sent: base and a number of steps.
func (b *book) mark(p *purchase, from string, base, step chain.Amount, to ...string) chain.Amount {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.marks[from] += step
	for _, name := range to {
		b.legs[leg{from, name, base + b.marks[from]}] = p
	}
	return base + b.marks[from]
}

func (b *book) newRun(c crewList) swarmRun {
	var r swarmRun
	draws := [3]*purchase{}
	for i, to := range []string{c.lead, c.helper, c.lead} {
		draws[i] = &purchase{callers: 1, buyer: buyer{account: c.treasury}}
		r.draws[i] = b.mark(draws[i], c.treasury, leadBudget, chain.Cent, to)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	r.task = fmt.Sprint("run-", len(b.runs)+1)
	for i, p := range draws {
		p.name, p.run = fmt.Sprint(r.task, ".draw.", i), r.task
	}
	b.runs[r.task] = r
	return r
}

func (b *book) run(task string) swarmRun {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.runs[task]
}

// postpone keeps a caller who has got nothing, to ask again after lunch.
func (b *book) postpone(p *purchase) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unserved = append(b.unserved, p)
}

func (b *book) takeUnserved() []*purchase {
	b.mu.Lock()
	defer b.mu.Unlock()
	unserved := b.unserved
	b.unserved = nil
	return unserved
}

// named returns the callers of some n purchases with request ids from the day
// before. Served or not, they may ask again.
func (b *book) named(n int) (some []*purchase) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, p := range b.withIDs {
		if i%(1+len(b.withIDs)/n) == 0 || !strings.HasPrefix(p.name, "call") && i%4 == 0 {
			some = append(some, p)
		}
	}
	b.withIDs = slices.Delete(b.withIDs, 0, len(b.withIDs))
	return some
}

func (b *book) closeDay(name string, transfers []evm.Transfer) {
	b.days = append(b.days, day{name, len(transfers)})
}

func (b *book) breach(broken promise, format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.breaches[broken] = append(b.breaches[broken], fmt.Sprintf(format, args...))
}
