package link

import (
	"context"
	"strings"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
)

// A KeyKind says what a Router key spends.
type KeyKind string

// A link's two Router keys.
const (
	ComputeKey KeyKind = "compute"
	BalanceKey KeyKind = "balance"
)

// RouterKey returns a stored key and the only base URL that it may be sent to.
// The key is empty if none is stored.
func (c *Client) RouterKey(ctx context.Context, address chain.Address, kind KeyKind) (key, baseURL string, err error) {
	if _, err := c.Link(ctx, address); err != nil {
		return "", "", err
	}
	t, err := c.tokensOf(address)
	return t.RouterKeys[kind], t.Link.RouterBaseURL, err
}

// SetRouterKey stores a key that the service gave, or drops one if key is empty.
func (c *Client) SetRouterKey(ctx context.Context, address chain.Address, kind KeyKind, key, baseURL string) error {
	return c.locked(ctx, address, func(context.Context) error {
		t, err := c.tokensOf(address)
		if err != nil {
			return err
		}
		if err := t.setRouterKey(kind, key, baseURL); err != nil {
			return err
		}
		if err := seal(c.Secrets, tokensName(address), t); err != nil {
			return err
		}
		return c.edit(address, func(l *Link) { l.RouterBaseURL = t.Link.RouterBaseURL })
	})
}

func (t *tokens) setRouterKey(kind KeyKind, key, baseURL string) error {
	if key == "" {
		if delete(t.RouterKeys, kind); len(t.RouterKeys) == 0 {
			t.Link.RouterBaseURL = ""
		}
		return nil
	}
	u, err := netguard.ParseURL(baseURL)
	if err != nil {
		return fault.New(CodeService, "The service gave a Router address that cannot be used: %w.", err)
	}
	baseURL = netguard.Origin(u) + strings.TrimRight(u.EscapedPath(), "/")
	if known := t.Link.RouterBaseURL; known != "" && known != baseURL {
		if kind == BalanceKey {
			return fault.New(CodeService, "The service gave a balance key for %s, but this link's Router is %s.", baseURL, known)
		}
		t.RouterKeys = nil // they were for the other host
	}
	if t.RouterKeys == nil {
		t.RouterKeys = map[KeyKind]string{}
	}
	t.RouterKeys[kind], t.Link.RouterBaseURL = key, baseURL
	return nil
}
