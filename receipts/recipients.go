package receipts

import (
	"net/url"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// The refusals of where money would go.
const (
	CodeRecipient fault.Code = "recipient_not_allowed"
	CodeTreasury  fault.Code = "treasury_refused"
)

// A Clearance says who vouches for the recipient of a transfer. With none, it
// must be one of the wallet's accounts or an owner whom a person confirmed.
type Clearance string

const (
	// ByLink is the payer's linked owner, or one of that owner's agents. An
	// agent can make a link, so this clears nothing beyond the caps.
	ByLink Clearance = "link"
	// ByPerson is an address that a person gave at the command line.
	ByPerson Clearance = "person"
)

// An OwnerFunc returns the owner whom a person has confirmed for an account,
// or the zero address.
type OwnerFunc func(tx *store.Tx, account chain.Address) chain.Address

// checkRecipient refuses money that may not go where it would, under the caps
// or outside them.
func (r Reservation) checkRecipient(tx *store.Tx, payer accounts.Account) *fault.Error {
	to := r.Entry.PayTo
	refuse := func(code fault.Code, format string, args ...any) *fault.Error {
		return fault.New(code, format+" Nothing was sent.", args...)
	}
	switch {
	case r.Entry.Kind != Transfer && r.Uncapped:
		return refuse(CodeRecipient, "A purchase always counts against the caps.")
	case r.Entry.Kind != Transfer:
		return nil
	case to == payer.Address:
		return refuse(CodeRecipient, "%s cannot send to itself.", payer.Name)
	case to.IsZero() || to == r.Entry.Asset:
		return refuse(CodeRecipient, "USDC that is sent to %s is lost for good.", to)
	case r.Clearance == ByPerson:
		return nil
	}

	recipient, own := accounts.At(tx, to)
	own = own && !recipient.Removed()
	home := own && (to == payer.Swarm.Treasury || (payer.IsTreasury() && to == payer.Swarm.Funder))
	switch {
	case home || (r.Owner != nil && to == r.Owner(tx, payer.Address)):
		return nil
	case r.Uncapped:
		return refuse(CodeRecipient, "Outside its caps, %s's money goes only to its treasury, a treasury's funder or an owner whom a person has confirmed, and %s is none of those.", payer.Name, to)
	case payer.IsTreasury() && (!own || recipient.Swarm.Treasury != payer.Address):
		return refuse(CodeTreasury, "%s is a swarm's treasury, which pays only its members and its return address.", payer.Name).
			WithNext("vapi swarm status %s", payer.Swarm.Name)
	case own:
		return nil
	case r.Clearance != ByLink:
		return refuse(CodeRecipient, "%s is neither an account of this wallet nor %s's owner.", to, payer.Name)
	case !payer.Allow.Allows(&url.URL{}, to):
		return refuse(CodeNotAllowed, "%s is not on %s's allow list.", to, payer.Name).WithNext("vapi accounts allow %s %s", payer.Name, to)
	}
	return nil
}
