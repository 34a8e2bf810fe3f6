package wallet

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// How a transfer, a leg or a whole movement stands.
const (
	// Sent is shown by the chain.
	Sent = "sent"
	// Unknown is signed, and may or may not go through.
	Unknown = "unknown"
	// Failed was refused, or never signed.
	Failed    = "failed"
	Cancelled = "cancelled"
	// Planned is what a dry run would do.
	Planned = "planned"
)

// A Movement is a plan of transfers, and how each has fared.
type Movement struct {
	// ID is empty if nothing was saved: for a dry run, or a plan with no legs.
	ID        string `json:"movementId,omitempty"`
	Reason    string `json:"reason"`
	Swarm     string `json:"swarm,omitempty"`
	CreatedAt string `json:"createdAt,omitempty"`
	// Status is Sent if every leg is, Unknown if any is, and else that of the
	// first leg that is not sent.
	Status string `json:"status"`
	// Open means that resuming it may send more.
	Open bool `json:"open"`
	// From pays the first leg.
	From         string    `json:"from,omitempty"`
	Network      string    `json:"network"`
	RequestedUSD chain.USD `json:"requestedUsd"`
	SentUSD      chain.USD `json:"sentUsd"`
	// FailedUSD is all that is not sent.
	FailedUSD chain.USD `json:"failedUsd"`
	Legs      []Leg     `json:"legs"`
	// Replayed means that the movement was saved before this call.
	Replayed bool `json:"replayed,omitempty"`
	DryRun   bool `json:"dryRun,omitempty"`
	// Refusal is the error that a dry run would meet.
	Refusal *Error `json:"refusal,omitempty"`
	Next    string `json:"next,omitempty"`
}

// A Leg is one transfer of a movement.
type Leg struct {
	// From and To are names or, outside the wallet, addresses.
	From        string           `json:"from"`
	To          string           `json:"to"`
	FromAddress chain.Address    `json:"fromAddress"`
	ToAddress   chain.Address    `json:"toAddress"`
	AmountUSD   chain.USD        `json:"amountUsd"`
	Purpose     receipts.Purpose `json:"purpose"`
	Status      string           `json:"status"`
	TxHash      chain.Hash       `json:"txHash,omitzero"`
	Nonce       chain.Hash       `json:"nonce,omitzero"`
	Receipt     string           `json:"receipt,omitempty"`
	// Reason and Message say why it is not sent.
	Reason  fault.Code `json:"reason,omitempty"`
	Message string     `json:"message,omitempty"`
	// Retryable means that resuming the movement takes it up again.
	Retryable bool `json:"retryable,omitempty"`
}

// Err is nil if every leg was sent, or would be. Otherwise it says why not, and
// what has moved.
func (m Movement) Err() error {
	i := slices.IndexFunc(m.Legs, func(l Leg) bool { return l.Status == m.Status })
	switch {
	case m.Refusal != nil:
		return m.Refusal
	case i < 0 || m.Status == Sent || m.Status == Planned:
		return nil
	}
	leg := m.Legs[i]
	failure := fault.New(leg.Reason, "%s of %s was sent. The %s from %s to %s is %s: %s",
		m.SentUSD, m.RequestedUSD, leg.AmountUSD, leg.From, leg.To, leg.Status, leg.Message)
	if m.Status == Unknown {
		failure.ExitCode = fault.ExitUnknown
	}
	return failure.With("movementId", m.ID).WithReceipt(leg.Receipt).WithNext("%s", m.Next)
}

// MovementOf shows one of the ledger's movements.
func MovementOf(tx *store.Tx, m receipts.Movement) Movement { return movementOf(tx, m, nil) }

func movementOf(tx *store.Tx, m receipts.Movement, setbacks map[int]*fault.Error) Movement {
	v := Movement{ID: m.ID, Reason: m.Reason, Swarm: m.Origin.Swarm, Network: m.Network, Status: Sent, Legs: []Leg{}}
	if m.ID != "" {
		v.CreatedAt, v.Open = clock.ISO(m.Time), m.Open()
	}
	for i, leg := range m.Legs {
		l := legOf(tx, leg, setbacks[i])
		if m.ID == "" {
			l.Status, l.Reason, l.Message, l.Retryable = Planned, "", "", false
		}
		v.Legs, v.From = append(v.Legs, l), cmp.Or(v.From, l.From)
		switch v.RequestedUSD += l.AmountUSD; l.Status {
		case Sent:
			v.SentUSD += l.AmountUSD
		case Planned:
		default:
			v.FailedUSD += l.AmountUSD
		}
		if v.Status == Sent || l.Status == Unknown {
			v.Status = l.Status
		}
		if why := setbacks[i]; why != nil && v.Next == "" {
			v.Next = why.Next
		}
	}
	if v.Open && v.Next == "" {
		v.Next = "vapi accounts distribute --resume " + m.ID
	}
	return v
}

func legOf(tx *store.Tx, leg receipts.Leg, setback *fault.Error) Leg {
	l := Leg{From: accounts.NameOf(tx, leg.From), To: accounts.NameOf(tx, leg.To), FromAddress: leg.From, ToAddress: leg.To,
		AmountUSD: chain.USD(leg.Amount), Purpose: leg.Purpose, Status: Failed, Nonce: leg.Entry.Nonce, Receipt: leg.Receipt, Retryable: leg.Open()}
	why := receipts.Failure{Code: CodeNotAttempted, Message: "It has not been signed."}
	switch {
	case leg.Sent():
		l.Status, l.TxHash, why = Sent, leg.Entry.Transaction, receipts.Failure{}
	case leg.Live():
		l.Status, why = doubtOf(leg.Entry)
	case leg.Closed.Code == receipts.CodeCancelled:
		l.Status, why = Cancelled, leg.Closed
	case leg.Closed.Code != "":
		why = leg.Closed
	case setback != nil:
		why = receipts.Failure{Code: setback.Code, Message: setback.Error()}
	case leg.Receipt != "":
		why = receipts.Failure{Code: CodeTransferExpired, Message: "Its signature expired unused."}
	}
	l.Reason, l.Message = why.Code, why.Message
	return l
}

