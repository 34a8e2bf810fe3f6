package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/catalog"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/wallet"
)

const (
	searchRows = 10
	// maxBody is as many bytes as [maxOutput] characters can take.
	maxBody      = 4 * maxOutput
	readPatience = 30 * time.Second
)

// An offer is what an inspection found. The run never pays more, or anyone else.
type offer struct {
	Ref      string `json:"ref"`
	Endpoint string `json:"endpoint"`
	// Price is nil if neither the seller nor the listing gave an exact one.
	Price    *chain.Amount  `json:"price,omitempty"`
	PayTo    *chain.Address `json:"payTo,omitempty"`
	Listed   bool           `json:"listed,omitempty"`
	Verified bool           `json:"verified,omitempty"`
}

// A purchase is a request that has passed the run's own checks. It is stored so
// that a resumed run sends the same one, whatever the catalog says by then.
type purchase struct {
	Method  string           `json:"method,omitempty"`
	URL     string           `json:"url"`
	Header  http.Header      `json:"header,omitempty"`
	Body    []byte           `json:"body,omitempty"`
	Network string           `json:"network,omitempty"`
	PayTo   *chain.Address   `json:"payTo,omitempty"`
	Price   chain.Amount     `json:"price"`
	Listing receipts.Listing `json:"listing"`
	// Unsought means that none of the run's searches showed it, so a person is asked.
	Unsought bool `json:"unsought,omitempty"`
}

func (t *turn) search(ctx context.Context, in arguments) (outcome, error) {
	query := catalog.Query{Text: in.text("query"), Kinds: []string{catalog.KindAPI}, Limit: searchRows, IncludeUnverified: !t.profile.VerifiedOnly}
	networks, err := t.w.Networks()
	if err != nil {
		return outcome{}, err
	}
	if n, ok := networks.Find(in.text("network")); ok { // anything else searches them all
		query.Network = n.CAIP2()
	}
	found, err := t.w.Search(ctx, wallet.SearchInput{Query: query})
	if err != nil {
		return failed(err), nil
	}
	type row struct {
		Ref          string          `json:"ref"`
		Name         string          `json:"name"`
		PriceUSD     *router.Dollars `json:"priceUsd"`
		Verification string          `json:"verification"`
		Description  string          `json:"description"`
	}
	rows, refs := []row{}, []string{}
	for _, item := range found.Items {
		rows = append(rows, row{item.Ref, item.Card.Title, (*router.Dollars)(exactPrice(item.Price)), item.Verification, safetext.Clip(item.Card.Summary, 300)})
		refs = append(refs, item.Ref)
	}
	o := succeeded(rows, "Searched for %q: %d found.", query.Text, len(rows))
	o.Shown, o.Unfiltered = refs, query.IncludeUnverified
	return o, nil
}

func exactPrice(text string) *chain.Amount {
	if text == "free" {
		return new(chain.Amount)
	}
	if price, err := chain.ParseUSD(text); err == nil && strings.HasPrefix(text, "$") {
		return &price
	}
	return nil
}

func (t *turn) inspect(ctx context.Context, in arguments) (outcome, error) {
	if e, ok := t.inspected(in); ok {
		return outcome{entry: entry{Event: e.Event}}, nil
	}
	ref := strings.TrimSpace(in.text("ref"))
	found, err := t.w.Inspect(ctx, wallet.InspectInput{ID: ref, Endpoint: in.text("endpoint")})
	if err != nil {
		return failed(err), nil
	}
	terms := &offer{Ref: ref, Endpoint: found.Name, Price: exactPrice(found.Price),
		Listed: found.Source != "direct", Verified: found.Verification == catalog.Verified}
	if found.Quote != nil {
		terms.Price, terms.PayTo = &found.Quote.AmountAtomic, &found.Quote.PayTo
	}
	if found.QuoteError != nil {
		found.QuoteError = &wallet.Problem{Code: found.QuoteError.Code}
	}
	o := succeeded(found, "Inspected %s: %s.", ref, cmp.Or(found.Price, "no price"))
	o.Offer = terms
	return o, nil
}

// inspected returns the run's first priced inspection of what a call names.
func (t *turn) inspected(in arguments) (entry, bool) {
	ref, endpoint := strings.TrimSpace(in.text("ref")), strings.TrimSpace(in.text("endpoint"))
	for _, e := range t.entries {
		if o := e.Offer; e.Kind == EventResult && o != nil && o.Price != nil && o.Ref == ref && (endpoint == "" || strings.EqualFold(endpoint, o.Endpoint)) {
			return e, true
		}
	}
	return entry{}, false
}

func (t *turn) pay(ctx context.Context, in arguments) (outcome, error) {
	p := t.intent().Purchase
	if p == nil {
		var refusal outcome
		if p, refusal = t.weigh(ctx, in); p == nil {
			return refusal, nil
		}
		note := fmt.Sprintf("Paying up to %s for %s.", p.Price, p.Listing.Ref)
		if err := t.write(entry{Event: Event{Kind: EventIntent, Tool: t.tool, Text: note}, Purchase: p}); err != nil {
			return outcome{}, err
		}
	}
	caller := t.w.Caller()
	if p.Unsought {
		caller.ApproveAbove = new(chain.Amount)
	}
	resp, err := t.w.As(caller).Pay(ctx, wallet.Request{Method: p.Method, URL: p.URL, Header: p.Header, Body: p.Body,
		Network: p.Network, PayTo: p.PayTo, MaxPrice: &p.Price, Listing: p.Listing, RequestID: t.requestID(), Preview: maxBody})
	if err != nil {
		return p.unpaid(fault.From(err))
	}
	got, err := resp.Collect()
	if err != nil {
		_ = resp.Close() // the error is the one to tell
		return p.unpaid(fault.From(err))
	}
	note := fmt.Sprintf("%s answered %d for nothing.", p.Listing.Ref, got.Status)
	if got.Payment != nil {
		note = fmt.Sprintf("Paid %s for %s.", got.Payment.AmountAtomic, p.Listing.Ref)
	}
	o := succeeded(struct {
		Status int             `json:"status"`
		Body   json.RawMessage `json:"body"`
	}{got.Status, got.Body}, "%s", note)
	o.Receipt, o.paidFor = got.Receipt, resp
	return o, nil
}

