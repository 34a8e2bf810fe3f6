package wallet

import (
	"context"
	"slices"

	"github.com/vapi/vapi/catalog"
	"github.com/vapi/vapi/chain"
)

// A SearchInput is a search for APIs.
type SearchInput struct {
	catalog.Query
	// Reach bounds a query that is a URL. No caller's JSON can set it.
	Reach Reach `json:"-"`
}

// A SearchResult is one page of what the sources list, and how each answered.
type SearchResult struct {
	catalog.Page
	Hints []string `json:"hints,omitempty"`
}

// Search finds APIs in the registry, in the Bazaars and files of the settings
// and, if the query is a URL, in that origin's own documents. It needs no
// account and no vault.
func (w *Wallet) Search(ctx context.Context, in SearchInput) (SearchResult, error) {
	sources, err := w.catalog(in.Reach)
	if err != nil {
		return SearchResult{}, err
	}
	page, err := sources.Search(ctx, in.Query)
	result := SearchResult{Page: page}
	switch {
	case len(page.Items) > 0:
		result.Hints = []string{"Listed text and prices are the sellers' own. Inspect a ref for its request and its live price."}
	case slices.ContainsFunc(page.Sources, func(s catalog.Report) bool { return s.Error != "" }):
		result.Hints = []string{"Nothing matched in the sources that could be searched."}
	case page.NextCursor != nil:
		result.Hints = []string{"Nothing has matched so far. The next page goes on."}
	case !in.IncludeUnverified:
		result.Hints = []string{"Nothing matched. Try fewer words, or include unverified listings."}
	}
	return result, err
}

// catalog returns the sources as they are set now. Reach bounds an origin that
// a query or an id names.
func (w *Wallet) catalog(reach Reach) (*catalog.Catalog, error) {
	cfg, err := w.Settings()
	if err != nil {
		return nil, err
	}
	networks, err := chain.All(cfg)
	if err != nil {
		return nil, err
	}
	return catalog.New(cfg, catalog.Options{Own: w.own, Guarded: w.Client(cfg, reach), Networks: networks}), nil
}
