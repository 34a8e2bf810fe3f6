package wallet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// CodePaymentRequired is a request for money where the caller would pay none.
const CodePaymentRequired fault.Code = "payment_required"

// errStartOver sends a call back to the ledger, which now knows better.
var errStartOver = errors.New("wallet: start over")

// A call is one run of [Wallet.Pay].
type call struct {
	*Wallet
	Request
	cfg      *config.Config
	networks chain.Networks
	account  accounts.Account
	first    hop
	purchase receipts.Purchase
	prepared receipts.Preparation
}

// Pay makes a request and, if the answer is 402, pays for it within the
// limits. A request that was paid for and never delivered is not paid for
// again: it gets the stored answer, or the same signature is sent once more.
//
// Any status that cost nothing is a response, not an error. The caller must
// close the response, after calling [Response.Delivered] if it took the body.
//
// If ctx ends after the signature has left, the request goes on in the
// background and the error names its receipt.
func (w *Wallet) Pay(ctx context.Context, r Request) (*Response, error) {
	c := &call{Wallet: w, Request: r, prepared: receipts.Preparation{Discover: r.Discovery}}
	var err error
	if c.first, err = r.prepare(); err != nil {
		return nil, err
	}
	if c.cfg, err = w.Settings(); err != nil {
		return nil, err
	}
	if c.networks, err = chain.Enabled(c.cfg); err != nil {
		return nil, err
	}
	if r.Network != "" {
		if _, err := chain.Select(c.cfg, r.Network); err != nil {
			return nil, err
		}
	}
	for {
		resp, err := c.run(ctx)
		if !errors.Is(err, errStartOver) {
			return r.annotate(resp, err)
		}
	}
}

// annotate adds what the listing says to an outcome.
func (r Request) annotate(resp *Response, err error) (*Response, error) {
	if err != nil {
		if failure := fault.From(err); r.Expected != nil && failure.Details["status"] != nil {
			return nil, failure.With("expectedRequest", r.Expected)
		}
		return nil, err
	}
	if resp.Verification = r.Verification; resp.Status >= http.StatusBadRequest && resp.DryRun == nil {
		resp.ExpectedRequest = r.Expected
	}
	return resp, nil
}

func (c *call) run(ctx context.Context) (*Response, error) {
	c.digest()
	earlier, err := store.Read(c.db, c.identify)
	switch {
	case err != nil:
		return nil, err
	case earlier != nil && c.DryRun:
		if c.check(ctx, *earlier).Void() {
			return nil, errStartOver
		}
		return c.dryRepeat(*earlier), nil
	case earlier != nil:
		return c.repeat(ctx, *earlier)
	}

	started := time.Now()
	resp, h, err := c.probe(ctx)
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode == http.StatusMethodNotAllowed && c.mayFallBack():
		_ = resp.Body.Close()
		c.first.method, c.prepared.FellBack = http.MethodPost, true
		return nil, errStartOver
	case resp.StatusCode != http.StatusPaymentRequired:
		return c.unpaidResponse(resp, h), nil
	}
	challenge, err := readChallenge(resp, h)
	if err != nil {
		return nil, err
	}
	if c.DryRun {
		return c.dryRun(ctx, h, challenge)
	}
	signedIn, challenge, err := c.signIn(ctx, h, challenge)
	if challenge == nil {
		return signedIn, err
	}
	if c.NeverPay {
		return nil, fault.New(CodePaymentRequired, "%s asks for payment, and this request pays for nothing.", h.host())
	}
	quote, err := c.choose(ctx, h, challenge)
	if err != nil {
		return nil, err
	}
	c.prepared.Quote = time.Since(started)
	return c.buy(ctx, h, challenge, quote)
}

// digest hashes the request, which is too slow a job for a transaction.
func (c *call) digest() {
	c.purchase = receipts.Purchase{
		Digest:    c.first.digest(),
		RequestID: c.RequestID, Scope: c.caller.scope(), Again: c.Again,
	}
	if c.mayFallBack() {
		post := c.first
		post.method = http.MethodPost
		c.purchase.Fallback = post.digest()
	}
}

