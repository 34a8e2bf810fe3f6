package receipts

import (
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// The errors of approval.
const (
	CodeApprovalRequired fault.Code = "approval_required"
	CodeApprovalUnknown  fault.Code = "approval_not_found"
)

const (
	// RequestLife is how long a request for approval waits for a person.
	RequestLife = 24 * time.Hour
	// GrantLife is how long an approval waits for the call that uses it.
	GrantLife = 15 * time.Minute
	// maxApprovals keeps an agent that asks in a loop from filling the table.
	maxApprovals = 200
)

var approvals = store.Table[Approval]("approvals") // hash of the terms

// An Approval is a person's say on exactly these terms, good for one signature.
type Approval struct {
	ID string `json:"id"`
	Terms
	Origin Origin `json:"origin,omitzero"`
	// Reason is the sentence that says why a person is asked.
	Reason string `json:"reason"`
	// OverCap means that it passes a cap, which only the terminal can allow.
	OverCap bool      `json:"overCap,omitempty"`
	Granted bool      `json:"granted,omitempty"`
	Lapses  time.Time `json:"lapses"`
}

// approvalKey covers whether a cap is passed, so that leave to pay within the
// caps does not become leave to pass one.
func approvalKey(r Reservation, v verdict) string {
	t, overCap := r.Entry.Terms, "within caps"
	if v.overCap {
		overCap = "over a cap"
	}
	return Hash(r.Purchase.fingerprint(), overCap, string(t.Kind), t.Payer.String(), t.PayTo.String(),
		t.Amount.Atomic(), t.Network, t.Asset.String(), t.Method, t.URL)
}

func (l *Ledger) granted(tx *store.Tx, r Reservation, v verdict) bool {
	a, _ := approvals.Get(tx, approvalKey(r, v))
	return a.Granted && l.now().Before(a.Lapses)
}

// spendApproval uses up the approval of r's terms or, without one, asks for it.
func (l *Ledger) spendApproval(tx *store.Tx, r Reservation, v verdict) *fault.Error {
	key, now := approvalKey(r, v), l.now()
	if l.granted(tx, r, v) {
		approvals.Delete(tx, key)
		return nil
	}
	a, ok := approvals.Get(tx, key)
	if !ok || !now.Before(a.Lapses) {
		l.makeRoomForApproval(tx)
		id := make([]byte, 6)
		_, _ = rand.Read(id) // never fails
		a = Approval{ID: "ap_" + hex.EncodeToString(id), Terms: r.Entry.Terms, Origin: r.Entry.Origin,
			Reason: v.ask, OverCap: v.overCap, Lapses: now.Add(RequestLife)}
		approvals.Put(tx, key, a)
	}
	return fault.New(CodeApprovalRequired, "%s Nothing was paid. Once a person has run `vapi approve %s`, repeat the call.", v.ask, a.ID).
		WithNext("vapi approve %s", a.ID).With("approval", a.ID).With("attemptedUsd", a.Amount.USD()).With("lapsesAt", clock.ISO(a.Lapses))
}

// makeRoomForApproval drops what has lapsed and, from a full table, the oldest request.
func (l *Ledger) makeRoomForApproval(tx *store.Tx) {
	var drop []string
	var oldest Approval
	var oldestKey string
	live := 0
	for key, a := range approvals.Scan(tx, store.Range{}) {
		if !l.now().Before(a.Lapses) {
			drop = append(drop, key)
			continue
		}
		live++
		if !a.Granted && (oldestKey == "" || a.Lapses.Before(oldest.Lapses)) {
			oldest, oldestKey = a, key
		}
	}
	if live >= maxApprovals {
		drop = append(drop, oldestKey)
	}
	for _, key := range drop {
		approvals.Delete(tx, key)
	}
}

// Approvals returns the requests and grants that have not lapsed, those that
// lapse first at the front.
func (l *Ledger) Approvals(tx *store.Tx) []Approval {
	var live []Approval
	for _, a := range approvals.Scan(tx, store.Range{}) {
		if l.now().Before(a.Lapses) {
			live = append(live, a)
		}
	}
	slices.SortFunc(live, func(a, b Approval) int { return a.Lapses.Compare(b.Lapses) })
	return live
}

// Approval returns the request or grant with this id.
func (l *Ledger) Approval(tx *store.Tx, id string) (Approval, error) {
	_, a, err := l.findApproval(tx, id)
	return a, err
}

// Grant records a person's yes. It is for the caller to know that it is one.
func (l *Ledger) Grant(tx *store.Tx, id string) (Approval, error) {
	key, a, err := l.findApproval(tx, id)
	if err == nil && !a.Granted {
		a.Granted, a.Lapses = true, l.now().Add(GrantLife)
		approvals.Put(tx, key, a)
	}
	return a, err
}

// Deny withdraws a request, or a grant that has not been used.
func (l *Ledger) Deny(tx *store.Tx, id string) (Approval, error) {
	key, a, err := l.findApproval(tx, id)
	if err == nil {
		approvals.Delete(tx, key)
	}
	return a, err
}

func (l *Ledger) findApproval(tx *store.Tx, id string) (string, Approval, error) {
	for key, a := range approvals.Scan(tx, store.Range{}) {
		if strings.EqualFold(a.ID, strings.TrimSpace(id)) && l.now().Before(a.Lapses) {
			return key, a, nil
		}
	}
	return "", Approval{}, fault.New(CodeApprovalUnknown,
		"No approval has that id: it was used, or it lapsed. Repeating the call asks again.").WithNext("vapi approve")
}
