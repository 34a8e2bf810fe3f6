package wallet

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/catalog"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// Listed returns the request that calls a listing, for [Wallet.Pay]. The
// listing fixes the URL, the method, the network and the payee; r brings the
// rest, and is refused if it disagrees or lacks a key that the listing requires.
// Endpoint may be empty if the listing has only one.
//
// An id that is a URL which no source lists is called as that URL.
func (w *Wallet) Listed(ctx context.Context, id, endpoint string, r Request) (Request, error) {
	if r.URL != "" {
		return r, invalid("Give an id or a URL, not both.")
	}
	started := time.Now()
	l, err := w.lookup(ctx, id, endpoint, r.Reach)
	if l == nil {
		r.URL = id
		return r, err
	}
	e, err := l.Endpoint(endpoint, r.Method)
	if err != nil {
		return r, err
	}
	networks, err := w.Networks()
	if err != nil {
		return r, err
	}
	r.URL, r.Reach, r.Verification = e.URL, reachOf(e, id, r.Reach), l.Verification
	r.Listing, r.Discovery = receipts.Listing{Source: l.Source, Ref: l.ID, Name: l.Name}, time.Since(started)
	if e.RequestContentType != "" || e.RequestSchema != nil {
		r.Expected = &ExpectedRequest{ContentType: e.RequestContentType, Schema: e.RequestSchema}
	}
	if err := r.follow(l, e, networks); err != nil {
		refusal := fault.From(err).WithNext("vapi inspect %s", safetext.Quote(l.ID))
		if len(l.Endpoints) > 1 {
			refusal.Next += " --endpoint " + safetext.Quote(e.Name)
		}
		return r, refusal
	}
	return r, nil
}

// reachOf keeps the caller's reach only for the very URL that the caller gave.
func reachOf(e catalog.Endpoint, id string, given Reach) Reach {
	if e.URL == id {
		return given
	}
	return ReachPublic
}

// lookup returns nil for a URL that no source lists.
func (w *Wallet) lookup(ctx context.Context, id, endpoint string, reach Reach) (*catalog.Listing, error) {
	sources, err := w.catalog(reach)
	if err != nil {
		return nil, err
	}
	l, err := sources.Lookup(ctx, id)
	if l == nil && err == nil && endpoint != "" {
		err = invalid("No catalog lists that URL, so it has no endpoints to choose from.")
	}
	return l, err
}

// follow makes r keep to an endpoint's terms and contract.
func (r *Request) follow(l *catalog.Listing, e catalog.Endpoint, networks chain.Networks) error {
	switch given := strings.TrimSpace(r.Method); {
	case e.Method == "" && given == "" && l.Source == catalog.SourceRegistry:
		return invalid("The listing gives no method, so name one. Nothing was paid.")
	case e.Method != "" && given != "" && !strings.EqualFold(given, e.Method):
		return invalid("The listing's method is %s, and no other can be used. Nothing was paid.", e.Method)
	}
	r.Method = cmp.Or(e.Method, r.Method)
	if err := r.holdTo(e.Payments, networks); err != nil {
		return err
	}
	if len(r.Body) > 0 && r.Header.Get("Content-Type") == "" && e.RequestContentType != "" &&
		!isJSON(e.RequestContentType) && !json.Valid(r.Body) {
		r.Header = r.Header.Clone()
		if r.Header == nil {
			r.Header = http.Header{}
		}
		r.Header.Set("Content-Type", e.RequestContentType)
	}
	placeholders := e.Placeholders()
	if err := r.fillPath(placeholders); err != nil {
		return err
	}
	return r.checkRequired(slices.DeleteFunc(e.Required(), func(key string) bool { return placeholders[key] != "" }))
}

