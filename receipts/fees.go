package receipts

import (
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// feesAllowed has the entries that a person has let past their payer's caps,
// and so their fees with them.
var feesAllowed = store.Index("fees-allowed")

// NoteFeeLeave is the [Reservation.Also] of a transfer whose gas is USDC.
func (r Reservation) NoteFeeLeave(tx *store.Tx, e Entry) error {
	payer, _ := accounts.At(tx, e.Payer)
	approved := !r.Uncapped && (r.overCap || Spent(tx, e.Payer, e.Time) > payer.PerDay)
	if approved || (r.Uncapped && r.Clearance == ByPerson) {
		feesAllowed.Put(tx, e.ID, "")
	}
	return nil
}

// A Fee is the most that an account may pay in USDC for an entry's gas.
type Fee struct {
	Account chain.Address
	Amount  chain.Amount
	Time    time.Time
}

// Reserve counts the fee for e against the per-day cap, or refuses it. The
// transaction that pays it must not be sent before this is committed.
func (f Fee) Reserve(tx *store.Tx, e Entry) error {
	a, _ := accounts.At(tx, f.Account)
	_, allowed := feesAllowed.Get(tx, e.ID)
	if (!allowed || f.Account != e.Payer) && Spent(tx, f.Account, f.Time)+f.Amount > a.PerDay {
		return f.Refusal(a)
	}
	charge(tx, []string{dayTally(f.Account, f.Time)}, f.Amount)
	return nil
}

// Release takes back a fee whose transaction will not be mined.
func (f Fee) Release(tx *store.Tx) error {
	charge(tx, []string{dayTally(f.Account, f.Time)}, -f.Amount)
	return nil
}

// Refusal says that the fee does not fit under a's cap.
func (f Fee) Refusal(a accounts.Account) error {
	return fault.New(CodePerDayCap, "Gas of up to %s would take %s past its per-day cap of %s.", f.Amount, a.Name, a.PerDay)
}
