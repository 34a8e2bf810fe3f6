package wallet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// The states that a [Settlement] reports.
const (
	Settled = "settled"
	Pending = "pending"
	Expired = "expired"
)

// A Settlement is the chain's word on one receipt.
type Settlement struct {
	Wallet  string `json:"wallet"`
	Receipt string `json:"receipt"`
	State   string `json:"state"`
	Message string `json:"message"`
	// ChainError is why the chain could not be asked. State is then only what
	// was known before.
	ChainError string `json:"chainError,omitempty"`

	Kind receipts.Kind `json:"kind"`
	// MovementID is the movement that the receipt is a leg of, if any.
	MovementID string `json:"movementId,omitempty"`

	ResourceURL   string        `json:"resourceUrl"`
	AmountUSD     chain.USD     `json:"amountUsd"`
	Transaction   chain.Hash    `json:"transaction,omitzero"`
	PaymentID     string        `json:"paymentId,omitempty"`
	Network       string        `json:"network"`
	Token         chain.Address `json:"token"`
	Authorizer    chain.Address `json:"authorizer"`
	Nonce         chain.Hash    `json:"nonce"`
	ValidBefore   string        `json:"validBefore"`
	ValidBeforeAt string        `json:"validBeforeAt"`
	ChainTime     string        `json:"chainTime,omitempty"`
}

// Resume asks the chain what became of a payment, and updates its receipt. It
// signs and sends nothing. The id is any that the payment goes by.
//
// The response is what the payment bought, or nil if that is not stored. It
// must be closed, and preview is as in a [Request].
func (w *Wallet) Resume(ctx context.Context, id string, preview int64) (Settlement, *Response, error) {
	e, account, err := w.Entry(id)
	if err != nil {
		return Settlement{}, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, chainPatience)
	defer cancel()
	f := w.reconcile(ctx, []receipts.Entry{e})[0]
	resp, err := w.replay(account.Name, f.Entry, preview)
	if err == nil && f.err != nil && resp == nil && !f.Confirmed {
		cause := fault.From(f.err)
		err = fault.Unknown(cause.Code, "%w The payment may have gone through, so it stays counted.", f.err).
			WithReceipt(e.ID).WithNext("%s", cmp.Or(cause.Next, "vapi pay --resume "+e.ID))
	}
	return f.settlement(account.Name), resp, err
}

// Acknowledge records that a settlement has reached whoever asked for it. That
// news is all that a transfer delivers, so the same send is then a new one.
func (w *Wallet) Acknowledge(s Settlement) error {
	if s.Kind != receipts.Transfer || s.State != Settled {
		return nil
	}
	return w.ledger.Deliver(s.Receipt, 0)
}

// ResumeOther is [Wallet.Resume] for an id that names no receipt. A movement's
// goes to [Wallet.CheckMovement]. An approval's gets an error that says how it stands.
func (w *Wallet) ResumeOther(ctx context.Context, id string, report func(Movement) error) (Movement, error) {
	m, err := w.CheckMovement(ctx, id, report)
	if !fault.Is(err, receipts.CodeMovementUnknown) {
		return m, err
	}
	if !IsApprovalID(id) {
		return m, receipts.NotFound()
	}
	return m, w.db.View(func(tx *store.Tx) error {
		a, err := w.ledger.Approval(tx, id)
		switch {
		case err != nil:
			return err
		case !w.seesOutlay(tx, a.Payer, a.Origin):
			return receipts.NotFound()
		case a.Granted:
			return fault.New(receipts.CodeNotFound, "That is an approval, which a person has granted. Nothing has been paid under it; repeat the call.")
		}
		return fault.New(receipts.CodeApprovalRequired, "That is a request for approval, which waits for a person. Nothing has been paid under it.").
			WithNext("vapi approve %s", a.ID)
	})
}

// IsApprovalID reports whether id has the form of an approval's.
func IsApprovalID(id string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(id)), "ap_")
}

// ResumeAll does as [Wallet.Resume] for every open entry that the caller may see.
func (w *Wallet) ResumeAll(ctx context.Context) ([]Settlement, error) {
	w.flights.catchUp()
	names := map[chain.Address]string{}
	open, err := store.Read(w.db, func(tx *store.Tx) ([]receipts.Entry, error) {
		return slices.DeleteFunc(receipts.OpenEntries(tx, chain.Address{}), func(e receipts.Entry) bool {
			a, _ := accounts.At(tx, e.Payer)
			names[e.Payer] = a.Name
			return !w.Sees(tx, a)
		}), nil
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, chainPatience)
	defer cancel()
	settlements := make([]Settlement, len(open))
	for i, f := range w.reconcile(ctx, open) {
		settlements[i] = f.settlement(names[f.Payer])
	}
	return settlements, nil
}

func (f finding) settlement(account string) Settlement {
	s := Settlement{
		Wallet: account, Receipt: f.ID, Kind: f.Kind, MovementID: f.Movement, ResourceURL: f.URL, AmountUSD: chain.USD(f.Amount), Transaction: f.Transaction,
		PaymentID: f.PaymentID, Network: f.Network, Token: f.Asset, Authorizer: f.Payer, Nonce: f.Nonce,
		ValidBefore: strconv.FormatInt(f.ValidBefore, 10), ValidBeforeAt: clock.ISO(f.Expiry()),
	}
	switch {
	case f.State == receipts.Expired && f.Movement != "":
		s.State, s.Message = Expired, fmt.Sprintf("The %s was never taken under this signature and no longer can be. It is a leg of the movement %s, which may sign it anew.", f.Amount, f.Movement)
	case f.State == receipts.Expired:
		s.State, s.Message = Expired, fmt.Sprintf("The %s was never taken and no longer can be. It is off the caps, and paying again is safe.", f.Amount)
	case f.Confirmed:
		s.State, s.Message = Settled, fmt.Sprintf("The chain shows the %s paid.", f.Amount)
	default:
		s.State, s.Message = Pending, fmt.Sprintf("The %s has not moved yet, but can until %s. It stays counted; ask again after %s.",
			f.Amount, f.Expiry().Format("15:04:05"), f.Expiry().Add(chain.ExpiryMargin).Format("15:04:05 MST"))
	}
	if f.err == nil {
		s.ChainTime = strconv.FormatInt(f.chainTime.Unix(), 10)
		return s
	}
	if s.ChainError = f.err.Error(); s.State == Pending {
		s.Message = fmt.Sprintf("The chain could not be asked, so the %s stays counted.", f.Amount)
	}
	return s
}
