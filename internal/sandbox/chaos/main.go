// Command chaos tries to break vapi's three promises. It runs many vapi
// processes on one home against faulty sellers, carriers and RPC, kills them,
// and then judges from the chain and the sellers' own records.
//
//	go run ./internal/sandbox/chaos -payments 100000 -kills 1000 -days 20
//	go run ./internal/sandbox/chaos -without reservation
//
// It exits 1 if a promise was broken, and 2 if the run could not be made.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"
)

// A plan sizes a run. The seed fixes what each caller asks for and which fault
// it meets; the order of events is the operating system's.
type plan struct {
	seed            uint64
	payments, kills int
	days            int
	faults          float64
	timeout         time.Duration
	without         string
	progress        io.Writer
}

func main() {
	p := plan{progress: os.Stderr}
	flag.Uint64Var(&p.seed, "seed", 1, "the seed of every choice")
	flag.IntVar(&p.payments, "payments", 2000, "go on until the chain shows this many payments")
	flag.IntVar(&p.kills, "kills", 100, "and until this many processes have been killed")
	flag.IntVar(&p.days, "days", 2, "spread them over this many UTC days")
	flag.Float64Var(&p.faults, "faults", 0.05, "the share of sales and RPC requests that go wrong")
	flag.DurationVar(&p.timeout, "timeout", 30*time.Minute, "stop early after this long")
	flag.StringVar(&p.without, "without", "", "build vapi without one of: "+strings.Join(slices.Sorted(maps.Keys(safeguards)), ", "))
	flag.Parse()
	if flag.NArg() > 0 || min(p.payments, p.days) < 1 || p.kills < 0 {
		flag.Usage()
		os.Exit(2)
	}
	os.Exit(run(p))
}

func run(p plan) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "vapi-chaos")
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		return 2
	}
	r, err := unleash(ctx, p, dir)
	if r != nil {
		r.print(os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
	}
	broken := r != nil && len(r.breaches) > 0
	if broken && p.without == "" {
		fmt.Println("The home is kept in", dir)
	} else {
		_ = os.RemoveAll(dir)
	}
	switch {
	case broken:
		return 1
	case err != nil:
		return 2
	}
	return 0
}
