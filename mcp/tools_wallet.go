package mcp

import (
	"context"

	"github.com/vapi/vapi/wallet"
)

// InWallet is the argument that selects an account. Embed it in a tool's input.
type InWallet struct {
	Wallet string `arg:"wallet" help:"Account name"`
}

func walletTools() []Tool {
	return []Tool{{
		Name: "wallet.address", Title: "Address",
		Description: "Get an account's address.",
		Effect:      Reads, Output: Fields{"wallet": "string", "address": "string"},
		Handler: Handle(func(_ context.Context, c *Call, in InWallet) (wallet.Identity, error) {
			account, err := c.Wallet.Account(in.Wallet)
			return wallet.IdentityOf(account), err
		}),
	}, {
		Name: "wallet.balance", Alias: "wallet", Title: "Balance",
		Description: "Get an account's USDC on each network.",
		Effect:      Reads, Output: Fields{"wallet": "string", "balances": "array"},
		Handler: Handle(func(ctx context.Context, c *Call, in InWallet) (wallet.BalanceResult, error) {
			return c.Wallet.Balance(ctx, in.Wallet)
		}),
	}}
}
