package wallet

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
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
	g, err := w.Links().Begin(ctx, req)
	if err != nil && fault.From(err).Next == "" {
		err = fault.From(err).WithNext("vapi login --account %s", a.Name)
	}
	return g, err
}

// A StartedLink is a code for an owner to approve.
type StartedLink struct {
	Identity
	PendingLink
	// Linked says that there is nothing to approve, because the owner trusts this device.
	Linked  bool   `json:"linked"`
	Message string `json:"message"`
}

// StartLink is [Wallet.BeginLink] for a server, which goes on polling once it has
// answered. Asking again gives the same code.
func (w *Wallet) StartLink(ctx context.Context, account string, opts LinkOptions) (StartedLink, error) {
	a, err := w.Account(account)
	if err != nil {
		return StartedLink{}, err
	}
	g, err := w.BeginLink(ctx, a, opts)
	if err != nil {
		return StartedLink{}, err
	}
	started := StartedLink{Identity: IdentityOf(a), PendingLink: *pendingOf(g), Message: askOwner(g)}
	if g.AutoApproved {
		if l, err := w.Links().Link(ctx, a.Address); err == nil {
			started.Linked, started.Message = true, fmt.Sprintf("Linked to %s, who trusts this device. There is nothing to approve.", l.Owner)
			return started, nil
		}
	}
	w.watchGrant(g)
	return started, nil
}

// An Unlinked is an account that no longer has a link.
type Unlinked struct {
	Identity
	Unlinked bool   `json:"unlinked"`
	Message  string `json:"message"`
}

// Unlink revokes an account's link and forgets its tokens. With force it forgets
// them even if the service cannot be told.
func (w *Wallet) Unlink(ctx context.Context, account string, force bool) (Unlinked, error) {
	a, err := w.Account(account)
	if err != nil {
		return Unlinked{}, err
	}
	result := Unlinked{IdentityOf(a), true, "The account " + a.Name + " is unlinked. Its money and limits are unchanged."}
	routerKeysLive, err := w.Links().Unlink(ctx, a.Address)
	switch {
	case routerKeysLive:
		result.Message += " The service did not finish cleaning up, so a Router key may still work: check in the console."
	case err != nil && force:
		result.Message = "The link is forgotten here, but the service was not told. Revoke it in the console too."
		err = w.Links().Forget(ctx, a.Address)
	case err != nil:
		cause := fault.From(err)
		err = fault.New(cause.Code, "The link could not be revoked, so it was kept. %w", err).
			WithNext("%s", cmp.Or(cause.Next, "vapi logout --force --account "+a.Name))
	}
	return result, err
}

// sponsor picks the account whose token may get req approved with no browser.
// Its owner must be confirmed, or a stranger who got one link would get every
// later one. A link that is replaced has none, so that its owner can change.
func (w *Wallet) sponsor(tx *store.Tx, req link.Request) (none chain.Address) {
	if link.Stands(tx, req.Address) {
		return none
	}
	for _, a := range w.Visible(tx) {
		if l, _ := link.Get(tx, a.Address); l.Confirmed() && l.APIBase == req.APIBase && l.Allows(req.Scopes...) {
			return a.Address
		}
	}
	return none
}
