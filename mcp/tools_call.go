package mcp

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/vapi/vapi/catalog"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/wallet"
)

func callTools() []Tool {
	return []Tool{{
		Name: "call.search", Alias: "search", Title: "Find APIs",
		Description: "Search for paid APIs. Give a result's ref to call.inspect or call.pay as id.",
		Effect:      Reads, OpenWorld: true, Output: Fields{"items": "array"},
		Handler: Handle(func(ctx context.Context, c *Call, in searchInput) (wallet.SearchResult, error) {
			return c.Wallet.Search(ctx, wallet.SearchInput{Query: catalog.Query(in)})
		}),
	}, {
		Name: "call.inspect", Alias: "inspect", Title: "Inspect an API",
		Description: "Get an API's request contract and live price, without paying.",
		Effect:      Reads, OpenWorld: true, Output: Fields{"url": "string", "price": "string"},
		Handler: Handle(func(ctx context.Context, c *Call, in inspectInput) (wallet.Inspection, error) {
			return c.Wallet.Inspect(ctx, wallet.InspectInput{ID: in.ID, Endpoint: in.Endpoint})
		}),
	}, {
		Name: "call.pay", Alias: "call", Title: "Call and pay an API",
		Description: "Call an x402 API, by id or url, and pay its price in USDC, within the account's limits. " +
			"After a failure or timeout, repeat the call without again: it does not pay twice.",
		Effect: Spends, OpenWorld: true,
		Output:  Fields{"wallet": "string", "status": "integer", "receipt": "string"},
		Handler: Handle(pay),
	}}
}

type searchInput struct {
	Text              string   `arg:"query" range:",200" help:"Words, or a site's URL"`
	Kinds             []string `arg:"kinds" range:"1,3" enum:"api,service_offer,open_request"`
	Network           string   `arg:"network" range:",160"`
	Limit             int      `arg:"limit" range:"1,50"`
	Cursor            string   `arg:"cursor" range:",4096"`
	IncludeUnverified bool     `arg:"includeUnverified"`
	IncludeOutage     bool     `arg:"includeOutage"`
}

type inspectInput struct {
	ID       string `arg:"id,required" help:"A ref or URL"`
	Endpoint string `arg:"endpoint"`
}

type payInput struct {
	ID       string `arg:"id" help:"A ref from a search"`
	Endpoint string `arg:"endpoint"`
	URL      string `arg:"url"`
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
	var err error
	switch {
	case in.ID != "":
		request, err = c.Wallet.Listed(ctx, in.ID, in.Endpoint, request)
	case in.URL == "":
		err = badArgument("url", "Give `url`, or the `id` of a listing.")
	case in.Endpoint != "":
		err = badArgument("endpoint", "`endpoint` goes with `id`, not with `url`.")
	}
	if err != nil {
		return wallet.Result{}, err
	}
	resp, err := c.Wallet.Pay(ctx, request)
	if err != nil {
		return wallet.Result{}, err
	}
	return c.Collect(resp)
}
