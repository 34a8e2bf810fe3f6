package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/vapi/vapi/internal/safetext"
)

// A registry is the hosted service's list of APIs.
type registry struct {
	*Catalog
	discoveryURL, servicesURL string
}

func (*registry) name() string { return SourceRegistry }

func (r *registry) search(ctx context.Context, q query, from position) (batch, error) {
	// A result has no URL, without which it cannot be matched to another source's.
	var held shelf
	var details sync.WaitGroup
	if q.merged {
		details.Go(func() { held, _ = r.services(ctx, q.Text) }) // at worst a duplicate shows
	}
	b, err := r.discover(ctx, q, from)
	details.Wait()
	for i, row := range b.rows {
		if l := find(held.listings, row.Ref); l != nil && row.urls == nil {
			b.rows[i].urls = l.urls()
		}
		if r.shadowed(row.Ref) {
			b.rows[i].Ref = SourceRegistry + ":" + row.Ref
		}
	}
	return b, err
}

// shadowed reports whether ref, used as an id, would not lead to the registry.
func (r *registry) shadowed(ref string) bool {
	if IsURL(ref) {
		return false
	}
	return strings.ContainsAny(ref, ":/?") || slices.ContainsFunc(r.files, func(f *file) bool {
		s, _ := f.read()
		return find(s.listings, ref) != nil || s.unusable[ref] != nil
	})
}

func (r *registry) discover(ctx context.Context, q query, from position) (batch, error) {
	params := url.Values{"kinds": q.Kinds, "limit": {strconv.Itoa(q.pageSize)}}
	for key, value := range map[string]string{"q": q.Text, "network": q.Network, "cursor": from.Cursor} {
		if value != "" {
			params.Set(key, value)
		}
	}
	for key, on := range map[string]bool{"includeUnverified": q.IncludeUnverified, "includeOutage": q.IncludeOutage} {
		if on {
			params.Set(key, "true")
		}
	}
	doc, err := fetch(ctx, r.Own, r.discoveryURL, params)
	if err != nil {
		return batch{}, err
	}
	items, ok := doc["items"].([]any)
	if !ok {
		return batch{}, errors.New(`its answer has no "items" list`)
	}
	b := batch{
		next: from.then(doc.text("nextCursor")), unavailableKinds: doc.labels("unavailableKinds", 3),
		ranking: doc.line("rankingVersion", maxLabel),
	}
	for i := from.Skip; i < len(items); i++ {
		item, err := r.readItem(asObject(items[i]))
		if err != nil {
			b.drop(i, err)
			continue
		}
		found := row{Item: item, at: position{Cursor: from.Cursor, Skip: i}}
		if item.Execution != nil && item.Execution.URL != "" {
			found.urls = []string{urlKey(item.Execution.URL)}
		}
		b.rows = append(b.rows, found)
	}
	return b, nil
}

func (r *registry) readItem(o object) (Item, error) {
	item := Item{
		Ref: o.text("ref"), Kind: o.text("kind"), Provenance: o.line("provenance", maxLabel), Card: readCard(o.object("card")),
		Disclosures: readDisclosures(o), ListedAt: o.line("listedAt", maxLabel), Sources: []string{SourceRegistry},
	}
	switch {
	case !exact(item.Ref) || strings.HasPrefix(item.Ref, "-"):
		return item, errors.New("it has no usable ref")
	case !slices.Contains(Kinds, item.Kind):
		return item, fmt.Errorf("its kind is %q", safetext.Excerpt(item.Kind, maxLabel))
	case item.Card.Title == "":
		return item, errors.New("it has no title")
	}
	if i := slices.IndexFunc(item.Card.Facts, func(f Fact) bool { return f.Label == "Price" }); i >= 0 {
		item.Price = item.Card.Facts[i].Value
	}
	if action := o.object("action"); exact(action.text("href")) {
		item.Action = &Action{action.line("type", maxLabel), action.text("href")}
	}
	for _, v := range o.list("alternatives") {
		if other := asObject(v); exact(other.text("ref")) && len(item.Alternatives) < 3 {
			item.Alternatives = append(item.Alternatives, Alternative{other.text("ref"), other.line("reason", maxLabel)})
		}
	}
	if item.Kind != KindAPI {
		return item, nil
	}
	run := o.object("execution")
	item.Execution = &Execution{Mode: run.line("mode", maxLabel), Network: r.network(run.text("network")), Payable: run["payable"] != false}
	if item.Provenance != "indexed" {
		return item, nil
	}
	target := Endpoint{URL: run.text("url"), Method: run.text("method")}
	err := target.check()
	item.Execution.URL, item.Execution.Method, item.Verification = target.URL, target.Method, Unverified
	return item, err
}

