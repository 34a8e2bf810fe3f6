package mcp

import (
	"context"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/wallet"
)

func transferTools() []Tool {
	return []Tool{{
		Name: "accounts.send", Title: "Send USDC",
		Description: "Send USDC to another account or the owner, within the sender's caps. If status is unknown, repeat the call: it does not send twice.",
		Effect:      Spends, Output: Fields{"status": "string"},
		Handler: Handle(send),
	}}
}

type sendInput struct {
	From      string       `arg:"from,required"`
	To        string       `arg:"to,required" help:"An account, or owner"`
	Amount    chain.Amount `arg:"amountUsd,required"`
	Network   string       `arg:"network"`
	RequestID string       `arg:"requestId"`
	Again     bool         `arg:"again"`
}

func send(ctx context.Context, c *Call, in sendInput) (*wallet.Transfer, error) {
	t, err := c.Wallet.Send(ctx, wallet.SendRequest{
		From: in.From, To: in.To, Amount: in.Amount, Network: in.Network, RequestID: in.RequestID, Again: in.Again,
	})
	if err == nil {
		c.Deliver(t)
	}
	return t, err
}
