package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/x402"
)

const (
	// The most rows that every Bazaar gives for one request.
	bazaarPage, bazaarSearchPage = 100, 20
	// bazaarReaders is how many pages are read at once from a Bazaar with no search.
	bazaarReaders = 8
)

// A bazaar is a facilitator's list of the resources that it has settled for.
type bazaar struct {
	*Catalog
	base *url.URL
	// optional is a facilitator that was not named as a Bazaar, and need not have one.
	optional bool
}

func newBazaar(c *Catalog, endpoint string, optional bool) *bazaar {
	base, err := url.Parse(endpoint)
	if err != nil {
		base = &url.URL{} // fetching it reports the fault
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/discovery/resources")
	return &bazaar{c, base, optional}
}

func (z *bazaar) name() string { return SourceBazaar + " " + z.base.Host }

func (z *bazaar) get(ctx context.Context, route string, params url.Values) (object, error) {
	params.Set("type", "http")
	return fetch(ctx, z.Own, z.base.JoinPath("discovery", route).String(), params)
}

func (z *bazaar) search(ctx context.Context, q query, from position) (batch, error) {
	if q.Text != "" && !from.Scan {
		if b, _, err := z.ask(ctx, q, from); !lacksSearch(err) || from != (position{}) {
			return b, err
		}
	}
	var b batch
	// What has been read by then is the answer, and the cursor leads to the rest.
	stop := time.Now().Add(z.Patience * 3 / 10)
	read, total, err := z.scan(ctx, from.Skip, &b.drops, func(l Listing, offset int) {
		if q.matches(l) {
			b.rows = append(b.rows, z.row(l, position{Scan: true, Skip: offset}))
		}
	}, func() bool { return len(b.rows) >= q.Limit || time.Now().After(stop) })
	if err != nil && read == from.Skip {
		return b, err
	}
	if read < total {
		b.next = &position{Scan: true, Skip: read}
		if len(b.rows) < q.Limit {
			b.note = fmt.Sprintf("it has no search, and %d of its %d rows have been read; the next page reads on", read, total)
		}
	}
	return b, nil
}

func lacksSearch(err error) bool {
	return errors.Is(err, errNotJSON) || hasStatus(err, http.StatusBadRequest, http.StatusUnauthorized,
		http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented)
}

// ask uses the Bazaar's own search.
func (z *bazaar) ask(ctx context.Context, q query, from position) (b batch, found []Listing, _ error) {
	params := url.Values{"query": {q.Text}, "limit": {strconv.Itoa(bazaarSearchPage)}}
	for key, value := range map[string]string{"network": q.Network, "cursor": from.Cursor} {
		if value != "" {
			params.Set(key, value)
		}
	}
	doc, err := z.get(ctx, "search", params)
	if err != nil {
		return b, nil, err
	}
	rows, ok := doc["resources"].([]any)
	if !ok {
		if rows, ok = doc["items"].([]any); !ok {
			return b, nil, errNotJSON
		}
	}
	if b.next = from.then(doc.object("pagination").text("cursor")); b.next == nil && doc["partialResults"] == true {
		b.note = "it has more matches than it gives; narrow the search"
	}
	for i := from.Skip; i < len(rows); i++ {
		l, err := z.readResource(asObject(rows[i]), SourceBazaar)
		if err != nil {
			b.drop(i, err)
		} else if q.onNetwork(l) {
			b.rows, found = append(b.rows, z.row(l, position{Cursor: from.Cursor, Skip: i})), append(found, l)
		}
	}
	return b, found, nil
}

// scan visits the rows from an offset on, in order, until they end or there is
// enough. It returns the offset that it reached.
func (z *bazaar) scan(ctx context.Context, offset int, d *drops, visit func(Listing, int), enough func() bool) (read, total int, _ error) {
	type page struct {
		doc object
		err error
	}
	// The first page comes alone: it tells how many rows there are, and how many to a page.
	for size, readers := bazaarPage, 1; ; readers = min(bazaarReaders, (total-offset-1)/size+1) {
		pages := make([]page, readers)
		var wg sync.WaitGroup
		for i := range pages {
			params := url.Values{"limit": {strconv.Itoa(size)}, "offset": {strconv.Itoa(offset + i*size)}}
			wg.Go(func() { pages[i].doc, pages[i].err = z.get(ctx, "resources", params) })
		}
		wg.Wait()
		for _, p := range pages {
			rows, ok := p.doc["items"].([]any)
			switch {
			case z.optional && offset == 0 && lacksSearch(p.err):
				return 0, 0, nil
			case !ok:
				return offset, total, cmp.Or(p.err, errors.New(`its answer has no "items" list`))
			}
			for i, v := range rows {
				if l, err := z.readResource(asObject(v), SourceBazaar); err != nil {
					d.drop(offset+i, err)
				} else {
					visit(l, offset+i)
				}
			}
			offset += len(rows)
			total, _ = strconv.Atoi(p.doc.object("pagination").text("total"))
			if len(rows) == 0 || offset >= total {
				return offset, offset, nil
			}
			if len(rows) != size { // the pages after it started in the wrong place
				size = min(len(rows), bazaarPage)
				break
			}
		}
		if enough() {
			return offset, total, nil
		}
	}
}

func (z *bazaar) lookup(ctx context.Context, id string) (*Listing, error) {
	if !IsURL(id) {
		return nil, nil
	}
	_, found, err := z.ask(ctx, query{Query: Query{Text: searchable(id)}}, position{})
	if l := find(join(found), id); l != nil || (err != nil && !lacksSearch(err)) {
		return l, err
	}
	return nil, nil
}

// hunt reads the whole Bazaar for a resource that its search did not give.
func (z *bazaar) hunt(ctx context.Context, target string) (*Listing, error) {
	var found []Listing
	_, _, err := z.scan(ctx, 0, new(drops), func(l Listing, _ int) {
		if l.at(target) != nil {
			found = append(found, l)
		}
	}, func() bool { return found != nil })
	if found != nil {
		return find(join(found), target), nil
	}
	return nil, err
}

// readResource reads a Bazaar's row, from a Bazaar or saved in a file.
func (c *Catalog) readResource(o object, source string) (Listing, error) {
	about, metadata := o.object("resource"), o.object("metadata")
	e := described(o.object("extensions", "bazaar"))
	e.URL, e.Method = cmp.Or(o.text("resource"), about.text("url")), cmp.Or(e.Method, metadata.text("method"))
	description := cmp.Or(o.text("description"), about.text("description"), metadata.text("description"))
	accepts := o.first("accepts", x402.MaxOffers)
	for _, v := range accepts {
		offer := asObject(v)
		p, err := c.readPayment(offer)
		if err != nil {
			continue
		}
		e.Payments = append(e.Payments, p)
		amount, err := chain.ParseAtomic(cmp.Or(offer.text("amount"), offer.text("maxAmountRequired")))
		if err == nil && e.Price == "" && isUSDC(p.Asset, c.Networks) {
			e.Price = amount.String()
		}
		// Version 1 kept these in the offer.
		description = cmp.Or(description, offer.text("description"))
		e.Method = cmp.Or(e.Method, offer.object("outputSchema", "input").text("method"))
	}
	switch err := e.check(); {
	case err != nil:
		return Listing{}, err
	case cmp.Or(o.text("type"), "http") != "http":
		return Listing{}, errors.New("it is not an HTTP resource")
	case len(accepts) > 0 && e.Payments == nil:
		return Listing{}, errors.New("none of its offers names a payee")
	}
	e.Name = cmp.Or(strings.ToLower(e.Method), "call")
	name := cmp.Or(o.text("serviceName"), about.text("serviceName"), metadata.text("serviceName"), metadata.text("name"), hostAndPath(e.URL))
	return Listing{
		ID: source + ":" + e.URL, Source: source, Name: safetext.Excerpt(name, maxTitle), Description: safetext.Excerpt(description, maxDescription),
		Disclosures: Disclosures{Verification: Unverified}, Endpoints: []Endpoint{e},
		keywords: append(append(o.labels("tags", 16), about.labels("tags", 16)...), metadata.line("category", maxLabel)),
	}, nil
}

// Described returns what a seller's own challenge says of its endpoint.
func Described(challenge *x402.Challenge) Endpoint {
	extensions, _ := decode(challenge.Extensions)
	resource, _ := decode(challenge.Resource)
	e := described(asObject(extensions).object("bazaar"))
	if e.Description = asObject(resource).line("description", maxDescription); e.Description == "" && len(challenge.Offers) > 0 {
		offer, _ := decode(challenge.Offers[0].Raw)
		e.Description = asObject(offer).line("description", maxDescription)
	}
	return e
}

// described returns the method and contract that a "bazaar" extension gives.
func described(extension object) Endpoint {
	input, output := extension.object("info", "input"), extension.object("info", "output")
	// The extension's schema describes its info, of which the request is one part.
	shapes := extension.object("schema", "properties", "input", "properties")
	e := Endpoint{Method: input.line("method", maxLabel)}
	if e.RequestSchema = schema(shapes["body"]); e.RequestSchema == nil {
		e.RequestSchema = schema(shapes["queryParams"])
	}
	if input.text("bodyType") == "json" {
		e.RequestContentType = "application/json"
	}
	if output.text("type") == "json" {
		e.ResponseContentType = "application/json"
	}
	example := input.only("body")
	if query := input.object("queryParams"); len(query) > 0 {
		example["query"] = map[string]any(query)
	}
	if len(example) > 0 {
		e.ExampleRequest = bounded(example)
	}
	return e
}
