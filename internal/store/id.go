package store

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/google/uuid"
)

// NewID returns a version 7 UUID for something that happened at t. These sort
// by time, so a table keyed by them grows at its end and a period is a range
// of keys.
func NewID(t time.Time) string {
	const uuidVersion = 7
	id := uuid.New()
	fraction := uint64(t.Nanosecond()%1e6) >> 8
	binary.BigEndian.PutUint64(id[:8], millis(t)<<16|uuidVersion<<12|fraction)
	return id.String()
}

// IDAt returns the prefix that every id made in t's millisecond starts with.
// As a bound of a [Range], it falls just before all of them.
func IDAt(t time.Time) string {
	ms := millis(t)
	return fmt.Sprintf("%08x-%04x-", ms>>16, ms&0xffff)
}

func millis(t time.Time) uint64 { return uint64(max(t.UnixMilli(), 0)) }
