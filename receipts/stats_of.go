package receipts

import "iter"

// StatsOf is [Ledger.Stats] for a choice of entries that their summaries could
// not make. The entries come oldest first, and q.Unsigned is not counted.
func (l *Ledger) StatsOf(entries iter.Seq2[Entry, error], q StatsQuery) (Stats, error) {
	q.Unsigned = nil
	c := newCounter(q)
	for e, err := range entries {
		if err != nil {
			return Stats{}, err
		}
		c.add(q.Names[e.Payer], new(e.Summary()))
	}
	return c.stats(l.now()), nil
}
