package router

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// CheckTier refuses an amount of balance that is not sold.
func CheckTier(tier chain.Amount) error {
	if tier%chain.Dollar != 0 || !slices.Contains([]chain.Amount{1, 5, 20, 50}, tier/chain.Dollar) {
		return fault.Usage(fault.InvalidInput, "Router balance is sold for $1, $5, $20 or $50, not %s. Nothing was paid.", tier)
	}
	return nil
}

// A BuyRequest buys prepaid balance for the owner of a linked account.
type BuyRequest struct {
	Source
	Tier chain.Amount
	// RequestID and Again are as in a [wallet.Request].
	RequestID string
	Again     bool
}

// A Purchase is balance that was bought. Like an [Answer] it has to be closed,
// and until it is delivered the same request buys nothing more.
type Purchase struct {
	Wallet      string     `json:"wallet"`
	Tier        Dollars    `json:"tierUsd"`
	AmountUSD   chain.USD  `json:"amountUsd"`
	Network     string     `json:"network"`
	Transaction chain.Hash `json:"transaction,omitzero"`
	Receipt     string     `json:"receipt"`
	// ReceiptID is Receipt under the TypeScript client's name for it.
	ReceiptID string `json:"receiptId"`
	// Replayed marks an earlier call's purchase: nothing was paid now.
	Replayed bool `json:"replayed,omitempty"`
	// Balance may not show the purchase yet. It is nil if it could not be read.
	Balance *Balance `json:"balance"`
	// Warning is what went wrong after the purchase, which stands all the same.
	Warning string `json:"warning,omitempty"`

	delivery
}

// Buy pays for a tier of balance, under the caller's caps and budgets. Over a
// cap it is approval_required.
func (c Client) Buy(ctx context.Context, r BuyRequest) (*Purchase, error) {
	if err := CheckTier(r.Tier); err != nil {
		return nil, err
	}
	m, err := c.member(ctx, r.Source)
	if err != nil {
		return nil, err
	}
	unlock, err := m.lockPurchases(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	// This also renews a token that the service no longer takes, and lets a refill
	// tell whether usage shows the purchase.
	switch usage, err := m.usage(ctx); {
	case err == nil:
		if _, err := m.unseenPurchase(ctx, usage); err != nil {
			return nil, err
		}
	case fault.Is(err, link.CodeRevoked):
		return nil, fmt.Errorf("%w Nothing was paid.", err)
	}
	return m.buy(ctx, r)
}

func (m member) buy(ctx context.Context, r BuyRequest) (*Purchase, error) {
	token, err := m.w.Links().Token(ctx, m.link)
	if err != nil {
		return nil, fmt.Errorf("%w Nothing was paid.", err)
	}
	if err := m.guardOwner(ctx); err != nil {
		return nil, err
	}
	resp, err := m.w.Pay(ctx, wallet.Request{
		Account: m.account.Address.String(), Kind: receipts.RouterPurchase, MaxPrice: &r.Tier, RequestID: r.RequestID, Again: r.Again,
		Method: http.MethodPost, URL: strings.TrimRight(m.link.APIBase, "/") + "/api/router/top-up/" + r.Tier.USD(), Reach: wallet.ReachAny,
		Header: http.Header{"Authorization": {"Bearer " + token}}, Secrets: []string{token},
	})
	if fault.Is(err, wallet.CodeAlreadyPaid) || fault.Is(err, wallet.CodeNotDelivered) {
		// The token has been renewed since, so the wallet took this for another caller.
		if _, stored, _ := m.w.Resume(ctx, fault.From(err).Receipt, 0); stored != nil {
			resp, err = stored, nil
		}
	}
	if fault.Is(err, wallet.CodeNotDelivered) {
		return nil, fault.From(fmt.Errorf("%w The balance may have been added all the same.", err)).WithNext("vapi router usage --account %s", m.linkName())
	} else if err != nil {
		return nil, m.ownerFirst(err)
	}
	// The status says that it was accepted, whatever becomes of the body.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxRefusal))
	if resp.Payment == nil {
		_ = resp.Close()
		return nil, m.notSold(link.Reply{Status: resp.Status, Body: body})
	}

	p := &Purchase{
		Wallet: m.account.Name, Tier: Dollars(r.Tier), Replayed: resp.Repeated, delivery: delivery{resp},
		AmountUSD: resp.Payment.AmountUSD, Network: resp.Payment.Network, Transaction: resp.Payment.Transaction, Receipt: resp.Receipt, ReceiptID: resp.Receipt,
	}
	var warnings []string
	if err := m.fetchKey(ctx, link.BalanceKey); err != nil {
		warnings = append(warnings, fmt.Sprintf("The key that spends it will be fetched when it is needed. %s", err))
	}
	usage, err := m.usage(ctx)
	if p.Balance = usage.Balance; err != nil {
		warnings = append(warnings, fmt.Sprintf("The new balance could not be read. %s", err))
	}
	if warnings != nil {
		p.Warning = "The balance was bought: do not buy it again. " + strings.Join(warnings, " ")
	}
	return p, nil
}

// notSold explains an answer that asked for no payment.
func (m member) notSold(reply link.Reply) error {
	switch {
	case reply.Status == http.StatusUnauthorized:
		return fault.New(link.CodeService, "The service sells balance only to an owner's agent, and did not take the token of %s. Nothing was paid.", m.linkName()).
			WithNext("vapi whoami --account %s", m.linkName())
	case reply.OK():
		return fault.New(link.CodeService, "The service answered without asking for payment. Nothing was paid.").
			WithNext("vapi router usage --account %s", m.linkName())
	}
	return fmt.Errorf("%w Nothing was paid.", reply.Err())
}
