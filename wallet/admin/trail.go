package admin

import (
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/store"
)

// A TrailQuery picks audit events.
type TrailQuery struct {
	// Account, if set, keeps one account's, under whatever name it had then.
	Account string
	// Event, if set, keeps those whose name contains it.
	Event string
	Limit int
}

// A Trail is the latest audit events, oldest first.
type Trail struct {
	Events []audit.Event `json:"events"`
	// More means that the limit left out older ones.
	More bool `json:"more,omitempty"`
}

// Trail reads the audit trail. Anyone may, with the vault locked.
func (a *Admin) Trail(q TrailQuery) (Trail, error) {
	trail := Trail{Events: []audit.Event{}}
	address, err := store.Read(a.w.DB(), func(tx *store.Tx) (string, error) {
		if q.Account == "" {
			return "", nil
		}
		account, err := accounts.Find(tx, q.Account)
		if removed, notRemoved := accounts.FindRemoved(tx, q.Account); err != nil && notRemoved == nil {
			account, err = removed, nil
		}
		return account.Address.String(), err
	})
	if err != nil {
		return trail, err
	}
	for e, err := range audit.Events(a.w.DB(), time.Time{}) {
		if err != nil {
			return trail, err
		}
		if (address != "" && e.Address != address) || !strings.Contains(e.Name, strings.ToLower(q.Event)) {
			continue
		}
		if trail.More = len(trail.Events) >= q.Limit; trail.More {
			break
		}
		trail.Events = append(trail.Events, e)
	}
	slices.Reverse(trail.Events)
	return trail, nil
}
