package wallet

import (
	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// An Approval is a payment that waits for a person or, once granted, for the
// call that makes it.
type Approval struct {
	ID     string `json:"id"`
	Wallet string `json:"wallet"`
	Outlay
	receipts.Origin
	// Reason is the sentence that says why a person is asked.
	Reason   string `json:"reason"`
	OverCap  bool   `json:"overCap,omitempty"`
	Granted  bool   `json:"granted"`
	LapsesAt string `json:"lapsesAt"`
}

// ApprovalOf shows one of the ledger's approvals.
func ApprovalOf(tx *store.Tx, a receipts.Approval) Approval {
	payer, _ := accounts.At(tx, a.Payer)
	return Approval{ID: a.ID, Wallet: payer.Name, Outlay: outlayOf(a.Terms), Origin: a.Origin,
		Reason: a.Reason, OverCap: a.OverCap, Granted: a.Granted, LapsesAt: clock.ISO(a.Lapses)}
}

// Approvals returns the requests and unused grants that the caller may see,
// those that lapse first at the front.
func (w *Wallet) Approvals() ([]Approval, error) {
	return store.Read(w.db, func(tx *store.Tx) ([]Approval, error) { return w.approvals(tx), nil })
}

func (w *Wallet) approvals(tx *store.Tx) []Approval {
	list := []Approval{}
	for _, a := range w.ledger.Approvals(tx) {
		if w.seesOutlay(tx, a.Payer, a.Origin) {
			list = append(list, ApprovalOf(tx, a))
		}
	}
	return list
}
