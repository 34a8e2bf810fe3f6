package link

import (
	"cmp"
	"context"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

const (
	slowDownStep = 5 * time.Second
	// lookPatience is the longest that a look waits for its turn to poll.
	lookPatience = 6 * time.Second
)

var grants = store.Table[Grant]("link-grants")

// A Grant is a link that was asked for: an OAuth device grant (RFC 8628). Its
// state is stored, since the process that polls last is often not the one that
// began. That, and polling through a 503, are why x/oauth2 is not used.
type Grant struct {
	Address                 chain.Address `json:"address"`
	APIBase                 string        `json:"apiBase"`
	Label                   string        `json:"label"`
	Scopes                  []string      `json:"scopes"`
	UserCode                string        `json:"userCode"`
	VerificationURI         string        `json:"verificationUri"`
	VerificationURIComplete string        `json:"verificationUriComplete"`
	AutoApproved            bool          `json:"autoApproved,omitempty"`
	ExpiresAt               time.Time     `json:"expiresAt"`
	// Interval and NextPoll bind every process, so that together they keep the service's pace.
	Interval time.Duration `json:"interval"`
	NextPoll time.Time     `json:"nextPoll"`
	// Ended and Reason are set once the grant has failed. One that succeeds is deleted.
	Ended  fault.Code `json:"ended,omitempty"`
	Reason string     `json:"reason,omitempty"`
}

// GrantOf returns the account's last grant, unless that became a link.
func GrantOf(tx *store.Tx, address chain.Address) (Grant, bool) {
	return grants.Get(tx, accounts.Key(address))
}

// Open reports whether the service has yet to give its last word on g.
func (g Grant) Open() bool { return g.UserCode != "" && g.Ended == "" }

// Pending reports whether the owner can still approve g.
func (g Grant) Pending() bool { return g.Open() && clock.Now().Before(g.ExpiresAt) }

func (g Grant) save(tx *store.Tx) { grants.Put(tx, accounts.Key(g.Address), g) }

func (g Grant) untilPoll() time.Duration { return min(g.NextPoll.Sub(clock.Now()), g.Interval) }

func (c *Client) grantOf(address chain.Address) (Grant, error) {
	return store.Read(c.DB, func(tx *store.Tx) (Grant, error) {
		g, _ := GrantOf(tx, address)
		return g, nil
	})
}

// Look asks once whether the owner has answered the account's grant, and stores
// what it learns. With no open grant it only reads the database. It waits a few
// seconds for its turn to poll, unless ctx would end first.
func (c *Client) Look(ctx context.Context, address chain.Address) error {
	g, err := c.grantOf(address)
	if err != nil || !g.Open() {
		return err
	}
	wait := g.untilPoll()
	if deadline, set := ctx.Deadline(); wait > lookPatience || set && wait > time.Until(deadline) {
		return nil
	}
	return c.pollInTurn(ctx, g)
}

// Await polls until the owner has answered g, here or in another process.
func (c *Client) Await(ctx context.Context, g Grant) (Link, error) {
	for {
		now, err := c.grantOf(g.Address)
		switch {
		case err != nil:
			return Link{}, err
		case now.UserCode == "":
			return c.active(g.Address)
		case now.UserCode != g.UserCode:
			now.Ended, now.Reason = CodeFailed, "Another request to link this account took the place of this one."
			fallthrough
		case !now.Open():
			return Link{}, fault.New(now.Ended, "%s", now.Reason).WithNext("vapi login --account %s", c.nameOf(g.Address))
		}
		if err := c.pollInTurn(ctx, now); err != nil {
			return Link{}, err
		}
	}
}

// pollInTurn waits until g is due and polls, unless another process just has.
func (c *Client) pollInTurn(ctx context.Context, g Grant) error {
	if !clock.Sleep(ctx, g.untilPoll()) {
		return ctx.Err()
	}
	return c.locked(ctx, g.Address, func(ctx context.Context) error {
		if now, err := c.grantOf(g.Address); err != nil || !now.Open() || !now.NextPoll.Equal(g.NextPoll) {
			return err
		}
		return c.poll(ctx, g)
	})
}

func (c *Client) poll(ctx context.Context, g Grant) error {
	if t, _, err := unseal[tokens](c.Secrets, tokensName(g.Address)); err != nil {
		return err
	} else if t.Grant == g.UserCode {
		return c.commit(t.Link) // a process died between the two halves
	}
	deviceCode, found, err := unseal[string](c.Secrets, deviceCodeName(g.Address))
	if err != nil {
		return err
	}
	if !found {
		return c.end(g, CodeFailed, "The link's secret code is no longer stored.")
	}

	// A grant past its time is polled too: the owner may have approved it while no
	// process was running.
	call := tokenCall(g.Address, "urn:ietf:params:oauth:grant-type:device_code", "device_code", deviceCode)
	reply, unreachable := c.send(ctx, g.APIBase, "", call, deviceCode)
	code, _ := reply.Problem()
	waiting := unreachable != nil || reply.temporary() || code == "authorization_pending" || code == "slow_down"
	lastChance := !g.Pending() && (code != "slow_down" || g.NextPoll.After(g.ExpiresAt))
	switch {
	case reply.OK():
		return c.accept(g, reply)
	case code == "access_denied":
		return c.end(g, CodeDenied, "The owner refused the link.")
	case code == "expired_token", waiting && lastChance:
		return c.end(g, CodeExpired, "The code "+g.UserCode+" expired before the link was finished.")
	case !waiting:
		return c.end(g, CodeFailed, "The service would not finish the link ("+reply.describe()+").")
	case code == "slow_down":
		g.Interval += slowDownStep
	}
	g.NextPoll = clock.Now().Add(g.Interval)
	return c.DB.Update(func(tx *store.Tx) error { g.save(tx); return nil })
}

func (c *Client) end(g Grant, code fault.Code, reason string) error {
	g.Ended, g.Reason = code, reason
	err := c.DB.Update(func(tx *store.Tx) error { g.save(tx); return nil })
	return cmp.Or(err, c.Secrets.Delete(deviceCodeName(g.Address)))
}

// accept stores a granted link in place of any earlier one, whose tokens and
// Router keys the service has just revoked.
func (c *Client) accept(g Grant, reply Reply) error {
	var granted tokenReply
	if reply.Decode(&granted) != nil || granted.Access == "" || granted.Refresh == "" || granted.Owner.IsZero() {
		return c.end(g, CodeFailed, "The service approved the link, but its reply lacks the tokens or the owner.")
	}
	t := tokens{Grant: g.UserCode, Link: Link{
		Address: g.Address, APIBase: g.APIBase, Owner: granted.Owner, Label: g.Label, Scopes: g.Scopes, LinkedAt: clock.Now(),
	}}
	t.take(granted)
	_ = t.setRouterKey(ComputeKey, granted.RouterKey, granted.RouterBaseURL) // the link stands without one
	if err := seal(c.Secrets, tokensName(g.Address), t); err != nil {
		return err
	}
	crash.Point("link-after-tokens")
	return c.commit(t.Link)
}

func (c *Client) commit(l Link) error {
	err := c.DB.Update(func(tx *store.Tx) error {
		if old, _ := Get(tx, l.Address); old.Owner == l.Owner {
			l.ConfirmedAt = old.ConfirmedAt
		}
		l.save(tx)
		grants.Delete(tx, accounts.Key(l.Address))
		record(tx, l.Address, "link.add", "owner "+l.Owner.String())
		return nil
	})
	if err != nil {
		return err
	}
	return c.Secrets.Delete(deviceCodeName(l.Address))
}
