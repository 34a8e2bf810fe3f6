package tshome

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/receipts"
)

// With any one file damaged, a client's home is refused, or gives sound
// accounts and no negative amount.
func FuzzClientHome(f *testing.F) {
	const address = "0x9858EfFD232B4033E47d90003D41EC34EcaEda94"
	files := [][2]string{
		{"vault.json", `{"version":2,"phrase":"a.b.c","nextDerivedIndex":1,"accounts":[{"name":"main","kind":"derived","index":0,"address":"` + address + `"}]}`},
		{"wallets.json", `{"version":1,"default":"main","wallets":{"main":{"label":"a","spendCaps":{"perCallAtomic":"5","perDayAtomic":"9"},"ceilingAtomic":null}}}`},
		{"spend-ledger.json", `{"version":1,"rows":[{"date":"2026-01-01","spentAtomic":"7"}]}`},
		{"config.json", `{"device":"old","networks":{"eip155:8453":{"rpcUrl":"http://127.0.0.1:9"}}}`},
		{"receipts.jsonl", `{"id":"a","timestamp":"2026-01-01T00:00:00Z","wallet":"main","resourceUrl":"https://a.example","outcome":"paid",` +
			`"quote":{"network":"eip155:8453","asset":"` + address + `","amountAtomic":"2","payTo":"` + address + `"}}` + "\n{\"id"},
	}
	for i, file := range files {
		f.Add(uint8(i), file[1])
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		for i, file := range files {
			if i == int(which)%len(files) {
				file[1] = text
			}
			if err := os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		h, err := Read(dir)
		if err != nil {
			if fault.From(err).Code == fault.Internal {
				t.Fatalf("%q: %v", text, err)
			}
			return
		}
		for _, a := range h.Accounts {
			if name, err := accounts.ParseName(a.Name); err != nil || name != a.Name || a.Address.IsZero() || min(a.PerCall, a.PerDay) < 0 {
				t.Fatalf("%q gives the account %+v", text, a)
			}
		}
		for _, s := range h.Spending {
			if s.Amount < 0 {
				t.Fatalf("%q gives room back: %+v", text, s)
			}
		}
		_, _ = h.Receipts(func(r receipts.Imported) error { // the checks are of what it yields
			if r.Amount < 0 || r.Time.IsZero() {
				t.Fatalf("%q gives the receipt %+v", text, r)
			}
			return nil
		})
	})
}
