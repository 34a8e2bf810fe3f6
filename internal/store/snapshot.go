package store

import (
	"errors"
	"io"
	"os"

	"github.com/gofrs/flock"
)

// quietTries is how often a snapshot is tried with no lock held.
const quietTries = 3

// Snapshot makes dst a copy of the database as of one commit. It copies with no
// lock held, and keeps the copy if nothing was committed meanwhile. Only on a
// database that is never quiet for that long do writers wait, for one copy into
// the page cache.
func (db *DB) Snapshot(dst *os.File) error {
	for range quietTries {
		before, err := db.lastCommit()
		if err != nil {
			return err
		}
		if err := db.copyTo(dst, before.size); err != nil {
			return err
		}
		if after, err := db.lastCommit(); err != nil || after == before {
			return err
		}
	}
	return db.View(func(tx *Tx) error { return db.copyTo(dst, tx.bolt.Size()) })
}

type commit struct {
	id   int
	size int64
}

func (db *DB) lastCommit() (commit, error) {
	return Read(db, func(tx *Tx) (commit, error) {
		if tx.bolt == nil {
			return commit{}, unusable(db.path, os.ErrNotExist)
		}
		return commit{tx.bolt.ID(), tx.bolt.Size()}, nil
	})
}

func (db *DB) copyTo(dst *os.File, size int64) error {
	src, err := os.Open(db.path)
	if err != nil {
		return unusable(db.path, err)
	}
	defer src.Close()
	if _, err = dst.Seek(0, io.SeekStart); err == nil {
		_, err = io.CopyN(dst, src, size)
	}
	if err := errors.Join(err, dst.Truncate(size)); err != nil {
		return unusable(dst.Name(), err)
	}
	return nil
}

// Replace renames a synced snapshot into the database's place, between two of
// any process's transactions.
func (db *DB) Replace(snapshot string) error {
	lock := flock.New(db.path+".lock", flock.SetPermissions(0o600))
	if err := lock.Lock(); err != nil {
		return unusable(db.path, err)
	}
	defer lock.Close()
	if err := Publish(snapshot, db.path); err != nil {
		return unusable(db.path, err)
	}
	return nil
}
