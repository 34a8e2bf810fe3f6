// Package catalog finds APIs that take x402 payments: in the vAPI registry, in
// facilitators' Bazaars, in the user's own files, and in the documents that an
// origin publishes about itself.
//
// Everything listed was written by a stranger. Text comes out cleaned and
// bounded, a listed price is only a hint, and a row or a source that cannot be
// read costs nothing but itself.
package catalog

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
)

// Codes of the errors that this package returns.
const (
	// NotFound is an id that no source lists.
	NotFound fault.Code = "listing_not_found"
	// Unusable is an id whose listing cannot be read.
	Unusable fault.Code = "invalid_listing"
	// Unavailable means that no source which could have answered did.
	Unavailable fault.Code = "catalog_unavailable"
	// InvalidCursor is a cursor that this search did not give.
	InvalidCursor fault.Code = "invalid_cursor"
)

// The kinds of source. An id may start with one and a colon, and is then looked
// up nowhere else.
const (
	SourceFile     = "local"
	SourceRegistry = "vapi"
	SourceBazaar   = "bazaar"
	SourceOrigin   = "origin"
)

// DefaultPatience is how long a source has to answer a search.
const DefaultPatience = 5 * time.Second

// Options say how a catalog reaches its sources.
type Options struct {
	// Own fetches the sources in the user's settings.
	Own *http.Client
	// Guarded fetches from an origin that a query or an id names.
	Guarded *http.Client
	// Networks tell which listed assets are USDC, and what a network's name means.
	Networks chain.Networks
	// Patience is by default [DefaultPatience].
	Patience time.Duration
}

// A Catalog is the sources in a home's settings. It reads each file once, so
// make one for each operation.
type Catalog struct {
	Options
	files    []*file
	registry *registry
	bazaars  []*bazaar
}

// New returns the catalog that these settings describe. It reads nothing yet.
func New(cfg *config.Config, opts Options) *Catalog {
	opts.Patience = cmp.Or(opts.Patience, DefaultPatience)
	c := &Catalog{Options: opts}
	c.registry = &registry{c, cfg.MarketplaceDiscoveryURL, cfg.DiscoveryURL}
	for _, path := range cfg.CatalogFiles {
		c.files = append(c.files, newFile(c, path))
	}
	for i, endpoint := range append(slices.Clone(cfg.BazaarURLs), cfg.FacilitatorURL) {
		b := newBazaar(c, endpoint, i == len(cfg.BazaarURLs))
		if endpoint != "" && !slices.ContainsFunc(c.bazaars, func(other *bazaar) bool { return *other.base == *b.base }) {
			c.bazaars = append(c.bazaars, b)
		}
	}
	return c
}

// A source is one place where APIs are listed.
type source interface {
	// name is the source's kind and, after a space, which one it is. It holds
	// no secret, though a URL in the settings may.
	name() string
	// search returns matches from a position on, best first.
	search(ctx context.Context, q query, from position) (batch, error)
	// lookup returns the listing with this id or URL, or nil if there is none.
	lookup(ctx context.Context, id string) (*Listing, error)
}

func kindOf(s source) string {
	kind, _, _ := strings.Cut(s.name(), " ")
	return kind
}

// sources returns those in the settings, the most trusted first.
func (c *Catalog) sources() (all []source) {
	for _, f := range c.files {
		all = append(all, f)
	}
	all = append(all, c.registry)
	for _, b := range c.bazaars {
		all = append(all, b)
	}
	return all
}

// network returns the CAIP-2 id of a network as a listing spells it.
func (c *Catalog) network(spelling string) string {
	if n, ok := c.Networks.Find(spelling); ok {
		return n.CAIP2()
	}
	switch spelling {
	case "solana":
		return "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp"
	case "solana-devnet":
		return "solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1"
	}
	return safetext.Excerpt(spelling, maxLabel)
}
