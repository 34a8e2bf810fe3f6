package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"os"
)

// A Range selects rows by key, in key order. The zero Range selects them all.
type Range struct {
	// Prefix starts every key. The scan yields keys without it.
	Prefix string
	// After and Before, if set, are exclusive bounds on the rest of the key.
	After, Before string
	Reverse       bool
}

// An Index is a named set of rows whose values are plain strings.
type Index string

// Get returns the value under key.
func (ix Index) Get(tx *Tx, key string) (string, bool) {
	value := tx.get(string(ix), key)
	return string(value), value != nil
}

// Put stores value under key.
func (ix Index) Put(tx *Tx, key, value string) {
	tx.put(string(ix), key, append([]byte{}, value...))
}

// Delete removes the row under key, if there is one.
func (ix Index) Delete(tx *Tx, key string) { tx.put(string(ix), key, nil) }

// Scan yields the rows in r. Do not change the index while it runs.
func (ix Index) Scan(tx *Tx, r Range) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		tx.scan(string(ix), r, func(key string, value []byte) bool { return yield(key, string(value)) })
	}
}

// Prefetch has the system start reading the first n rows in r. Large rows that
// are not in memory would otherwise come from the disk a page at a time.
func (ix Index) Prefetch(tx *Tx, r Range, n int) {
	tx.scan(string(ix), r, func(_ string, value []byte) bool {
		if !tx.writable && len(value) > os.Getpagesize() { // any other may be a copy
			prefetch(value)
		}
		n--
		return n > 0
	})
}

// A Table is a named set of rows of one type, stored as JSON.
type Table[T any] string

// Get returns the row under key.
func (t Table[T]) Get(tx *Tx, key string) (row T, ok bool) {
	if value := tx.get(string(t), key); value != nil {
		return t.decode(tx, value)
	}
	return row, false
}

// Put stores row under key.
func (t Table[T]) Put(tx *Tx, key string, row T) {
	value, err := json.Marshal(row)
	if err != nil {
		tx.fail(err)
		return
	}
	tx.put(string(t), key, value)
}

// Delete removes the row under key, if there is one.
func (t Table[T]) Delete(tx *Tx, key string) { tx.put(string(t), key, nil) }

// Scan yields the rows in r. Do not change the table while it runs.
func (t Table[T]) Scan(tx *Tx, r Range) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		tx.scan(string(t), r, func(key string, value []byte) bool {
			row, ok := t.decode(tx, value)
			return ok && yield(key, row)
		})
	}
}

// Count returns how many rows are in r, up to most. It decodes none.
func (t Table[T]) Count(tx *Tx, r Range, most int) (n int) {
	tx.scan(string(t), r, func(string, []byte) bool { n++; return n < most })
	return n
}

// Damaged fails the transaction, for a value that its owner cannot decode.
func (tx *Tx) Damaged(cause error) { tx.fail(damaged(tx.path, cause)) }

// Damaged is the error for a value that was read, and cannot be decoded.
func (db *DB) Damaged(cause error) error { return damaged(db.path, cause) }

func (t Table[T]) decode(tx *Tx, value []byte) (row T, ok bool) {
	if err := json.Unmarshal(value, &row); err != nil {
		tx.Damaged(fmt.Errorf("a row of %s: %w", string(t), err))
		return row, false
	}
	return row, true
}

func (tx *Tx) scan(table string, r Range, yield func(key string, value []byte) bool) {
	b := tx.bucket(table)
	if b == nil {
		return
	}
	low, high := []byte(r.Prefix), prefixEnd(r.Prefix)
	if r.After != "" {
		low = []byte(r.Prefix + r.After + "\x00")
	}
	if r.Before != "" {
		high = []byte(r.Prefix + r.Before)
	}

	c := b.Cursor()
	step := c.Next
	var key, value []byte
	if r.Reverse {
		step = c.Prev
		if high != nil {
			key, _ = c.Seek(high)
		}
		if key == nil {
			key, value = c.Last()
		} else {
			key, value = c.Prev()
		}
	} else {
		key, value = c.Seek(low)
	}
	for ; key != nil; key, value = step() {
		inRange := bytes.Compare(key, low) >= 0 && (high == nil || bytes.Compare(key, high) < 0)
		if !inRange || !yield(string(key[len(r.Prefix):]), value) {
			return
		}
	}
}

// prefixEnd is the least key above all that start with prefix, or nil if
// there is none.
func prefixEnd(prefix string) []byte {
	for end := []byte(prefix); len(end) > 0; end = end[:len(end)-1] {
		if end[len(end)-1]++; end[len(end)-1] != 0 {
			return end
		}
	}
	return nil
}
