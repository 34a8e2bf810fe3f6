package receipts

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// The errors of a movement.
const (
	CodeMovementUnknown fault.Code = "movement_not_found"
	CodeUnfinished      fault.Code = "unfinished_movement"
	CodeNotCancellable  fault.Code = "movement_not_cancellable"
	// CodeCancelled is why a leg that a person cancelled was not sent.
	CodeCancelled fault.Code = "cancelled"
)

// MovementPrefix starts the id of every movement.
const MovementPrefix = "mv_"

var (
	plans   = store.Table[Plan]("movements")    // id
	legs    = store.Table[Leg]("movement-legs") // id + position
	bySwarm = store.Index("movements-by-swarm") // swarm + "/" + id
	// lastMovement maps an account to the latest movement that touched it. No
	// two open ones overlap, so only that one can be open.
	lastMovement = store.Index("movements-last")
	// movementNames maps the hash of a request id, or a fingerprint, to the
	// latest movement that was saved under it.
	movementNames = store.Index("movement-names")
)

// A Purpose says whether a leg counts against its payer's limits.
type Purpose string

const (
	// Send is held to the payer's caps and the movement's budgets.
	Send Purpose = "send"
	// Sweep takes money home, outside them.
	Sweep Purpose = "sweep"
)

// A Plan is what holds for all the legs of a movement.
type Plan struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Reason is a word such as "distribute" or "rebalance".
	Reason  string        `json:"reason"`
	Network string        `json:"network"` // CAIP-2
	Asset   chain.Address `json:"asset"`
	// Origin and Budgets are those of whoever planned it, whoever resumes it.
	Origin  Origin   `json:"origin,omitzero"`
	Budgets []string `json:"budgets,omitempty"`

	RequestID   string `json:"requestId,omitempty"`
	Fingerprint string `json:"fingerprint"`
	// Approved are the payers for whom a person allowed the whole plan, and
	// OverCap those of them whom that takes past a cap.
	Approved []chain.Address `json:"approved,omitempty"`
	OverCap  []chain.Address `json:"overCap,omitempty"`
	// Waiter is the process whose caller waits for it now.
	Waiter string `json:"waiter,omitempty"`
	// Resumed means that the caller who planned it stopped waiting.
	Resumed bool `json:"resumed,omitempty"`
	// Reported means that a caller has seen it to its end, so that the same
	// request is no longer a repeat.
	Reported bool `json:"reported,omitempty"`
}

// A Leg is one transfer of a movement. Its addresses and amount never change.
type Leg struct {
	From    chain.Address `json:"from"`
	To      chain.Address `json:"to"`
	Amount  chain.Amount  `json:"amount"`
	Purpose Purpose       `json:"purpose"`
	// Phase orders legs: none is signed until all those of lower phases are sent.
	Phase     int       `json:"phase,omitempty"`
	Clearance Clearance `json:"clearance,omitempty"`

	// Receipt is the leg's latest entry. Any before it has expired.
	Receipt string `json:"receipt,omitempty"`
	// Closed says why the leg will never be signed again.
	Closed Failure `json:"closed,omitzero"`
	// Entry is what Receipt names, if the leg was ever signed.
	Entry Entry `json:"-"`
}

// Sent reports whether the chain has shown the leg paid.
func (l Leg) Sent() bool { return l.Entry.State == Paid }

// Live reports whether the leg has an authorization that may yet be spent.
func (l Leg) Live() bool { return l.Entry.State == Open }

// Due reports whether the leg waits for a signature.
func (l Leg) Due() bool { return !l.Sent() && !l.Live() && l.Closed.Code == "" }

// Open reports whether anything may still come of the leg.
func (l Leg) Open() bool { return l.Live() || l.Due() }

// A Movement is a saved plan and its legs. How it stands follows from their
// entries, so that there is no second record to keep in step.
type Movement struct {
	Plan
	Legs []Leg
}

// Open reports whether any leg is.
func (m Movement) Open() bool { return slices.ContainsFunc(m.Legs, Leg.Open) }

