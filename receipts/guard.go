package receipts

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// CodeRequestConflict is a request id that was first used with other inputs.
const CodeRequestConflict fault.Code = "request_conflict"

// GuardTime is how long after signing an undelivered purchase makes the same
// request a repeat. A request id does so for good.
const GuardTime = time.Hour

var (
	// guards has a row for each undelivered entry, under its fingerprint and
	// id. The value is the process whose caller waits for it, or empty.
	guards = store.Index("guards")
	// requests maps the hash of a request id to the entry that it is bound to.
	requests = store.Index("requests")
)

// A Purchase identifies what a caller is asking for, so that asking again can
// be told from wanting another.
type Purchase struct {
	Payer chain.Address
	// Scope is the token or run that asks, if any.
	Scope string
	// Digest is the [Hash] of everything that makes two requests the same.
	Digest string
	// Fallback is the digest that the request takes on if the seller refuses
	// its method. An earlier try may have gone under that one.
	Fallback string
	// RequestID is the caller's own name for the purchase, unique within Scope.
	RequestID string
	// Again makes a new purchase although an earlier one was never delivered.
	Again bool
}

func (p Purchase) fingerprint() string { return p.fingerprintOf(p.Digest) }

func (p Purchase) fingerprintOf(digest string) string {
	return Hash(string(p.Payer[:]), p.Scope, digest)
}

// Hash returns a digest of the parts that no other list of parts shares.
func Hash(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		h.Write(binary.AppendUvarint(nil, uint64(len(part))))
		h.Write([]byte(part))
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// Earlier returns the entry that p repeats, or nil if p is a new purchase.
func (l *Ledger) Earlier(tx *store.Tx, p Purchase) (*Entry, error) {
	prior, err := l.lookBack(tx, p)
	return prior.repeated, err
}

// Bind ties p's request id to the entry that p turned out to repeat.
func (l *Ledger) Bind(p Purchase, e Entry) error {
	if p.RequestID == "" || p.RequestID == e.RequestID {
		return nil
	}
	return unrecorded(e.ID, l.db.Update(func(tx *store.Tx) error {
		if bound, err := p.bound(tx); err != nil || (bound != nil && !bound.Void()) {
			return err
		}
		p.bind(tx, e.ID)
		return nil
	}))
}

// A history is what the ledger holds of a purchase's undelivered past.
type history struct {
	repeated *Entry
	lapsed   []Entry // those that no longer stand in a new purchase's way
}

func (l *Ledger) lookBack(tx *store.Tx, p Purchase) (history, error) {
	var h history
	bound, err := p.bound(tx)
	if err != nil || (bound != nil && !bound.Void()) {
		return history{repeated: bound}, err
	}
	for _, e := range l.abandoned(tx, p) {
		switch {
		case p.Again || e.State == Expired || l.now().Sub(e.Time) >= GuardTime:
			h.lapsed = append(h.lapsed, e)
		case h.repeated == nil || (l.Running(*h.repeated) && !l.Running(e)):
			h.repeated = &e // of several, the oldest that nobody has taken up
		}
	}
	return h, nil
}

// abandoned returns p's guarded entries that no caller waits for. An identical
// call that is still waiting is a purchase of its own.
func (l *Ledger) abandoned(tx *store.Tx, p Purchase) (found []Entry) {
	for _, digest := range slices.Compact([]string{p.Digest, cmp.Or(p.Fallback, p.Digest)}) {
		for id, waiter := range guards.Scan(tx, store.Range{Prefix: p.fingerprintOf(digest)}) {
			if l.awaited(id, waiter) {
				continue
			}
			if e, ok := entries.Get(tx, id); ok && (digest == p.Digest || e.Prepared.FellBack) {
				found = append(found, e)
			}
		}
	}
	return found
}

// retire ends the lapsed guards and returns the id of the latest.
func (h history) retire(tx *store.Tx) (latest string) {
	for _, e := range h.lapsed {
		guards.Delete(tx, guardKey(e))
		latest = e.ID
	}
	return latest
}

// Void reports whether the entry came to nothing, so that its request id may
// sign again.
func (e Entry) Void() bool { return e.State == Expired && !e.Delivered }

func (p Purchase) bound(tx *store.Tx) (*Entry, error) {
	if p.RequestID == "" {
		return nil, nil
	}
	id, ok := requests.Get(tx, Hash(p.Scope, p.RequestID))
	if !ok {
		if _, taken := movementNames.Get(tx, Hash(p.Scope, p.RequestID)); taken {
			return nil, requestConflict()
		}
		return nil, nil
	}
	e, err := Get(tx, id)
	if err != nil {
		return nil, err
	}
	if e.Fingerprint != p.fingerprint() && e.Fingerprint != p.fingerprintOf(p.Fallback) {
		return nil, requestConflict()
	}
	return &e, nil
}

func requestConflict() error {
	return fault.New(CodeRequestConflict,
		"That request id was first used with another account, method, URL, body, recipient or amount. Nothing was paid; give this request an id of its own.")
}

func (p Purchase) bind(tx *store.Tx, id string) {
	if p.RequestID != "" {
		requests.Put(tx, Hash(p.Scope, p.RequestID), id)
	}
}

func guardKey(e Entry) string { return e.Fingerprint + e.ID }

// abandonGuard makes the entry's guard hold against repeats, unless a later
// purchase has already retired it.
func abandonGuard(tx *store.Tx, e Entry) {
	if _, ok := guards.Get(tx, guardKey(e)); ok {
		guards.Put(tx, guardKey(e), "")
	}
}

// awaited reports whether the first caller of an entry still waits for it.
func (l *Ledger) awaited(id, process string) bool {
	if process == "" {
		return false
	}
	if a, ours := l.attempts.Load(id); ours {
		return a.(*Attempt).waiting()
	}
	return !l.presence.noted(id) && l.presence.otherAlive(process)
}

// Running reports whether a live process is sending the entry's signature now.
func (l *Ledger) Running(e Entry) bool {
	if e.Sender == "" {
		return false
	}
	_, ours := l.attempts.Load(e.ID)
	return ours || l.presence.otherAlive(e.Sender)
}
