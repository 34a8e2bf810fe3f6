package link

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
)

const selfPath = "/api/agents/self"

// A Self is what the service says of a link now.
type Self struct {
	Owner  chain.Address
	Paused bool
}

// Self asks the service about an account's link. If it names another owner than
// the stored one, that owner is stored, unconfirmed.
func (c *Client) Self(ctx context.Context, address chain.Address) (Self, error) {
	t, err := c.freshTokens(ctx, address)
	if err != nil {
		return Self{}, err
	}
	return c.selfWith(ctx, t)
}

// Glance is [Client.Self] for a caller in a hurry. A refresh cannot be cut
// short, so it begins one only once the service has shown that it answers.
func (c *Client) Glance(ctx context.Context, address chain.Address) (Self, error) {
	if _, err := c.active(address); err != nil {
		return Self{}, err
	}
	t, err := c.tokensOf(address)
	if err != nil {
		return Self{}, err
	}
	return c.selfWith(ctx, t)
}

func (c *Client) selfWith(ctx context.Context, t tokens) (Self, error) {
	reply, err := c.doWith(ctx, t, Call{Method: http.MethodGet, Path: selfPath})
	if err != nil {
		return Self{}, err
	}
	var self struct {
		Owner  chain.Address `json:"owner"`
		Status string        `json:"status"`
		Paused bool          `json:"paused"`
	}
	if err := reply.Decode(&self); err != nil || self.Owner.IsZero() {
		return Self{}, cmp.Or(err, errGarbled())
	}
	return Self{self.Owner, self.Paused || self.Status == "paused"}, c.edit(t.Link.Address, func(l *Link) {
		if l.Owner != self.Owner && l.LinkedAt.Equal(t.Link.LinkedAt) {
			l.Owner, l.ConfirmedAt = self.Owner, time.Time{}
		}
	})
}

// A Family is an owner's agents on all devices, the caller included.
type Family struct {
	Owner    *chain.Address `json:"owner"`
	Siblings []Sibling      `json:"siblings"`
}

// Includes reports whether the address is that of an active agent.
func (f Family) Includes(address chain.Address) bool {
	return slices.ContainsFunc(f.Siblings, func(s Sibling) bool { return s.Address == address && s.Active() })
}

// A Sibling is one of an owner's agents. Names are not unique.
type Sibling struct {
	Name      string        `json:"name"`
	Address   chain.Address `json:"address"`
	Device    *string       `json:"device"`
	Status    string        `json:"status"`
	Allowance Allowance     `json:"allowance"`
	Self      bool          `json:"self"`
}

// An Allowance is what the owner lets an agent spend, in dollars, as the service states it.
type Allowance struct {
	RouterPerDay *json.Number `json:"routerPerDayUsd"`
	PerCall      *json.Number `json:"perCallUsd"`
	PerDay       *json.Number `json:"perDayUsd"`
}

// Active reports whether the relay takes transfers to s.
func (s Sibling) Active() bool { return s.Status == "active" }

// Siblings lists the agents of an account's owner. Their text is safe to print.
func (c *Client) Siblings(ctx context.Context, address chain.Address) (Family, error) {
	var page struct {
		Owner *chain.Address    `json:"owner"`
		Rows  []json.RawMessage `json:"siblings"`
	}
	reply, err := c.Do(ctx, address, Call{Method: http.MethodGet, Path: selfPath + "/siblings"})
	if err != nil {
		return Family{}, err
	}
	if err := reply.Decode(&page); err != nil {
		return Family{}, err
	}
	clean := func(s string) string { return safetext.Brief(s, 80) }
	family := Family{Owner: page.Owner, Siblings: []Sibling{}}
	for _, row := range page.Rows {
		var s Sibling
		if json.Unmarshal(row, &s) != nil || s.Address.IsZero() {
			continue
		}
		s.Name, s.Status = clean(s.Name), clean(s.Status)
		if s.Device != nil {
			*s.Device = clean(*s.Device)
		}
		family.Siblings = append(family.Siblings, s)
	}
	return family, nil
}

// Unlink revokes an account's link at the service and forgets it here. If the
// service cannot be told, the link is kept, so that it can still be revoked.
// routerKeysLive means that a Router key may still work.
func (c *Client) Unlink(ctx context.Context, address chain.Address) (routerKeysLive bool, err error) {
	reply, err := c.Do(ctx, address, Call{Method: http.MethodDelete, Path: selfPath})
	switch {
	case Absent(err):
	case err != nil || !reply.OK():
		return false, cmp.Or(err, reply.Err())
	}
	var cleanup struct {
		Derived string `json:"derivedStateCleanup"`
		Router  string `json:"routerCleanup"`
	}
	_ = json.Unmarshal(reply.Body, &cleanup) // the link is revoked whatever the reply holds
	return cleanup.Derived == "incomplete" || cleanup.Router == "incomplete", c.Forget(ctx, address)
}

// Forget deletes an account's link, grant, tokens and Router keys from this home.
// It does not tell the service, and works with the vault locked.
func (c *Client) Forget(ctx context.Context, address chain.Address) error {
	return c.locked(ctx, address, func(context.Context) error {
		err := c.DB.Update(func(tx *store.Tx) error {
			if l, linked := Get(tx, address); linked {
				record(tx, address, "link.remove", "owner "+l.Owner.String())
			}
			links.Delete(tx, accounts.Key(address))
			grants.Delete(tx, accounts.Key(address))
			return nil
		})
		if err != nil {
			return err
		}
		return cmp.Or(c.Secrets.Delete(tokensName(address)), c.Secrets.Delete(deviceCodeName(address)))
	})
}
