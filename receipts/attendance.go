package receipts

import (
	"github.com/vapi/vapi/internal/store"
)

// Attended reports whether a live caller is running the movement now.
func (l *Ledger) Attended(m Movement) bool {
	_, ours := l.attempts.Load(m.ID)
	return m.Waiter != "" && (ours || l.presence.otherAlive(m.Waiter))
}

// Attend takes up a saved movement, to run it again, and ties p's request id to
// it. The error is [ErrRunning] while another caller has it. Otherwise the
// caller must call [Ledger.Leave].
func (l *Ledger) Attend(id string, p Purchase) (Movement, error) {
	process, err := l.presence.enter()
	if err != nil {
		return Movement{}, err
	}
	taken := false
	m, err := store.Write(l.db, func(tx *store.Tx) (Movement, error) {
		m, err := GetMovement(tx, id)
		if err != nil {
			return m, err
		}
		if l.Attended(m) {
			return m, ErrRunning
		}
		l.attempts.Store(id, nil)
		m.Waiter, m.Resumed, taken = process, true, true
		plans.Put(tx, id, m.Plan)
		p.bindMovement(tx, id)
		return m, nil
	})
	if err != nil && taken {
		l.attempts.Delete(id)
	}
	return m, err
}

// Leave records that the caller has stopped running a movement, and whether it
// has been told that every leg was sent.
func (l *Ledger) Leave(id string, reported bool) error {
	err := l.db.Update(func(tx *store.Tx) error {
		l.attempts.Delete(id)
		plan, _ := plans.Get(tx, id)
		plan.Waiter, plan.Reported = "", plan.Reported || reported
		plans.Put(tx, id, plan)
		return nil
	})
	if err != nil {
		l.attempts.Delete(id)
		l.presence.leave() // as for an entry, seeming dead is the safe side
	}
	return err
}

// ReportMovement records that a caller has been shown the movement complete,
// which makes the next identical request a new one.
func ReportMovement(tx *store.Tx, id string) {
	if plan, ok := plans.Get(tx, id); ok {
		plan.Reported = true
		plans.Put(tx, id, plan)
	}
}
