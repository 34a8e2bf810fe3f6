//go:build linux

// Bench times vapi. From the repository's root:
//
//	go run ./bench peers   side by side with @x402/fetch and agentcash
//	go run ./bench homes   each command and tool, on a small home and a large one
//
// Both print Markdown tables. Everything runs on loopback, with throwaway keys.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/vapi/vapi/internal/sandbox/bighome"
)

const peersDir = "bench/peers"

type options struct {
	mode     string
	vapi     string
	rounds   int
	only     string
	large    bighome.Size
	prepared bool
	scratch  string
}

func (o options) wants(name string) bool { return strings.Contains(name, o.only) }

var modes = map[string]func(context.Context, options) error{"peers": comparePeers, "homes": compareHomes}

func main() {
	o := options{large: bighome.Large}
	flag.StringVar(&o.vapi, "vapi", "", "time this `program`, and do not build one")
	flag.IntVar(&o.rounds, "rounds", 5, "how often to take each measure")
	flag.StringVar(&o.only, "only", "", "time only the wallets, commands or tools whose names hold this `text`")
	flag.IntVar(&o.large.Receipts, "receipts", o.large.Receipts, "how many receipts the large home has")
	flag.BoolVar(&o.prepared, "here", false, "with -vapi: install nothing, and make no network namespace")
	flag.Parse()
	if o.mode = flag.Arg(0); modes[o.mode] == nil || flag.NArg() > 1 || o.rounds < 1 {
		fmt.Fprintln(os.Stderr, "usage: go run ./bench [flags] peers|homes")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(o); err != nil {
		note("%v", err)
		os.Exit(1)
	}
}

func run(o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if o.scratch, err = os.MkdirTemp("", "vapi-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(o.scratch)
	if err := requireDisk(o.scratch); err != nil {
		return err
	}
	if !o.prepared {
		if err := o.prepare(ctx); err != nil {
			return err
		}
		err := runIsolated(ctx, append([]string{"-here", "-vapi", o.vapi}, os.Args[1:]...))
		if !errors.Is(err, errNoNamespace) {
			return err
		}
		note("%v", err)
	}
	if err := raiseLoopback(); err != nil {
		return err
	}
	fmt.Printf("%d cores of %s, %s. Load average at the start: %s.\n\n", runtime.NumCPU(), processor(), runtime.Version(), loadAverage())
	if err := modes[o.mode](ctx, o); err != nil {
		return err
	}
	fmt.Printf("Load average at the end: %s.\n", loadAverage())
	return nil
}

// prepare does all that may need the network.
func (o *options) prepare(ctx context.Context) error {
	var steps []*exec.Cmd
	if o.vapi == "" {
		o.vapi = filepath.Join(o.scratch, "vapi")
		steps = append(steps, exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", o.vapi, "./cmd/vapi"))
	}
	if _, err := os.Stat(filepath.Join(peersDir, "node_modules")); err != nil && o.mode == "peers" {
		steps = append(steps, exec.CommandContext(ctx, "npm", "ci", "--prefix", peersDir, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"))
	}
	for _, step := range steps {
		step.Env, step.Stdout, step.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr, os.Stderr
		if err := step.Run(); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	return nil
}

func note(format string, args ...any) { fmt.Fprintf(os.Stderr, "bench: "+format+"\n", args...) }

func loadAverage() string {
	text, _ := os.ReadFile("/proc/loadavg")
	lastMinute, _, _ := strings.Cut(string(text), " ")
	return lastMinute
}

func processor() string { return procField("/proc/cpuinfo", "model name") }
