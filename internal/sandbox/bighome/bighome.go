// Package bighome fills a home with made-up accounts and receipts, for
// benchmarks. No key and no chain stands behind them.
package bighome

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// A Size says how much to add.
type Size struct {
	Accounts, Receipts int
	// Services is how many different APIs the receipts are spread over.
	Services int
	// Over is the time up to now that they are spread over.
	Over time.Duration
}

// Large is the largest home that vapi is timed on.
var Large = Size{Accounts: 1000, Receipts: 1_000_000, Services: 5000, Over: 29 * 24 * time.Hour}

const perCommit = 10_000

// Fill adds to the home at dir, and returns what the receipts add up to as
// spending. Accounts that the home already has get their share, which counts
// against no cap. A home's contents depend only on the size and the time.
func Fill(dir string, size Size) (spent chain.Amount, err error) {
	db := store.Open(dir)
	g := generator{Size: size, random: rand.New(rand.NewPCG(1, 1)), start: clock.Now().Add(-size.Over)}
	err = db.Update(g.addAccounts)
	for first := 0; first < size.Receipts && err == nil; first += perCommit {
		err = db.Update(func(tx *store.Tx) error {
			for i := first; i < min(first+perCommit, size.Receipts); i++ {
				e := g.entry(i)
				if e.State == receipts.Paid && e.Kind != receipts.Transfer {
					spent += e.Amount
				}
				receipts.Import(tx, receipts.Imported{Entry: e, OldID: fmt.Sprintf("made-up-%09d", i)})
			}
			return nil
		})
	}
	return spent, err
}

type generator struct {
	Size
	random *rand.Rand
	start  time.Time
	payers []chain.Address
}

func (g *generator) addAccounts(tx *store.Tx) error {
	for _, a := range accounts.All(tx) {
		g.payers = append(g.payers, a.Address)
	}
	for i := range g.Accounts {
		a := accounts.Account{Name: fmt.Sprintf("agent-%d", i), Address: chain.Address(g.hash().Bytes()), Imported: true,
			CreatedAt: clock.Now(), Policy: accounts.DefaultPolicy()}
		if err := accounts.Add(tx, a); err != nil {
			return err
		}
		g.payers = append(g.payers, a.Address)
	}
	return nil
}

// entry is as long as a real one. Of a hundred, one has expired and one is a
// move to another account.
func (g *generator) entry(i int) receipts.Entry {
	at := g.start.Add(g.Over / time.Duration(g.Receipts) * time.Duration(i))
	payer, service := g.random.IntN(len(g.payers)), g.random.IntN(g.Services)
	e := receipts.Entry{
		Time: at, Nonce: g.hash(), ValidBefore: at.Unix() + 120, Fingerprint: receipts.Hash(at.String()), Credentials: receipts.Hash(),
		Terms: receipts.Terms{
			Kind: receipts.Payment, Payer: g.payers[payer], PayTo: chain.Address{0xee, byte(service)}, Amount: chain.Amount(100 * (1 + service%100)),
			Network: "eip155:31337", Asset: chain.Address{0xcc}, Method: "GET",
			URL: fmt.Sprintf("https://api-%d.example/v1/lookup/%d?q=%d", service/10, service%10, i),
		},
		Listing:  receipts.Listing{Source: "vapi", Name: fmt.Sprint("Lookup ", service)},
		Prepared: receipts.Preparation{Quote: g.about(80 * time.Millisecond), Sign: g.about(time.Millisecond)},
		State:    receipts.Paid, Delivered: true, Transaction: g.hash(),
	}
	e.Reply = receipts.Reply{Status: 200, Settled: new(true), Took: g.about(900 * time.Millisecond),
		Evidence: fmt.Appendf(nil, `{"success":true,"transaction":%q,"network":%q,"payer":%q}`, e.Transaction, e.Network, e.Payer)}
	if payer%2 == 1 {
		e.Origin = receipts.Origin{Swarm: fmt.Sprint("crew-", payer/50), Run: fmt.Sprint("run_", payer/50, "_", at.YearDay())}
	}
	switch i % 100 {
	case 33:
		e.State, e.Confirmed, e.Delivered, e.Transaction, e.Reply = receipts.Expired, true, false, chain.Hash{}, receipts.Reply{}
	case 66:
		e.Kind, e.Confirmed, e.PayTo = receipts.Transfer, true, g.payers[(payer+1)%len(g.payers)]
		e.Method, e.URL, e.Listing = "", "", receipts.Listing{}
	}
	return e
}

func (g *generator) about(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.5 + g.random.ExpFloat64()/2))
}

func (g *generator) hash() (h chain.Hash) {
	for i := 0; i < len(h); i += 8 {
		binary.BigEndian.PutUint64(h[i:], g.random.Uint64())
	}
	return h
}
