// Package receipts is the ledger. An API payment, a transfer and a Router
// purchase are each one signed authorization, and share one state machine:
//
//	reserve + record ──► open ──► paid      the chain shows it used, or a seller says so
//	 (one commit)          └────► expired   the chain shows that it never can be
//
// Nothing outside this package changes an entry's state. A seller's word can
// only make an entry paid; the chain may overrule it, and alone gives money
// back to a limit.
package receipts

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
)

var (
	entries     = store.Table[Entry]("entries")     // id
	byPayer     = store.Index("entries-by-payer")   // payer + id
	openByPayer = store.Index("entries-open")       // payer + id
	signatures  = store.Table[Signed]("signatures") // id, for as long as it may be sent again
)

// Signed is an authorization in the form in which it is handed over. Anyone
// who reads it can spend it.
type Signed struct {
	// Header names the HTTP header that carries Value, if one does.
	Header string `json:"header,omitempty"`
	Value  string `json:"value"`
	// Signature is the part of Value to strike from whatever comes back.
	Signature string `json:"signature"`
}

// A Ledger is one process's handle on a home's entries. It is safe for
// concurrent use.
type Ledger struct {
	db        *store.DB
	now       func() time.Time
	presence  presence
	Responses Responses

	attempts sync.Map // entry id → *Attempt, for those that this handle is sending
}

// NewLedger returns the ledger of the home that db belongs to. It touches no file.
func NewLedger(home string, db *store.DB) *Ledger {
	return &Ledger{
		db:        db,
		now:       clock.Now,
		presence:  presence{dir: filepath.Join(home, "callers")},
		Responses: Responses{dir: filepath.Join(home, "responses")},
	}
}

// Close tells other processes that this one waits for nothing any more.
func (l *Ledger) Close() { l.presence.leave() }

// insert stores a new entry.
func insert(tx *store.Tx, e Entry) {
	byPayer.Put(tx, accounts.Key(e.Payer)+e.ID, "")
	save(tx, Entry{State: Expired}, e) // like an expired entry, it was counted nowhere

	// An id ends in a random digit, which spares most payments the count.
	if strings.HasSuffix(e.ID, "0") {
		packOldest(tx)
	}
}

// save stores e in place of old, and keeps all that follows from its state in step.
func save(tx *store.Tx, old, e Entry) {
	entries.Put(tx, e.ID, e)
	if e.Summary() != old.Summary() {
		repack(tx, e)
	}

	if key := accounts.Key(e.Payer) + e.ID; e.State == Open {
		openByPayer.Put(tx, key, "")
	} else {
		openByPayer.Delete(tx, key)
	}
	switch {
	case old.State == Expired && e.State != Expired:
		charge(tx, e.Charges, e.Amount)
	case old.State != Expired && e.State == Expired:
		charge(tx, e.Charges, -e.Amount)
	}
	if e.Delivered || e.State == Expired {
		signatures.Delete(tx, e.ID)
	}
	switch {
	case e.Delivered:
		guards.Delete(tx, guardKey(e))
	case e.Abandoned && !old.Abandoned:
		abandonGuard(tx, e)
	}
}

// change applies edit to the entry with this id.
func change(tx *store.Tx, id string, edit func(*Entry)) (Entry, error) {
	old, err := Get(tx, id)
	if err != nil {
		return old, err
	}
	e := old
	edit(&e)
	save(tx, old, e)
	return e, nil
}

// hear takes in what a seller or relay answered.
func (e *Entry) hear(r Reply) {
	if !e.Confirmed && r.Transaction != (chain.Hash{}) {
		e.Transaction = r.Transaction
	}
	if e.State == Open && e.Kind != Transfer && r.ClaimsPayment() {
		e.State = Paid
	}
	if r.Evidence == nil || (e.Reply.ClaimsPayment() && !r.ClaimsPayment()) {
		// The refusal of a resend does not unsay an earlier settlement.
		r.Settled, r.Evidence = e.Reply.Settled, e.Reply.Evidence
	}
	r.Location = cmp.Or(r.Location, e.Reply.Location)
	e.Reply = r
}

// Hearing returns the entry as it will stand once r is recorded.
func (e Entry) Hearing(r Reply) Entry {
	e.hear(r)
	return e
}

// see takes in what the chain shows.
func (e *Entry) see(s chain.Status) {
	switch s.State {
	case chain.Used:
		if !e.Confirmed || s.Transaction != (chain.Hash{}) {
			e.Transaction = s.Transaction
		}
		e.State, e.Confirmed = Paid, true
	case chain.Expired, chain.Canceled:
		if e.Confirmed && e.State == Paid {
			return // the chain has said both, and keeping it counted is the safe side
		}
		e.State, e.Confirmed, e.Transaction = Expired, true, chain.Hash{}
	case chain.Pending:
	}
}

// Settle records what the chain shows of each entry, in one commit, and
// returns the entries as they then stand.
func (l *Ledger) Settle(list []Entry, shown []chain.Status) ([]Entry, error) {
	return store.Write(l.db, func(tx *store.Tx) (settled []Entry, err error) {
		settled = make([]Entry, len(list))
		for i, e := range list {
			if settled[i], err = change(tx, e.ID, func(e *Entry) { e.see(shown[i]) }); err != nil {
				return nil, err
			}
		}
		return settled, nil
	})
}

// Deliver records that a caller now has what the entry bought, which makes the
// next identical request a new purchase. Status is that of a stored response,
// whose sender may have been killed before it could record it, or else zero.
func (l *Ledger) Deliver(id string, status int) error {
	return l.db.Update(func(tx *store.Tx) error {
		_, err := change(tx, id, func(e *Entry) {
			if status != 0 && !e.Reply.Served() {
				e.hear(Reply{Status: status})
			}
			e.Delivered = true
		})
		return err
	})
}

// Recall takes back a delivery that turns out not to have arrived, so that the
// same request is a repeat after all. Body is the whole response, or nil if
// that is stored already.
func (l *Ledger) Recall(id string, head Head, body []byte) error {
	var keepErr error
	if body != nil {
		spool := l.Responses.Spool(id, head)
		defer spool.Close()
		_, _ = spool.Write(body)
		keepErr = spool.Keep()
	}
	return errors.Join(keepErr, l.db.Update(func(tx *store.Tx) error {
		e, err := change(tx, id, func(e *Entry) { e.Delivered, e.Abandoned = false, true })
		if err == nil {
			guards.Put(tx, guardKey(e), "")
		}
		return err
	}))
}
