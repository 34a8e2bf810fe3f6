package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/vapi/vapi/internal/fault"
)

var (
	counters = Table[int]("counters")
	names    = Index("names")
)

func update(t *testing.T, db *DB, fn func(*Tx)) {
	t.Helper()
	if err := db.Update(func(tx *Tx) error { fn(tx); return nil }); err != nil {
		t.Fatal(err)
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	home := filepath.Join(t.TempDir(), "absent")
	found, err := Read(Open(home), func(tx *Tx) (bool, error) { _, ok := counters.Get(tx, "n"); return ok, nil })
	if found || err != nil {
		t.Fatalf("got %v, %v", found, err)
	}
	if _, err := os.Stat(home); err == nil {
		t.Error("a read made the home")
	}
}

func TestFailedUpdatesLeaveNoTraceInASharedCommit(t *testing.T) {
	home := t.TempDir()
	handles := []*DB{Open(home), Open(home)}
	refused := errors.New("refused")
	var wg sync.WaitGroup
	for i := range 200 {
		wg.Go(func() {
			var want error
			if i%4 == 0 {
				want = refused
			}
			err := handles[i%3%2].Update(func(tx *Tx) error {
				n, _ := counters.Get(tx, "n")
				counters.Put(tx, "n", n+1)
				names.Put(tx, fmt.Sprint(i), "")
				return want
			})
			if !errors.Is(err, want) {
				t.Errorf("update %d: got %v, want %v", i, err, want)
			}
		})
	}
	wg.Wait()
	update(t, handles[0], func(tx *Tx) {
		rows := 0
		for range names.Scan(tx, Range{}) {
			rows++
		}
		if n, _ := counters.Get(tx, "n"); n != 150 || rows != 150 {
			t.Errorf("counter %d and %d rows, want 150 of each", n, rows)
		}
	})
	if err := handles[0].Check(); err != nil {
		t.Error(err)
	}
}

func TestScanRanges(t *testing.T) {
	db := Open(t.TempDir())
	update(t, db, func(tx *Tx) {
		for _, key := range []string{"a1", "b1", "b2", "b3", "c1", "\xff1"} {
			names.Put(tx, key, "")
		}
		for _, tt := range []struct {
			r    Range
			want []string
		}{
			{Range{Prefix: "b"}, []string{"1", "2", "3"}},
			{Range{Prefix: "b", After: "1"}, []string{"2", "3"}},
			{Range{Prefix: "b", Before: "3"}, []string{"1", "2"}},
			{Range{After: "b3"}, []string{"c1", "\xff1"}},
			{Range{Prefix: "\xff"}, []string{"1"}},
			{Range{Prefix: "d"}, nil},
		} {
			for range 2 {
				var got []string
				for key := range names.Scan(tx, tt.r) {
					got = append(got, key)
				}
				if !slices.Equal(got, tt.want) {
					t.Errorf("%+v: got %q, want %q", tt.r, got, tt.want)
				}
				tt.r.Reverse = true
				slices.Reverse(tt.want)
			}
		}
	})
}

func TestBadFilesAreRefusedUntouched(t *testing.T) {
	rewrite := func(edit func([]byte) []byte) func(*testing.T, *DB) {
		return func(t *testing.T, db *DB) {
			data, _ := os.ReadFile(db.path)
			if err := os.WriteFile(db.path, edit(data), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	metaPages := 2 * os.Getpagesize()
	for name, tt := range map[string]struct {
		spoil func(*testing.T, *DB)
		want  fault.Code
	}{
		"empty":     {rewrite(func([]byte) []byte { return nil }), CodeDamaged},
		"text":      {rewrite(func([]byte) []byte { return bytes.Repeat([]byte("text"), 9000) }), CodeDamaged},
		"truncated": {rewrite(func(b []byte) []byte { return b[:metaPages] }), CodeDamaged},
		"zeroed":    {rewrite(func(b []byte) []byte { clear(b[metaPages:]); return b }), CodeDamaged},
		"newer": {func(t *testing.T, db *DB) {
			update(t, db, func(tx *Tx) { format.Put(tx, "version", version+1) })
		}, CodeTooNew},
	} {
		t.Run(name, func(t *testing.T) {
			db := Open(t.TempDir())
			update(t, db, func(tx *Tx) { counters.Put(tx, "n", 1) })
			tt.spoil(t, db)
			before, _ := os.ReadFile(db.path)
			for range 2 { // the first failure must not leave the file locked
				err := db.Update(func(tx *Tx) error { counters.Put(tx, "n", 2); return nil })
				if !fault.Is(err, tt.want) {
					t.Errorf("got %v, want %s", err, tt.want)
				}
			}
			if after, _ := os.ReadFile(db.path); !bytes.Equal(before, after) {
				t.Error("the file changed")
			}
		})
	}
}

func TestIDsSortByTime(t *testing.T) {
	at := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	ids := []string{NewID(at.Add(-1)), IDAt(at), NewID(at), NewID(at.Add(time.Microsecond)), IDAt(at.Add(time.Millisecond))}
	if !slices.IsSorted(ids) {
		t.Errorf("not in order: %q", ids)
	}
}

// Each change comes while the handle still has the file open from its last commit.
func TestAnOpenFileNoticesWhatOthersDo(t *testing.T) {
	home, elsewhere := t.TempDir(), t.TempDir()
	db, other, replacement := Open(home), Open(home), Open(elsewhere)
	add := func(tx *Tx) { n, _ := counters.Get(tx, "n"); counters.Put(tx, "n", n+1) }
	holds := func(want int) {
		t.Helper()
		got, err := Read(Open(home), func(tx *Tx) (int, error) { n, _ := counters.Get(tx, "n"); return n, nil })
		if err := errors.Join(err, db.Check()); err != nil || got != want {
			t.Fatalf("got %d, %v; want %d", got, err, want)
		}
	}
	for i := range 20 {
		update(t, db, add)
		update(t, other, func(tx *Tx) { add(tx); names.Put(tx, fmt.Sprint(i), string(make([]byte, i<<12))) })
	}
	holds(40)

	update(t, replacement, add)
	update(t, db, add)
	if err := other.Replace(replacement.path); err != nil {
		t.Fatal(err)
	}
	update(t, db, add)
	holds(2)

	update(t, db, add)
	file, err := os.OpenFile(db.path, os.O_WRONLY, 0)
	if err == nil {
		_, err = file.Write(make([]byte, 2*os.Getpagesize()))
	}
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	if err := db.Update(func(tx *Tx) error { add(tx); return nil }); !fault.Is(err, CodeDamaged) {
		t.Fatalf("with its meta pages wiped, got %v", err)
	}
}

func TestAnUpdateThatWaitsForTheNextIsCommittedOnce(t *testing.T) {
	home := t.TempDir()
	db := Open(home)
	add := func(tx *Tx) error { n, _ := counters.Get(tx, "n"); counters.Put(tx, "n", n+1); return nil }
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			for range 10 {
				if err := []func(func(*Tx) error) error{db.Update, db.UpdateWithNext}[i%2](add); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()

	db.busy = true // and no other comes
	refused := errors.New("refused")
	if err := db.UpdateWithNext(func(tx *Tx) error { return errors.Join(add(tx), refused) }); !errors.Is(err, refused) || db.busy {
		t.Errorf("got %v, busy %v", err, db.busy)
	}
	if n, err := Read(Open(home), func(tx *Tx) (int, error) { n, _ := counters.Get(tx, "n"); return n, nil }); n != 80 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
}