func readCard(o object) Card {
	card := Card{Title: o.line("title", maxTitle), Summary: o.line("summary", maxSummary), Byline: o.line("byline", maxLabel)}
	for _, v := range o.list("badges") {
		if badge := asObject(v); badge != nil && len(card.Badges) < 8 {
			card.Badges = append(card.Badges, Badge{badge.line("code", maxLabel), badge.line("label", maxLabel)})
		}
	}
	for _, v := range o.list("facts") {
		if fact := asObject(v); fact != nil && len(card.Facts) < 12 {
			card.Facts = append(card.Facts, Fact{fact.line("label", maxLabel), fact.line("value", maxLabel)})
		}
	}
	return card
}

func readDisclosures(o object) Disclosures {
	d := Disclosures{
		Verification: Unverified, Group: o.line("group", maxLabel), Fee: typed[Fee](o["fee"]),
		Health: typed[Health](o["health"]), Liveness: typed[Health](o["liveness"]),
		Conformance: typed[Conformance](o["conformance"]), Identity: typed[Identity](o["identity"]),
	}
	if v := o.text("verification"); v == Verified || v == "requested" {
		d.Verification = v
	}
	if d.Conformance != nil {
		d.Conformance.Issues = append([]string{}, o.object("conformance").labels("issues", 12)...)
	}
	return d
}

// services returns the full records that match some text.
func (r *registry) services(ctx context.Context, text string) (s shelf, _ error) {
	params := url.Values{"limit": {"100"}, "includeUnverified": {"true"}}
	if text != "" {
		params.Set("q", text)
	}
	doc, err := fetch(ctx, r.Own, r.servicesURL, params)
	if err != nil {
		return s, err
	}
	records, ok := doc["services"].([]any)
	if !ok {
		return s, errors.New(`its answer has no "services" list`)
	}
	for i, v := range records {
		l, err := r.readService(asObject(v))
		if err != nil {
			s.reject(i, l.ID, err)
			continue
		}
		l.Source, l.Disclosures = SourceRegistry, readDisclosures(asObject(v))
		s.listings = append(s.listings, l)
	}
	return s, nil
}

func (r *registry) lookup(ctx context.Context, id string) (*Listing, error) {
	text := searchable(id)
	if tooLong(text) {
		return nil, nil
	}
	held, heldErr := r.services(ctx, text)
	// A URL is matched to a ref only. Anyone can list another's URL as their endpoint.
	if i := slices.IndexFunc(held.listings, func(l Listing) bool { return l.ID == id }); i >= 0 {
		return &held.listings[i], nil
	}
	q := query{Query: Query{Text: text, Kinds: []string{KindAPI}, IncludeUnverified: true, IncludeOutage: true}, pageSize: MaxLimit}
	b, err := r.discover(ctx, q, position{})
	for _, row := range b.rows {
		if run := row.Execution; row.Ref == id && run != nil && run.URL != "" {
			e := Endpoint{Name: "call", Method: run.Method, URL: run.URL, Price: row.Price}
			if run.Network != "" {
				e.Payments = []Payment{{Network: run.Network}}
			}
			return &Listing{
				ID: id, Source: SourceRegistry, Name: row.Card.Title, Description: row.Card.Summary,
				Disclosures: row.Disclosures, Endpoints: []Endpoint{e},
			}, nil
		}
	}
	return nil, cmp.Or(held.unusable[id], heldErr, err)
}

