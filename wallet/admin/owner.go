package admin

import (
	"context"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/wallet"
)

// BeginLink asks for a new code, so that one which an agent has passed on is
// void here. Only replacing a link needs a person.
func (a *Admin) BeginLink(ctx context.Context, account accounts.Account, opts wallet.LinkOptions) (link.Grant, error) {
	_, err := a.w.Links().Link(ctx, account.Address)
	if err == nil {
		err = a.authorizeFor(account, "replace the link of "+account.Name)
	}
	if err != nil && !link.Absent(err) {
		return link.Grant{}, err
	}
	opts.Replace = true
	return a.w.BeginLink(ctx, account, opts)
}

// ConfirmOwner lets money go to an account's owner outside its caps. identify
// returns the address that the person vouches for, having seen or typed it.
func (a *Admin) ConfirmOwner(account accounts.Account, identify func() (chain.Address, error)) error {
	if err := a.authorizeFor(account, "confirm the owner of "+account.Name); err != nil {
		return err
	}
	owner, err := identify()
	if err != nil {
		return err
	}
	return a.w.DB().Update(func(tx *store.Tx) error {
		a.Record(tx, account.Event("owner.confirm", owner.String()))
		return link.Confirm(tx, account.Address, owner)
	})
}