// weigh makes the checks that are the run's own. The ledger makes the rest.
func (t *turn) weigh(ctx context.Context, in arguments) (*purchase, outcome) {
	e, ok := t.inspected(in)
	if !ok {
		looked, _ := t.inspect(ctx, in) // which never halts
		if e = looked.entry; e.Offer == nil {
			return nil, looked
		}
	}
	o, sought := e.Offer, t.shown(e.Offer.Ref)
	switch {
	case !o.Listed:
		return nil, declined("No catalog lists %s, and an agent pays only listings.", o.Ref)
	case o.Price == nil:
		return nil, declined("%s has no exact price in dollars.", o.Ref)
	case *o.Price > t.account.PerCall:
		return nil, declined("%s costs %s, which is over the per-call cap of %s.", o.Ref, *o.Price, t.account.PerCall)
	case !sought && !o.Verified && t.profile.VerifiedOnly:
		return nil, declined("%s is unverified, and no search of this run has shown it.", o.Ref)
	case in.usd("max_usd") < *o.Price:
		return nil, declined("%s costs %s, which is over max_usd.", o.Ref, *o.Price)
	}
	r, err := t.w.Listed(ctx, o.Ref, o.Endpoint, wallet.Request{Body: []byte(in.text("body")), PayTo: o.PayTo})
	if err != nil {
		return nil, failed(err)
	}
	return &purchase{Method: r.Method, URL: r.URL, Header: r.Header, Body: r.Body, Network: r.Network, PayTo: r.PayTo,
		Price: *o.Price, Listing: r.Listing, Unsought: !sought}, outcome{}
}

// shown reports whether a search that the profile still allows gave this ref.
func (t *turn) shown(ref string) bool {
	return slices.ContainsFunc(t.entries, func(e entry) bool {
		return slices.Contains(e.Shown, ref) && (!e.Unfiltered || !t.profile.VerifiedOnly)
	})
}

// unpaid decides what a failed payment means for the run.
func (p *purchase) unpaid(failure *fault.Error) (outcome, error) {
	switch failure.Code {
	case receipts.CodeApprovalRequired:
		why := "which is over its approval threshold"
		if p.Unsought {
			why = "which none of its searches showed"
		}
		return outcome{}, awaiting(failure, fmt.Sprintf("It would pay $%s for %s, %s.", failure.Details["attemptedUsd"], p.Listing.Ref, why))
	case receipts.CodeBudget, receipts.CodeMaxPrice, receipts.CodePerCallCap, receipts.CodeNotAllowed:
		return declined("%s", failure.Error()), nil
	case receipts.CodePaused:
		return outcome{}, stopped(ReasonPaused, failure.Error(), failure.Next)
	case receipts.CodePerDayCap:
		return outcome{}, failure
	}
	if isGrave(failure) {
		return outcome{}, failure
	}
	return failed(failure), nil
}

// isGrave reports whether a run must not go on after a failure: money may have
// moved unseen, or the trouble is the wallet's and every later call would meet it.
func isGrave(failure *fault.Error) bool {
	return failure.ExitCode == fault.ExitUnknown || slices.Contains([]fault.Code{
		receipts.CodeBudgetEnded, store.CodeUnavailable, store.CodeDamaged, fault.Internal,
		vault.Locked, vault.WrongPassword, vault.Replaced, vault.KeyringUnreachable, vault.SessionFailed,
	}, failure.Code)
}

func (t *turn) read(ctx context.Context, in arguments) (outcome, error) {
	target, err := netguard.ParseURL(in.text("url"))
	if err != nil {
		return failed(err), nil
	}
	if paid, err := store.Read(t.w.DB(), func(tx *store.Tx) (bool, error) { return t.hasPaid(tx, target), nil }); !paid {
		return declined("This run has paid nothing at %s, so it may not read there.", target.Host), err
	}
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	resp, err := t.w.Pay(ctx, wallet.Request{Method: http.MethodGet, URL: target.String(), NeverPay: true})
	if err != nil {
		return failed(err), nil
	}
	defer resp.Close()
	raw, err := io.ReadAll(io.LimitReader(resp.Body, maxBody))
	if err != nil {
		return failed(err), nil
	}
	var body any = string(raw)
	if json.Valid(raw) {
		body = json.RawMessage(raw)
	}
	return succeeded(struct {
		Status      int    `json:"status"`
		ContentType string `json:"contentType"`
		Body        any    `json:"body"`
	}{resp.Status, resp.Header.Get("Content-Type"), body}, "Read %s: %d.", target.Redacted(), resp.Status), nil
}

// hasPaid reports whether one of this run's calls has a settled payment at target's origin.
func (t *turn) hasPaid(tx *store.Tx, target *url.URL) bool {
	return slices.ContainsFunc(t.entries, func(e entry) bool {
		if e.Kind != EventResult || e.Receipt == "" {
			return false
		}
		payment, err := receipts.Get(tx, e.Receipt)
		if err != nil || payment.State != receipts.Paid || payment.Kind != receipts.Payment {
			return false
		}
		paid, err := url.Parse(payment.URL)
		return err == nil && netguard.SameOrigin(paid, target)
	})
}
