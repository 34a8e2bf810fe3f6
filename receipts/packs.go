package receipts

import (
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/store"
)

// packs holds the summaries of all but the newest entries, many to a row, so
// that adding up a million does not mean decoding a million. A row's key is the
// id of its last entry, and it has every entry since the row before.
//
// The newest entries, which are still changing, are in no pack. So a payment
// writes here only if it is the one in packSize that starts a pack.
var packs = store.Index("entry-packs")

const (
	packSize = 256
	// packsPerRead holds the database for about as long as a commit does.
	packsPerRead = 32
)

var errBadPack = errors.New("a pack of receipt summaries is cut short")

// repack brings the pack that covers e, if one does, in step with it.
func repack(tx *store.Tx, e Entry) {
	pack, covered := packs.Get(tx, e.ID)
	if !covered {
		for _, pack = range packs.Scan(tx, store.Range{After: e.ID}) {
			covered = true
			break
		}
	}
	if !covered {
		return
	}
	var list []Summary
	for pack != "" {
		var s Summary
		var ok bool
		if pack, ok = s.cutFrom(pack); !ok {
			tx.Damaged(errBadPack)
			return
		}
		list = append(list, s)
	}
	if i, found := slices.BinarySearchFunc(list, e.ID, func(s Summary, id string) int { return strings.Compare(s.ID, id) }); found {
		list[i] = e.Summary()
	} else {
		list = slices.Insert(list, i, e.Summary())
	}
	if len(list) >= 2*packSize { // entries with earlier dates keep arriving
		putPack(tx, list[:packSize])
		list = list[packSize:]
	}
	putPack(tx, list)
}

// packOldest makes a pack of the oldest entries that are in none, once as many
// again have followed them.
func packOldest(tx *store.Tx) {
	var loose store.Range
	for loose.After = range packs.Scan(tx, store.Range{Reverse: true}) {
		break
	}
	if entries.Count(tx, loose, 2*packSize) < 2*packSize {
		return
	}
	list := make([]Summary, 0, packSize)
	for _, e := range entries.Scan(tx, loose) {
		if list = append(list, e.Summary()); len(list) == packSize {
			putPack(tx, list)
			return
		}
	}
}

func putPack(tx *store.Tx, list []Summary) {
	var pack []byte
	for i := range list {
		pack = list[i].appendTo(pack)
	}
	packs.Put(tx, list[len(list)-1].ID, string(pack))
}

// Summaries yields the summary of every entry in a period, oldest first, and
// never holds up a payment. Each is good only until the next, and a text that
// is kept should be cloned.
func (l *Ledger) Summaries(p Period) iter.Seq2[*Summary, error] {
	return func(yield func(*Summary, error) bool) {
		r := Query{Since: p.Since, Until: p.Until}.ids()
		var s Summary
		for unread := r.After; ; {
			page, last, err := l.readPacks(unread)
			if err != nil {
				yield(nil, err)
				return
			}
			if len(page) == 0 {
				r.After = unread
				break
			}
			for _, pack := range page {
				for pack != "" {
					var ok bool
					if pack, ok = s.cutFrom(pack); !ok {
						yield(nil, l.db.Damaged(errBadPack))
						return
					}
					if (r.Before != "" && s.ID >= r.Before) || (s.ID > r.After && !yield(&s, nil)) {
						return
					}
				}
			}
			unread = last
		}
		for e, err := range entries.Paged(l.db, r) {
			if s = e.Summary(); !yield(&s, err) {
				return
			}
		}
	}
}

// readPacks returns the next few packs after an id, and the last one's key.
func (l *Ledger) readPacks(after string) (page []string, last string, err error) {
	err = l.db.View(func(tx *store.Tx) error {
		packs.Prefetch(tx, store.Range{After: after}, 2*packsPerRead) // the next read's too
		for key, pack := range packs.Scan(tx, store.Range{After: after}) {
			if page, last = append(page, pack), key; len(page) == packsPerRead {
				break
			}
		}
		return nil
	})
	return page, last, err
}
