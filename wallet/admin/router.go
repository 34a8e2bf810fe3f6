package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/wallet"
)

// StartRefill lets a linked account buy a tier of Router balance for its owner
// whenever less than below is left.
func (a *Admin) StartRefill(ctx context.Context, account accounts.Account, tier, below chain.Amount) (wallet.Refill, error) {
	l, err := a.w.Links().Link(ctx, account.Address)
	if err != nil {
		return wallet.Refill{}, err
	}
	if err := a.authorizeFor(account, "let "+account.Name+" buy Router balance by itself"); err != nil {
		return wallet.Refill{}, err
	}
	refill := wallet.Refill{Owner: l.Owner, Tier: tier, Below: below}
	return refill, a.setRefill(account, &refill, fmt.Sprintf("%s below %s, for owner %s", tier, below, l.Owner))
}

// StopRefill ends that. Anyone may.
func (a *Admin) StopRefill(account accounts.Account) error { return a.setRefill(account, nil, "off") }

func (a *Admin) setRefill(account accounts.Account, refill *wallet.Refill, detail string) error {
	return a.w.DB().Update(func(tx *store.Tx) error {
		wallet.SetRefill(tx, account.Address, refill)
		a.Record(tx, account.Event("router.refill", detail))
		return nil
	})
}

// RevealRouterKey returns the key that spends an account's Compute, and the URL that takes it.
func (a *Admin) RevealRouterKey(ctx context.Context, account accounts.Account, ask Ask) (key, baseURL string, err error) {
	if _, err := a.reveal(account, "see a Router key", "export.router_key", ask); err != nil {
		return "", "", err
	}
	return a.w.Links().RouterKey(ctx, account.Address, link.ComputeKey)
}

// StoreServerKey keeps the key that read returns, for the model server at
// origin, as the credential with this name.
func (a *Admin) StoreServerKey(name, origin string, read func() (string, error)) error {
	if err := a.Authorize("store a key for " + origin); err != nil {
		return err
	}
	text, err := read()
	if err != nil {
		return err
	}
	key := strings.Trim(strings.TrimSpace(text), `"'`)
	key = strings.TrimPrefix(key, "Bearer ")
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fault.Usage(fault.InvalidInput, "A key is one word of plain ASCII characters, and that is not. Nothing was stored.")
	}
	if err := a.w.Vault().Credentials().Put(name, []byte(key)); err != nil {
		return err
	}
	return a.note("router.key.set", origin)
}

// ClearServerKey deletes what [Admin.StoreServerKey] kept, if anything.
func (a *Admin) ClearServerKey(name, origin string) error {
	if err := a.Authorize("delete the key for " + origin); err != nil {
		return err
	}
	if err := a.w.Vault().Credentials().Delete(name); err != nil {
		return err
	}
	return a.note("router.key.clear", origin)
}
