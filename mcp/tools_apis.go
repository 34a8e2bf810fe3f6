package mcp

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/vapi/vapi/catalog/openapi"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/plainjson"
	"github.com/vapi/vapi/wallet"
)

// APITools returns, for [Options.Extra], the tools of the APIs that have been
// added to w's home, each API a toolset. It reads the start of each API's file
// whenever it is asked, so it follows changes. Calls are made as the server's
// own caller.
//
// Any server may answer 402, so every tool can spend. With readOnly, which
// should be the server's, reads that have no price never pay and so remain.
func APITools(w *wallet.Wallet, readOnly bool) func() []Tool {
	return func() (tools []Tool) {
		apis, _ := w.APIs().List() // `vapi apis list` tells of those that cannot be read
		for _, api := range apis {
			if IsBuiltinToolset(api.Name) {
				continue
			}
			for _, t := range api.Tools {
				tools = append(tools, apiTool(api.Name, t, readOnly && t.Reads() && t.Price == ""))
			}
		}
		return tools
	}
}

// IsBuiltinToolset reports whether a name is taken by vapi's own tools.
func IsBuiltinToolset(name string) bool { return slices.Contains(Toolsets(Builtin()), name) }

type paymentInput struct {
	InWallet
	MaxPriceUSD *chain.Amount `arg:"maxPriceUsd"`
	RequestID   string        `arg:"requestId"`
	Again       bool          `arg:"again"`
}

func apiTool(api string, t openapi.Tool, neverPay bool) Tool {
	tool := Tool{Name: api + "." + t.Name, Description: t.Description, Effect: Spends, OpenWorld: true}
	if neverPay {
		tool.Effect = Reads
	}
	tool.Handler = HandleRaw(t.InputSchema, func(ctx context.Context, c *Call, arguments json.RawMessage) (any, error) {
		terms, own, err := splitPayment(arguments)
		if err != nil {
			return nil, err
		}
		resp, err := c.Wallet.CallAPI(ctx, wallet.APICall{API: api, Operation: t.Name, Arguments: own}, wallet.Request{
			Account: terms.Wallet, MaxPrice: terms.MaxPriceUSD, RequestID: terms.RequestID, Again: terms.Again, NeverPay: neverPay, Preview: Preview,
		})
		if err != nil {
			return nil, err
		}
		return c.Collect(resp)
	})
	return tool
}

// splitPayment takes the wallet's arguments out from among the operation's own.
func splitPayment(arguments json.RawMessage) (terms paymentInput, own json.RawMessage, err error) {
	var given map[string]json.RawMessage
	if json.Unmarshal(arguments, &given) != nil {
		return terms, nil, badArgument("arguments", "`arguments` must be an object.")
	}
	payment := map[string]json.RawMessage{}
	for name, value := range given {
		if openapi.IsPaymentArgument(name) {
			payment[name] = value
			delete(given, name)
		}
	}
	if err := paramOf(reflect.TypeFor[paymentInput](), "").decodeObject(payment, reflect.ValueOf(&terms).Elem(), "", true); err != nil {
		return terms, nil, err
	}
	own, err = plainjson.Marshal(given)
	return terms, own, err
}
