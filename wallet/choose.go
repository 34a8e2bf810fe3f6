package wallet

import (
	"context"
	"net/http"
	"slices"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// choose returns the cheapest offer that the account can pay. It reads
// balances only when there is a choice of networks.
func (c *call) choose(ctx context.Context, h hop, challenge *x402.Challenge) (x402.Quote, error) {
	quotes, skipped := challenge.Payable(x402.Wants{Networks: c.networks, Network: c.Network, PayTo: c.PayTo})
	if len(quotes) == 0 {
		return x402.Quote{}, x402.Unpayable(skipped)
	}
	cheapest := quotes[0]
	quotes = slices.DeleteFunc(quotes, func(q x402.Quote) bool { return !c.account.Allow.Allows(h.url, q.PayTo) })
	if len(quotes) == 0 {
		return cheapest, nil // for the ledger to refuse
	}

	var networks chain.Networks
	for _, q := range quotes {
		if !slices.Contains(networks, q.Network) {
			networks = append(networks, q.Network)
		}
	}
	if len(networks) == 1 {
		return quotes[0], nil
	}
	balances := c.glance(ctx, c.account, networks...)
	held := func(q x402.Quote) *chain.Amount { return balances[slices.Index(networks, q.Network)].USDCAtomic }
	if i := slices.IndexFunc(quotes, func(q x402.Quote) bool { return held(q) != nil && *held(q) >= q.Amount }); i >= 0 {
		return quotes[i], nil
	}
	// A balance that could not be read may be enough; one that was read is not.
	return quotes[max(slices.IndexFunc(quotes, func(q x402.Quote) bool { return held(q) == nil }), 0)], nil
}

// A DryRun says what a request would do.
type DryRun struct {
	Method string `json:"method"`
	// Quote is what would be signed for. With none, the seller takes only a
	// sign-in, or the request repeats an earlier one.
	Quote *receipts.ReceiptQuote `json:"quote,omitempty"`
	// SignIn means that a sign-in is tried first, and may make it free.
	SignIn bool `json:"signIn,omitempty"`
	// Repeats is the receipt that would be used in place of a new payment.
	Repeats string `json:"repeats,omitempty"`
	// Refusal is the error that a limit would give.
	Refusal *Error `json:"refusal,omitempty"`
}

func (c *call) dryRun(ctx context.Context, h hop, challenge *x402.Challenge) (*Response, error) {
	plan := &DryRun{Method: h.method, SignIn: challenge.OffersSignIn()}
	if len(challenge.Offers) > 0 || !plan.SignIn {
		q, err := c.choose(ctx, h, challenge)
		if err != nil {
			return nil, err
		}
		r := c.reservation(h, q)
		plan.Quote = new(r.Entry.Quote())
		if err := c.ledger.Check(r); err != nil {
			plan.Refusal = fault.From(err)
		}
	}
	return c.dryResponse(h.url.String(), plan), nil
}

func (c *call) dryRepeat(e receipts.Entry) *Response {
	return c.dryResponse(e.URL, &DryRun{Method: e.Method, Repeats: e.ID})
}

func (c *call) dryResponse(url string, plan *DryRun) *Response {
	return &Response{
		Summary: Summary{Wallet: c.account.Name, Status: http.StatusPaymentRequired, ResourceURL: url, DryRun: plan},
		Header:  http.Header{}, Body: http.NoBody,
	}
}