// identify settles who pays, and returns the entry that this call repeats, if
// it does.
func (c *call) identify(tx *store.Tx) (_ *receipts.Entry, err error) {
	if c.account, err = c.AccountIn(tx, c.Request.Account); err != nil || c.NeverPay {
		return nil, err
	}
	c.purchase.Payer = c.account.Address
	return c.ledger.Earlier(tx, c.purchase)
}

func (c *call) mayFallBack() bool { return c.Method == "" && c.first.method == http.MethodGet }

// buy signs for the quote, records that, and only then sends the signature.
func (c *call) buy(ctx context.Context, h hop, challenge *x402.Challenge, q x402.Quote) (*Response, error) {
	if c.vault.Prompt != nil { // the authorization must not run out while a person types
		if err := c.vault.Ready(); err != nil {
			return nil, err
		}
	}
	started := time.Now()
	r := c.reservation(h, q)
	e := &r.Entry
	auth := x402.NewAuthorization(e.Payer, e.PayTo, e.Amount, q.Timeout, e.Time)
	signature, err := c.vault.Sign(KeyOf(c.account), auth.Digest(q.Network))
	if err != nil {
		return nil, err
	}
	payment, err := challenge.Payment(q, auth, signature, receipts.PaymentID(e.ID))
	if err != nil {
		return nil, err
	}
	e.Nonce, e.ValidBefore, e.PaymentID = auth.Nonce, auth.ValidBefore, payment.ID
	e.Prepared.Sign = time.Since(started)
	r.Signed = signed(payment.Header, c.key.hide(payment.Value), signature)
	crash.Point("pay-after-sign")

	f := c.newFlight(ctx, h, q.Network)
	r.Waiting = f.awaited
	if f.attempt, err = c.reserve(ctx, r); errors.Is(err, receipts.ErrRepeat) {
		return nil, errStartOver
	} else if err != nil {
		return nil, err
	}
	crash.Point("pay-after-reserve")
	return f.fly()
}

// reservation describes the purchase to the ledger, all but its signature.
func (c *call) reservation(h hop, q x402.Quote) receipts.Reservation {
	r := c.newReservation(receipts.Terms{
		Kind: cmp.Or(c.Kind, receipts.Payment), Payer: c.account.Address, PayTo: q.PayTo, Amount: q.Amount,
		Network: q.Network.CAIP2(), Asset: q.Network.USDC, Method: h.method, URL: h.url.String(),
	}, c.purchase)
	e := &r.Entry
	e.Listing, e.MaxPrice, e.Prepared = c.Listing, c.MaxPrice, c.prepared
	e.Credentials = credentialsHash(e.ID, c.first.header)
	return r
}

// newReservation starts an entry for this caller, under its bounds.
func (w *Wallet) newReservation(t receipts.Terms, p receipts.Purchase) receipts.Reservation {
	now := clock.Now()
	return receipts.Reservation{
		Entry:    receipts.Entry{ID: store.NewID(now), Time: now, Terms: t, Origin: w.caller.Origin},
		Purchase: p, Budgets: w.caller.Budgets, ApproveAbove: w.caller.ApproveAbove,
	}
}

// reserve is [receipts.Ledger.Reserve], except that a limit does not refuse
// for want of room that an expired entry is holding.
func (w *Wallet) reserve(ctx context.Context, r receipts.Reservation) (*receipts.Attempt, error) {
	r.Provisional = true
	for {
		if ctx.Err() != nil {
			return nil, fault.New(CodeRequestFailed, "The call was stopped before it paid: %w.", context.Cause(ctx))
		}
		attempt, err := w.ledger.Reserve(r)
		if fault.Is(err, store.CodeUnavailable) {
			return nil, fmt.Errorf("%w Nothing was paid.", err)
		}
		if !errors.Is(err, receipts.ErrMayFit) {
			return attempt, err
		}
		w.releaseExpired(ctx, r.Entry.Payer)
		r.Provisional = false
	}
}
