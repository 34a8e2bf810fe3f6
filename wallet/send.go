package wallet

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// The ways in which taking up an earlier transfer fails.
const (
	CodeTransferExpired fault.Code = "transfer_expired"
	CodeResumeNotFound  fault.Code = "resume_not_found"
	CodeResumeMismatch  fault.Code = "resume_mismatch"
)

// A SendRequest asks for one transfer.
type SendRequest struct {
	// From is the caller's own account by default.
	From string
	// To is one of the wallet's accounts, "owner", or one of the owner's agents
	// elsewhere, by name or address.
	To     string
	Amount chain.Amount
	// Network is the first enabled one by default.
	Network string
	// RequestID and Again are as in a [Request].
	RequestID string
	Again     bool
	// ByPerson lets To be any address. Only package admin sets it.
	ByPerson bool
}

// A Transfer is the outcome of a send. It must be closed, after calling
// [Transfer.Delivered] if whoever asked for it has been told.
type Transfer struct {
	// Status is [Sent] or [Unknown].
	Status string `json:"status"`
	From   string `json:"from"`
	Recipient
	AmountUSD    chain.USD    `json:"amountUsd"`
	AmountAtomic chain.Amount `json:"amountAtomic"`
	Network      string       `json:"network"`
	TxHash       *chain.Hash  `json:"txHash"`
	ExplorerURL  string       `json:"explorerUrl,omitempty"`
	Nonce        chain.Hash   `json:"nonce"`
	// Replayed means that the transfer was signed before this call.
	Replayed bool   `json:"replayed"`
	Receipt  string `json:"receipt"`
	Message  string `json:"message"`
	Next     string `json:"next,omitempty"`

	once   sync.Once
	end    func(told bool) error
	endErr error
}

// Delivered records that the outcome has reached whoever asked. If that was
// [Sent], the same request is from now on a new transfer.
func (t *Transfer) Delivered() error { return t.finish(true) }

// Close ends the transfer. Unless it was delivered, the same request is a repeat.
func (t *Transfer) Close() error { return t.finish(false) }

func (t *Transfer) finish(told bool) error {
	t.once.Do(func() { t.endErr = t.end(told) })
	return t.endErr
}

// Send moves USDC within the payer's limits, and waits for the chain to show
// it. A request whose outcome never reached its caller is not signed again: it
// is reported, or the same signature is sent once more.
func (w *Wallet) Send(ctx context.Context, r SendRequest) (*Transfer, error) {
	if err := checkRequestID(r.RequestID); err != nil {
		return nil, err
	}
	if r.Amount <= 0 {
		return nil, fault.Usage(chain.InvalidAmount, "The amount to send must be above zero.")
	}
	network, err := w.TransferNetwork(r.Network)
	if err != nil {
		return nil, err
	}
	from, err := w.Account(r.From)
	if err != nil {
		return nil, err
	}
	to, err := w.recipient(ctx, from, r.To, r.ByPerson)
	if errors.Is(err, ErrElsewhere) {
		return nil, fault.From(err).WithNext("vapi send %s --from %s --to %s --network %s", r.Amount.Fixed(), from.Name, r.To, network.Name)
	} else if err != nil {
		return nil, err
	}
	terms := receipts.Terms{Kind: receipts.Transfer, Payer: from.Address, PayTo: to.To, Amount: r.Amount, Network: network.CAIP2(), Asset: network.USDC}
	purchase := receipts.Purchase{
		Payer: from.Address, Digest: receipts.Hash(string(terms.Kind), to.To.String(), r.Amount.Atomic(), terms.Network),
		Scope: w.caller.scope(), RequestID: r.RequestID, Again: r.Again,
	}
	for {
		earlier, err := store.Read(w.db, func(tx *store.Tx) (*receipts.Entry, error) { return w.ledger.Earlier(tx, purchase) })
		var t *Transfer
		if err == nil && earlier == nil {
			t, err = w.sendAnew(ctx, network, terms, purchase, to)
		} else if err == nil {
			if err = w.ledger.Bind(purchase, *earlier); err == nil {
				t, err = w.sendAgain(ctx, *earlier, to)
			}
		}
		if !errors.Is(err, errStartOver) && !errors.Is(err, receipts.ErrRepeat) {
			return t, err
		}
	}
}

func (w *Wallet) sendAnew(ctx context.Context, network chain.Network, terms receipts.Terms, purchase receipts.Purchase, to Recipient) (*Transfer, error) {
	obstacles, err := w.makeWay(ctx, terms.Payer)
	if err != nil {
		return nil, err
	}
	if len(obstacles) > 0 && obstacles[0].Owes(terms.Payer) {
		return nil, obstacles[0].Unfinished()
	}
	if err := w.vault.Ready(); err != nil { // first, or a locked link would look like no carrier
		return nil, err
	}
	// Nobody is asked to approve what could not be sent anyway.
	leg := receipts.Leg{From: terms.Payer, To: terms.PayTo, Amount: terms.Amount}
	c := w.carriersFor(network, []receipts.Leg{leg})
	if err := c.require(ctx, leg); err != nil {
		return nil, err
	}
	funds, err := w.Funds(ctx, network, terms.Payer)
	if err != nil {
		return nil, nothingSent(err)
	}
	if short := funds[terms.Payer].covers(terms.Amount, network); short != nil {
		return nil, short
	}
	r := w.newReservation(terms, purchase)
	r.Clearance = to.clearance
	p, err := c.consign(ctx, r)
	if err != nil {
		return nil, err
	}
	c.dispatch(ctx, p)
	p.answered.Store(p.State == receipts.Paid && ctx.Err() == nil)
	return c.transfer(p.Entry, to, p.replayed, p.end)
}

