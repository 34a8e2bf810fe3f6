package wallet

import (
	"cmp"
	"context"
	"os"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
)

// Links returns the client for the accounts' links to the hosted service.
func (w *Wallet) Links() *link.Client {
	return &link.Client{Home: w.dir, DB: w.db, Secrets: w.vault.Credentials(), HTTP: w.own}
}

// LinkOptions say how to link an account. The zero value is what an agent may ask for.
type LinkOptions struct {
	// Label is the account's name at the service: by default its name here.
	Label string
	// RouterAllowance is a suggestion to the owner, per day.
	RouterAllowance *chain.Amount
	// Publish also asks for the right to publish listings.
	Publish bool
	// Replace starts afresh, even if the account is linked or has a code pending.
	Replace bool
}

// BeginLink asks the hosted service for a code that a's owner approves. It does
// not wait: whichever process next needs the link finishes it.
func (w *Wallet) BeginLink(ctx context.Context, a accounts.Account, opts LinkOptions) (link.Grant, error) {
	cfg, err := w.Settings()
	if err != nil {
		return link.Grant{}, err
	}
	if err := w.vault.Ready(); err != nil {
		return link.Grant{}, err
	}
	if !opts.Replace {
		// A new code would lose an approval that nobody has collected yet.
		if err := w.Links().Look(ctx, a.Address); err != nil {
			return link.Grant{}, err
		}
	}
	hostname, _ := os.Hostname() // a device with no name gets a default
	req := link.Request{
		Address: a.Address, APIBase: cfg.RegistryURL,
		Sign:  func(digest chain.Hash) ([]byte, error) { return w.vault.Sign(KeyOf(a), digest) },
		Label: cmp.Or(link.Slug(opts.Label), a.Name), Device: cmp.Or(cfg.Device, hostname),
		Scopes: []string{link.ScopeCall, link.ScopeRouter}, RouterAllowance: opts.RouterAllowance, Replace: opts.Replace,
	}
	if opts.Publish {
		req.Scopes = append(req.Scopes, link.ScopePublish)
	}
	if req.Sponsor, err = store.Read(w.db, func(tx *store.Tx) (chain.Address, error) { return w.sponsor(tx, req), nil }); err != nil {
		return link.Grant{}, err
	}
	if !req.Sponsor.IsZero() {
		req.RouterAllowance = cmp.Or(req.RouterAllowance, &a.PerDay)
	}
	return w.Links().Begin(ctx, req)
}

// sponsor picks the account whose token may get req approved with no browser.
// Its owner must be confirmed, or a stranger who got one link would get every
// later one. A link that is replaced has none, so that its owner can change.
func (w *Wallet) sponsor(tx *store.Tx, req link.Request) (none chain.Address) {
	if l, linked := link.Get(tx, req.Address); linked && !l.Revoked {
		return none
	}
	for _, a := range w.Visible(tx) {
		if l, _ := link.Get(tx, a.Address); l.Confirmed() && l.APIBase == req.APIBase && l.Allows(req.Scopes...) {
			return a.Address
		}
	}
	return none
}
