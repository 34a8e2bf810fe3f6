// Package store is state.db, the bbolt file that every process using a home
// shares. The file is locked for one batch of transactions at a time, so no
// process can keep another out for longer than a commit.
package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	bolt "go.etcd.io/bbolt"

	"github.com/vapi/vapi/internal/crash"
)

// FileName is the database's name within a home.
const FileName = "state.db"

// version is the format that this release writes.
const version = 1

var format = Table[int]("format")

// A DB is a handle on one home's database. It holds no lock between calls,
// needs no closing, and is safe for concurrent use.
type DB struct {
	path string
	turn chan struct{} // held by the goroutine that is running a batch
	file *file         // belongs to whoever has the turn

	mu    sync.Mutex
	queue []*job
	// riders are updates that wait for another's commit. They do so only while
	// the handle is busy: one job has lately come while another was under way.
	riders []*job
	busy   bool
}

type job struct {
	fn     func(*Tx) error
	writes bool
	err    error
	done   chan struct{}
}

// Open returns a handle on the database in home. It touches no file.
func Open(home string) *DB {
	return &DB{path: filepath.Join(home, FileName), turn: make(chan struct{}, 1)}
}

// View runs fn on the committed state. A database that does not exist yet
// reads as empty. Every other transaction waits for fn, so it must be brief
// and must not call the network or the DB.
func (db *DB) View(fn func(*Tx) error) error { return db.do(&job{fn: fn}) }

// Update runs fn exactly once and returns when its writes are on disk. If fn
// fails, none of them are kept. Concurrent updates share one commit. The rules
// of [DB.View] apply.
func (db *DB) Update(fn func(*Tx) error) error { return db.do(&job{fn: fn, writes: true}) }

// UpdateWithNext is [DB.Update] for a write that no other waits on. While
// transactions come thick and fast, it gives the next update a millisecond to
// arrive, and shares that one's commit.
func (db *DB) UpdateWithNext(fn func(*Tx) error) error {
	j := &job{fn: fn, writes: true, done: make(chan struct{})}
	if !db.board(j) {
		return db.Update(fn)
	}
	select {
	case <-j.done:
	case <-time.After(time.Millisecond):
		if db.alight(j) {
			return db.Update(fn)
		}
		<-j.done
	}
	return j.err
}

// board makes j a rider, if the handle is busy.
func (db *DB) board(j *job) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.busy {
		db.riders = append(db.riders, j)
	}
	return db.busy
}

// alight takes j back, unless an update has taken it along.
func (db *DB) alight(j *job) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	i := slices.Index(db.riders, j)
	if i >= 0 {
		db.riders, db.busy = slices.Delete(db.riders, i, i+1), false
	}
	return i >= 0
}

// Read is [DB.View] for a function with a result.
func Read[T any](db *DB, fn func(*Tx) (T, error)) (T, error) { return result(db.View, fn) }

// Write is [DB.Update] for a function with a result.
func Write[T any](db *DB, fn func(*Tx) (T, error)) (T, error) { return result(db.Update, fn) }

func result[T any](run func(func(*Tx) error) error, fn func(*Tx) (T, error)) (T, error) {
	var value, zero T
	if err := run(func(tx *Tx) (err error) { value, err = fn(tx); return err }); err != nil {
		return zero, err
	}
	return value, nil
}

// do queues j. Whichever waiting goroutine gets the turn runs the whole queue.
func (db *DB) do(j *job) error {
	j.done = make(chan struct{})
	db.mu.Lock()
	db.busy = db.busy || len(db.turn) > 0
	if j.writes {
		db.queue, db.riders = append(db.queue, db.riders...), nil
	}
	db.queue = append(db.queue, j)
	db.mu.Unlock()

	select {
	case <-j.done:
	case db.turn <- struct{}{}:
		db.mu.Lock()
		jobs := db.queue
		db.queue = nil
		db.mu.Unlock()
		if len(jobs) > 0 {
			db.run(jobs)
		}
		<-db.turn
	}
	return j.err
}

