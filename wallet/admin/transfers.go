package admin

import (
	"context"
	"errors"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// CancelMovement gives up every leg of a movement that was not sent. It signs
// nothing, and changes nothing while a leg may yet go through.
func (a *Admin) CancelMovement(ctx context.Context, id string) (wallet.Movement, error) {
	if err := a.Authorize("cancel a movement"); err != nil {
		return wallet.Movement{}, err
	}
	checked, err := a.w.CheckMovement(ctx, id, nil)
	if err != nil {
		return checked, err
	}
	return store.Write(a.w.DB(), func(tx *store.Tx) (wallet.Movement, error) {
		m, err := receipts.CancelMovement(tx, checked.ID)
		a.Record(tx, audit.Event{Name: "movement.cancel", Account: checked.From, Detail: m.ID})
		return wallet.MovementOf(tx, m), err
	})
}

// Send is [wallet.Wallet.Send], except that a person may send to any address.
func (a *Admin) Send(ctx context.Context, r wallet.SendRequest) (*wallet.Transfer, error) {
	r.ByPerson = false
	t, err := a.w.Send(ctx, r)
	if !errors.Is(err, wallet.ErrElsewhere) {
		return t, err
	}
	if err := a.allowElsewhere("send to an address outside the wallet", "send.elsewhere", r.From, r.Amount.String()+" to "+r.To); err != nil {
		return nil, err
	}
	r.ByPerson = true
	return a.w.Send(ctx, r)
}

// Sweep is [wallet.Wallet.Sweep], except that a person may sweep to any address.
func (a *Admin) Sweep(ctx context.Context, r wallet.SweepRequest) (wallet.SweepResult, error) {
	r.ByPerson = false
	result, err := a.w.Sweep(ctx, r)
	if !errors.Is(err, wallet.ErrElsewhere) {
		return result, err
	}
	if err := a.allowElsewhere("sweep gas, or sweep to anywhere but a treasury or a confirmed owner", "sweep.elsewhere", r.Account, r.To); err != nil {
		return result, err
	}
	r.ByPerson = true
	return a.w.Sweep(ctx, r)
}

func (a *Admin) allowElsewhere(act, event, account, detail string) error {
	from, err := store.Read(a.w.DB(), func(tx *store.Tx) (accounts.Account, error) { return a.w.AccountIn(tx, account) })
	if err != nil {
		return err
	}
	if err := a.authorizeFor(from, act); err != nil {
		return err
	}
	return audit.Note(a.w.DB(), a.stamp(from.Event(event, detail)))
}
