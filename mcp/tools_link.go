package mcp

import (
	"context"

	"github.com/vapi/vapi/wallet"
)

func linkTools() []Tool {
	return []Tool{{
		Name: "auth.link", Title: "Link to an owner",
		Description: "Get a URL and code that link an account to its owner, for the Router and gasless transfers. Show them only to your user, then call auth.status.",
		Effect:      Changes, Idempotent: true, Output: Fields{"userCode": "string"},
		Handler: Handle(func(ctx context.Context, c *Call, in linkInput) (wallet.StartedLink, error) {
			return c.Wallet.StartLink(ctx, in.Account, wallet.LinkOptions{Label: in.Label})
		}),
	}, {
		Name: "auth.status", Title: "Link status",
		Description: "Get an account's link, owner or pending code.",
		Effect:      Reads, Output: Fields{"linked": "boolean"},
		Handler: Handle(func(ctx context.Context, c *Call, in InWallet) (wallet.LinkStatus, error) {
			return c.Wallet.LinkStatus(ctx, in.Wallet)
		}),
	}, {
		Name: "vapi.siblings", Title: "Owner's agents",
		Description: "List the linked owner's agents on all devices.",
		Effect:      Reads, Output: Fields{"siblings": "array"},
		Handler: Handle(func(ctx context.Context, c *Call, in inAccount) (wallet.SiblingList, error) {
			return c.Wallet.Siblings(ctx, in.Account)
		}),
	}}
}

type inAccount struct {
	Account string `arg:"account"`
}

type linkInput struct {
	inAccount
	Label string `arg:"label" range:"1,80"`
}
