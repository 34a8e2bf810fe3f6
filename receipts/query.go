package receipts

import (
	"iter"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// CodeNotFound is an id that names no entry.
const CodeNotFound fault.Code = "receipt_not_found"

// aliases maps other names for an entry, such as the id that another wallet
// gave it, to its id.
var aliases = store.Index("entry-aliases")

// NotFound is the error for an id that names no entry that the caller may see.
func NotFound() error {
	return fault.New(CodeNotFound, "No receipt has that id.").WithNext("vapi receipts")
}

// Get returns the entry with exactly this id.
func Get(tx *store.Tx, id string) (Entry, error) {
	e, ok := entries.Get(tx, id)
	if !ok {
		return e, NotFound()
	}
	return e, nil
}

// PaymentID is the payment identifier that a seller knows the entry by.
func PaymentID(id string) string { return "pay_" + strings.ReplaceAll(id, "-", "") }

// Find returns the entry that name stands for: its id, payment identifier,
// request id, nonce or transaction hash. Scope is that of the request id.
func (l *Ledger) Find(name, scope string) (Entry, error) {
	name = strings.TrimSpace(name)
	e, err := store.Read(l.db, func(tx *store.Tx) (Entry, error) {
		if id, err := uuid.Parse(strings.TrimPrefix(name, "pay_")); err == nil {
			if e, ok := entries.Get(tx, id.String()); ok {
				return e, nil
			}
		}
		id, ok := aliases.Get(tx, strings.ToLower(name))
		if !ok {
			id, _ = requests.Get(tx, Hash(scope, name))
		}
		return Get(tx, id)
	})
	var hash chain.Hash
	if !fault.Is(err, CodeNotFound) || hash.UnmarshalText([]byte(name)) != nil || hash == (chain.Hash{}) {
		return e, err
	}
	// Rare, and nearly always recent: not worth an index on every payment.
	for e, err := range l.Entries(Query{NewestFirst: true}) {
		if err != nil || e.Nonce == hash || e.Transaction == hash {
			return e, err
		}
	}
	return Entry{}, NotFound()
}

// A Query selects entries. The zero Query selects them all, oldest first.
type Query struct {
	// Payer, if set, keeps one account's entries.
	Payer chain.Address
	// Since is inclusive and Until exclusive. Either may be zero.
	Since, Until time.Time
	NewestFirst  bool
}

func (q Query) ids() store.Range {
	r := store.Range{After: store.IDAt(q.Since), Reverse: q.NewestFirst}
	if !q.Until.IsZero() {
		r.Before = store.IDAt(q.Until)
	}
	return r
}

// Entries yields the entries that q selects. It reads them a page at a time,
// so that it never holds up a payment.
func (l *Ledger) Entries(q Query) iter.Seq2[Entry, error] {
	r := q.ids()
	if q.Payer.IsZero() {
		return entries.Paged(l.db, r)
	}
	r.Prefix = accounts.Key(q.Payer)
	return entries.PagedBy(l.db, byPayer, r)
}

// EntriesOf is [Ledger.Entries] for a few payers at once. It reads none of
// anyone else's, however many those are.
func (l *Ledger) EntriesOf(payers []chain.Address, q Query) iter.Seq2[Entry, error] {
	type source struct {
		head Entry
		next func() (Entry, error, bool)
	}
	return func(yield func(Entry, error) bool) {
		var sources []source // in the order of their heads
		advance := func(next func() (Entry, error, bool)) bool {
			e, err, more := next()
			if err != nil {
				yield(e, err)
			} else if more {
				i := sort.Search(len(sources), func(i int) bool { return (sources[i].head.ID > e.ID) != q.NewestFirst })
				sources = slices.Insert(sources, i, source{e, next})
			}
			return err == nil
		}
		for _, payer := range payers {
			next, stop := iter.Pull2(l.Entries(Query{payer, q.Since, q.Until, q.NewestFirst}))
			defer stop()
			if !advance(next) {
				return
			}
		}
		for len(sources) > 0 {
			first := sources[0]
			if sources = slices.Delete(sources, 0, 1); !yield(first.head, nil) || !advance(first.next) {
				return
			}
		}
	}
}

// OpenEntries returns a payer's open entries or, for the zero address, every
// account's, oldest first.
func OpenEntries(tx *store.Tx, payer chain.Address) []Entry {
	var r store.Range
	if !payer.IsZero() {
		r.Prefix = accounts.Key(payer)
	}
	var open []Entry
	for key := range openByPayer.Scan(tx, r) {
		if e, ok := entries.Get(tx, key[len(payer)-len(r.Prefix):]); ok {
			open = append(open, e)
		}
	}
	slices.SortFunc(open, func(a, b Entry) int { return strings.Compare(a.ID, b.ID) })
	return open
}

// Unattended returns those of [OpenEntries] that no process is sending now.
func (l *Ledger) Unattended(tx *store.Tx, payer chain.Address) []Entry {
	return slices.DeleteFunc(OpenEntries(tx, payer), l.Running)
}