// searchable returns the part of an id that a third party may be asked about. A
// URL's query is left out, since it may hold a key.
func searchable(id string) string {
	if IsURL(id) {
		id, _, _ = strings.Cut(id, "?")
	}
	return id
}

// tooLong counts as JavaScript does, which is the stricter reading of the limit.
func tooLong(text string) bool { return len(utf16.Encode([]rune(text))) > MaxQuery }

// readService reads a service record, of the registry or of a file. It keeps
// the endpoints that can be used, and fails if there are none.
func (c *Catalog) readService(o object) (Listing, error) {
	l := Listing{
		ID: o.text("id"), Description: o.line("description", maxDescription), Disclosures: Disclosures{Verification: Unverified},
		keywords: append(o.labels("tags", 16), o.line("category", maxLabel)),
	}
	if !exact(l.ID) {
		return l, errors.New("it has no usable id")
	}
	l.Name = safetext.Excerpt(cmp.Or(o.text("name"), l.ID), maxTitle)
	problem := errors.New("it has no endpoints")
	for _, v := range o.list("endpoints") {
		e, err := c.readEndpoint(asObject(v), o)
		if err != nil {
			problem = err
			continue
		}
		l.Endpoints = append(l.Endpoints, e)
	}
	if l.Endpoints == nil {
		return l, problem
	}
	return l, nil
}

func (c *Catalog) readEndpoint(o, service object) (Endpoint, error) {
	e := Endpoint{
		Name: cmp.Or(o.line("name", maxLabel), defaultName(o, service)), Method: o.text("method"), URL: o.text("url"),
		Price: priceText(cmp.Or(o.text("price"), service.text("price"))), Description: o.line("description", maxDescription),
		Contract: Contract{
			OperationID:        o.line("operationId", maxLabel),
			RequestContentType: o.line("requestContentType", maxLabel), RequestSchema: schema(o["requestSchema"]),
			ResponseContentType: o.line("responseContentType", maxLabel), ResponseSchema: schema(o["responseSchema"]),
			ExampleRequest: bounded(o["exampleRequest"]),
		},
	}
	if o["payment"] != nil {
		p, err := c.readPayment(o.object("payment"))
		e.Payments = []Payment{p}
		return e, cmp.Or(e.check(), err)
	}
	networks := o.labels("networks", 16)
	if networks == nil {
		networks = service.labels("networks", 16)
	}
	for _, network := range networks {
		e.Payments = append(e.Payments, Payment{Network: c.network(network)})
	}
	return e, e.check()
}

// defaultName names an endpoint that has no name. One of several goes by its
// address, so that it can be chosen and means the same if the list is reordered.
func defaultName(endpoint, service object) string {
	if len(service.list("endpoints")) == 1 {
		return "call"
	}
	_, address, _ := strings.Cut(endpoint.text("url"), "://")
	return safetext.Excerpt(address, maxTitle)
}

// readPayment fails rather than lose a payee, which would let the seller name any.
func (c *Catalog) readPayment(o object) (Payment, error) {
	p := Payment{
		Scheme: o.line("scheme", maxLabel), Network: c.network(o.text("network")), Asset: o.line("asset", maxLabel),
		PayTo: o.line("payTo", maxLabel), CheckedAt: o.line("checkedAt", maxLabel),
	}
	if protocol := o.line("protocol", maxLabel); protocol != "x402" {
		p.Protocol = protocol
	}
	if p.PayTo == "" && p.Protocol == "" {
		return p, errors.New(`its payment has no "payTo"`)
	}
	return p, nil
}
