package wallet

import (
	"context"
	"errors"
	"fmt"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
)

// A relayCarrier is the hosted service, which carries a linked account's
// transfers to its owner and to that owner's other agents.
type relayCarrier struct {
	*Wallet
	network  chain.Network
	families map[familyKey]familyAnswer
}

type familyKey struct {
	service string
	owner   chain.Address
}

type familyAnswer struct {
	link.Family
	err error
}

func (r *relayCarrier) declines(ctx context.Context, leg receipts.Leg) error {
	l, err := store.Read(r.db, func(tx *store.Tx) (link.Link, error) { return link.Active(tx, leg.From) })
	if fault.Is(err, link.CodeNotLinked) {
		return errAbsent
	} else if err != nil {
		return err
	}
	// A network of the user's own may belong to a service of their own.
	if known, builtIn := chain.Known().Find(r.network.CAIP2()); builtIn && known.Name != "base" && known.Name != "arc" {
		return errors.New("The hosted relay serves only Base and Arc")
	}
	if leg.Amount > link.MaxRelay {
		return fmt.Errorf("The hosted relay moves at most %s at a time; `vapi accounts distribute` sends more in pieces", link.MaxRelay)
	}
	switch family := r.family(ctx, l); {
	case fault.Is(family.err, link.CodeUnsupported) && leg.To == l.Owner:
		return nil
	case family.err != nil:
		return fmt.Errorf("The hosted relay cannot be used: %w", family.err)
	case family.Owner != nil && *family.Owner != l.Owner:
		return fmt.Errorf("The hosted service names %s as the owner, not %s", *family.Owner, l.Owner)
	case leg.To == l.Owner || family.Includes(leg.To):
		return nil
	}
	return fmt.Errorf("The hosted relay does not carry to %s, which is not linked to the same owner", leg.To)
}

// family asks once for all the accounts of one owner.
func (r *relayCarrier) family(ctx context.Context, l link.Link) familyAnswer {
	key := familyKey{l.APIBase, l.Owner}
	answer, asked := r.families[key]
	if !asked {
		answer.Family, answer.err = r.Links().Siblings(ctx, l.Address)
		if !fault.Is(answer.err, link.CodeRevoked) { // which says nothing of the others
			r.families[key] = answer
		}
	}
	return answer
}

func (r *relayCarrier) carry(ctx context.Context, parcels []*parcel) {
	links := r.Links()
	together(parcels, func(_ int, p *parcel) {
		relayed := links.Relay(ctx, link.Transfer{Network: p.Network, Authorization: p.authorization(), Signature: common.FromHex(p.signature())}, p.Abandoned)
		crash.Point("transfer-after-send")
		switch relayed.Outcome {
		case link.Sent:
			p.replayed = relayed.Replayed
			p.taken(relayed.Tx, minedPatience)
		case link.Failed:
			p.refuse(fault.From(relayed.Err).Code, relayed.Err.Error())
		case link.Unknown:
			p.unsure(relayed.Err.Error())
		}
	})
}
