package link

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/lockfile"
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
	// The other may be about to leave, having missed the latest grant.
	turn, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	unlock, err := lockfile.Lock(turn, filepath.Join(c.Home, "links", "collect.lock"))
	if err != nil {
		return nil //nolint:nilerr // it is the other's turn
	}
	defer unlock()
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
