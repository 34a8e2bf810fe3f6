package mcp

import (
	"context"

	"github.com/vapi/vapi/chain"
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
	}, {
		Name: "wallet.accounts", Title: "Networks",
		Description: "Get an account's USDC, gas and deposit instructions on each network.",
		Effect:      Reads, Output: Fields{"wallet": "string", "accounts": "array"},
		Handler: Handle(func(ctx context.Context, c *Call, in InWallet) (wallet.NetAccountList, error) {
			return c.Wallet.NetAccounts(ctx, in.Wallet)
		}),
	}, {
		Name: "wallet.list", Title: "List wallets",
		Description: "List the accounts you may use, and which is active.",
		Effect:      Reads, Output: Fields{"wallets": "array"},
		Handler: Handle(func(ctx context.Context, c *Call, _ struct{}) (wallet.Roster, error) { return c.Wallet.Roster(ctx) }),
	}, {
		Name: "wallet.use", Title: "Switch account",
		Description: "Set the account for calls that name none, in this session only.",
		Effect:      Changes, Idempotent: true, Session: true, Output: Fields{"active": "string"},
		Handler: Handle(useAccount),
	}, {
		Name: "wallet.fund", Title: "How to fund",
		Description: "Get instructions and a link for the person to fund an account. Moves no money.",
		Effect:      Reads, Output: Fields{"address": "string", "instructions": "string"},
		Handler: Handle(func(_ context.Context, c *Call, in fundInput) (wallet.Funding, error) {
			return c.Wallet.Fund(in.Wallet, in.Amount)
		}),
	}}
}

type fundInput struct {
	InWallet
	Amount *chain.Amount `arg:"amountUsd" range:"0.01,100000"`
}

type useInput struct {
	Name string `arg:"name,required"`
}

type useResult struct {
	wallet.Identity
	Active   string  `json:"active"`
	Previous *string `json:"previous"`
	Scope    string  `json:"scope"`
}

func useAccount(_ context.Context, c *Call, in useInput) (useResult, error) {
	view, account, err := c.Wallet.Using(in.Name)
	if err != nil {
		return useResult{}, err
	}
	result := useResult{Identity: wallet.IdentityOf(account), Active: account.Name, Scope: "session"}
	if previous, err := c.server.wallet.Swap(view).Account(""); err == nil {
		result.Previous = &previous.Name
	}
	return result, nil
}
