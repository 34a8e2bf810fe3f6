package wallet

import (
	"context"
	"encoding/json"

	"github.com/vapi/vapi/catalog/openapi"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/receipts"
)

// SourceAPI is the source, on a receipt, of a call to an API that was added.
const SourceAPI = "api"

// APIs returns the OpenAPI services that a person has added.
func (w *Wallet) APIs() openapi.Shelf { return openapi.ShelfIn(w.dir) }

// An APICall is one use of an added API's operation.
type APICall struct {
	API, Operation string
	// Arguments are a JSON object.
	Arguments json.RawMessage
}

// CallAPI checks a call against its operation's schema and the API's limits,
// and makes it as [Wallet.Pay] does. The terms of payment come from r, and the
// URL, method, headers and body from the call.
func (w *Wallet) CallAPI(ctx context.Context, in APICall, r Request) (*Response, error) {
	api, err := w.APIs().Open(in.API)
	if err != nil {
		return nil, err
	}
	checked, err := api.Request(in.Operation, in.Arguments)
	if err != nil {
		return nil, err
	}
	r.Method, r.URL, r.Header, r.Body, r.Reach = checked.Method, checked.URL, checked.Header, checked.Body, ReachPublic
	r.Listing = receipts.Listing{Source: SourceAPI, Ref: api.Name + "." + checked.Tool, Name: api.Name}
	if api.Own {
		r.Reach = ReachAny
	}
	if api.HasKey && checked.Key != nil {
		if err := w.giveKey(&api.API, *checked.Key, &r); err != nil {
			return nil, err
		}
	}
	resp, err := w.Pay(ctx, r)
	if fault.Is(err, netguard.PrivateAddress) && !api.Own {
		return nil, fault.New(netguard.PrivateAddress, "%w. The document chose the server of %s; to make it your own choice, add the API again with --replace and --base-url.", err, api.Name).
			WithNext("vapi apis list %s", api.Name)
	}
	return resp, err
}
