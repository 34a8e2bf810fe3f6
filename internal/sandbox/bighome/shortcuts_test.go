package bighome

import (
	"maps"
	"slices"
	"testing"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

func TestShortcutsAgreeWithReadingEverything(t *testing.T) {
	t.Parallel()
	w, _ := filled(t, Size{Accounts: 4, Receipts: 1000, Services: 3, Over: Large.Over})
	names := map[chain.Address]string{}
	must(t, w.DB().Update(func(tx *store.Tx) error {
		all := accounts.Ever(tx)
		for _, a := range all {
			names[a.Address] = a.Name
		}
		all[1].RemovedAt = clock.Now()
		err := accounts.Save(tx, all[1])
		if got := accounts.EveryName(tx); !maps.Equal(got, names) {
			t.Errorf("got the names %v, want %v", got, names)
		}
		delete(names, all[0].Address)
		return err
	}))

	since := clock.Now().Add(-Large.Over / 2)
	var got, want []string
	for e, err := range w.Ledger().Entries(receipts.Query{Since: since}) {
		if must(t, err); names[e.Payer] != "" {
			want = append(want, e.ID)
		}
	}
	for e, err := range w.Ledger().Sifted(names, receipts.Period{Since: since}) {
		must(t, err)
		got = append(got, e.ID)
	}
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("sifted %d entries, want %d", len(got), len(want))
	}
}
