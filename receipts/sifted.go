package receipts

import (
	"iter"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
)

// Sifted is [Ledger.EntriesOf] for any number of payers, oldest first. It finds
// their entries by the summaries, so it decodes nobody else's.
func (l *Ledger) Sifted(payers map[chain.Address]string, p Period) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for s, err := range l.Summaries(p) {
			var e Entry
			if err == nil {
				if _, wanted := payers[s.Payer]; !wanted {
					continue
				}
				e, err = store.Read(l.db, func(tx *store.Tx) (Entry, error) { return Get(tx, s.ID) })
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}
