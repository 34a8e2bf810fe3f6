package mcp

import (
	"context"

	"github.com/vapi/vapi/wallet"
)

func statusTools() []Tool {
	return []Tool{{
		Name: "vapi.status", Title: "Status",
		Description: "Start here: the vault, accounts, limits, open payments, approvals, and what the person should do next.",
		Effect:      Reads, Output: Fields{"vault": "object", "accounts": "array"},
		Handler: Handle(func(ctx context.Context, c *Call, _ struct{}) (wallet.Status, error) {
			return c.Wallet.Status(ctx)
		}),
	}, {
		Name: "vapi.accounts", Title: "Accounts",
		Description: "List accounts with their USDC, caps and room left today.",
		Effect:      Reads, Output: Fields{"accounts": "array"},
		Handler: Handle(func(ctx context.Context, c *Call, _ struct{}) (map[string]any, error) {
			accounts, err := c.Wallet.Accounts(ctx)
			return map[string]any{"accounts": accounts}, err
		}),
	}, {
		Name: "support.report", Title: "Report a problem",
		Description: "Save a problem report with the latest receipt ids. It leaves this machine only with send.",
		Effect:      Changes, OpenWorld: true, Output: Fields{"path": "string", "issueUrl": "string"},
		Handler: Handle(func(ctx context.Context, c *Call, in reportInput) (wallet.ReportResult, error) {
			return c.Wallet.Report(ctx, wallet.ReportRequest(in))
		}),
	}}
}

type reportInput struct {
	Message          string `arg:"message,required" range:"1,10000"`
	IncludeAddresses bool   `arg:"includeAddresses"`
	Send             bool   `arg:"send"`
}
