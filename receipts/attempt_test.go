package receipts

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
)

func TestARetryThatOvertakesItsCancellationIsARepeat(t *testing.T) {
	t.Parallel()
	b := newBench(t, t.TempDir(), accounts.DefaultPolicy())
	defer b.Close()
	other := NewLedger(b.home, store.Open(b.home))
	other.now = b.now
	defer other.Close()
	first, err := b.Reserve(b.reservation("tide", chain.Cent))
	if err != nil {
		t.Fatal(err)
	}

	first.Leave() // and has yet to commit anything
	if _, err := other.Reserve(b.reservation("tide", chain.Cent)); !errors.Is(err, ErrRepeat) {
		t.Fatalf("the retry got %v, want %v", err, ErrRepeat)
	}
	if err := first.End(Reply{}, false); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(b.home, "callers", first.Entry.ID+".left")); err == nil {
		t.Error("the note outlives the record")
	}
}
