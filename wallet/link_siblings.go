package wallet

import (
	"context"
	"slices"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
)

// A SiblingList is an owner's agents on all devices.
type SiblingList struct {
	Owner    *chain.Address `json:"owner"`
	Siblings []Sibling      `json:"siblings"`
	Note     string         `json:"note,omitempty"`
}

// A Sibling is one of an owner's agents.
type Sibling struct {
	link.Sibling
	OnThisDevice bool `json:"onThisDevice"`
}

// Siblings lists the agents of an account's owner. With no name it asks as the
// caller's own account if that is linked, and else as the first that is.
func (w *Wallet) Siblings(ctx context.Context, account string) (SiblingList, error) {
	list := SiblingList{Siblings: []Sibling{}}
	asker, found, err := w.linkedAccount(ctx, account)
	if err != nil || !found {
		list.Note = "There is no link to an owner, so there are no siblings. `vapi login` or auth.link makes one."
		return list, err
	}
	family, err := w.Links().Siblings(ctx, asker.Address)
	if err != nil {
		return list, err
	}
	list.Owner = family.Owner
	return store.Read(w.db, func(tx *store.Tx) (SiblingList, error) {
		for _, s := range family.Siblings {
			// The service must not show a confined agent what this home hides from it.
			if local, here := accounts.At(tx, s.Address); !here || w.Sees(tx, local) {
				list.Siblings = append(list.Siblings, Sibling{s, here && !local.Removed()})
			}
		}
		return list, nil
	})
}

func (w *Wallet) linkedAccount(ctx context.Context, name string) (_ accounts.Account, found bool, _ error) {
	candidates, err := store.Read(w.db, func(tx *store.Tx) ([]accounts.Account, error) {
		own, err := w.AccountIn(tx, name)
		if name != "" || err != nil {
			return []accounts.Account{own}, err
		}
		others := slices.DeleteFunc(w.Visible(tx), func(a accounts.Account) bool { return a.Address == own.Address })
		return append([]accounts.Account{own}, others...), nil
	})
	if err != nil {
		return accounts.Account{}, false, err
	}
	for _, a := range candidates {
		if _, err := w.Links().Link(ctx, a.Address); !link.Absent(err) {
			return a, err == nil, err
		}
	}
	return accounts.Account{}, false, nil
}
