package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/hosted"
)

// send makes one transfer, which the chain tells from all others by its amount.
func (s *storm) send(ctx context.Context) {
	p, dice := s.newPurchase("send")
	p.account = "sender"
	to := pick(dice, payees...)
	amount := s.book.mark(p, "sender", chain.Dollar, 1, to)
	p.ask = func(ctx context.Context, dice *rand.Rand, _ int) bool {
		if to == payees[0] && dice.IntN(4) == 0 {
			fault := hosted.Fault{Status: pick(dice, 0, http.StatusBadGateway, http.StatusServiceUnavailable), After: dice.IntN(2) == 0}
			s.Hosted.Inject(hosted.Relay, fault)
			s.counts.add(faults, "relay fails")
		}
		var a answer
		if dice.IntN(3) == 0 {
			a = s.overStdio(ctx, dice, "accounts.send", p.arguments(object{"from": p.account, "to": to, "amountUsd": amount.Fixed()}))
		} else {
			a = s.vapi(ctx, s.doom(dice, time.Second, "transfer-after-s", "transfer-after-r", "transfer-before", "store-"),
				p.flags("send", amount.Fixed(), "--from", p.account, "--to", to)...)
		}
		return s.sent(a, "send") || s.refused(p, a)
	}
	s.begin(ctx, p, dice)
}

func (s *storm) sent(a answer, what string) bool {
	sent := string(a.Status) == `"sent"`
	if sent {
		s.counts.add(served, what)
	}
	return sent
}

// distribute makes one movement, with a leg to each payee.
func (s *storm) distribute(ctx context.Context) {
	p, dice := s.newPurchase("distribute")
	p.account = "dealer"
	total := chain.Amount(len(payees)) * s.book.mark(p, "dealer", 0, chain.Cent, payees...)
	p.ask = func(ctx context.Context, dice *rand.Rand, try int) bool {
		a := s.vapi(ctx, s.doom(dice, time.Second, "transfer-", "store-"),
			p.flags("accounts", "distribute", total.Fixed(), "--from", p.account, "--to", strings.Join(payees, ","))...)
		if id, ok := strings.CutPrefix(a.Next, "vapi accounts distribute --resume "); ok && a.Code == "unfinished_movement" {
			s.vapi(ctx, fate{}, "accounts", "distribute", "--resume", id)
		}
		// Whoever resumes a movement collects it. So only a request id lets a
		// caller who has given up come back.
		return s.sent(a, "distribute") || try == tries-1 && p.requestID == ""
	}
	s.begin(ctx, p, dice)
}

// keepHouse does one of the things that a person or a cron job does meanwhile.
func (s *storm) keepHouse(ctx context.Context) {
	n := s.serial.Add(1)
	dice := s.dice("chore", n)
	vaultPoints := []string{"import.", "vault.locked", "vault.temp", "vault.verified", "vault.renamed", "vault.dir"}
	switch roll := dice.IntN(10); {
	case s.due("backup.", "restore.") != "" && s.kills >= 500:
		s.backUpAndRestore(ctx, dice)
	case roll < 3:
		f := fate{point: cmp.Or(s.due(vaultPoints...), s.pickPoint(dice, vaultPoints)), visit: 1}
		f.stdin = fmt.Sprintf("%016x%016x%016x%016x", dice.Uint64()>>1, dice.Uint64(), dice.Uint64(), dice.Uint64())
		s.vapi(ctx, f, "import", "--key", "--account", fmt.Sprint("imported-", n))
	case roll < 5:
		s.foundAndDissolve(ctx)
	case roll == 5:
		s.login(ctx, "spare", fate{point: "link-after-tokens", visit: 1})
	case roll < 8:
		s.vapi(ctx, s.doom(dice, time.Second, "store-"), "status")
	default:
		s.vapi(ctx, s.doom(dice, time.Second, "store-"), "pay", "--resume")
	}
}

// due returns a crash point with one of these prefixes that nothing has died at yet.
func (s *storm) due(prefixes ...string) string {
	for _, point := range s.points {
		for _, prefix := range prefixes {
			if strings.HasPrefix(point, prefix) && s.counts.get(kills, point) == 0 {
				return point
			}
		}
	}
	return ""
}

// backUpAndRestore copies the busy home to another. A backup's password is slow
// to try, so each of these points is visited once.
func (s *storm) backUpAndRestore(ctx context.Context, dice *rand.Rand) {
	file := filepath.Join(s.dir, "backup.age")
	f := fate{point: s.due("backup.", "restore."), visit: 1, patience: 5 * time.Minute}
	if _, err := os.Stat(file); err != nil || strings.HasPrefix(f.point, "backup.") {
		s.vapi(ctx, f, "backup", "--file", file, "--force")
		return
	}
	f.env = []string{"VAPI_HOME=" + filepath.Join(s.dir, fmt.Sprint("restored-", dice.Uint32()))}
	s.vapi(ctx, f, "restore", "--file", file)
	f.point = ""
	again := s.vapi(ctx, f, "restore", "--file", file)
	if a := s.vapi(ctx, f, "receipts", "--limit", "1"); ctx.Err() == nil && (a.exit != 0 || !json.Valid(a.out)) {
		s.book.breach(misbehaved, "a killed restore could not be finished: %.300s, and then %.300s", again.out, a.out)
	}
}
