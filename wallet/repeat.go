package wallet

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// joinEvery is how often a repeat looks in on the call that it has joined.
const joinEvery = 25 * time.Millisecond

// repeat answers a request that already has an authorization, and signs
// nothing. It joins the call if that is still running, or gives its stored
// answer, or sends the same signature again. Only when the chain shows the
// authorization expired does the purchase start over.
func (c *call) repeat(ctx context.Context, e receipts.Entry) (*Response, error) {
	if err := c.ledger.Bind(c.purchase, e); err != nil {
		return nil, err
	}
	for unsendable := false; ; {
		var err error
		if e, err = c.join(ctx, e); err != nil {
			return nil, err
		}
		if e.Credentials == credentialsHash(e.ID, c.first.header) {
			if resp, err := c.replay(c.account.Name, e, c.Preview); resp != nil || err != nil {
				return resp, err
			}
		}
		if e.Delivered {
			return nil, alreadyPaid(e)
		}
		if e = c.check(ctx, e); e.State == receipts.Expired {
			return nil, errStartOver
		}
		if err := c.objection(ctx, e, unsendable); err != nil {
			return nil, err
		}
		attempt, err := c.ledger.Retry(e.ID)
		if unsendable = errors.Is(err, receipts.ErrFinished); unsendable || errors.Is(err, receipts.ErrRunning) {
			continue // another repeat got there first
		} else if err != nil {
			return nil, err
		}
		return c.resend(ctx, attempt)
	}
}

// objection says why the entry's signature cannot go out again for this call.
// Sending an open one can move money, so it is held to this call's terms too.
func (c *call) objection(ctx context.Context, e receipts.Entry, unsendable bool) error {
	network, named := c.networks.Find(c.Network)
	switch {
	case ctx.Err() != nil:
		return stillRunning(e)
	case unsendable:
		return notDelivered(e, nil)
	case e.State != receipts.Open:
	case c.MaxPrice != nil && e.Amount > *c.MaxPrice:
		return receipts.Withheld(e, receipts.CodeMaxPrice, "is over this call's maximum")
	case c.PayTo != nil && e.PayTo != *c.PayTo:
		return receipts.Withheld(e, x402.UnsupportedChallenge, "is to another payee than this call expects")
	case named && e.Network != network.CAIP2():
		return receipts.Withheld(e, x402.UnsupportedChallenge, "is on another network than this call names")
	}
	return nil
}

// join waits until nobody is sending the entry, and returns it as it then stands.
func (w *Wallet) join(ctx context.Context, e receipts.Entry) (receipts.Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, MaxTimeout)
	defer cancel()
	for {
		var running bool
		now, err := store.Read(w.db, func(tx *store.Tx) (receipts.Entry, error) {
			now, err := receipts.Get(tx, e.ID)
			running = w.ledger.Running(now)
			return now, err
		})
		if err != nil || !running {
			return now, err
		}
		if !clock.Sleep(ctx, joinEvery) {
			return now, stillRunning(now)
		}
	}
}

func (c *call) resend(ctx context.Context, attempt *receipts.Attempt) (*Response, error) {
	e := attempt.Entry
	target, err := url.Parse(e.URL)
	if err != nil {
		return nil, errors.Join(err, attempt.End(e.Reply, false))
	}
	network, _ := c.networkOf(e) // without it, a result only lacks its link to an explorer
	f := c.newFlight(ctx, c.first.redirect(cmp.Or(e.Method, c.first.method), target), network)
	f.attempt = attempt
	resp, err := f.fly()
	if err == nil || fault.Is(err, CodeStillRunning) {
		return resp, err
	}

	// The seller's word on a signature that it has seen before is worth little:
	// it refuses one that it has settled, too.
	switch e = c.check(ctx, e); e.State {
	case receipts.Expired:
		return nil, errStartOver
	case receipts.Paid:
		if resp := c.claim(ctx, f, e); resp != nil {
			return resp, nil
		}
		return nil, notDelivered(e, fault.From(err).Details)
	default:
		return nil, err
	}
}

// claim signs in to a seller that refused a spent signature, since it may let
// those who have paid in that way. It returns nil if that gets nothing.
func (c *call) claim(ctx context.Context, refused *flight, e receipts.Entry) *Response {
	if refused.rechallenge == nil {
		return nil
	}
	resp, _, _ := c.signIn(ctx, refused.hop, refused.rechallenge)
	if resp == nil {
		return nil
	}
	if resp.Outcome != receipts.OutcomeSignedIn {
		_ = resp.Close()
		return nil
	}
	release := resp.end
	resp.Receipt, resp.Repeated = e.ID, true
	resp.end = func(delivered bool) error {
		_ = release(delivered) // only closes the connection
		if !delivered {
			return nil
		}
		return c.ledger.Deliver(e.ID, 0)
	}
	return resp
}
