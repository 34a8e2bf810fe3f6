package receipts

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// Why an entry's signature cannot be taken up again.
var (
	ErrRunning  = errors.New("receipts: the authorization is being sent")
	ErrFinished = errors.New("receipts: the authorization was delivered or has expired")
)

// An Attempt is the sole right to send an entry's signature, held until
// [Attempt.End].
type Attempt struct {
	// Entry is the entry as it stood when the attempt began.
	Entry  Entry
	Signed Signed

	ledger  *Ledger
	waiting func() bool
	left    sync.Once
	noted   bool
}

// Retry takes up an undelivered entry's signature, to send the same bytes
// again. That can never charge twice.
func (l *Ledger) Retry(id string) (*Attempt, error) {
	process, err := l.presence.enter()
	if err != nil {
		return nil, unrecorded(id, err)
	}
	a := &Attempt{ledger: l, waiting: func() bool { return false }}
	err = l.db.Update(func(tx *store.Tx) error {
		e, err := Get(tx, id)
		if err != nil {
			return err
		}
		if l.Running(e) {
			return ErrRunning
		}
		var ok bool
		if a.Signed, ok = signatures.Get(tx, id); !ok {
			return ErrFinished
		}
		// An open signature may never have arrived, so sending it can move money.
		if account, ok := accounts.At(tx, e.Payer); ok && e.State == Open && len(e.Charges) > 0 {
			if refusal := barred(account, e.Terms); refusal != nil {
				return refusal.WithReceipt(id)
			}
			if e.Kind == Payment && e.Amount > account.PerCall {
				return Withheld(e, CodePerCallCap, "is over "+account.Name+"'s per-call cap, which has been lowered since")
			}
		}
		l.attempts.Store(id, a)
		a.Entry, err = change(tx, id, func(e *Entry) { e.Sender, e.Abandoned = process, true })
		return err
	})
	if err != nil {
		l.attempts.CompareAndDelete(id, a)
		return nil, unrecorded(id, err)
	}
	return a, nil
}

// unrecorded keeps a repeat that cannot write from passing for a call that never paid.
func unrecorded(id string, err error) error {
	if !fault.Is(err, store.CodeUnavailable) {
		return err
	}
	return fault.From(fmt.Errorf("%w This repeats an earlier call, which may have paid and stays counted. Nothing was sent this time.", err)).WithReceipt(id)
}

// Withheld is the error for an open entry whose signature is not sent again.
// Why completes "which".
func Withheld(e Entry, code fault.Code, why string) error {
	return fault.New(code, "This repeats an earlier payment of %s, which %s, so its signature was not sent again. "+
		"The seller has it and may still take the money, so it stays counted.", e.Amount, why).
		WithReceipt(e.ID).WithNext("vapi pay --resume %s", e.ID)
}

// Record stores the seller's answer while its body is still on the way.
func (a *Attempt) Record(r Reply) error {
	return a.update(a.ledger.db.Update, func(e *Entry) { e.hear(r) })
}

// Leave tells other processes at once that the caller has stopped waiting. Its
// retry could otherwise get to the ledger before the record of that does, and
// pass for a purchase of its own.
func (a *Attempt) Leave() {
	a.left.Do(func() { a.noted = os.WriteFile(a.ledger.presence.note(a.Entry.ID), nil, 0o600) == nil })
}

func (a *Attempt) dropNote() {
	if a.left.Do(func() {}); a.noted { // a later Leave writes none
		_ = os.Remove(a.ledger.presence.note(a.Entry.ID))
	}
}

// Abandon records that the caller has stopped waiting, though the request
// goes on. From now on the same request is a repeat.
func (a *Attempt) Abandon() error {
	a.Leave()
	return a.update(a.ledger.db.Update, func(e *Entry) { e.Abandoned = true })
}

// End stores the seller's answer and whether the caller got what it paid for.
func (a *Attempt) End(r Reply, delivered bool) error {
	defer a.ledger.attempts.CompareAndDelete(a.Entry.ID, a)
	defer a.dropNote()
	if !delivered {
		a.Leave()
	}
	commit := a.ledger.db.Update
	if delivered && !a.Entry.Abandoned {
		commit = a.ledger.db.UpdateWithNext // its guard holds up no purchase meanwhile
	}
	return a.update(commit, func(e *Entry) {
		e.hear(r)
		e.Sender = ""
		e.Delivered = e.Delivered || delivered
		e.Abandoned = e.Abandoned || !delivered
	})
}

func (a *Attempt) update(commit func(func(*store.Tx) error) error, edit func(*Entry)) error {
	err := commit(func(tx *store.Tx) error {
		_, err := change(tx, a.Entry.ID, edit)
		return err
	})
	if err != nil {
		// The entry still says that this process waits for it, which would let
		// another pay for the same thing. Seeming dead is the safe side.
		a.ledger.presence.leave()
	}
	return err
}