// holdTo narrows the network and the payee to those that are listed.
func (r *Request) holdTo(listed []catalog.Payment, enabled chain.Networks) error {
	if len(listed) == 0 {
		return nil
	}
	wanted := strings.TrimSpace(r.Network)
	if n, ok := slices.Concat(enabled, chain.Known()).Find(wanted); ok {
		wanted = n.CAIP2()
	}
	type way struct {
		network string
		payee   *chain.Address
	}
	var on, off []way
	var obstacle error
	for _, p := range listed {
		payee, err := p.Payee()
		_, isOn := enabled.Find(p.Network)
		switch {
		case err != nil:
			obstacle = cmp.Or[error](obstacle, fault.New(x402.UnsupportedChallenge, "The listing cannot be paid: %w. Nothing was paid.", err))
		case wanted != "" && p.Network != "" && p.Network != wanted:
			obstacle = invalid("The listing is on %s, not on the network that was asked for. Nothing was paid.", p.Network)
		case r.PayTo != nil && payee != nil && *payee != *r.PayTo:
			obstacle = invalid("The listing's payee is %s, not the expected one. Nothing was paid.", payee)
		case isOn || p.Network == "":
			on = append(on, way{p.Network, payee})
		default:
			off = append(off, way{p.Network, payee})
		}
	}
	ways := slices.Concat(on, off) // for a network that is off, Pay says how to switch it on
	if len(ways) == 0 {
		return obstacle
	}
	first := ways[0]
	r.PayTo = cmp.Or(first.payee, r.PayTo)
	// One payee on several networks leaves the choice to the account's balances.
	if !slices.ContainsFunc(on, func(w way) bool {
		return w.network != first.network && (w.payee == first.payee || (w.payee != nil && first.payee != nil && *w.payee == *first.payee))
	}) {
		r.Network = cmp.Or(first.network, r.Network)
	}
	return nil
}

// fields returns the body's top-level keys, or nil if it is not a JSON object.
func (r *Request) fields() (fields map[string]json.RawMessage) {
	if h := (hop{body: r.Body, header: http.Header{}}); len(r.Body) <= MaxRequestBody && h.prepareBody() == nil {
		_ = json.Unmarshal(h.body, &fields)
	}
	return fields
}

// fillPath moves values from the body into the URL's placeholders.
func (r *Request) fillPath(placeholders map[string]string) error {
	if len(placeholders) == 0 {
		return nil
	}
	fields := r.fields()
	var pairs []string
	// Backwards, so that :idType is tried before :id.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(placeholders))) {
		placeholder, value := placeholders[name], ""
		if json.Unmarshal(fields[name], &value) != nil {
			var number json.Number
			_ = json.Unmarshal(fields[name], &number)
			value = number.String()
		}
		if strings.Trim(value, ".") == "" { // dots would lead to another path
			return invalid("The listing's URL has a place for %q. Give it in the body, as text or a number. Nothing was paid.", brief(name))
		}
		value = url.PathEscape(value)
		pairs = append(pairs, placeholder, value, url.PathEscape(placeholder), value)
		delete(fields, name)
	}
	scheme, rest, _ := strings.Cut(r.URL, "://")
	host, path, _ := strings.Cut(rest, "/")
	r.URL = scheme + "://" + host + "/" + strings.NewReplacer(pairs...).Replace(path)
	r.Body = nil
	if len(fields) > 0 || (r.Method != http.MethodGet && r.Method != http.MethodHead && r.Method != http.MethodDelete) {
		r.Body, _ = json.Marshal(fields) // they have just been decoded
	}
	return nil
}

// checkRequired refuses what the seller would, perhaps after taking the money.
func (r *Request) checkRequired(required []string) error {
	if len(required) == 0 {
		return nil
	}
	h, err := r.prepare()
	if err != nil {
		return err
	}
	var form url.Values
	switch contentType := h.header.Get("Content-Type"); {
	case strings.HasPrefix(contentType, "application/x-www-form-urlencoded"):
		form, _ = url.ParseQuery(string(h.body))
	case len(h.body) > 0 && !isJSON(contentType):
		return nil
	}
	fields, query := (&Request{Body: h.body}).fields(), h.url.Query()
	missing := slices.DeleteFunc(required, func(key string) bool { return fields[key] != nil || query.Has(key) || form.Has(key) })
	if len(missing) == 0 {
		return nil
	}
	return fault.Usage(fault.InvalidInput, "The listing requires these keys, which the body lacks: %s. Nothing was sent or paid.",
		brief(strings.Join(missing, ", "))).With("expectedRequest", r.Expected)
}