func (db *DB) run(jobs []*job) {
	writes := slices.ContainsFunc(jobs, func(j *job) bool { return j.writes })
	err := db.transact(writes, func(btx *bolt.Tx) (changed bool) {
		// Reads go first, so that they neither wait for the commit nor see
		// writes that may yet fail.
		jobs = slices.DeleteFunc(jobs, func(j *job) bool {
			if !j.writes {
				j.err = (&Tx{bolt: btx, path: db.path}).run(j.fn)
				close(j.done)
			}
			return !j.writes
		})
		for _, j := range jobs {
			tx := &Tx{bolt: btx, path: db.path, writable: true}
			j.err = tx.run(j.fn)
			changed = changed || len(tx.undo) > 0
		}
		return changed
	})
	for _, j := range jobs {
		select {
		case <-j.done: // a read that ended before the batch broke
		default:
			if err != nil {
				j.err = err
			}
			close(j.done)
		}
	}
}

// transact locks the file, calls fn and commits if fn changed anything.
func (db *DB) transact(writes bool, fn func(*bolt.Tx) (changed bool)) (err error) {
	// bbolt trusts its pages, so a damaged file shows as a panic or a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(db.path, cause)
		}
	}()

	info, err := os.Stat(db.path)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && !writes:
		fn(nil)
		return nil
	case missing:
		err = os.MkdirAll(filepath.Dir(db.path), 0o700)
	case err == nil && info.Size() == 0:
		// bbolt would start afresh, and forget today's spending.
		return damaged(db.path, "the file is empty")
	}
	if err != nil {
		return unusable(db.path, err)
	}

	// bbolt's own lock polls every 50 ms. This one wakes its waiters at once.
	lock := flock.New(db.path+".lock", flock.SetPermissions(0o600))
	if writes {
		err = lock.Lock()
	} else {
		err = lock.RLock()
	}
	if err != nil {
		return unusable(db.path, err)
	}
	defer lock.Close()

	if missing {
		if err := db.create(); err != nil {
			return unusable(db.path, err)
		}
	}
	file, err := db.acquire(writes)
	if err != nil {
		return unusable(db.path, err)
	}
	sound := false
	defer func() { db.setAside(sound) }()
	btx, err := file.Begin(writes)
	if err != nil {
		return unusable(db.path, err)
	}
	defer btx.Rollback() //nolint:errcheck // fails only after a commit

	if err := (&Tx{bolt: btx, path: db.path}).run(checkFormat); err != nil {
		return err
	}
	if fn(btx) {
		crash.Point("store-before-commit")
		if err := btx.Commit(); err != nil {
			return unusable(db.path, err)
		}
	}
	sound = true
	return nil
}

func checkFormat(tx *Tx) error {
	switch stored, ok := format.Get(tx, "version"); {
	case !ok:
		return damaged(tx.path, "it has no format version")
	case stored > version:
		return tooNew(tx.path, stored)
	}
	return nil
}

// create builds the file under another name, because a power cut while bbolt
// writes its first pages leaves a file that never opens.
func (db *DB) create() error {
	if _, err := os.Stat(db.path); err == nil {
		return nil // made by the process that held the lock before us
	}
	draft := db.path + ".new"
	_ = os.Remove(draft) // left by a killed process, if it exists
	file, err := bolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	err = file.Update(func(btx *bolt.Tx) error {
		return (&Tx{bolt: btx, path: db.path, writable: true}).run(func(tx *Tx) error {
			format.Put(tx, "version", version)
			return nil
		})
	})
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return Publish(draft, db.path)
}

// Check reads every page and reports the first damage that it finds.
func (db *DB) Check() error {
	return db.View(func(tx *Tx) error {
		if tx.bolt == nil {
			return nil
		}
		// bbolt's checker runs on a goroutine of its own, where a panic cannot
		// be caught, so the pages are first walked here.
		first := tx.bolt.ForEach(func(_ []byte, b *bolt.Bucket) error {
			return b.ForEach(func(_, _ []byte) error { return nil })
		})
		for err := range tx.bolt.Check() {
			if first == nil {
				first = err
			}
		}
		if first != nil {
			return damaged(db.path, first)
		}
		return nil
	})
}
