package link

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
)

// collectEvery is the pace of [Client.Collect], for which nobody is waiting.
const collectEvery = 3 * time.Second

// OpenGrants returns the grants on which the service has yet to give its last word.
func OpenGrants(tx *store.Tx) (open []Grant, _ error) {
	for _, g := range grants.Scan(tx, store.Range{}) {
		if g.Open() {
			open = append(open, g)
		}
	}
	return open, nil
}

// Collect polls all the home's grants until none can be approved any more. It
// leaves that to another process that is already at it.
func (c *Client) Collect(ctx context.Context) error {
	lock := flock.New(filepath.Join(c.Home, "links", "collect.lock"), flock.SetPermissions(0o600))
	defer lock.Close()
	// The other may be about to leave, having missed the latest grant.
	turn, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if ours, _ := lock.TryLockContext(turn, 50*time.Millisecond); !ours {
		return nil
	}
	for {
		if !clock.Sleep(ctx, collectEvery) {
			return ctx.Err()
		}
		open, err := store.Read(c.DB, OpenGrants)
		if err != nil {
			return err
		}
		for _, g := range open {
			_ = c.Look(ctx, g.Address) // a locked vault may be open by the next round
		}
		if open, err = store.Read(c.DB, OpenGrants); !slices.ContainsFunc(open, Grant.Pending) {
			return err
		}
	}
}
