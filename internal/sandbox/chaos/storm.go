package main

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/sandbox"
)

const (
	// lunch lets every open signature expire, and is well within the hour for
	// which a repeat is guarded.
	lunch = 15 * time.Minute
	// mostCallers wait on the servers at once.
	mostCallers = 128
)

// A storm is one run.
type storm struct {
	plan
	*sandbox.Sandbox
	dir    string
	home   *sandbox.Home
	points []string
	market market
	book   *book
	counts counts

	addresses map[string]common.Address // by account name
	secrets   map[string]string         // by token name
	crew      crewList
	fleet     fleet

	serial, killed atomic.Int64
	calm           atomic.Bool // no more faults, for setting up and judging
	// skew is how far both clocks are ahead. It changes only while no vapi runs.
	skew time.Duration
	// quota is what the run must have come to by the end of this shift.
	quota struct{ payments, kills int64 }
}

// unleash makes a run in dir. One that ends early is still judged.
func unleash(ctx context.Context, p plan, dir string) (*report, error) {
	root, err := moduleRoot(ctx)
	if err != nil {
		return nil, err
	}
	s := &storm{plan: p, dir: dir, book: newBook(), home: &sandbox.Home{Dir: filepath.Join(dir, "home"), Password: "a password for chaos"}}
	if s.points, err = crashPoints(root); err != nil {
		return nil, err
	}
	if s.home.Program, err = build(ctx, root, dir, p.without); err != nil {
		return nil, err
	}
	if s.Sandbox, err = sandbox.Start(); err != nil {
		return nil, err
	}
	defer s.Close()
	s.calm.Store(true)
	if err := s.furnish(ctx); err != nil {
		return nil, err
	}

	started := time.Now()
	working, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	s.calm.Store(false)
	for day := 0; day < p.days && working.Err() == nil && err == nil; day++ {
		err = s.day(working, day)
		fmt.Fprintf(p.progress, "day %d: %d payments, %d kills, %s\n", day+1, s.market.sold.Load(), s.killed.Load(), time.Since(started).Round(time.Second))
	}
	if err != nil {
		return nil, err
	}
	ended := working.Err()
	s.calm.Store(true)
	r, err := s.judge(context.WithoutCancel(ctx))
	if err != nil {
		return nil, err
	}
	if r.took = time.Since(started); ended != nil {
		return r, fmt.Errorf("the run ended early: %w", ended)
	}
	return r, nil
}

// day runs two shifts. At lunch the sellers cash half of the signatures that
// they are sitting on and let the rest expire. At night they cash them all.
func (s *storm) day(ctx context.Context, day int) error {
	now := s.Chain.Now()
	if err := s.advance(now.Truncate(24 * time.Hour).Add(25 * time.Hour).Sub(now)); err != nil {
		return err
	}
	s.shift(ctx, 2*day, s.book.named(s.perShift(s.payments/50, 8)))
	s.cash(ctx, 2)
	if err := s.advance(lunch); err != nil {
		return err
	}
	s.shift(ctx, 2*day+1, s.book.takeUnserved())
	s.cash(ctx, 1)
	s.book.takeUnserved() // tomorrow only a request id makes them repeats
	s.book.closeDay(clock.Day(s.Chain.Now()), s.Chain.Transfers())
	return nil
}

func (s *storm) advance(d time.Duration) error {
	s.skew += d
	return s.Chain.AdvanceTime(d)
}

// perShift divides a total for the run, and gives at least least.
func (s *storm) perShift(total, least int) int { return max(total/(2*s.days), least) }

// shift works until its quota is met, and leaves no process running. The old
// purchases are asked for again among the new.
func (s *storm) shift(ctx context.Context, n int, old []*purchase) {
	share := func(total int) int64 { return int64(total * (n + 1) / (2 * s.days)) }
	s.quota.payments, s.quota.kills = share(s.payments), share(s.kills)
	defer s.fleet.stop()

	var wg sync.WaitGroup
	repeats := make(chan *purchase, len(old))
	for _, p := range old {
		repeats <- p
	}
	close(repeats)
	for range min(s.perShift(s.payments/10, 8), mostCallers) {
		wg.Go(func() {
			for p := range repeats {
				s.pursue(ctx, p)
			}
			for ctx.Err() == nil && s.market.sold.Load() < s.quota.payments {
				s.shop(ctx, false)
			}
		})
	}
	for range 3 {
		wg.Go(func() {
			for s.shop(ctx, true); ctx.Err() == nil && s.killed.Load() < s.quota.kills; {
				s.shop(ctx, true)
			}
		})
	}
	for _, errand := range []struct {
		times int
		run   func(context.Context)
	}{
		{s.perShift(s.kills/6, 2), s.send}, {s.perShift(s.kills/6, 2), s.send},
		{s.perShift(s.kills/12, 1), s.distribute},
		{s.perShift(s.kills/25, 1), s.runSwarm},
		{s.perShift(s.kills/12, 1), s.keepHouse},
	} {
		wg.Go(func() {
			for i := 0; i < errand.times && ctx.Err() == nil; i++ {
				errand.run(ctx)
			}
		})
	}
	wg.Wait()
}

// dice returns the random source of one thing, which the seed and its name fix.
func (s *storm) dice(name ...any) *rand.Rand {
	h := fnv.New64a()
	fmt.Fprintln(h, name...)
	return rand.New(rand.NewPCG(s.seed, h.Sum64()))
}

func pick[T any](dice *rand.Rand, of ...T) T { return of[dice.IntN(len(of))] }

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// counts tallies what happened, by heading and name.
type counts struct {
	mu sync.Mutex
	of map[string]map[string]int
}

// The headings.
const (
	kills    = "Kills"
	faults   = "Faults"
	served   = "Served"
	refusals = "Errors met"
)

func (c *counts) add(heading, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.of == nil {
		c.of = map[string]map[string]int{}
	}
	if c.of[heading] == nil {
		c.of[heading] = map[string]int{}
	}
	c.of[heading][name]++
}

func (c *counts) get(heading, name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.of[heading][name]
}
