package receipts

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

var newYear = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func ledgerOf(t *testing.T, list []Entry) *Ledger {
	t.Helper()
	home := t.TempDir()
	l := NewLedger(home, store.Open(home))
	expect(t, "insert", l.db.Update(func(tx *store.Tx) error {
		for i := range list {
			list[i].ID = store.NewID(list[i].Time)
			insert(tx, list[i])
		}
		return nil
	}), nil)
	return l
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %.600s, want %.600s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func collect[T, U any](t *testing.T, seq iter.Seq2[T, error], keep func(T) U) (all []U) {
	t.Helper()
	for item, err := range seq {
		expect(t, "read", err, nil)
		all = append(all, keep(item))
	}
	return all
}

func TestSummariesFollowTheEntriesThroughLateArrivalsAndCorrections(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var list []Entry
	for i := range 5 * packSize {
		at := newYear.Add(time.Duration(i) * time.Minute)
		if i > 3*packSize && i%4 > 0 { // the clock has jumped back
			at = newYear.Add(time.Duration(random.IntN(3600_000)) * time.Millisecond)
		}
		list = append(list, Entry{Time: at, State: Paid, Origin: Origin{Run: fmt.Sprint("r", i%7)}, Terms: Terms{
			Kind: Payment, Payer: chain.Address{byte(1 + i%3)}, Amount: chain.Amount(1 + i), URL: fmt.Sprintf("https://é.example/%0*d", i%200, i),
		}})
	}
	l := ledgerOf(t, list)
	for i := 0; i < len(list); i += 97 {
		_, err := l.Settle(list[i:i+1], []chain.Status{{State: chain.Expired}})
		expect(t, "settle", err, nil)
	}

	for _, p := range []Period{{}, {Since: list[300].Time}, {Until: list[255].Time}, {Since: list[256].Time, Until: list[1276].Time}} {
		want := collect(t, l.Entries(Query{Since: p.Since, Until: p.Until}), Entry.Summary)
		expect(t, p.String(), collect(t, l.Summaries(p), func(s *Summary) Summary { return *s }), want)
	}

	id := func(e Entry) string { return e.ID }
	want := collect(t, l.Entries(Query{NewestFirst: true}), id)
	expect(t, "merged", collect(t, l.EntriesOf([]chain.Address{{2}, {9}, {1}, {3}}, Query{NewestFirst: true}), id), want)

	expect(t, "cut", l.db.Update(func(tx *store.Tx) error {
		for key, pack := range packs.Scan(tx, store.Range{}) {
			packs.Put(tx, key, pack[:len(pack)-1])
			break
		}
		return nil
	}), nil)
	_, err := l.Stats(StatsQuery{})
	expect(t, "a cut pack is damage", fault.Is(err, store.CodeDamaged), true)
}

func TestStatsKeepSpendingApartFromOpenAndMovedMoney(t *testing.T) {
	t.Parallel()
	main, trashed, hidden, stranger := chain.Address{1}, chain.Address{2}, chain.Address{3}, chain.Address{9}
	entry := func(at time.Duration, kind Kind, state State, to chain.Address, amount chain.Amount, url string) Entry {
		return Entry{Time: newYear.Add(at), State: state, Terms: Terms{Kind: kind, Payer: main, PayTo: to, Amount: amount, URL: url}}
	}
	const weather, last = "https://a.example/weather", 31*day - time.Millisecond
	list := []Entry{
		entry(-time.Millisecond, Payment, Paid, stranger, 1, weather),
		entry(0, Payment, Paid, stranger, 2, weather+"?city=a"),
		entry(time.Hour, Payment, Open, stranger, 4, weather+"?city=b"),
		entry(time.Hour, Payment, Expired, stranger, 8, weather),
		entry(day, Transfer, Paid, trashed, 16, ""),
		entry(day, Transfer, Open, hidden, 32, ""),
		entry(day, Transfer, Paid, stranger, 64, ""),
		entry(last, RouterPurchase, Paid, stranger, 128, "https://b.example/topup"),
		entry(last+time.Millisecond, Payment, Paid, stranger, 256, weather),
		entry(day, Payment, Paid, stranger, 512, weather),
	}
	list[1].Origin.Swarm, list[1].Listing.Name, list[9].Payer = "crew", "Weather", hidden
	january, _ := Dates{Month: "2027-01"}.Period(newYear)
	s, err := ledgerOf(t, list).Stats(StatsQuery{
		Book:   Book{Names: map[chain.Address]string{main: "main"}, Own: map[chain.Address]string{main: "main", trashed: "old", hidden: ""}},
		Period: january, By: []Dimension{BySwarm}, Unsigned: map[Outcome]int{OutcomeDeclined: 2},
	})
	expect(t, "stats", err, nil)
	expect(t, "totals", s.Totals, Totals{Sums{SpendUSD: 194, Payments: 3, OpenUSD: 4, MovedUSD: 16}, 64, 6, 2, 2})
	expect(t, "paid", s.Outcomes[OutcomePaid], Share{2, 0.333333})
	expect(t, "days", s.Days, []Day{{"2027-01-01", Sums{2, 1, 4, 0}}, {"2027-01-02", Sums{64, 1, 0, 16}}, {"2027-01-31", Sums{128, 1, 0, 0}}})
	expect(t, "groups", s.Groups, []Group{{GroupKey{}, Sums{192, 2, 4, 16}}, {GroupKey{Swarm: "crew"}, Sums{2, 1, 0, 0}}})
	expect(t, "by calls", s.TopServices.ByCalls[0], Service{"Weather", weather, "a.example", 2, 3})
	expect(t, "by spend", s.TopServices.BySpend[0].Name, "b.example")
	expect(t, "latency", s.Latency.Total, Percentiles{})
}

func TestTotalsByRun(t *testing.T) {
	t.Parallel()
	scout, writer := chain.Address{1}, chain.Address{2}
	entry := func(run string, payer chain.Address, state State, amount chain.Amount) Entry {
		return Entry{Time: newYear, State: state, Origin: Origin{Run: run}, Terms: Terms{Kind: Payment, Payer: payer, Amount: amount}}
	}
	l := ledgerOf(t, []Entry{
		entry("r1", scout, Paid, 1), entry("r1", writer, Paid, 2), entry("r1", scout, Open, 4),
		entry("r2", scout, Paid, 8), entry("r3", scout, Expired, 16), entry("", writer, Paid, 32),
	})
	for typed, want := range map[string][]Group{
		"run": {{GroupKey{}, Sums{32, 1, 0, 0}}, {GroupKey{Run: "r2"}, Sums{8, 1, 0, 0}}, {GroupKey{Run: "r1"}, Sums{3, 2, 4, 0}}},
		"Runs, account": {
			{GroupKey{Account: "writer", Address: writer}, Sums{32, 1, 0, 0}},
			{GroupKey{Account: "scout", Address: scout, Run: "r2"}, Sums{8, 1, 0, 0}},
			{GroupKey{Account: "writer", Address: writer, Run: "r1"}, Sums{2, 1, 0, 0}},
			{GroupKey{Account: "scout", Address: scout, Run: "r1"}, Sums{1, 1, 4, 0}},
		},
	} {
		by, err := ParseBy(typed)
		expect(t, "parse", err, nil)
		s, err := l.Stats(StatsQuery{Book: Book{Names: map[chain.Address]string{scout: "scout", writer: "writer"}}, By: by})
		expect(t, "stats", err, nil)
		expect(t, typed, s.Groups, want)
		expect(t, "first cell", s.Groups[1].Cells(by)[0], Cell{"run", "r2"})
	}
}

func TestPercentilesAreByNearestRank(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	var list timings
	for range 300 {
		list = append(list, random.Uint32()>>random.IntN(33))
	}
	for i, want := range slices.Sorted(slices.Values(list)) {
		expect(t, fmt.Sprint("rank ", i+1), list.nth(i+1), want)
	}
	expect(t, "of three", timings{3000, 1000, 2500}.percentiles(), Percentiles{new(2.5), new(3.0)})
}
