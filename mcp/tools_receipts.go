package mcp

import (
	"context"

	"github.com/vapi/vapi/wallet"
)

const defaultReceipts = 10

func receiptTools() []Tool {
	return []Tool{{
		Name: "receipts.list", Title: "List receipts",
		Description: "List the latest payments, oldest first.",
		Effect:      Reads, Output: Fields{"receipts": "array", "more": "boolean"},
		Handler: Handle(listReceipts),
	}}
}

type receiptsInput struct {
	InWallet
	AllWallets bool `arg:"allWallets"`
	Limit      *int `arg:"limit" range:"0,1000" help:"Default 10"`
}

func listReceipts(_ context.Context, c *Call, in receiptsInput) (wallet.ReceiptList, error) {
	limit := defaultReceipts
	if in.Limit != nil {
		limit = *in.Limit
	}
	return c.Wallet.Receipts(wallet.Selection{Account: in.Wallet, AllAccounts: in.AllWallets}, limit)
}
