package receipts

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line can override.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "40")
	os.Exit(m.Run())
}

type fataler interface{ Fatal(...any) }

// A bench is a ledger with one account and a clock that a test turns.
type bench struct {
	t fataler
	*Ledger
	home    string
	time    time.Time
	account accounts.Account
}

func newBench(t fataler, home string, policy accounts.Policy) *bench {
	b := &bench{t: t, home: home, time: time.Date(2027, 1, 2, 23, 0, 0, 0, time.UTC),
		account: accounts.Account{Name: "main", Address: chain.Address{1}, Policy: policy}}
	b.restart()
	b.update(func(tx *store.Tx) error { return accounts.Add(tx, b.account) })
	return b
}

// restart is what a kill and a new process leave.
func (b *bench) restart() {
	if b.Ledger != nil {
		b.Close()
	}
	b.Ledger = NewLedger(b.home, store.Open(b.home))
	b.now = func() time.Time { return b.time }
}

func (b *bench) update(fn func(*store.Tx) error) {
	if err := b.db.Update(fn); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) reservation(request string, amount chain.Amount) Reservation {
	b.time = b.time.Add(time.Millisecond)
	return Reservation{
		Entry: Entry{ID: store.NewID(b.time), Time: b.time, Terms: Terms{
			Kind: Payment, Payer: b.account.Address, PayTo: chain.Address{2}, Amount: amount, URL: "https://seller.example/" + request,
		}},
		Purchase: Purchase{Payer: b.account.Address, Digest: request},
		Waiting:  func() bool { return true },
	}
}

// TestTheLedgerAgreesWithAModel runs random purchases, replies, kills, chain
// reads and changes of day against a model kept in plain maps.
func TestTheLedgerAgreesWithAModel(t *testing.T) {
	root, runs := t.TempDir(), 0
	rapid.Check(t, func(t *rapid.T) {
		const perDay, budget = 20 * chain.Cent, 35 * chain.Cent
		runs++
		b := newBench(t, filepath.Join(root, fmt.Sprint(runs)), accounts.Policy{PerCall: 10 * chain.Cent, PerDay: perDay})
		defer func() { b.Close() }()
		b.update(func(tx *store.Tx) error { PutBudget(tx, "run", Budget{Limit: new(budget)}); return nil })

		type purchase struct {
			Entry
			request            string
			attempt            *Attempt // while its caller waits
			delivered, expired bool
		}
		var made []*purchase
		counted := func(day string) (sum chain.Amount) {
			for _, p := range made {
				if !p.expired && (day == "" || day == clock.Day(p.Time)) {
					sum += p.Amount
				}
			}
			return sum
		}
		pick := func(t *rapid.T, want func(*purchase) bool) *purchase {
			candidates := slices.DeleteFunc(slices.Clone(made), func(p *purchase) bool { return !want(p) })
			if len(candidates) == 0 {
				t.SkipNow()
			}
			return candidates[rapid.IntRange(0, len(candidates)-1).Draw(t, "purchase")]
		}

		t.Repeat(map[string]func(*rapid.T){
			"buy": func(t *rapid.T) {
				request := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "request")
				amount := chain.Amount(rapid.IntRange(1, 11).Draw(t, "cents")) * chain.Cent
				r := b.reservation(request, amount)
				r.Budgets = []string{"run"}
				attempt, err := b.Reserve(r)

				var want fault.Code
				switch {
				case slices.ContainsFunc(made, func(p *purchase) bool {
					return p.request == request && p.attempt == nil && !p.delivered && !p.expired && b.time.Sub(p.Time) < GuardTime
				}):
					if !errors.Is(err, ErrRepeat) {
						t.Fatalf("a repeat got %v", err)
					}
					return
				case amount > b.account.PerCall:
					want = CodePerCallCap
				case counted(clock.Day(b.time))+amount > perDay:
					want = CodePerDayCap
				case counted("")+amount > budget:
					want = CodeBudget
				case err == nil:
					made = append(made, &purchase{Entry: attempt.Entry, request: request, attempt: attempt})
					return
				}
				if !fault.Is(err, want) {
					t.Fatalf("got %v, want %q", err, want)
				}
			},
			"end": func(t *rapid.T) {
				p := pick(t, func(p *purchase) bool { return p.attempt != nil })
				status := rapid.SampledFrom([]int{0, 200, 402, 500}).Draw(t, "status")
				p.delivered = status == 200 && rapid.Bool().Draw(t, "delivered")
				if err := p.attempt.End(Reply{Status: status}, p.delivered); err != nil {
					t.Fatal(err)
				}
				p.attempt = nil
			},
			"kill": func(*rapid.T) {
				b.restart()
				for _, p := range made {
					p.attempt = nil
				}
			},
			"ask the chain": func(t *rapid.T) {
				p := pick(t, func(p *purchase) bool { return !p.Confirmed || p.expired })
				state := chain.Expired
				if !p.expired {
					state = rapid.SampledFrom([]chain.State{chain.Pending, chain.Used, chain.Expired, chain.Canceled}).Draw(t, "state")
				}
				if _, err := b.Settle([]Entry{p.Entry}, []chain.Status{{State: state}}); err != nil {
					t.Fatal(err)
				}
				p.Confirmed, p.expired = state != chain.Pending, state == chain.Expired || state == chain.Canceled
			},
			"wait": func(t *rapid.T) {
				b.time = b.time.Add(time.Duration(rapid.IntRange(1, 70).Draw(t, "minutes")) * time.Minute)
			},
			"": func(t *rapid.T) {
				var today, ever chain.Amount
				b.update(func(tx *store.Tx) error {
					today = Spent(tx, b.account.Address, b.time)
					_, ever, _ = GetBudget(tx, "run", b.time)
					return nil
				})
				if today != counted(clock.Day(b.time)) || ever != counted("") {
					t.Fatalf("the ledger counts %s today and %s in all, want %s and %s", today, ever, counted(clock.Day(b.time)), counted(""))
				}
			},
		})
	})
}

