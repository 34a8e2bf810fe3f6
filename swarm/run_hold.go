package swarm

import (
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/wallet"
)

// CodeMemberBusy is an agent that a run holds.
const CodeMemberBusy fault.Code = "member_busy"

// StartPatience is how long a run holds its member for a worker that has yet to take it.
const StartPatience = time.Minute

// holders has the run that last took each member.
var holders = store.Index("run-holders")

// Holder returns the run that holds an account, if one does.
func Holder(w *wallet.Wallet, tx *store.Tx, member chain.Address) (Run, bool) {
	id, ok := holders.Get(tx, accounts.Key(member))
	if !ok {
		return Run{}, false
	}
	r, ok := runs.Get(tx, id)
	r.State = StateOf(w, tx, r)
	return r, ok && r.State.Active()
}

// CheckIdle refuses an account that a run holds.
func CheckIdle(w *wallet.Wallet, tx *store.Tx, member chain.Address) error {
	r, held := Holder(w, tx, member)
	if !held {
		return nil
	}
	a, _ := accounts.At(tx, member)
	return fault.New(CodeMemberBusy, "%s is busy with the run %s (%s). Wait for it to end, or stop it.", a.Name, r.ID, r.State).
		With("runId", r.ID).WithNext("vapi runs stop %s", r.ID)
}

// StateOf says where a run stands now. A worker may have died since the record
// was written, or an approval have been denied or lapsed.
func StateOf(w *wallet.Wallet, tx *store.Tx, r Run) RunState {
	if !r.State.Active() {
		return r.State
	}
	id, _ := holders.Get(tx, accounts.Key(r.Member))
	switch latest := id == r.ID; {
	case r.State == RunWaiting:
		if _, err := w.Ledger().Approval(tx, r.Approval); err != nil || !latest {
			return RunStopped
		}
	case !latest,
		r.State == RunStarting && clock.Now().Sub(r.ChangedAt) > StartPatience,
		r.State == RunRunning && !locked(w, r.Member):
		return RunUnknown
	}
	return r.State
}

// A Hold is the OS lock that the process which drives a member's run keeps. The
// OS drops it however the process ends.
type Hold struct{ lock *flock.Flock }

// Take records r as running in this process, unless its member is busy. Release
// the hold if the transaction fails.
//
// Locks are only tried within a transaction, so one that merely looks is never
// in the way of one that takes.
func Take(w *wallet.Wallet, tx *store.Tx, r *Run) (*Hold, error) {
	if held, ok := Holder(w, tx, r.Member); ok && (held.ID != r.ID || held.State == RunRunning) {
		return nil, CheckIdle(w, tx, r.Member)
	}
	lock, free := flock.New(lockPath(w, r.Member), flock.SetPermissions(0o600)), false
	err := os.MkdirAll(filepath.Dir(lock.Path()), 0o700)
	if err == nil {
		free, err = lock.TryLock()
	}
	if err != nil {
		return nil, fault.New(store.CodeUnavailable, "Cannot lock %s: %w. Nothing was paid.", lock.Path(), err).WithNext("vapi doctor")
	}
	if !free {
		return nil, fault.New(CodeMemberBusy, "Another run still holds this agent. Try again.").WithNext("vapi runs list")
	}
	r.State, r.ChangedAt = RunRunning, clock.Now()
	holders.Put(tx, accounts.Key(r.Member), r.ID)
	PutRun(tx, *r)
	return &Hold{lock}, nil
}

// Release lets go of the lock. It may be called again, and on nil.
func (h *Hold) Release() {
	if h != nil {
		_ = h.lock.Close() // the OS lets go when the process ends, at the latest
	}
}

func locked(w *wallet.Wallet, member chain.Address) bool {
	probe := flock.New(lockPath(w, member), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

func lockPath(w *wallet.Wallet, member chain.Address) string {
	return filepath.Join(w.Home(), "runs", member.String()+".lock")
}
