package router

import (
	"context"
	"net/http"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/link"
)

// CodeNotRotated is a key that the service would not replace.
const CodeNotRotated fault.Code = "router_key_not_rotated"

// EnsureKey fetches a linked account's Compute key, if none is stored.
func (c Client) EnsureKey(ctx context.Context, s Source) error {
	m, err := c.member(ctx, s)
	if err == nil {
		_, err = m.inferenceHost(ctx, link.ComputeKey)
	}
	return err
}

// RotateKey asks for the Compute key again. The service gives a new one only in
// place of one that has been revoked, so getting the same one is an error.
func (c Client) RotateKey(ctx context.Context, s Source) error {
	m, err := c.member(ctx, s)
	if err != nil {
		return err
	}
	old, _, err := c.w.Links().RouterKey(ctx, m.link.Address, link.ComputeKey)
	if err == nil {
		err = m.fetchKey(ctx, link.ComputeKey)
	}
	if err != nil {
		return err
	}
	if now, _, err := c.w.Links().RouterKey(ctx, m.link.Address, link.ComputeKey); err != nil || (old != "" && now != old) {
		return err
	}
	return fault.New(CodeNotRotated, "The key was not replaced, and still works. Only a new link ends it.").WithNext("vapi login --account %s", m.linkName())
}

// inferenceHost returns where a key is spent, and fetches the key if none is stored.
func (m member) inferenceHost(ctx context.Context, kind link.KeyKind) (server, error) {
	links := m.w.Links()
	key, base, err := links.RouterKey(ctx, m.link.Address, kind)
	if err == nil && key == "" {
		if err = m.fetchKey(ctx, kind); err == nil {
			key, base, err = links.RouterKey(ctx, m.link.Address, kind)
		}
	}
	if err != nil {
		return server{}, err
	}
	return hostedServer(base, key)
}

// fetchKey stores one of the link's keys. The service gives the same one each time.
func (m member) fetchKey(ctx context.Context, kind link.KeyKind) error {
	route := map[link.KeyKind]string{link.ComputeKey: "/router-key", link.BalanceKey: "/router-balance-key"}[kind]
	var issued struct {
		Key  string `json:"router_key"`
		Base string `json:"router_base_url"`
	}
	if err := m.manage(ctx, http.MethodPost, route, &issued); err != nil {
		return err
	}
	if issued.Key == "" {
		return fault.New(link.CodeService, "The service gave no Router key. Try again later.")
	}
	return m.w.Links().SetRouterKey(ctx, m.link.Address, kind, issued.Key, issued.Base)
}
