package wallet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/catalog"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// Codes of a live quote that could not be had.
const (
	// CodeNotAsked is a request that could have changed something, and was not made.
	CodeNotAsked fault.Code = "quote_not_requested"
	// CodeNoChallenge is an answer that neither asked for payment nor succeeded.
	CodeNoChallenge fault.Code = "no_challenge"
)

// quotePatience bounds a request that is made only to see its 402.
const quotePatience = 10 * time.Second

// maxSkipped is how many unpayable offers an inspection explains.
const maxSkipped = 8

// An InspectInput names what to inspect.
type InspectInput struct {
	// ID is a ref from a search, or a URL.
	ID       string `json:"id"`
	Endpoint string `json:"endpoint,omitempty"`

	// Method and Body are the request to get a quote for. A free endpoint would
	// carry it out, so no caller's JSON can set them, nor Reach.
	Method string `json:"-"`
	Body   []byte `json:"-"`
	Reach  Reach  `json:"-"`
}

// An Inspection is how to call an API, and what it costs now.
type Inspection struct {
	ID string `json:"id"`
	// Source is the kind of catalog that lists it, or "direct".
	Source  string `json:"source"`
	Service string `json:"service,omitempty"`
	// Name is the endpoint's, and Endpoints has them all if there are several.
	Name      string   `json:"name"`
	Endpoints []string `json:"endpoints,omitempty"`
	Method    *string  `json:"method"`
	URL       string   `json:"url"`
	// Price is the live quote's if there is one, and otherwise the listing's.
	Price       string `json:"price"`
	ListedPrice string `json:"listedPrice,omitempty"`
	Description string `json:"description"`
	catalog.Contract
	// PathParameters are keys of the body that go into the URL.
	PathParameters []string `json:"pathParameters,omitempty"`
	Network        string   `json:"network,omitempty"`
	catalog.Disclosures
	// Payment is as it was listed.
	Payment *catalog.Payment `json:"payment"`

	// Quote is what the seller asks now, and a payment would be signed for.
	Quote *receipts.ReceiptQuote `json:"quote"`
	// QuoteError says why there is none, unless the call is free or takes only a sign-in.
	QuoteError *Problem `json:"quoteError,omitempty"`
	// Status is the seller's answer to the unpaid request.
	Status int  `json:"status,omitempty"`
	SignIn bool `json:"signIn,omitempty"`
	// Skipped are offers that vapi would not pay.
	Skipped []x402.Skip `json:"skipped,omitempty"`
	Hints   []string    `json:"hints,omitempty"`
}

// A Problem is a failure of one part of a result.
type Problem struct {
	Error string     `json:"error"`
	Code  fault.Code `json:"code"`
	Next  string     `json:"next,omitempty"`
}

// Inspect returns the contract of a listing or a URL, and a live quote. It
// signs nothing, and needs no account and no vault.
//
// The quote comes from an unpaid request. No body is ever made up for it, and a
// PUT, PATCH or DELETE is sent only if in.Method names it.
func (w *Wallet) Inspect(ctx context.Context, in InspectInput) (Inspection, error) {
	in.ID = strings.TrimSpace(in.ID)
	l, err := w.lookup(ctx, in.ID, in.Endpoint, in.Reach)
	if err != nil {
		return Inspection{}, err
	}
	listed := l != nil
	if !listed {
		l = &catalog.Listing{ID: in.ID, Source: "direct", Endpoints: []catalog.Endpoint{{Name: "call", URL: in.ID}}}
		l.Verification = catalog.Unverified
	}
	e, err := l.Endpoint(in.Endpoint, in.Method)
	if err != nil {
		return Inspection{}, err
	}
	result := describe(l, e)
	r := Request{URL: e.URL, Method: cmp.Or(in.Method, e.Method), Body: in.Body, Reach: reachOf(e, in.ID, in.Reach)}
	if in.Method == "" && !slices.Contains([]string{"", http.MethodGet, http.MethodHead, http.MethodPost}, e.Method) {
		err = fault.New(CodeNotAsked, "No quote was asked for, since an unpaid %s could change something. A dry run of the real call gives one.", e.Method)
	} else {
		err = w.quote(ctx, r, e, &result)
	}
	if err != nil && !listed && result.Status == 0 {
		return Inspection{}, err // there is nothing else to tell
	}
	if err != nil {
		failure := fault.From(err)
		result.QuoteError = &Problem{failure.Error(), failure.Code, failure.Next}
	}
	result.Hints = result.hints()
	return result, nil
}

func describe(l *catalog.Listing, e catalog.Endpoint) Inspection {
	result := Inspection{
		ID: l.ID, Source: l.Source, Service: l.Name, Name: e.Name, URL: e.URL, Price: e.Price, ListedPrice: e.Price,
		Description: cmp.Or(e.Description, l.Description), Contract: e.Contract, Disclosures: l.Disclosures,
	}
	result.PathParameters = slices.Sorted(maps.Keys(e.Placeholders()))
	if e.Method != "" {
		result.Method = &e.Method
	}
	if len(l.Endpoints) > 1 {
		result.Endpoints = l.EndpointNames()
	}
	if len(e.Payments) > 0 {
		result.Network = e.Payments[0].Network
	}
	if i := slices.IndexFunc(e.Payments, func(p catalog.Payment) bool { return p.PayTo != "" || p.Protocol != "" }); i >= 0 {
		result.Payment = &e.Payments[i]
	}
	return result
}

