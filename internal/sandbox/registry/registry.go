// Package registry is the sandbox's stand-in for the places where APIs are
// listed: the hosted registry and a facilitator's Bazaar. Both refuse what the
// real ones are documented to, and share no code with the wallet's readers.
package registry

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/vapi/vapi/internal/sandbox/reply"
)

// A Registry serves discovery and listing detail. It is safe for concurrent use.
type Registry struct {
	Switch
	key string

	mu       sync.Mutex
	listings []Listing
	injected []any
}

// New returns an empty registry, served on mux.
func New(mux *http.ServeMux) *Registry {
	g := &Registry{key: rand.Text()}
	for path, route := range map[string]struct {
		alias string
		serve http.HandlerFunc
	}{
		"/api/call/discovery": {"/api/marketplace/discovery", g.guard(g.serveDiscovery)},
		"/api/call/services":  {"/api/network/services", g.guard(g.serveServices)},
	} {
		mux.Handle("GET "+path, route.serve)
		mux.HandleFunc("GET "+route.alias, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Deprecation", "true")
			w.Header().Set("Link", "<"+path+`>; rel="successor-version"`)
			route.serve(w, r)
		})
	}
	return g
}

// Add lists more, after what is there.
func (g *Registry) Add(listings ...Listing) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.listings = append(g.listings, listings...)
}

// Inject puts rows of any shape at the head of every answer.
func (g *Registry) Inject(rows ...any) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.injected = append(g.injected, rows...)
}

// selected returns the listings that pass a test, and the injected rows.
func (g *Registry) selected(keep func(Listing) bool) ([]Listing, []any) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(g.listings), func(l Listing) bool { return !keep(l) }), append([]any{}, g.injected...)
}

// A request is a query string being checked. The first fault is kept.
type request struct {
	url.Values
	fault string
}

func (q *request) require(ok bool, name string) {
	if !ok && q.fault == "" {
		q.fault = "invalid " + name
	}
}

func (q *request) only(names ...string) {
	for name := range q.Values {
		q.require(slices.Contains(names, name) && (len(q.Values[name]) == 1 || name == "kinds"), name)
	}
}

func (q *request) number(name string, least, most, fallback int) int {
	if !q.Has(name) {
		return fallback
	}
	n, err := strconv.Atoi(q.Get(name))
	q.require(err == nil && least <= n && n <= most, name)
	return n
}

func (q *request) flag(name string) bool {
	q.require(!q.Has(name) || q.Get(name) == "true", name)
	return q.Has(name)
}

func (q *request) text() string {
	q.require(!q.Has("q") || (q.Get("q") != "" && len(utf16.Encode([]rune(q.Get("q")))) <= 200), "q")
	return q.Get("q")
}

func (q *request) refused(w http.ResponseWriter) bool {
	if q.fault != "" {
		reply.JSON(w, http.StatusBadRequest, Object{"error": q.fault})
	}
	return q.fault != ""
}

func (g *Registry) serveDiscovery(w http.ResponseWriter, r *http.Request) {
	q := &request{Values: r.URL.Query()}
	q.only("q", "kinds", "network", "limit", "cursor", "includeUnverified", "includeOutage")
	text, kinds, network, limit := q.text(), q.Values["kinds"], q.Get("network"), q.number("limit", 1, 50, 20)
	unverified, outage := q.flag("includeUnverified"), q.flag("includeOutage")
	for _, kind := range kinds {
		q.require(slices.Contains([]string{"api", "service_offer", "open_request"}, kind), "kinds")
	}
	q.require(!q.Has("network") || strings.Contains(network, ":"), "network")
	cursorAt := func(offset int) string {
		mac := hmac.New(sha256.New, []byte(g.key))
		fmt.Fprintln(mac, text, kinds, network, limit, unverified, outage, offset)
		return fmt.Sprintf("%d-%x", offset, mac.Sum(nil)[:12])
	}
	digits, _, _ := strings.Cut(q.Get("cursor"), "-")
	offset, _ := strconv.Atoi(digits)
	if q.require(!q.Has("cursor") || q.Get("cursor") == cursorAt(offset), "cursor"); q.refused(w) {
		return
	}

	found, items := g.selected(func(l Listing) bool {
		return l.matches(text) && (kinds == nil || slices.Contains(kinds, l.kind())) && (network == "" || network == l.Network) &&
			(unverified || !l.Unverified) && (outage || !l.Outage)
	})
	for _, l := range window(found, offset, limit) {
		items = append(items, l.item())
	}
	page := Object{
		"protocol": "vapi.marketplace.discovery/1", "items": items, "nextCursor": nil,
		"unavailableKinds": []string{}, "rankingVersion": "marketplace-ranking-v1",
	}
	if offset+limit < len(found) {
		page["nextCursor"] = cursorAt(offset + limit)
	}
	reply.JSON(w, http.StatusOK, page)
}

func (g *Registry) serveServices(w http.ResponseWriter, r *http.Request) {
	q := &request{Values: r.URL.Query()}
	q.only("q", "category", "limit", "includeUnverified")
	text, category, limit, unverified := q.text(), q.Get("category"), q.number("limit", 1, 100, 20), q.flag("includeUnverified")
	if q.require(!q.Has("category") || slices.Contains([]string{"ai", "data", "crypto", "compute", "search"}, category), "category"); q.refused(w) {
		return
	}
	found, records := g.selected(func(l Listing) bool {
		return l.kind() == "api" && !l.Mirrored && l.matches(text) && (unverified || !l.Unverified) &&
			(category == "" || category == l.record()["category"])
	})
	for _, l := range window(found, 0, limit) {
		records = append(records, l.record())
	}
	reply.JSON(w, http.StatusOK, Object{"services": records})
}

func window[T any](all []T, offset, limit int) []T {
	offset = min(offset, len(all))
	return all[offset:min(offset+limit, len(all))]
}
