package mcp

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/wallet"
)

func callTools() []Tool {
	return []Tool{{
		Name: "call.pay", Alias: "call", Title: "Call and pay an API",
		Description: "Call an x402 API and pay its price in USDC, within the account's limits. " +
			"After a failure or timeout, repeat the same call: it does not pay twice.",
		Effect: Spends, OpenWorld: true,
		Output:  Fields{"wallet": "string", "status": "integer", "receipt": "string"},
		Handler: Handle(pay),
	}}
}

type payInput struct {
	URL string `arg:"url,required"`
	InWallet
	Method         string          `arg:"method" enum:"GET,HEAD,POST,PUT,PATCH,DELETE"`
	Body           json.RawMessage `arg:"body" help:"JSON, or text with contentType"`
	ContentType    string          `arg:"contentType" range:",200"`
	Network        string          `arg:"network"`
	ExpectedPayTo  *chain.Address  `arg:"expectedPayTo"`
	MaxPriceUSD    *chain.Amount   `arg:"maxPriceUsd"`
	TimeoutSeconds int             `arg:"timeoutSeconds" range:"1,300"`
	RequestID      string          `arg:"requestId" help:"Paid at most once, ever"`
	Again          bool            `arg:"again" help:"Pay anew for an undelivered call"`
}

func pay(ctx context.Context, c *Call, in payInput) (wallet.Result, error) {
	body, _ := unquote(in.Body)
	request := wallet.Request{
		Account: in.Wallet, URL: in.URL, Reach: wallet.ReachPublic, Method: in.Method, Body: []byte(body),
		Network: in.Network, PayTo: in.ExpectedPayTo, MaxPrice: in.MaxPriceUSD, Timeout: time.Duration(in.TimeoutSeconds) * time.Second,
		RequestID: in.RequestID, Again: in.Again, Preview: Preview,
	}
	if in.ContentType != "" {
		request.Header = http.Header{"Content-Type": {in.ContentType}}
	}
	resp, err := c.Wallet.Pay(ctx, request)
	if err != nil {
		return wallet.Result{}, err
	}
	return c.Collect(resp)
}
