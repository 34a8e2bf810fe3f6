//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/bighome"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/token"
)

const (
	// repeats is how often a round runs an errand that is judged by a ratio of two short times.
	repeats  = 5
	patience = 30 * time.Second
)

var small = bighome.Size{Receipts: 20, Services: 2, Over: time.Hour}

// A way is one of the ways in which vapi is reached.
type way struct {
	name    string
	errands []errand
	run     func(*site, context.Context, errand) (float64, error)
}

var ways = []way{
	{"Command", commands, (*site).overCLI},
	{"Spawn to `tools/list`", []errand{{line: "mcp", ratio: 1.5}}, (*site).startServer},
	{"Tool on stdio", tools, (*site).overStdio},
	{"Tool over HTTP", slices.DeleteFunc(slices.Clone(tools), func(e errand) bool { return strings.HasPrefix(e.line, "wallet.use") }), (*site).overHTTP},
	{"Paying proxy", []errand{{line: "/pay/$SELLER", ratio: 1.5}}, (*site).overProxy},
}

func compareHomes(ctx context.Context, o options) error {
	box, err := sandbox.Start()
	if err != nil {
		return err
	}
	defer box.Close()
	s, err := startSeller(chain.Network{ChainID: evm.ChainID, USDC: chain.Address(evm.USDC), DomainName: token.Name, DomainVersion: token.Version})
	if err != nil {
		return err
	}
	defer s.Close()
	var sites [2]*site
	for i, size := range []bighome.Size{small, o.large} {
		note("making a home with %d receipts", size.Receipts)
		sites[i] = &site{box: box, seller: s}
		defer sites[i].close()
		if err := sites[i].open(ctx, o.vapi, filepath.Join(o.scratch, fmt.Sprint("home-", i)), size); err != nil {
			return err
		}
	}
	var failures error
	for i, w := range ways {
		w.errands = slices.DeleteFunc(slices.Clone(w.errands), func(e errand) bool { return !o.wants(e.line) })
		failures = errors.Join(failures, w.compare(ctx, sites, o.rounds, i))
	}
	if o.wants("receipts export") {
		failures = errors.Join(failures, sites[1].exportWhilePaying(ctx))
	}
	return errors.Join(failures, s.check())
}

// compare prints a table of w's errands, which take turns on the two homes.
// One that fails is reported, and does not stop the others.
func (w way) compare(ctx context.Context, sites [2]*site, rounds, serial int) error {
	results := make([]struct {
		took  [2][]float64
		trips int
		err   error
	}, len(w.errands))
	for round := range rounds {
		for i, e := range w.errands {
			r, count := &results[i], len(sites)
			if e.ratio > 0 {
				count *= repeats
			}
			for turn := 0; turn < count && r.err == nil; turn++ {
				which, expanded := (round+turn)%len(sites), e
				s := sites[which]
				expanded.line = s.expand(e.line, fmt.Sprintf("n%d%d", serial, round))
				before := s.box.Chain.RPCRequests()
				bounded, cancel := context.WithTimeout(ctx, patience)
				took, err := w.run(s, bounded, expanded)
				cancel()
				r.took[which], r.err = append(r.took[which], took), err
				if which == 1 {
					r.trips = s.box.Chain.RPCRequests() - before
				}
			}
		}
	}

	var failures error
	rows := [][]string{{w.name, "Small, ms", "Large, ms", "Ratio", "RPC trips", "Target"}}
	for i, e := range w.errands {
		r := results[i]
		if r.err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", e.line, r.err))
			continue
		}
		onSmall, onLarge := median(r.took[0]), median(r.took[1])
		var target string
		switch slowest := slices.Max(r.took[1]); {
		case e.ratio > 0:
			target = times(e.ratio) + ": " + verdict(onLarge <= e.ratio*onSmall)
		case e.limit > 0:
			target = fmt.Sprintf("%s ms: %s (slowest %s)", figure(e.limit), verdict(slowest < e.limit), figure(slowest))
		}
		rows = append(rows, []string{"`" + e.line + "`", figure(onSmall), figure(onLarge), times(onLarge / onSmall), fmt.Sprint(r.trips), target})
	}
	if len(rows) > 1 {
		printTable(rows)
	}
	return failures
}

// A lineCounter is where an export goes.
type lineCounter struct{ lines int }

func (c *lineCounter) Write(p []byte) (int, error) {
	c.lines += bytes.Count(p, []byte("\n"))
	return len(p), nil
}

// exportWhilePaying exports every receipt while another process pays a hundred
// times a second. The memory that it reports holds the heap, and the stacks too.
func (s *site) exportWhilePaying(ctx context.Context) error {
	const mostMiB = 50
	rows := [][]string{{"Export", "Lines", "Seconds", "Payments meanwhile", "Their p50, ms", "Their p99, ms", "Peak heap, MiB", "Target"}}
	for _, format := range []string{"csv", "json"} {
		export, out := s.agent(ctx, "receipts", "export", "--all-wallets", "--format", format), new(lineCounter)
		export.Stdout = out
		start := time.Now()
		if err := export.Start(); err != nil {
			return err
		}
		done := make(chan error, 1)
		go func() { done <- export.Wait() }()
		var peak float64
		var waits []float64
		for ; len(done) == 0 || len(waits) == 0; time.Sleep(10 * time.Millisecond) {
			wait, err := s.stdio.call("call.pay", s.expand(`{"url":"$SELLER"}`, ""))
			if err != nil {
				return errors.Join(err, export.Process.Kill())
			}
			held, _ := memory(export.Process.Pid, "RssAnon") // it may just have ended
			peak, waits = max(peak, held), append(waits, wait)
		}
		if err := <-done; err != nil {
			return fmt.Errorf("%s: %w", export, err)
		}
		rows = append(rows, []string{format, fmt.Sprint(out.lines), figure(time.Since(start).Seconds()), fmt.Sprint(len(waits)),
			figure(median(waits)), figure(quantile(waits, 0.99)), figure(peak), fmt.Sprintf("%d MiB: %s", mostMiB, verdict(peak < mostMiB))})
	}
	printTable(rows)
	return nil
}
