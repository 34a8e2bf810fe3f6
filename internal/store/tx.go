package store

import (
	"bytes"
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// A Tx is one transaction. Its first storage error sticks and fails the whole
// transaction, so reads and writes need no checks of their own.
type Tx struct {
	bolt     *bolt.Tx // nil when there is no database yet
	path     string
	writable bool
	undo     []change
	err      error
}

// A change remembers what a write replaced. Transactions that share a commit
// share one bbolt transaction, so a failed one has to undo itself.
type change struct {
	bucket   *bolt.Bucket
	key, was []byte
}

func (tx *Tx) run(fn func(*Tx) error) error {
	err := fn(tx)
	if tx.err != nil {
		err = tx.err // fn decided on reads that had failed
	}
	if err == nil {
		return nil
	}
	for _, c := range slices.Backward(tx.undo) {
		if err := set(c.bucket, c.key, c.was); err != nil {
			panic(err) // abandons the shared commit
		}
	}
	tx.undo = nil
	return err
}

func (tx *Tx) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

func (tx *Tx) bucket(name string) *bolt.Bucket {
	if tx.bolt == nil {
		return nil
	}
	return tx.bolt.Bucket([]byte(name))
}

func (tx *Tx) get(table, key string) []byte {
	if b := tx.bucket(table); b != nil {
		return b.Get([]byte(key))
	}
	return nil
}

// put writes value, or deletes the row if value is nil.
func (tx *Tx) put(table, key string, value []byte) {
	if !tx.writable {
		tx.fail(errors.New("store: write in a read-only transaction"))
		return
	}
	was := tx.get(table, key)
	if (was == nil) == (value == nil) && bytes.Equal(was, value) {
		return
	}
	b, err := tx.bolt.CreateBucketIfNotExists([]byte(table))
	if err == nil {
		b.FillPercent = 0.9 // the large tables only ever grow at the end
		err = set(b, []byte(key), value)
	}
	if err != nil {
		tx.fail(unusable(tx.path, err))
		return
	}
	tx.undo = append(tx.undo, change{b, []byte(key), was})
}

func set(b *bolt.Bucket, key, value []byte) error {
	if value == nil {
		return b.Delete(key)
	}
	return b.Put(key, value)
}
