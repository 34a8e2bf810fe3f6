package sandbox

import (
	"net/http"
	"strings"

	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/registry"
	"github.com/vapi/vapi/internal/sandbox/reply"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

type discoveryServices struct {
	// Registry is at RegistryURL, and lists each stock seller under its path,
	// such as "weather". Those with faults are unverified.
	Registry *registry.Registry
	// Bazaar is at FacilitatorURL, and lists the stock sellers that have a price.
	Bazaar *registry.Bazaar
}

const listedAt = "2026-01-01T00:00:00.000Z"

func (b *Sandbox) mountDiscovery() error {
	b.Registry, b.Bazaar = registry.New(b.RegistryMux), registry.NewBazaar(b.FacilitatorMux)
	paths, resources := seller.Object{}, []string{}
	faulty := false
	for _, s := range b.Stock {
		path := strings.TrimPrefix(s.URL, b.MarketURL)
		faulty = faulty || path == "/flaky" // the first of them
		l := Listing(path[1:], s)
		e := &l.Endpoints[0]
		if l.Unverified = faulty; strings.HasPrefix(path, "/note") {
			e.Method, e.RequestContentType = http.MethodPost, "application/json"
			e.RequestSchema = seller.Object{"type": "object", "required": []string{"text"}, "properties": seller.Object{"text": seller.Object{"type": "string"}}}
			e.ExampleRequest = seller.Object{"body": seller.Object{"text": "hi"}}
		} else if path == "/jobs" {
			e.Method = http.MethodPost
		}
		b.Registry.Add(l)
		if s.Price > 0 {
			b.Bazaar.Add(BazaarRow(e.Method, s))
			paths[path], resources = seller.Object{strings.ToLower(e.Method): operation(*e, s)}, append(resources, s.URL)
		}
	}
	for path, document := range map[string]seller.Object{
		"/openapi.json":     {"openapi": "3.1.0", "info": seller.Object{"title": "Sandbox market", "version": "1"}, "paths": paths},
		"/.well-known/x402": {"version": 1, "resources": resources},
	} {
		b.MarketMux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { reply.JSON(w, http.StatusOK, document) })
	}
	return nil
}

// Listing returns a true listing of a seller that is on the market, with one GET endpoint.
func Listing(ref string, s *seller.Seller) registry.Listing {
	e := registry.Endpoint{Name: "call", Method: http.MethodGet, URL: s.URL, Price: s.Price.String(), Description: s.Description}
	if s.Price > 0 {
		e.Payment = seller.Object{
			"scheme": "exact", "network": facilitator.Network(2), "asset": evm.USDC.Hex(), "payTo": s.PayTo.Hex(), "checkedAt": listedAt,
		}
	}
	return registry.Listing{Ref: ref, Name: ref, Description: s.Description, Network: facilitator.Network(2), Endpoints: []registry.Endpoint{e}}
}

// BazaarRow returns a true row for a seller that is on the market, in its version's form.
func BazaarRow(method string, s *seller.Seller) seller.Object {
	input := seller.Object{"type": "http", "method": method}
	offer := seller.Object{"scheme": "exact", "asset": evm.USDC.Hex(), "payTo": s.PayTo.Hex(), "maxTimeoutSeconds": 120}
	row := seller.Object{"resource": s.URL, "type": "http", "accepts": []seller.Object{offer}, "lastUpdated": listedAt}
	if s.V1 {
		row["x402Version"], offer["network"], offer["maxAmountRequired"] = 1, facilitator.Network(1), s.Price.Atomic()
		offer["description"], offer["outputSchema"] = s.Description, seller.Object{"input": input}
	} else {
		row["x402Version"], offer["network"], offer["amount"] = 2, facilitator.Network(2), s.Price.Atomic()
		row["description"], row["extensions"] = s.Description, seller.Object{"bazaar": seller.Object{"info": seller.Object{"input": input}}}
	}
	return row
}

func operation(e registry.Endpoint, s *seller.Seller) seller.Object {
	op := seller.Object{
		"summary":        s.Description,
		"responses":      seller.Object{"200": seller.Object{"description": "The goods"}, "402": seller.Object{"description": "Payment required"}},
		"x-payment-info": seller.Object{"protocols": []string{"x402"}, "pricingMode": "fixed", "price": s.Price.USD()},
	}
	if e.RequestSchema != nil {
		op["requestBody"] = seller.Object{"content": seller.Object{e.RequestContentType: seller.Object{"schema": e.RequestSchema}}}
	}
	return op
}
