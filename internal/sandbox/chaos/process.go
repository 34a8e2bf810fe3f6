package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// patience is how long a caller waits for anything before it gives up.
const patience = 30 * time.Second

// A fate is how a process will be killed, if it lives that long.
type fate struct {
	point string
	visit int
	// patience ends a command wherever it happens to be.
	patience time.Duration
	// stdin and env are further things to start it with.
	stdin string
	env   []string
}

// doom gives a command an even chance of living. Otherwise it dies within span,
// or at a crash point that starts with one of the prefixes. The point that has
// been reached least is the likelier.
func (s *storm) doom(dice *rand.Rand, span time.Duration, prefixes ...string) fate {
	switch dice.IntN(6) {
	case 0:
		return fate{patience: 1 + time.Duration(dice.Int64N(int64(span)))}
	case 1, 2:
		f := fate{point: s.pickPoint(dice, prefixes), visit: 1}
		if strings.HasPrefix(f.point, "store-") {
			f.visit += dice.IntN(3) // it is passed several times
		}
		return f
	}
	return fate{}
}

func (s *storm) pickPoint(dice *rand.Rand, prefixes []string) string {
	points := slices.DeleteFunc(slices.Clone(s.points), func(point string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(point, prefix) })
	})
	a, b := pick(dice, points...), pick(dice, points...)
	if s.counts.get(kills, b) < s.counts.get(kills, a) {
		return b
	}
	return a
}

// A process is a vapi that is killed when its context ends.
type process struct {
	*exec.Cmd
	ctx    context.Context
	fate   fate
	stderr bytes.Buffer
}

func (s *storm) command(ctx context.Context, f fate, args ...string) *process {
	p := &process{Cmd: s.home.Command(ctx, args...), ctx: ctx, fate: f}
	p.Env = slices.Concat(p.Env, f.env, []string{
		"DBUS_SESSION_BUS_ADDRESS=unix:path=/nonexistent",
		"VAPI_CLOCK_OFFSET=" + s.skew.String(),
		fmt.Sprintf("VAPI_CRASH_AT=%s:%d", f.point, f.visit),
	})
	p.Stderr = &p.stderr
	return p
}

// bury records how a process ended.
func (s *storm) bury(p *process) {
	if _, trace, panicked := strings.Cut(p.stderr.String(), "\ngoroutine "); panicked {
		s.book.breach(misbehaved, "vapi %v panicked: %.600s", p.Args[1:], trace)
	}
	if p.ProcessState == nil || !wasKilled(p) {
		return
	}
	s.killed.Add(1)
	if p.ctx.Err() != nil {
		s.counts.add(kills, atRandom)
	} else {
		s.counts.add(kills, p.fate.point)
	}
}

const atRandom = "at random"

// wasKilled goes by silence on Windows, where a kill looks like exit status 1.
func wasKilled(p *process) bool {
	out, _ := p.Stdout.(*bytes.Buffer)
	return !p.ProcessState.Exited() || p.ProcessState.ExitCode() == 1 && (out == nil || out.Len() == 0)
}

// An answer is what a caller was told, by any way in.
type answer struct {
	out []byte
	// exit is that of a command.
	exit int

	Code, Next string
	// Status is a seller's number, or a transfer's word.
	Status json.RawMessage
	Body   struct{ Goods string }
}

// hear reads whatever arrived. A whole answer counts even from a process that was then killed.
func (s *storm) hear(out []byte) answer {
	a := answer{out: out}
	_ = json.Unmarshal(out, &a) // half an answer is none
	if a.Code != "" {
		s.counts.add(refusals, a.Code)
	}
	if a.Code == "internal" || strings.HasPrefix(a.Code, "store_") || strings.HasSuffix(a.Code, "damaged") {
		s.book.breach(misbehaved, "%.400s", out)
	}
	return a
}

// vapi runs one command with --json.
func (s *storm) vapi(ctx context.Context, f fate, args ...string) answer {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(f.patience, patience))
	defer cancel()
	p := s.command(ctx, f, append(slices.Clone(args), "--json")...)
	var out bytes.Buffer
	p.Stdin, p.Stdout = strings.NewReader(f.stdin), &out
	_ = p.Run() // the exit status is in the answer
	s.bury(p)
	a := s.hear(out.Bytes())
	a.exit = p.ProcessState.ExitCode()
	return a
}
