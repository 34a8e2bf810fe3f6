// Package audit is the trail of what a person would want to look back on:
// exports, changes to limits and accounts, and refusals.
package audit

import (
	"iter"
	"time"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

var trail = store.Table[Event]("audit")

// An Event is one line of the trail. It never holds a secret.
type Event struct {
	Time time.Time `json:"time"`
	// Name says what happened, such as "account.add" or "pay.refused".
	Name string `json:"event"`
	// Account is the account's name at the time, and Address its address.
	Account string `json:"wallet,omitempty"`
	Address string `json:"address,omitempty"`
	// Code is set on refusals alone.
	Code   fault.Code `json:"code,omitempty"`
	Detail string     `json:"detail,omitempty"`

	TTY         bool   `json:"tty"`
	AgentMarker string `json:"agentMarker,omitempty"`
}

// Record adds e to the trail, in the transaction that does what it tells of.
func Record(tx *store.Tx, e Event) {
	now := clock.Now()
	e.Time = now.Truncate(time.Millisecond)
	trail.Put(tx, store.NewID(now), e)
}

// Note adds e to the trail by itself, for an act that changes nothing else in
// the database.
func Note(db *store.DB, e Event) error {
	return db.Update(func(tx *store.Tx) error {
		Record(tx, e)
		return nil
	})
}

// Events yields the trail from since onwards, newest first.
func Events(db *store.DB, since time.Time) iter.Seq2[Event, error] {
	return trail.Paged(db, store.Range{After: store.IDAt(since), Reverse: true})
}
