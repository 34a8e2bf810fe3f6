package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
)

// An origin is a seller's own account of what it sells.
type origin struct {
	*Catalog
	url *url.URL
}

func (c *Catalog) origin(raw string) (*origin, error) {
	u, err := netguard.ParseURL(raw)
	return &origin{c, u}, err
}

func (o *origin) name() string { return SourceOrigin + " " + safetext.Excerpt(o.url.Host, maxLabel) }

var errNoDocuments = errors.New("it publishes neither /openapi.json nor /.well-known/x402")

// read fetches the places where an origin may describe itself, and the
// document that the URL names if it is to be taken for one.
func (o *origin) read(ctx context.Context, named ...string) (shelf, error) {
	paths := slices.Concat(named, []string{"/openapi.json", "/.well-known/openapi.json", "/.well-known/x402"})
	shelves, errs := make([]*shelf, len(paths)), make([]error, len(paths))
	var wg sync.WaitGroup
	for i, path := range paths {
		if slices.Index(paths, path) == i {
			wg.Go(func() { shelves[i], errs[i] = o.readDocument(ctx, path) })
		}
	}
	wg.Wait()
	if !slices.ContainsFunc(shelves, func(s *shelf) bool { return s != nil }) {
		return shelf{}, cmp.Or(cmp.Or(errs...), errNoDocuments)
	}
	var all shelf
	listed := map[string]bool{}
	for i, s := range shelves {
		if errs[i] != nil {
			all.count, all.first = all.count+1, cmp.Or(all.first, fmt.Sprintf("%s: %v", paths[i], errs[i]))
		}
		if s == nil {
			continue
		}
		all.count, all.first = all.count+s.count, cmp.Or(all.first, s.first)
		for _, l := range s.listings {
			if key := urlKey(l.ID); !listed[key] {
				listed[key], all.listings = true, append(all.listings, l)
			}
		}
	}
	return all, nil
}

// readDocument returns nil if there is none. Many sites answer any path with a page.
func (o *origin) readDocument(ctx context.Context, path string) (*shelf, error) {
	at := &url.URL{Scheme: o.url.Scheme, Host: o.url.Host, Path: path}
	doc, err := fetch(ctx, o.Guarded, at.String(), nil)
	switch {
	case errors.Is(err, errNotJSON), hasStatus(err, http.StatusUnauthorized, http.StatusPaymentRequired,
		http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone):
		return nil, nil
	case err != nil:
		return nil, err
	case doc["paths"] != nil:
		return new(o.readOpenAPI(doc, at)), nil
	case doc["resources"] != nil:
		return new(readWellKnown(doc, at)), nil
	}
	return nil, nil
}

// readWellKnown reads a list of URLs, which some sellers write as "POST /path".
func readWellKnown(doc object, at *url.URL) (s shelf) {
	for i, v := range doc.list("resources") {
		e := Endpoint{URL: cmp.Or(asText(v), asObject(v).text("url")), Method: asObject(v).text("method")}
		if method, rest, found := strings.Cut(e.URL, " "); found {
			e.Method, e.URL = method, strings.TrimSpace(rest)
		}
		if strings.HasPrefix(e.URL, "/") {
			e.URL = at.Scheme + "://" + at.Host + e.URL
		}
		if err := e.check(); err != nil {
			s.drop(i, err)
			continue
		}
		e.Name = cmp.Or(strings.ToLower(e.Method), "call")
		s.listings = append(s.listings, Listing{
			ID: e.URL, Source: SourceOrigin, Name: hostAndPath(e.URL), Description: asObject(v).line("description", maxDescription),
			Disclosures: Disclosures{Verification: Unverified}, Endpoints: []Endpoint{e},
		})
	}
	s.listings = join(s.listings)
	return s
}

// search gives what lies under the URL's path, or everything if nothing does.
func (o *origin) search(ctx context.Context, q query, from position) (batch, error) {
	var named []string
	if strings.HasSuffix(o.url.Path, ".json") {
		named = []string{o.url.Path}
	}
	s, err := o.read(ctx, named...)
	q.words = []string{strings.ToLower(o.url.Host + o.url.Path)}
	if !slices.ContainsFunc(s.listings, q.matches) {
		q.words = nil
	}
	return o.searchShelf(s, q, from), err
}

func (o *origin) lookup(ctx context.Context, id string) (*Listing, error) {
	s, err := o.read(ctx)
	if errors.Is(err, errNoDocuments) {
		return nil, nil
	}
	return find(s.listings, id), err
}