// Complete reports whether every leg was sent.
func (m Movement) Complete() bool {
	return !slices.ContainsFunc(m.Legs, func(l Leg) bool { return !l.Sent() })
}

// void reports whether the movement came to nothing.
func (m Movement) Void() bool { return !m.Open() && !slices.ContainsFunc(m.Legs, Leg.Sent) }

func (m Movement) lastSigned() (last time.Time) {
	for _, leg := range m.Legs {
		if leg.Entry.Time.After(last) {
			last = leg.Entry.Time
		}
	}
	return last
}

// LiveEntries returns the authorizations on which the chain has yet to rule.
func (m Movement) LiveEntries() (live []Entry) {
	for _, leg := range m.Legs {
		if leg.Live() {
			live = append(live, leg.Entry)
		}
	}
	return live
}

// Unfinished is the error for whatever the open movement m stands in the way of.
func (m Movement) Unfinished() *fault.Error {
	return fault.New(CodeUnfinished, "The movement %s (%s) is unfinished, and an account takes part in one at a time. Nothing was sent or changed. Resume it, or cancel it with --cancel.", m.ID, m.Reason).
		With("movementId", m.ID).WithNext("vapi accounts distribute --resume %s", m.ID)
}

// MovementNotFound is the error for an id that names no movement that the caller may see.
func MovementNotFound() error {
	return fault.New(CodeMovementUnknown, "No movement has that id.").WithNext("vapi accounts movements")
}

func legKey(id string, position int) string { return fmt.Sprintf("%s%06d", id, position) }

func (l *Leg) load(tx *store.Tx) {
	if l.Receipt != "" {
		l.Entry, _ = entries.Get(tx, l.Receipt)
	}
}

// GetMovement returns the movement with exactly this id.
func GetMovement(tx *store.Tx, id string) (Movement, error) {
	plan, ok := plans.Get(tx, id)
	if !ok {
		return Movement{}, MovementNotFound()
	}
	m := Movement{Plan: plan}
	for _, leg := range legs.Scan(tx, store.Range{Prefix: id}) {
		leg.load(tx)
		m.Legs = append(m.Legs, leg)
	}
	return m, nil
}

// FindMovement returns the movement with this id, or this request id within scope.
func FindMovement(tx *store.Tx, name, scope string) (Movement, error) {
	name = strings.TrimSpace(name)
	if id, ok := movementNames.Get(tx, Hash(scope, name)); ok {
		return GetMovement(tx, id)
	}
	return GetMovement(tx, strings.ToLower(name))
}

// OpenMovements returns every open movement, oldest first.
func OpenMovements(tx *store.Tx) []Movement {
	return openAmong(tx, slices.Collect(maps.Values(maps.Collect(lastMovement.Scan(tx, store.Range{})))))
}

// OpenMovementsOf returns those that any of these accounts takes part in.
func OpenMovementsOf(tx *store.Tx, of ...chain.Address) []Movement {
	var ids []string
	for _, account := range of {
		if id, ok := lastMovement.Get(tx, accounts.Key(account)); ok {
			ids = append(ids, id)
		}
	}
	return openAmong(tx, ids)
}

func openAmong(tx *store.Tx, ids []string) (open []Movement) {
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if m, _ := GetMovement(tx, id); m.Open() {
			open = append(open, m)
		}
	}
	return open
}

// CheckIdle fails if the account takes part in an open movement.
func CheckIdle(tx *store.Tx, account chain.Address) error {
	if open := OpenMovementsOf(tx, account); len(open) > 0 {
		return open[0].Unfinished()
	}
	return nil
}

// Movements yields a swarm's movements or, for no name, all of them, newest
// first. It holds no lock while the caller uses one.
func (l *Ledger) Movements(swarm string) iter.Seq2[Movement, error] {
	saved := plans.Paged(l.db, store.Range{Reverse: true})
	if swarm != "" {
		saved = plans.PagedBy(l.db, bySwarm, store.Range{Prefix: swarm + "/", Reverse: true})
	}
	return func(yield func(Movement, error) bool) {
		for plan, err := range saved {
			var m Movement
			if err == nil {
				m, err = l.Movement(plan.ID)
			}
			if !yield(m, err) || err != nil {
				return
			}
		}
	}
}