func TestAnApprovalCoversItsTermsOnceAndLapses(t *testing.T) {
	policy := accounts.DefaultPolicy()
	policy.ApproveAbove = new(chain.Cent)
	b := newBench(t, t.TempDir(), policy)
	defer b.Close()
	ask := func(r Reservation) string {
		t.Helper()
		_, err := b.Reserve(r)
		if !fault.Is(err, CodeApprovalRequired) {
			t.Fatalf("got %v, want a request for approval", err)
		}
		return fault.From(err).Details["approval"].(string)
	}
	grant := func(id string) {
		b.update(func(tx *store.Tx) error { _, err := b.Grant(tx, id); return err })
	}

	grant(ask(b.reservation("a", 5*chain.Cent)))
	otherPayee := b.reservation("a", 5*chain.Cent)
	otherPayee.Entry.PayTo = chain.Address{3}
	for _, other := range []Reservation{b.reservation("b", 5*chain.Cent), b.reservation("a", 4*chain.Cent), otherPayee} {
		ask(other)
	}
	if _, err := b.Reserve(b.reservation("a", 5*chain.Cent)); err != nil {
		t.Fatal(err)
	}
	grant(ask(b.reservation("a", 5*chain.Cent)))
	b.time = b.time.Add(GrantLife)
	ask(b.reservation("a", 5*chain.Cent))
}

func TestStoredResponsesArePrunedOnceUnguarded(t *testing.T) {
	rs, now := Responses{dir: t.TempDir()}, time.Now()
	files := []struct {
		age  time.Duration
		size int64
		kept bool
	}{
		{keepFor + time.Hour, 1, false},
		{3 * time.Hour, keepBytes / 2, false},
		{2 * time.Hour, keepBytes / 2, true},
		{time.Minute, keepBytes / 4, true},
	}
	var paths []string
	for _, f := range files {
		path := filepath.Join(rs.dir, store.NewID(now.Add(-f.age)))
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, f.size), os.Chtimes(path, now, now.Add(-f.age))); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	rs.prune(now)
	for i, f := range files {
		if _, err := os.Stat(paths[i]); (err == nil) != f.kept {
			t.Errorf("%+v: %v", f, err)
		}
	}
}

func TestABodyPastTheLimitPassesAndIsNotKept(t *testing.T) {
	rs, id := Responses{dir: t.TempDir()}, store.NewID(time.Now())
	spool := rs.Spool(id, Head{})
	defer spool.Close()
	spool.size = MaxStored
	if n, err := spool.Write([]byte("x")); n != 1 || err != nil {
		t.Fatalf("the stream was cut: %d, %v", n, err)
	}
	if err := spool.Keep(); !fault.Is(err, CodeNotStored) {
		t.Errorf("got %v", err)
	}
	if left, _ := os.ReadDir(rs.dir); len(left) > 0 {
		t.Errorf("left behind %v", left)
	}
}

func TestAConfirmedPaymentIsNeverReleased(t *testing.T) {
	b := newBench(t, t.TempDir(), accounts.DefaultPolicy())
	defer b.Close()
	attempt, err := b.Reserve(b.reservation("a", chain.Cent))
	if err != nil {
		t.Fatal(err)
	}
	for _, state := range []chain.State{chain.Used, chain.Expired} {
		settled, err := b.Settle([]Entry{attempt.Entry}, []chain.Status{{State: state}})
		if err != nil || settled[0].State != Paid {
			t.Fatalf("after %s: %+v, %v", state, settled, err)
		}
	}
}
