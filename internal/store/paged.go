package store

import (
	"encoding/json"
	"iter"
)

// A long read starts with a small page, since most stop early, and doubles it
// up to a size that holds the database for well under a millisecond.
const (
	firstPage   = 32
	largestPage = 512
)

// Paged yields the rows in r a page at a time, and holds no lock while the
// caller uses them. Rows written meanwhile may or may not appear.
func (t Table[T]) Paged(db *DB, r Range) iter.Seq2[T, error] {
	return paged[T](db, string(t), r, func(_ *Tx, _ string, value []byte) []byte { return value })
}

// PagedBy is [Table.Paged] through an index whose keys, after r's prefix, are
// keys of t.
func (t Table[T]) PagedBy(db *DB, ix Index, r Range) iter.Seq2[T, error] {
	return paged[T](db, string(ix), r, func(tx *Tx, key string, _ []byte) []byte { return tx.get(string(t), key) })
}

func paged[T any](db *DB, scanned string, r Range, fetch func(tx *Tx, key string, value []byte) []byte) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		r := r
		for size := firstPage; ; size = min(2*size, largestPage) {
			var page [][]byte
			err := db.View(func(tx *Tx) error {
				tx.scan(scanned, r, func(key string, value []byte) bool {
					page = append(page, append([]byte{}, fetch(tx, key, value)...))
					if r.Reverse {
						r.Before = key
					} else {
						r.After = key
					}
					return len(page) < size
				})
				return nil
			})
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, value := range page {
				var row T
				if err := json.Unmarshal(value, &row); err != nil {
					yield(row, damaged(db.path, err))
					return
				}
				if !yield(row, nil) {
					return
				}
			}
			if len(page) < size {
				return
			}
		}
	}
}
