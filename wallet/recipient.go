package wallet

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
)

// CodeAmbiguousRecipient is a name that more than one recipient goes by.
const CodeAmbiguousRecipient fault.Code = "ambiguous_recipient"

// ErrElsewhere is within the refusal of a recipient whom a person could allow.
var ErrElsewhere = errors.New("only a person at the command line can send there")

// The kinds of recipient. ToOwner is also the name that the owner goes by.
const (
	ToOwner   = "owner"
	ToAccount = "account"
	ToAddress = "address"
)

// A Recipient is whom a transfer is for.
type Recipient struct {
	To     chain.Address `json:"to"`
	ToName string        `json:"toName"`
	ToKind string        `json:"toKind"`

	clearance receipts.Clearance
}

// confirmedOwner is the ledger's [receipts.OwnerFunc].
func confirmedOwner(tx *store.Tx, account chain.Address) chain.Address {
	owner, _ := link.ConfirmedOwner(tx, account)
	return owner
}

// ReturnAddress is where an account's money goes home to, outside its caps: a
// member's treasury, else the confirmed owner, else a treasury's funder.
func ReturnAddress(tx *store.Tx, a accounts.Account) (chain.Address, bool) {
	if !a.Swarm.Treasury.IsZero() && !a.IsTreasury() {
		return a.Swarm.Treasury, true
	}
	if owner, confirmed := link.ConfirmedOwner(tx, a.Address); confirmed {
		return owner, true
	}
	return a.Swarm.Funder, a.IsTreasury() && !a.Swarm.Funder.IsZero()
}

// recipient finds whom from means by a name, "owner" or an address. It looks
// among the wallet's own accounts before it asks the hosted service.
func (w *Wallet) recipient(ctx context.Context, from accounts.Account, name string, byPerson bool) (Recipient, error) {
	name = strings.TrimSpace(name)
	var address chain.Address
	var own accounts.Account
	var l link.Link
	var isOwn bool
	var unlinked, notFound error
	err := w.db.View(func(tx *store.Tx) (err error) {
		l, unlinked = link.Active(tx, from.Address)
		if own, isOwn = accounts.Lookup(tx, name); isOwn {
			return nil
		}
		if notFound = accounts.NotFound(name, w.Visible(tx)); strings.HasPrefix(strings.ToLower(name), "0x") {
			address, err = chain.ParseAddress(name)
		}
		return err
	})
	owner, saysOwner := Recipient{l.Owner, ToOwner, ToOwner, receipts.ByLink}, strings.EqualFold(name, ToOwner)
	switch {
	case err != nil:
		return Recipient{}, err
	case isOwn && saysOwner && unlinked == nil:
		return Recipient{}, ambiguous(name, l.Owner.String(), own.Address.String())
	case isOwn:
		return Recipient{To: own.Address, ToName: own.Name, ToKind: ToAccount}, nil
	case saysOwner:
		return owner, unlinked
	case byPerson && !address.IsZero():
		return Recipient{address, address.String(), ToAddress, receipts.ByPerson}, nil
	case unlinked == nil && address == l.Owner:
		return owner, nil
	}

	if unlinked == nil {
		// An address is a person's to allow whatever the service says, or fails to.
		if sibling, found, err := w.sibling(ctx, from, name, address); found || (err != nil && address.IsZero()) {
			return sibling, err
		}
	}
	if address.IsZero() {
		return Recipient{}, fault.New(receipts.CodeRecipient, "%v Nothing was sent.", notFound).WithNext("vapi accounts")
	}
	return Recipient{}, elsewhere(address)
}

func elsewhere(address chain.Address) *fault.Error {
	return fault.New(receipts.CodeRecipient, "%s is neither one of your accounts nor their owner, and %w. Nothing was sent.", address, ErrElsewhere)
}

// sibling looks among the active agents of from's owner, by address if there is one.
func (w *Wallet) sibling(ctx context.Context, from accounts.Account, name string, address chain.Address) (_ Recipient, found bool, _ error) {
	family, err := w.Links().Siblings(ctx, from.Address)
	if err != nil && !fault.Is(err, link.CodeUnsupported) {
		return Recipient{}, false, err
	}
	var match link.Sibling
	var addresses []string
	for _, s := range family.Siblings {
		if s.Active() && (s.Address == address || (address.IsZero() && strings.EqualFold(s.Name, name))) && !slices.Contains(addresses, s.Address.String()) {
			match, addresses = s, append(addresses, s.Address.String())
		}
	}
	if len(addresses) > 1 {
		return Recipient{}, false, ambiguous(name, addresses...)
	}
	return Recipient{match.Address, match.Name, ToAccount, receipts.ByLink}, len(addresses) == 1, nil
}

func ambiguous(name string, addresses ...string) error {
	return fault.New(CodeAmbiguousRecipient, "The name %.80q stands for %s. Nothing was sent; give the address.", name, strings.Join(addresses, " and ")).
		With("addresses", addresses)
}

// recipientAt describes the recipient of a transfer that was already signed.
func recipientAt(tx *store.Tx, e receipts.Entry) Recipient {
	if a, own := accounts.At(tx, e.PayTo); own {
		return Recipient{To: e.PayTo, ToName: a.Name, ToKind: ToAccount}
	}
	if l, _ := link.Get(tx, e.Payer); l.Owner == e.PayTo {
		return Recipient{To: e.PayTo, ToName: ToOwner, ToKind: ToOwner}
	}
	return Recipient{To: e.PayTo, ToName: e.PayTo.String(), ToKind: ToAddress}
}
