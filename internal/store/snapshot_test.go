package store_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/vapi/vapi/internal/store"
)

func TestSnapshotIsOneCommitWhileOthersWrite(t *testing.T) {
	t.Parallel()
	const rows = 200
	home, table := t.TempDir(), store.Index("rows")
	rewrite := func(db *store.DB, round int) error {
		return db.Update(func(tx *store.Tx) error {
			for i := range rows {
				table.Put(tx, strconv.Itoa(i), strings.Repeat(strconv.Itoa(round), 500))
			}
			return nil
		})
	}
	if err := rewrite(store.Open(home), 0); err != nil {
		t.Fatal(err)
	}
	written := make(chan error, 1)
	go func() {
		var err error
		for db, round := store.Open(home), 1; round < 40 && err == nil; round++ {
			err = rewrite(db, round)
		}
		written <- err
	}()

	for dir, last := t.TempDir(), false; !last; {
		last = len(written) > 0
		file, err := os.Create(filepath.Join(dir, store.FileName))
		if err != nil {
			t.Fatal(err)
		}
		if err := store.Open(home).Snapshot(file); err != nil || file.Close() != nil {
			t.Fatal(err)
		}
		counts := map[string]int{}
		err = store.Open(dir).View(func(tx *store.Tx) error {
			for _, value := range table.Scan(tx, store.Range{}) {
				counts[value]++
			}
			return nil
		})
		if checked := store.Open(dir).Check(); err != nil || checked != nil || len(counts) != 1 {
			t.Fatalf("the snapshot has rows of %d commits: %v, %v", len(counts), err, checked)
		}
	}
	if err := <-written; err != nil {
		t.Fatal(err)
	}
}
