package bighome

import (
	"context"
	"flag"
	"io"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

var receiptCount = flag.Int("receipts", 20_000, "how many receipts the benchmark's large home has")

var month = wallet.StatsRequest{AllAccounts: true, Dates: receipts.Dates{Range: "30d"}}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func filled(t testing.TB, size Size) (*wallet.Wallet, chain.Amount) {
	t.Helper()
	dir := t.TempDir()
	spent, err := Fill(dir, size)
	must(t, err)
	w, err := wallet.Open(wallet.Options{Home: dir, Account: "agent-0"})
	must(t, err)
	t.Cleanup(func() { w.Close(context.Background()) })
	return w, spent
}

func TestStatsAddUpToWhatWasMade(t *testing.T) {
	t.Parallel()
	w, spent := filled(t, Size{Accounts: 5, Receipts: 1000, Services: 20, Over: Large.Over})
	stats, err := w.Stats(month)
	must(t, err)
	if got := stats.Totals; got.SpendUSD.Amount() != spent || got.Calls != 990 || got.MovedUSD == 0 || len(stats.TopServices.ByCalls) != 10 {
		t.Fatalf("got %+v, want %s spent in 990 calls", got, spent)
	}

	confined := w.As(wallet.Caller{Confine: "agent-1"})
	own, err := confined.Stats(wallet.StatsRequest{AllAccounts: true, Dates: month.Dates, By: "account"})
	must(t, err)
	list, err := confined.Receipts(wallet.Selection{AllAccounts: true}, 1000)
	must(t, err)
	others := slices.ContainsFunc(list.Receipts, func(r receipts.Receipt) bool { return r.Wallet != "agent-1" })
	if len(own.Groups) != 1 || own.Totals.SentUSD != 0 || len(list.Receipts) == 0 || others {
		t.Fatalf("a confined caller got %+v and %d receipts", own.Groups, len(list.Receipts))
	}
}

// pay makes the two commits of a payment.
func pay(w *wallet.Wallet, payer chain.Address) error {
	now := clock.Now()
	id := store.NewID(now)
	attempt, err := w.Ledger().Reserve(receipts.Reservation{
		Entry:    receipts.Entry{ID: id, Time: now, Terms: receipts.Terms{Kind: receipts.Payment, Payer: payer, Amount: 1, URL: "https://api.example/"}},
		Purchase: receipts.Purchase{Payer: payer, Digest: id}, Waiting: func() bool { return true },
	})
	if err != nil {
		return err
	}
	return attempt.End(receipts.Reply{Status: 200}, true)
}

func BenchmarkHome(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // as in vapi
	size := Large
	size.Receipts = *receiptCount
	large, spent := filled(b, size)
	small, _ := filled(b, Size{Accounts: 1, Receipts: 20, Services: 1, Over: time.Hour})

	for _, by := range []string{"", "account", "service,swarm"} {
		b.Run("stats/by="+by, func(b *testing.B) {
			for request := month; b.Loop(); {
				request.By = by
				stats, err := large.Stats(request)
				if must(b, err); stats.Totals.SpendUSD.Amount() != spent {
					b.Fatalf("spent %s, want %s", stats.Totals.SpendUSD, spent)
				}
			}
		})
	}
	for i, w := range []*wallet.Wallet{small, large} {
		name := []string{"small", "large"}[i]
		b.Run("latest-20/"+name, func(b *testing.B) {
			for b.Loop() {
				_, err := w.Receipts(wallet.Selection{}, 20)
				must(b, err)
			}
		})
		b.Run("commits-of-a-payment/"+name, func(b *testing.B) {
			account, err := w.Account("")
			for must(b, err); b.Loop(); {
				must(b, pay(w, account.Address))
			}
		})
	}
	b.Run("export-while-paying", func(b *testing.B) {
		for b.Loop() {
			exportWhilePaying(b, large)
		}
	})
}

// exportWhilePaying pays through a handle of its own, as another process would.
func exportWhilePaying(b *testing.B, w *wallet.Wallet) {
	other, err := wallet.Open(wallet.Options{Home: w.Home(), Account: "agent-0"})
	must(b, err)
	defer other.Close(b.Context())
	account, err := other.Account("")
	must(b, err)

	debug.FreeOSMemory()
	done := make(chan error)
	go func() {
		done <- w.Export(b.Context(), io.Discard, wallet.ExportRequest{StatsRequest: month, Format: "csv"})
	}()
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	var peak uint64
	var waits []time.Duration
	for {
		start := time.Now()
		must(b, pay(other, account.Address))
		waits = append(waits, time.Since(start))
		metrics.Read(heap)
		peak = max(peak, heap[0].Value.Uint64())
		select {
		case err := <-done:
			must(b, err)
			slices.Sort(waits)
			b.ReportMetric(float64(peak)/(1<<20), "peak-heap-MiB")
			b.ReportMetric(receipts.Milliseconds(waits[len(waits)/2]), "pay-p50-ms")
			b.ReportMetric(receipts.Milliseconds(waits[len(waits)*99/100]), "pay-p99-ms")
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}
