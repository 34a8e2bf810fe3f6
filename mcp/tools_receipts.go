package mcp

import (
	"cmp"
	"context"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

const (
	defaultReceipts = 20
	getReceiptName  = "receipts.get"
)

func receiptTools() []Tool {
	return []Tool{{
		Name: "receipts.list", Title: "List receipts",
		Description: "List the latest payments, oldest first.",
		Effect:      Reads, Output: Fields{"receipts": "array", "more": "boolean"},
		Handler: Handle(listReceipts),
	}, {
		Name: getReceiptName, Title: "Check a payment",
		Description: "Ask the chain whether a payment is settled, pending or expired, and get its stored response. With offset, read on in a long body. Never pays.",
		Effect:      Collects, OpenWorld: true, Output: Fields{"state": "string", "nextOffset": "integer"},
		Handler: Handle(getReceipt),
	}, {
		Name: "receipts.stats", Title: "Spending",
		Description: "Total the spending, by day and by service.",
		Effect:      Reads, Output: Fields{"totals": "object"},
		Handler: Handle(func(_ context.Context, c *Call, in statsInput) (wallet.Stats, error) {
			return c.Wallet.Stats(wallet.StatsRequest{Account: in.Wallet, AllAccounts: in.AllWallets, Dates: receipts.Dates{Range: in.Range}})
		}),
	}}
}

type statsInput struct {
	InWallet
	AllWallets bool   `arg:"allWallets"`
	Range      string `arg:"range" enum:"24h,7d,30d"`
}

type receiptsInput struct {
	InWallet
	AllWallets bool `arg:"allWallets"`
	Limit      *int `arg:"limit" range:"0,1000" help:"Default 20"`
}

func listReceipts(_ context.Context, c *Call, in receiptsInput) (wallet.ReceiptList, error) {
	limit := defaultReceipts
	if in.Limit != nil {
		limit = *in.Limit
	}
	return c.Wallet.Receipts(wallet.Selection{Account: in.Wallet, AllAccounts: in.AllWallets}, limit)
}

type getInput struct {
	ID     string `arg:"id,required" help:"A receipt, requestId, responseId or movementId"`
	Offset *int64 `arg:"offset" range:"0,"`
}

type getResult struct {
	*wallet.Settlement
	// Running means that the seller has yet to finish its answer.
	Running bool `json:"running,omitempty"`
	Status  int  `json:"status,omitempty"`
	*wallet.Content
}

func getReceipt(ctx context.Context, c *Call, in getInput) (any, error) {
	entry, _, err := c.Wallet.Entry(in.ID)
	switch {
	case fault.Is(err, receipts.CodeNotFound):
		return getOther(ctx, c, in)
	case err != nil:
		return getResult{}, err
	case in.Offset != nil && *in.Offset > 0:
		return readOn(c, getResult{}, entry.ID, *in.Offset)
	}

	running := c.Wallet.Ledger().Running(entry)
	settlement, resp, err := c.Wallet.Resume(ctx, entry.ID, Preview)
	if resp == nil {
		if settlement.Kind == receipts.Transfer {
			c.Deliver(news(func() error { return c.Wallet.Acknowledge(settlement) }))
		}
		return getResult{Settlement: &settlement, Running: running}, err
	}
	result := getResult{Settlement: &settlement, Status: resp.Status}
	if in.Offset != nil {
		c.Deliver(resp)
		return readOn(c, result, entry.ID, 0)
	}
	collected, err := c.Collect(resp)
	result.Content = &collected.Content
	return result, err
}

// getOther looks for a movement, an approval, or a response that cost nothing.
func getOther(ctx context.Context, c *Call, in getInput) (any, error) {
	m, err := c.Wallet.ResumeOther(ctx, in.ID, nil)
	if fault.Is(err, receipts.CodeNotFound) && !wallet.IsApprovalID(in.ID) {
		return readOn(c, getResult{}, in.ID, *cmp.Or(in.Offset, new(int64)))
	}
	c.Deliver(news(func() error { return c.Wallet.AcknowledgeMovement(m) }))
	return m, err
}

// news is a [Delivery] that only has to record that the client was told.
type news func() error

func (record news) Delivered() error { return record() }

func (news) Close() error { return nil }

func readOn(c *Call, result getResult, id string, offset int64) (getResult, error) {
	content, err := c.Wallet.ReadOn(id, offset, Preview)
	c.noteRest(content)
	result.Content = &content
	return result, err
}
