package store

import (
	"bytes"
	"io/fs"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"
)

// keepOpen is how long one opening of the file may serve. Opening costs as much
// as the rest of a transaction, and every page read stays in memory until the close.
const keepOpen = 50 * time.Millisecond

// A file is the database, open. Between transactions it holds no lock.
type file struct {
	*bolt.DB
	handle *os.File
	info   fs.FileInfo
	// head is the start of the file as the last transaction left it. Every
	// commit changes one of the two meta pages there.
	head, scratch []byte
	expiry        *time.Timer
}

// acquire returns the file that the last transaction used or, if anything has
// happened to it since, opens it anew. The caller has the turn and the lock.
func (db *DB) acquire(writes bool) (*file, error) {
	if f := db.file; f != nil && (!writes || !f.IsReadOnly()) && relock(f.handle, writes) && f.untouched() {
		return f, nil
	}
	db.closeFile()
	f, err := open(db.path, writes)
	if err != nil {
		return nil, err
	}
	db.file = f
	f.expiry = time.AfterFunc(keepOpen, func() {
		db.turn <- struct{}{}
		defer func() { <-db.turn }()
		if db.file == f {
			db.closeFile()
		}
	})
	return f, nil
}

// setAside leaves the file to other processes, and keeps it open if it is sound.
func (db *DB) setAside(sound bool) {
	if f := db.file; !sound || !f.readHead(f.head) || !unlock(f.handle) {
		db.closeFile()
	}
}

func (db *DB) closeFile() {
	if db.file != nil {
		db.file.expiry.Stop()
		_ = db.file.Close() // whatever was committed is on disk
		db.file = nil
	}
}

// untouched reports whether bbolt's list of free pages and its map still hold.
func (f *file) untouched() bool {
	now, err := os.Stat(f.Path())
	return err == nil && os.SameFile(now, f.info) && now.Size() == f.info.Size() &&
		f.readHead(f.scratch) && bytes.Equal(f.scratch, f.head)
}

func (f *file) readHead(into []byte) bool {
	_, err := f.handle.ReadAt(into, 0)
	return err == nil
}

func open(path string, writes bool) (_ *file, err error) {
	// bolt.Open keeps its own lock if it panics on a damaged free list, and
	// every later transaction would then wait for it.
	f, returned := new(file), false
	defer func() {
		if !returned && f.handle != nil {
			unlock(f.handle) // closing alone would not unlock a mapped file
			_ = f.handle.Close()
		}
	}()
	f.DB, err = bolt.Open(path, 0o600, &bolt.Options{
		ReadOnly:     !writes,
		Timeout:      5 * time.Second,
		NoStatistics: true,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			f.handle, err = os.OpenFile(name, flag, mode)
			return f.handle, err
		},
	})
	if returned = true; err != nil {
		return nil, err
	}
	const metaSize = 128 // what a meta page uses of its room
	size := f.Info().PageSize + metaSize
	f.head, f.scratch = make([]byte, size), make([]byte, size)
	f.info, _ = f.handle.Stat() // without it the file is never the same
	return f, nil
}
