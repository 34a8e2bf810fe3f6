package receipts

import (
	"errors"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

var (
	// ErrRepeat means that the purchase was signed for meanwhile, by another
	// caller. [Ledger.Earlier] finds that entry.
	ErrRepeat = errors.New("receipts: the purchase already has an authorization")
	// ErrMayFit means that a provisional reservation does not fit, and might if
	// the chain showed some of the payer's open entries to have expired.
	ErrMayFit = errors.New("receipts: open entries hold the room")
)

// EventRefused is the audit event of a reservation that a limit refused.
const EventRefused = "pay.refused"

// A Reservation asks for room under every limit for one authorization.
type Reservation struct {
	// Entry is the record to keep. The ledger sets its state and charges.
	Entry    Entry
	Signed   Signed
	Purchase Purchase

	// Budgets are charged on top of the account's caps.
	Budgets []string
	// ApproveAbove is a threshold of the caller's own, on top of the account's.
	ApproveAbove *chain.Amount
	// Uncapped lifts the account's policy, for a transfer that is going home.
	// Any other is refused.
	Uncapped bool
	// Clearance lets a transfer leave the wallet's own accounts.
	Clearance Clearance
	// Owner finds whom a person has confirmed as the payer's owner.
	Owner OwnerFunc
	// Provisional asks for [ErrMayFit] in place of a refusal that the chain
	// could lift.
	Provisional bool

	// Waiting reports whether the caller is still there to take the answer.
	Waiting func() bool
	// Also runs in the transaction that records the entry, and can fail it.
	Also func(*store.Tx, Entry) error

	// leg is the key of the leg that this pays, if it does.
	leg string
	// approved means that a person has allowed the whole of the leg's plan, and
	// overCap that they allowed it past the caps.
	approved, overCap bool
	// largest is the largest leg, where the amount is the sum of a plan's.
	largest chain.Amount
}

// Reserve checks every limit, charges them and stores the authorization, all
// in one commit. Unless it succeeds, the signature must not leave the process.
// The attempt that it returns must be ended.
func (l *Ledger) Reserve(r Reservation) (*Attempt, error) {
	process, err := l.presence.enter()
	if err != nil {
		return nil, err
	}
	a := &Attempt{Signed: r.Signed, ledger: l, waiting: r.Waiting}
	l.attempts.Store(r.Entry.ID, a)

	var refusal *fault.Error
	err = l.db.Update(func(tx *store.Tx) error {
		prior, err := l.lookBack(tx, r.Purchase)
		if err != nil {
			return err
		}
		if prior.repeated != nil {
			return ErrRepeat
		}
		if err := r.checkTurn(tx); err != nil {
			return err
		}
		verdict, err := l.judge(tx, r)
		if err != nil {
			return err
		}
		if r.Provisional && verdict.full && len(l.Unattended(tx, r.Entry.Payer)) > 0 {
			return ErrMayFit
		}
		if refusal = l.answer(tx, r, verdict); refusal != nil {
			r.auditRefusal(tx, verdict.account, refusal)
			return nil // commits the refusal's record, and any request for approval
		}

		e := r.Entry
		e.State, e.Charges, e.Sender = Open, verdict.charges, process
		e.Fingerprint, e.RequestID, e.Follows = r.Purchase.fingerprint(), r.Purchase.RequestID, prior.retire(tx)
		insert(tx, e)
		signatures.Put(tx, e.ID, r.Signed)
		if r.leg == "" {
			guards.Put(tx, guardKey(e), process)
		} else {
			bindLeg(tx, r.leg, e.ID) // its movement guards it
		}
		r.Purchase.bind(tx, e.ID)
		a.Entry = e
		if r.Also != nil {
			return r.Also(tx, e)
		}
		return nil
	})
	if err == nil && refusal != nil {
		err = refusal
	}
	if err != nil {
		l.attempts.Delete(r.Entry.ID)
		return nil, err
	}
	return a, nil
}

// Check returns the refusal that [Ledger.Reserve] would give now, if any. It
// changes nothing.
func (l *Ledger) Check(r Reservation) error {
	return l.db.View(func(tx *store.Tx) error {
		verdict, err := l.judge(tx, r)
		if err != nil {
			return err
		}
		return l.foretell(tx, r, verdict)
	})
}

// foretell is [Ledger.answer], without asking for an approval or using one up.
func (l *Ledger) foretell(tx *store.Tx, r Reservation, v verdict) error {
	switch {
	case v.refusal != nil:
		return v.refusal
	case v.ask != "" && !l.granted(tx, r, v):
		return fault.New(CodeApprovalRequired, "%s A person would have to approve it.", v.ask)
	}
	return nil
}

// A verdict is the limits' answer: allow, refuse or ask a person.
type verdict struct {
	account accounts.Account
	charges []string
	refusal *fault.Error
	ask     string // why a person has to agree
	overCap bool
	full    bool // what was spent before is in the way
}

// answer turns a verdict into a refusal or, with nil, into leave to pay.
func (l *Ledger) answer(tx *store.Tx, r Reservation, v verdict) *fault.Error {
	if v.refusal != nil || v.ask == "" {
		return v.refusal
	}
	return l.spendApproval(tx, r, v)
}