// Movement is [GetMovement] in a transaction of its own.
func (l *Ledger) Movement(id string) (Movement, error) {
	return store.Read(l.db, func(tx *store.Tx) (Movement, error) { return GetMovement(tx, id) })
}

// Reservation completes r, which needs only its id, time and owner, as the
// reservation for the leg at this position.
func (m Movement) Reservation(r Reservation, position int) Reservation {
	leg := m.Legs[position]
	r.Entry.Terms = Terms{Kind: Transfer, Payer: leg.From, PayTo: leg.To, Amount: leg.Amount, Network: m.Network, Asset: m.Asset}
	r.Entry.Origin, r.Entry.Movement = m.Origin, m.ID
	r.leg = legKey(m.ID, position)
	r.approved, r.overCap = slices.Contains(m.Approved, leg.From), slices.Contains(m.OverCap, leg.From)
	r.Purchase = Purchase{Payer: leg.From, Digest: r.leg}
	r.Clearance, r.Uncapped, r.Budgets = leg.Clearance, leg.Purpose == Sweep, nil
	if !r.Uncapped {
		r.Budgets = m.Budgets
	}
	return r
}

// checkTurn keeps a leg to one live authorization, and a lone transfer from
// spending what an open movement counts on.
func (r Reservation) checkTurn(tx *store.Tx) error {
	if r.leg != "" {
		leg, ok := legs.Get(tx, r.leg)
		if leg.load(tx); !ok || !leg.Due() {
			return ErrRepeat
		}
	} else if r.Entry.Kind == Transfer {
		if open := OpenMovementsOf(tx, r.Entry.Payer); len(open) > 0 && open[0].Owes(r.Entry.Payer) {
			return open[0].Unfinished()
		}
	}
	return nil
}

// Owes reports whether the account pays one of the open legs.
func (m Movement) Owes(account chain.Address) bool {
	return slices.ContainsFunc(m.Legs, func(l Leg) bool { return l.From == account && l.Open() })
}

func bindLeg(tx *store.Tx, key, receipt string) {
	leg, _ := legs.Get(tx, key)
	leg.Receipt = receipt
	legs.Put(tx, key, leg)
}

// CloseLegs gives up on each leg that waits for a signature and for which why
// has a reason. A leg that is live or sent is never closed.
func CloseLegs(tx *store.Tx, id string, why func(position int, leg Leg) Failure) (Movement, error) {
	m, err := GetMovement(tx, id)
	for i, leg := range m.Legs {
		if leg.Due() {
			m.Legs[i].Closed = why(i, leg)
			legs.Put(tx, legKey(id, i), m.Legs[i])
		}
	}
	return m, err
}

// CancelMovement closes every leg that was not sent. It changes nothing while
// one of them may yet be. It is for the caller to know that a person asks.
func CancelMovement(tx *store.Tx, id string) (Movement, error) {
	m, err := GetMovement(tx, id)
	if err != nil {
		return m, err
	}
	if live := m.LiveEntries(); len(live) > 0 {
		last := slices.MaxFunc(live, func(a, b Entry) int { return a.Expiry().Compare(b.Expiry()) })
		return m, fault.New(CodeNotCancellable, "%d of the movement's legs are signed and may yet go through. Nothing was changed; cancel it after %s.",
			len(live), last.Expiry().Add(chain.ExpiryMargin).Format("15:04:05 MST")).WithNext("vapi accounts distribute --cancel %s", id)
	}
	m.Reported = true
	plans.Put(tx, id, m.Plan)
	return CloseLegs(tx, id, func(int, Leg) Failure { return Failure{Code: CodeCancelled, Message: "A person cancelled it."} })
}
