package receipts

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// MaxLegs is the most legs that one movement has.
const MaxLegs = 1000

// ErrStale means that another movement has touched a plan's accounts since
// their balances were read. The plan must be made again.
var ErrStale = errors.New("receipts: the balances behind the plan are out of date")

// A Basis is how the movements stood before a plan's balances were read.
type Basis struct{ finished map[string]string }

// BasisNow is to be taken before the balances are read.
func BasisNow(tx *store.Tx) Basis {
	finished := maps.Collect(lastMovement.Scan(tx, store.Range{}))
	for _, m := range OpenMovements(tx) {
		maps.DeleteFunc(finished, func(_, id string) bool { return id == m.ID })
	}
	return Basis{finished}
}

// Check returns [ErrStale] if a movement has touched any of the accounts since.
func (b Basis) Check(tx *store.Tx, of ...chain.Address) error {
	for _, address := range of {
		key := accounts.Key(address)
		if last, _ := lastMovement.Get(tx, key); last != b.finished[key] {
			return ErrStale
		}
	}
	return nil
}

// A Proposal is a movement that asks to be saved.
type Proposal struct {
	// Movement is the record to keep. The ledger gives it its id and time.
	Movement
	// Purchase tells a repeat from another movement. It has no payer.
	Purchase Purchase
	Basis    Basis
	// Piece returns the most that one authorization of a leg may move, or zero
	// for no limit. A larger leg is judged whole and saved as several.
	Piece func(Leg) chain.Amount

	ApproveAbove *chain.Amount
	Owner        OwnerFunc
	// Also runs in the transaction that saves the movement, and can fail it.
	Also func(*store.Tx, Movement) error
}

// EarlierMovement returns the movement that p repeats, or nil if p is new.
func (l *Ledger) EarlierMovement(tx *store.Tx, p Purchase) (*Movement, error) {
	if id, bound := movementNames.Get(tx, Hash(p.Scope, p.RequestID)); bound {
		m, err := GetMovement(tx, id)
		switch {
		case err != nil:
			return nil, err
		case m.Fingerprint != p.fingerprint():
			return nil, requestConflict()
		case !m.Void():
			return &m, nil
		}
	} else if _, taken := requests.Get(tx, Hash(p.Scope, p.RequestID)); taken {
		return nil, requestConflict()
	}
	id, ok := movementNames.Get(tx, p.fingerprint())
	if !ok {
		return nil, nil
	}
	m, err := GetMovement(tx, id)
	switch {
	case err != nil || (l.Attended(m) && !m.Resumed): // an identical call that is still waiting is a movement of its own
		return nil, err
	case !m.Open() && (p.Again || m.Reported || m.Void() || l.now().Sub(m.lastSigned()) >= GuardTime):
		return nil, nil
	}
	return &m, nil
}

// Save holds the whole plan against the limits and stores it, before any leg
// is signed. The caller then attends it, and must call [Ledger.Leave].
func (l *Ledger) Save(p Proposal) (Movement, error) {
	process, err := l.presence.enter()
	if err != nil {
		return Movement{}, err
	}
	m := p.Movement
	m.Time, m.Waiter, m.Fingerprint, m.RequestID = l.now(), process, p.Purchase.fingerprint(), p.Purchase.RequestID
	m.ID = MovementPrefix + strings.ReplaceAll(store.NewID(m.Time), "-", "")
	if m.Legs, err = p.Pieces(); err != nil {
		return Movement{}, err
	}
	l.attempts.Store(m.ID, nil)

	var refusal *fault.Error
	err = l.db.Update(func(tx *store.Tx) error {
		if earlier, err := l.EarlierMovement(tx, p.Purchase); err != nil {
			return err
		} else if earlier != nil {
			return ErrRepeat
		}
		if id, ok := movementNames.Get(tx, m.Fingerprint); ok {
			if twin, _ := plans.Get(tx, id); l.Attended(Movement{Plan: twin}) {
				return ErrStale // its caller may yet die, and must then find it under this name
			}
		}
		touched := m.accounts(tx)
		if err := p.Basis.Check(tx, touched...); err != nil {
			return err
		}
		rulings, err := l.judgePlan(tx, p)
		if err != nil {
			return err
		}
		// No approval is used up until every payer that needs one has it.
		if i := slices.IndexFunc(rulings, func(r ruling) bool { return l.foretell(tx, r.Reservation, r.verdict) != nil }); i >= 0 {
			refusal = l.answer(tx, rulings[i].Reservation, rulings[i].verdict)
			rulings[i].auditRefusal(tx, rulings[i].account, refusal)
			return nil
		}
		for _, r := range rulings {
			if r.ask == "" || l.answer(tx, r.Reservation, r.verdict) != nil {
				continue
			}
			if m.Approved = append(m.Approved, r.account.Address); r.verdict.overCap {
				m.OverCap = append(m.OverCap, r.account.Address)
			}
		}
		m.insert(tx, p.Purchase, touched)
		if p.Also != nil {
			return p.Also(tx, m)
		}
		return nil
	})
	if err == nil && refusal != nil {
		err = refusal
	}
	if err != nil {
		l.attempts.Delete(m.ID)
		return Movement{}, err
	}
	return m, nil
}

func (m Movement) insert(tx *store.Tx, p Purchase, touched []chain.Address) {
	plans.Put(tx, m.ID, m.Plan)
	for i, leg := range m.Legs {
		legs.Put(tx, legKey(m.ID, i), leg)
	}
	for _, address := range touched {
		lastMovement.Put(tx, accounts.Key(address), m.ID)
	}
	if m.Origin.Swarm != "" {
		bySwarm.Put(tx, m.Origin.Swarm+"/"+m.ID, "")
	}
	movementNames.Put(tx, m.Fingerprint, m.ID)
	p.bindMovement(tx, m.ID)
}

func (p Purchase) bindMovement(tx *store.Tx, id string) {
	if p.RequestID != "" {
		movementNames.Put(tx, Hash(p.Scope, p.RequestID), id)
	}
}

// Pieces returns the legs as they would be saved.
func (p Proposal) Pieces() (pieces []Leg, _ error) {
	for _, leg := range p.Legs {
		most := p.Piece(leg)
		for left := leg.Amount; left > 0; left -= leg.Amount {
			if len(pieces) == MaxLegs {
				return nil, fault.Usage(fault.InvalidInput, "A movement has at most %d legs, and this would take more. Nothing was sent.", MaxLegs)
			}
			if most > 0 {
				leg.Amount = min(left, most)
			}
			pieces = append(pieces, leg)
		}
	}
	return pieces, nil
}

// accounts returns the wallet's own accounts that m touches.
func (m Movement) accounts(tx *store.Tx) []chain.Address {
	touched := map[chain.Address]bool{}
	for _, leg := range m.Legs {
		touched[leg.From] = true
		if _, own := accounts.At(tx, leg.To); own {
			touched[leg.To] = true
		}
	}
	return slices.Collect(maps.Keys(touched))
}
