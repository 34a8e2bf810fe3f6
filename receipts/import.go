package receipts

import (
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
)

// An Imported entry is an authorization that another wallet signed with one of
// this wallet's keys.
type Imported struct {
	// Entry has no id and no charges: the ledger gives it those.
	Entry
	// OldID is the other wallet's id, which goes on finding the entry.
	OldID string
	// Capped says that it counts against its day's cap.
	Capped bool
}

// Import records the entry, and reports whether it is new. One with an id that
// was imported before revises that entry, unless the chain has spoken since.
func Import(tx *store.Tx, in Imported) (added bool) {
	e, alias := in.Entry, strings.ToLower(in.OldID)
	id, _ := aliases.Get(tx, alias)
	old, known := entries.Get(tx, id)
	if known {
		e.ID, e.Time, e.Payer = old.ID, old.Time, old.Payer
	} else {
		e.ID = store.NewID(e.Time)
	}
	if in.Capped {
		e.Charges = []string{dayTally(e.Payer, e.Time)}
	}
	switch {
	case !known:
		insert(tx, e)
		aliases.Put(tx, alias, e.ID)
	case !old.Confirmed:
		charge(tx, old.Charges, -old.Amount)
		save(tx, Entry{State: Expired}, e)
	}
	if e.PaymentID != "" {
		aliases.Put(tx, strings.ToLower(e.PaymentID), e.ID)
	}
	return !known
}

// ImportSpending makes at least amount count against an account's cap on a UTC
// day. Call it after [Import], whose entries are part of that amount.
func ImportSpending(tx *store.Tx, account chain.Address, day time.Time, amount chain.Amount) {
	charge(tx, []string{dayTally(account, day)}, max(amount-Spent(tx, account, day), 0))
}