// quote asks the seller, and judges its offers as a payment by id would.
func (w *Wallet) quote(ctx context.Context, r Request, e catalog.Endpoint, result *Inspection) error {
	networks, err := w.Networks()
	if err != nil {
		return err
	}
	if err := r.holdTo(e.Payments, networks); err != nil {
		return err
	}
	if err := r.fillPath(e.Placeholders()); err != nil {
		return err
	}
	answer, err := w.glimpse(ctx, r)
	if err != nil {
		return err
	}
	switch result.Status = answer.Status; {
	case answer.Status/100 == 2:
		result.Price, result.Method = "free", &answer.Method
		return nil
	case answer.Status == http.StatusNotFound && r.Method == "" && answer.Method == http.MethodGet:
		return fault.New(CodeNoChallenge, "The seller answered an unpaid GET with 404. It may take only a POST.").
			WithNext("vapi inspect %s -X POST", safetext.Quote(result.ID))
	case answer.Status != http.StatusPaymentRequired:
		return fault.New(CodeNoChallenge, "The seller answered an unpaid %s with %d, not 402. It may check the request before it gives a price.", answer.Method, answer.Status)
	}
	challenge, err := x402.ParseChallenge(answer.Header, answer.Body)
	if err != nil {
		return err
	}
	own := catalog.Described(challenge)
	result.Method, result.SignIn = &answer.Method, challenge.OffersSignIn()
	result.Description = cmp.Or(result.Description, own.Description)
	if result.RequestSchema == nil && result.ExampleRequest == nil {
		result.RequestSchema, result.ExampleRequest = own.RequestSchema, own.ExampleRequest
		result.RequestContentType = cmp.Or(result.RequestContentType, own.RequestContentType)
	}

	quotes, skipped := challenge.Payable(x402.Wants{Networks: networks, Network: r.Network, PayTo: r.PayTo})
	switch result.Skipped = skipped[:min(len(skipped), maxSkipped)]; {
	case len(quotes) > 0:
		q := quotes[0]
		result.Quote = new(receipts.Terms{Network: q.Network.CAIP2(), Asset: q.Network.USDC, Amount: q.Amount, PayTo: q.PayTo}.Quote())
		result.Price, result.Network = q.Amount.String(), q.Network.CAIP2()
	case len(skipped) > 0 || !result.SignIn:
		return x402.Unpayable(result.Skipped)
	}
	return nil
}

func (i Inspection) hints() (hints []string) {
	if listed, err := chain.ParseUSD(i.ListedPrice); err == nil && i.Quote != nil && listed != i.Quote.AmountAtomic {
		hints = append(hints, fmt.Sprintf("The seller asks %s now, and is listed at %s.", i.Quote.AmountAtomic, listed))
	}
	if required := i.Required(); len(required) > 0 {
		hints = append(hints, fmt.Sprintf("The body must have the keys %s.", brief(fmt.Sprintf("%q", required))))
	}
	if i.SignIn {
		hints = append(hints, "A sign-in is tried first, and is enough for an account that has access.")
	}
	return hints
}

// glimpse makes a request unpaid, as a payment's first step does, and returns
// the answer with its body only if that is a challenge.
func (w *Wallet) glimpse(ctx context.Context, r Request) (answer catalog.Answer, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, quotePatience, fmt.Errorf("no answer came within %s", quotePatience))
	defer cancel()
	c := &call{Wallet: w, Request: r}
	if c.first, err = r.prepare(); err != nil {
		return answer, err
	}
	if c.cfg, err = w.Settings(); err != nil {
		return answer, err
	}
	resp, h, err := c.probe(ctx)
	if err == nil && resp.StatusCode == http.StatusMethodNotAllowed && c.mayFallBack() {
		_ = resp.Body.Close()
		c.first.method = http.MethodPost
		resp, h, err = c.probe(ctx)
	}
	if err != nil {
		return answer, err
	}
	answer = catalog.Answer{URL: h.url, Method: c.first.method, Status: resp.StatusCode, Header: resp.Header}
	if resp.StatusCode != http.StatusPaymentRequired {
		_ = resp.Body.Close()
		return answer, nil
	}
	if answer.Body, err = readUpTo(resp, x402.MaxChallenge+1); err != nil && resp.Header.Get(x402.HeaderChallenge) == "" {
		return answer, h.failed(err)
	}
	return answer, nil
}

// Check tells a seller how well a URL keeps to x402. It makes the request
// unpaid, and needs no account and no vault.
func (w *Wallet) Check(ctx context.Context, r Request) (catalog.Checkup, error) {
	sources, err := w.catalog(r.Reach)
	if err != nil {
		return catalog.Checkup{}, err
	}
	answer, err := w.glimpse(ctx, r)
	if err != nil {
		return catalog.Checkup{}, err
	}
	if asked, _ := netguard.ParseURL(r.URL); !netguard.SameOrigin(asked, answer.URL) {
		if sources, err = w.catalog(ReachPublic); err != nil { // a redirect chose the origin
			return catalog.Checkup{}, err
		}
	}
	return sources.Check(ctx, answer), nil
}
