package wallet

import (
	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
)

var refills = store.Table[Refill]("router-refills")

// A Refill is a person's leave to buy Router balance whenever it runs low.
type Refill struct {
	// Owner is whose balance it was given for. It lapses under any other.
	Owner chain.Address `json:"owner"`
	Tier  chain.Amount  `json:"tier"`
	Below chain.Amount  `json:"below"`
}

// RefillOf returns an account's refill, if one is in force.
func RefillOf(tx *store.Tx, account chain.Address) (Refill, bool) {
	r, set := refills.Get(tx, accounts.Key(account))
	l, linked := link.Get(tx, account)
	return r, set && linked && l.Owner == r.Owner
}

// SetRefill stores an account's refill or, with nil, ends it. The caller has
// checked that a person asks.
func SetRefill(tx *store.Tx, account chain.Address, r *Refill) {
	if r == nil {
		refills.Delete(tx, accounts.Key(account))
		return
	}
	refills.Put(tx, accounts.Key(account), *r)
}
