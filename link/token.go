package link

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
)

// refreshMargin is how long an access token must have left to be used.
const refreshMargin = time.Minute

// A tokenReply is what the token endpoint gives for a grant or a refresh.
type tokenReply struct {
	Access        string        `json:"access_token"`
	Refresh       string        `json:"refresh_token"`
	ExpiresIn     seconds       `json:"expires_in"`
	Scope         string        `json:"scope"`
	Owner         chain.Address `json:"owner_wallet"`
	RouterKey     string        `json:"router_key"`
	RouterBaseURL string        `json:"router_base_url"`
}

// take stores a reply in t, keeping what the reply leaves out.
func (t *tokens) take(r tokenReply) {
	t.Access, t.Refresh = r.Access, cmp.Or(r.Refresh, t.Refresh)
	t.ExpiresAt = clock.Now().Add(r.ExpiresIn.or(time.Hour))
	if scopes := strings.Fields(safetext.Line(r.Scope)); len(scopes) > 0 {
		t.Link.Scopes = scopes
	}
}

func tokenCall(address chain.Address, grantType, field, value string) Call {
	return Call{Method: http.MethodPost, Path: "/oauth/token", Body: url.Values{
		"grant_type": {grantType}, field: {value}, "client_id": {"agent_" + strings.ToLower(address.String())},
	}}
}

// Link returns an account's link, or the error that says how to get one. It
// first finishes a link that the owner has approved since it was begun.
func (c *Client) Link(ctx context.Context, address chain.Address) (Link, error) {
	if l, err := c.active(address); err == nil {
		return l, nil
	}
	if err := c.Look(ctx, address); err != nil {
		return Link{}, err
	}
	return c.active(address)
}

// Token returns an access token with a minute or more left, for a request that
// [Client.Do] cannot make. Send it only to l's APIBase. It fails if another link
// has taken l's place, since that may have another owner or service.
func (c *Client) Token(ctx context.Context, l Link) (string, error) {
	t, err := c.freshTokens(ctx, l.Address)
	if err == nil && !t.Link.LinkedAt.Equal(l.LinkedAt) {
		name := c.nameOf(l.Address)
		return "", fault.New(CodeOwnerChanged, "The account %s has just been linked anew.", name).WithNext("vapi whoami --account %s", name)
	}
	return t.Access, err
}

func (c *Client) freshTokens(ctx context.Context, address chain.Address) (tokens, error) {
	if _, err := c.Link(ctx, address); err != nil {
		return tokens{}, err
	}
	t, err := c.tokensOf(address)
	if err != nil || t.ExpiresAt.Sub(clock.Now()) >= refreshMargin {
		return t, err
	}
	return c.refresh(ctx, address, t.Access)
}

// Do makes a call with the account's token, and returns a reply of any status
// but 401. That gets one refresh and one more try, and then means [CodeRevoked].
func (c *Client) Do(ctx context.Context, address chain.Address, call Call) (Reply, error) {
	t, err := c.freshTokens(ctx, address)
	if err != nil {
		return Reply{}, err
	}
	return c.doWith(ctx, t, call)
}

func (c *Client) doWith(ctx context.Context, t tokens, call Call, secrets ...string) (Reply, error) {
	address := t.Link.Address
	reply, err := c.send(ctx, t.Link.APIBase, t.Access, call, secrets...)
	if err != nil || reply.Status != http.StatusUnauthorized {
		return reply, err
	}
	if t, err = c.refresh(ctx, address, t.Access); err != nil {
		return Reply{}, err
	}
	reply, err = c.send(ctx, t.Link.APIBase, t.Access, call, secrets...)
	if err != nil || reply.Status != http.StatusUnauthorized {
		return reply, err
	}
	return Reply{}, c.locked(ctx, address, func(context.Context) error {
		// The refusal of a token that has since been replaced says nothing of the link.
		if now, err := c.tokensOf(address); err != nil || now.Access != t.Access {
			return cmp.Or(err, reply.Err())
		}
		return c.markRevoked(address)
	})
}

// refresh returns tokens whose access token is not stale. A refresh token works
// once, so one process spends it and the others find the result.
func (c *Client) refresh(ctx context.Context, address chain.Address, stale string) (t tokens, err error) {
	err = c.locked(ctx, address, func(ctx context.Context) error {
		if _, err := c.active(address); err != nil {
			return err
		}
		if t, err = c.tokensOf(address); err != nil || t.Access != stale {
			return err
		}
		reply, err := c.send(ctx, t.Link.APIBase, "", tokenCall(address, "refresh_token", "refresh_token", t.Refresh), t.Refresh)
		if err != nil {
			return err
		}
		if code, _ := reply.Problem(); reply.Status == http.StatusBadRequest && code == "invalid_grant" {
			return c.markRevoked(address)
		}
		var granted tokenReply
		if err := reply.Decode(&granted); err != nil || granted.Access == "" {
			return cmp.Or(err, errGarbled())
		}
		t.take(granted)
		if err := seal(c.Secrets, tokensName(address), t); err != nil {
			return err
		}
		return c.edit(address, func(l *Link) { l.Scopes = t.Link.Scopes })
	})
	return t, err
}

func (c *Client) edit(address chain.Address, change func(*Link)) error {
	return c.DB.Update(func(tx *store.Tx) error {
		if l, ok := Get(tx, address); ok {
			change(&l)
			l.save(tx)
		}
		return nil
	})
}

// markRevoked records that the link is gone, and returns the error that says so.
func (c *Client) markRevoked(address chain.Address) error {
	if err := c.edit(address, func(l *Link) { l.Revoked = true }); err != nil {
		return err
	}
	_, err := c.active(address)
	return err
}
