//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vapi/vapi/chain"
)

// What one round asks of each wallet. The warm-up lets Node.js compile its hot code.
const (
	coldStarts = 3
	warmUp     = 1000
	oneAtATime = 2000
	atOnce     = 32
	underLoad  = 3 * time.Second
)

// A measure is a row of the table. Its target is how many times better than
// the best peer vapi should be.
type measure struct {
	name           string
	target         float64
	higherIsBetter bool
}

var (
	coldPayment  = measure{name: "One payment from a cold start, ms", target: 20}
	startUp      = measure{name: "Spawn to `tools/list`, ms", target: 20}
	throughput   = measure{name: "Payments a second over MCP, 32 at once", target: 4, higherIsBetter: true}
	warmMedian   = measure{name: "Warm payment, p50, ms", target: 1}
	warmTail     = measure{name: "Warm payment, p99, ms", target: 2}
	coldMemory   = measure{name: "Peak memory, cold, MiB", target: 4}
	loadedMemory = measure{name: "Peak memory after load, MiB", target: 4}

	// Above, the program's pages count once, as they are in memory once. Here
	// they count in vapi and again in its session holder.
	coldSum   = measure{name: "The same, cold, counting vapi's program twice", target: 4}
	loadedSum = measure{name: "The same after load, counting it twice", target: 4}
)

func comparePeers(ctx context.Context, o options) error {
	base, _ := chain.Known().Find("base") // the only EVM network on which both peers pay
	s, err := startSeller(base)
	if err != nil {
		return err
	}
	defer s.Close()
	vapi, err := newVapi(ctx, o)
	if err != nil {
		return err
	}
	defer vapi.home.lock()
	peers, err := newPeers(ctx, o)
	if err != nil {
		return err
	}
	peers = slices.DeleteFunc(peers, func(p *contender) bool { return !o.wants(p.name) })

	all := append([]*contender{vapi}, peers...)
	for round := range o.rounds {
		note("round %d of %d", round+1, o.rounds)
		for i := range all {
			c := all[(round+i)%len(all)]
			if err := c.round(ctx, s); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	printComparison(vapi, peers)
	return nil
}

func (c *contender) round(ctx context.Context, s *seller) error {
	if c.home != nil { // a new holder has a new peak
		if err := c.home.setUp(ctx, "vault unlock"); err != nil {
			return err
		}
	}
	if err := c.cold(s); err != nil {
		return err
	}
	if err := c.warm(s); err != nil {
		return err
	}
	return s.check()
}

func (c *contender) cold(s *seller) error {
	peak, err := peakMemory(c.pay(s.order())) // which also brings its files into the page cache
	if err != nil {
		return err
	}
	for range coldStarts {
		took, _, err := timed(c.pay(s.order()))
		if err != nil {
			return err
		}
		session, err := connect(c.server())
		if err != nil {
			return err
		}
		session.close()
		c.record(coldPayment, took)
		c.record(startUp, session.startUp)
	}
	return c.recordMemory(coldMemory, coldSum, peak)
}

func (c *contender) warm(s *seller) error {
	session, err := connect(c.server())
	if err != nil {
		return err
	}
	defer session.close()
	order := func() string { return `{"url":"` + s.order() + `"}` }

	waits := make([]float64, warmUp+oneAtATime)
	for i := range waits {
		if waits[i], err = session.call(c.tool, order()); err != nil {
			return err
		}
	}
	c.record(warmMedian, median(waits[warmUp:]))
	c.record(warmTail, quantile(waits[warmUp:], 0.99))

	start, paid := time.Now(), 0
	for sent := 0; sent == 0 || paid < sent; paid++ {
		for ; sent-paid < atOnce && time.Since(start) < underLoad; sent++ {
			session.send(c.tool, order())
		}
		if _, err := session.receive(); err != nil {
			return err
		}
	}
	c.record(throughput, float64(paid)/time.Since(start).Seconds())

	peak, err := memory(session.server.Process.Pid, "VmHWM")
	if err != nil {
		return err
	}
	return c.recordMemory(loadedMemory, loadedSum, peak)
}

func (c *contender) record(m measure, figure float64) {
	if c.figures == nil {
		c.figures = map[measure][]float64{}
	}
	c.figures[m] = append(c.figures[m], figure)
}

// recordMemory adds the session holder's peak to that of the process that paid.
func (c *contender) recordMemory(once, twice measure, peak float64) (err error) {
	var held, program float64
	if c.home != nil {
		held, program, err = c.home.holderMemory()
	}
	c.record(once, peak+held-program)
	c.record(twice, peak+held)
	return err
}

func printComparison(vapi *contender, peers []*contender) {
	header := []string{"Median (range)", vapi.name}
	for _, p := range peers {
		header = append(header, p.name)
	}
	rows := [][]string{append(header, "Lead", "Target", "")}
	for _, m := range []measure{coldPayment, startUp, throughput, warmMedian, warmTail, coldMemory, loadedMemory, coldSum, loadedSum} {
		row, leads := []string{m.name, spread(vapi.figures[m])}, []float64{}
		for _, p := range peers {
			lead := median(p.figures[m]) / median(vapi.figures[m])
			if m.higherIsBetter {
				lead = 1 / lead
			}
			row, leads = append(row, spread(p.figures[m])), append(leads, lead)
		}
		if len(leads) > 0 {
			lead := slices.Min(leads)
			row = append(row, times(lead), times(m.target), verdict(lead >= m.target))
		}
		rows = append(rows, row)
	}
	printTable(rows)
}
