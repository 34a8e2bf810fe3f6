package catalog

import (
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
)

// Whatever a catalog says, a listing has somewhere to call and is safe to print.
func FuzzRows(f *testing.F) {
	for _, seed := range []string{
		`{"resource":"https://a.example/x","type":"http","description":"d\u001b","accepts":[{"scheme":"exact","network":"eip155:8453","amount":"1"}],"extensions":{"bazaar":{"info":{"input":{"method":"GET"}}}}}`,
		`{"id":"a","name":"A","endpoints":[{"name":"e","method":"GET","url":"https://a.example/{id}","price":"$0.01"}]}`,
		`{"ref":"a","kind":"api","card":{"title":"A","summary":"s","facts":[{"label":"Price","value":"$1"}]},"action":{"type":"invoke_api","href":"/call/a"}}`,
		`{"openapi":"3.1.0","servers":[{"url":"/v1"}],"paths":{"/x":{"post":{"x-payment-info":{"price":"0.01"},"requestBody":{"$ref":"#/paths"}}}}}`,
		`{"version":1,"resources":["POST /x","https://a.example/y"]}`,
	} {
		f.Add([]byte(seed))
	}
	c, origin := New(&config.Config{}, Options{}), &url.URL{Scheme: "https", Host: "a.example", Path: "/openapi.json"}
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := decode(data)
		if err != nil {
			return
		}
		printable := func(texts ...string) {
			if strings.ContainsFunc(strings.Join(texts, ""), func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
				t.Fatalf("%s gives %q", data, texts)
			}
		}
		o := asObject(value)
		if item, err := c.registry.readItem(o); err == nil {
			printable(item.Ref, item.Card.Title, item.Card.Summary, item.Price)
		}
		listings := slices.Concat(c.readOpenAPI(o, origin).listings, readWellKnown(o, origin).listings)
		for _, read := range []func(object) (Listing, error){
			c.readService, (&file{Catalog: c}).readEntry, func(o object) (Listing, error) { return c.readResource(o, SourceBazaar) },
		} {
			if l, err := read(o); err == nil {
				listings = append(listings, l)
			}
		}
		for _, l := range listings {
			if printable(l.ID, l.Name, l.Description); len(l.Endpoints) == 0 {
				t.Fatalf("%s gives a listing with no endpoint", data)
			}
			for _, e := range l.Endpoints {
				if printable(e.Name, e.Method, e.URL, e.Price, e.Description); !strings.HasPrefix(strings.ToLower(e.URL), "http") {
					t.Fatalf("%s gives the URL %q", data, e.URL)
				}
				if e.readContract != nil {
					e.readContract()
				}
			}
		}
	})
}

// A price is within range, and is shown as the amount that it is.
func FuzzPrice(f *testing.F) {
	for _, seed := range []string{`{"price":"0.01"}`, `{"price":{"mode":"dynamic","min":"0.01","max":1e3}}`, `{"offers":[{"amount":"100","currency":"0x0"}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p := ReadPrice(data, nil)
		if strings.ContainsFunc(p.Text, unicode.IsControl) || p.Amount != nil && (*p.Amount < 0 || *p.Amount > chain.MaxAmount || *p.Amount > 0 && p.Text != p.Amount.String()) {
			t.Fatalf("%s gives %q, %v", data, p.Text, p.Amount)
		}
	})
}

// A cursor that is accepted is within bounds, and means the same when handed back.
func FuzzCursor(f *testing.F) {
	q, sources := Query{Text: "tide", Limit: 10}, []source{&registry{}}
	start, _ := openCursor(q, sources)
	start.Places[0], start.shown = &position{Cursor: "next", Skip: 3}, []mark{markOf("https://a.example", 0)}
	f.Add(start.String())
	f.Fuzz(func(t *testing.T, text string) {
		q.Cursor = text
		c, err := openCursor(q, sources)
		if err != nil {
			return
		}
		q.Cursor = c.String()
		if again, err := openCursor(q, sources); err != nil || !reflect.DeepEqual(again.Places, c.Places) || c.PageSize < 1 || c.PageSize > MaxLimit || len(c.Places) != 1 {
			t.Fatalf("%q is read as %+v, and then as %+v: %v", text, c, again, err)
		}
	})
}
