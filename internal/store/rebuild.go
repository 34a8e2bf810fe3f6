package store

import (
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// Rebuild puts a new database, with the rows that fill writes, in place of a
// damaged one. That is first copied to the path aside. At no moment is the home
// without a database, which would read as one in which nothing was ever spent.
func (db *DB) Rebuild(aside string, fill func(*Tx) error) error {
	dir, err := os.MkdirTemp(filepath.Dir(db.path), ".rebuild-")
	if err != nil {
		return unusable(db.path, err)
	}
	defer os.RemoveAll(dir)
	draft := Open(dir)
	if err := draft.Update(fill); err != nil {
		return err
	}
	if err := copyAside(db.path, aside); err != nil {
		return unusable(aside, err)
	}
	return db.Replace(draft.path)
}

func copyAside(path, aside string) error {
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	return atomic.WriteFile(aside, source)
}