// doubtOf says how a transfer stands that the chain has not ruled on.
func doubtOf(e receipts.Entry) (status string, why receipts.Failure) {
	until := e.Expiry().Format("15:04:05 MST")
	if why = e.Reply.Error; refused(e) {
		why.Message += fmt.Sprintf(" No money is known to have moved, but the signature stays counted until it expires at %s.", until)
		return Failed, why
	}
	return Unknown, receipts.Failure{Code: CodeUnknown, Message: fmt.Sprintf("%s The money may have moved, or may until %s, so it stays counted.",
		cmp.Or(why.Message, "No answer from its carrier is recorded."), until)}
}

// present shows a movement, with what only this call knows, and reports it.
func (w *Wallet) present(m receipts.Movement, setbacks map[int]*fault.Error, edit func(*Movement), report func(Movement) error) (Movement, error) {
	v, err := store.Read(w.db, func(tx *store.Tx) (Movement, error) { return movementOf(tx, m, setbacks), nil })
	if err != nil && m.ID != "" {
		return v, fault.Unknown(fault.From(err).Code, "%w Legs of the movement %s may have been sent.", err, m.ID).WithNext("vapi pay --resume %s", m.ID)
	}
	if edit(&v); err == nil && report != nil {
		err = report(v)
	}
	return v, err
}

// seesMovement reports whether the caller may know of one of the legs.
func (w *Wallet) seesMovement(tx *store.Tx, m receipts.Movement) bool {
	return slices.ContainsFunc(m.Legs, func(l receipts.Leg) bool { return w.seesOutlay(tx, l.From, m.Origin) })
}

func (w *Wallet) findMovement(id string) (receipts.Movement, error) {
	return store.Read(w.db, func(tx *store.Tx) (receipts.Movement, error) {
		m, err := receipts.FindMovement(tx, id, w.caller.scope())
		if err == nil && !w.seesMovement(tx, m) {
			err = receipts.MovementNotFound()
		}
		return m, err
	})
}

// CheckMovement asks the chain about the movement with this id or request id.
// It signs and sends nothing. Report is as in a [MoveRequest]; with nil, the
// same request stays a repeat until [Wallet.AcknowledgeMovement].
func (w *Wallet) CheckMovement(ctx context.Context, id string, report func(Movement) error) (Movement, error) {
	m, err := w.findMovement(id)
	if err != nil {
		return Movement{}, err
	}
	if m, err = w.refresh(ctx, m); err != nil {
		return Movement{}, fault.Unknown(fault.From(err).Code, "%w Legs of the movement may have gone through, so they stay counted.", err).
			With("movementId", m.ID).WithNext("vapi pay --resume %s", m.ID)
	}
	v, err := w.present(m, nil, func(*Movement) {}, report)
	if err == nil && report != nil && !m.Reported {
		err = w.AcknowledgeMovement(v)
	}
	return v, err
}

// AcknowledgeMovement records that m has reached whoever asked for it. If every
// leg was sent, the same request is then a new movement.
func (w *Wallet) AcknowledgeMovement(m Movement) error {
	if m.Status != Sent {
		return nil
	}
	return w.db.Update(func(tx *store.Tx) error { receipts.ReportMovement(tx, m.ID); return nil })
}

// Movements returns the latest movements that the caller may see, newest first:
// a swarm's or, for no name, all. It does not ask the chain.
func (w *Wallet) Movements(swarm string, limit int) ([]Movement, error) {
	var saved []receipts.Movement
	for m, err := range w.ledger.Movements(swarm) {
		if err != nil {
			return nil, err
		}
		if len(saved) == limit {
			break
		}
		if seen, _ := store.Read(w.db, func(tx *store.Tx) (bool, error) { return w.seesMovement(tx, m), nil }); seen {
			saved = append(saved, m)
		}
	}
	return store.Read(w.db, func(tx *store.Tx) ([]Movement, error) {
		list := make([]Movement, len(saved))
		for i, m := range saved {
			list[i] = MovementOf(tx, m)
		}
		return list, nil
	})
}

// An UnfinishedMovement is an open movement, as a status lists it.
type UnfinishedMovement struct {
	ID        string `json:"id"`
	Reason    string `json:"reason"`
	From      string `json:"from"`
	Network   string `json:"network"`
	CreatedAt string `json:"createdAt"`
	// PendingLegs wait for a signature, and UnknownLegs for the chain.
	PendingLegs int    `json:"pendingLegs"`
	UnknownLegs int    `json:"unknownLegs"`
	Next        string `json:"next"`
}

// UnfinishedMovements returns the open movements that the caller may see, oldest first.
func (w *Wallet) UnfinishedMovements(tx *store.Tx) []UnfinishedMovement {
	list := []UnfinishedMovement{}
	for _, m := range receipts.OpenMovements(tx) {
		if !w.seesMovement(tx, m) {
			continue
		}
		v := MovementOf(tx, m)
		u := UnfinishedMovement{ID: v.ID, Reason: v.Reason, From: v.From, Network: v.Network, CreatedAt: v.CreatedAt, UnknownLegs: len(m.LiveEntries()), Next: v.Next}
		for _, leg := range m.Legs {
			if leg.Due() {
				u.PendingLegs++
			}
		}
		list = append(list, u)
	}
	return list
}