// sendAgain takes up a transfer that is already signed, and signs nothing. The
// error is errStartOver if the chain shows it expired.
func (w *Wallet) sendAgain(ctx context.Context, e receipts.Entry, to Recipient) (*Transfer, error) {
	network, err := w.networkOf(e)
	if err != nil {
		return nil, err
	}
	c := w.carriersFor(network, []receipts.Leg{{From: e.Payer, To: e.PayTo, Amount: e.Amount, Entry: e}})
	for {
		if e, err = w.join(ctx, e); fault.Is(err, CodeStillRunning) {
			return c.transfer(e, to, true, func(bool) error { return nil })
		} else if err != nil {
			return nil, err
		}
		switch e = w.check(ctx, e); e.State {
		case receipts.Expired:
			return nil, errStartOver
		case receipts.Paid:
			return c.transfer(e, to, true, func(told bool) error {
				if !told {
					return nil
				}
				return w.ledger.Deliver(e.ID, 0)
			})
		case receipts.Open:
		}
		attempt, err := w.ledger.Retry(e.ID)
		if errors.Is(err, receipts.ErrRunning) || errors.Is(err, receipts.ErrFinished) {
			continue // another repeat got there first
		} else if err != nil {
			return nil, err
		}
		p := newParcel(attempt)
		c.dispatch(ctx, p)
		return c.transfer(p.Entry, to, true, p.end)
	}
}

// ResumeSend sends an earlier transfer's signature again, and signs nothing.
// The id is any that its receipt goes by. Whatever r gives must match it.
func (w *Wallet) ResumeSend(ctx context.Context, id string, r SendRequest) (*Transfer, error) {
	e, from, err := w.Entry(id)
	switch {
	case fault.Is(err, receipts.CodeNotFound), err == nil && e.Kind != receipts.Transfer:
		return nil, fault.New(CodeResumeNotFound, "No transfer has that nonce or receipt id. Nothing was sent.").WithNext("vapi receipts")
	case err != nil:
		return nil, err
	case e.Movement != "":
		return nil, fault.New(CodeResumeNotFound, "That transfer is a leg of a movement, which is resumed as a whole. Nothing was sent.").
			WithNext("vapi accounts distribute --resume %s", e.Movement)
	}
	to, err := store.Read(w.db, func(tx *store.Tx) (Recipient, error) { return recipientAt(tx, e), nil })
	if err != nil {
		return nil, err
	}
	if !w.describes(ctx, r, e, from) {
		return nil, fault.New(CodeResumeMismatch, "That transfer is %s from %s to %s on %s, which is not what was given. Nothing was sent.", e.Amount, from.Name, to.ToName, e.Network).
			WithReceipt(e.ID).WithNext("vapi send --resume %s", e.ID)
	}
	t, err := w.sendAgain(ctx, e, to)
	if errors.Is(err, errStartOver) {
		return nil, expiredTransfer(e)
	}
	return t, err
}

// describes reports whether all that r gives is true of e.
func (w *Wallet) describes(ctx context.Context, r SendRequest, e receipts.Entry, from accounts.Account) bool {
	payer, _ := w.Account(r.From)
	network, _ := w.TransferNetwork(r.Network)
	var to Recipient
	if r.To != "" {
		to, _ = w.recipient(ctx, from, r.To, true)
	}
	return (r.Amount == 0 || r.Amount == e.Amount) && (r.From == "" || payer.Address == e.Payer) &&
		(r.To == "" || to.To == e.PayTo) && (r.Network == "" || network.CAIP2() == e.Network)
}

func expiredTransfer(e receipts.Entry) error {
	return fault.New(CodeTransferExpired, "The %s was never sent, and its signature has expired. It is off the caps, and sending it again is safe.", e.Amount).WithReceipt(e.ID)
}

// transfer gives the outcome of e. With an error, it has called end.
func (c *carriers) transfer(e receipts.Entry, to Recipient, replayed bool, end func(told bool) error) (*Transfer, error) {
	from, _ := store.Read(c.db, func(tx *store.Tx) (string, error) { return accounts.NameOf(tx, e.Payer), nil }) // only for show
	t := &Transfer{Status: Sent, From: from, Recipient: to, AmountUSD: chain.USD(e.Amount), AmountAtomic: e.Amount,
		Network: e.Network, Nonce: e.Nonce, Replayed: replayed, Receipt: e.ID, end: end}
	what := fmt.Sprintf("%s from %s to %s", e.Amount, from, to.ToName)
	switch status, why := doubtOf(e); {
	case e.State == receipts.Paid:
		if t.Message = "Sent " + what + "."; replayed {
			t.Message += " It was signed earlier, and is sent only once."
		}
		if e.Transaction != (chain.Hash{}) {
			t.TxHash, t.ExplorerURL = &e.Transaction, c.network.TxURL(e.Transaction)
		}
	case e.State == receipts.Expired:
		_ = t.Close() // the chain's word is already recorded
		return nil, expiredTransfer(e)
	case status == Failed:
		_ = t.Close() // if this fails the entry stays open, as the error says
		return nil, fault.New(why.Code, "The transfer of %s was refused. %s %s", what, why.Message, repeatIsSafe).
			WithReceipt(e.ID).WithNext("vapi send --resume %s", e.ID).With("nonce", e.Nonce).With("moneyMoved", false)
	default:
		_ = t.Close() // at once, since its caller may repeat it as soon as it hears
		t.Status, t.Next = Unknown, "vapi send --resume "+e.ID
		t.Message = fmt.Sprintf("It is not known whether %s went through. %s %s", what, why.Message, repeatIsSafe)
	}
	return t, nil
}
