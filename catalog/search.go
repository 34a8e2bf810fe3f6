package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
)

// Limits on a search.
const (
	MaxQuery     = 200
	DefaultLimit = 10
	MaxLimit     = 50
	MaxCursor    = 4096
)

// Protocol names the shape of a [Page].
const Protocol = "vapi.marketplace.discovery/1"

// Kinds are the kinds of item that a search may ask for.
var Kinds = []string{KindAPI, KindOffer, KindRequest}

// A Query is a search. Its zero value browses everything.
type Query struct {
	// Text is words, or a URL, whose origin is then asked what it sells.
	Text  string   `json:"query,omitempty"`
	Kinds []string `json:"kinds,omitempty"`
	// Network is a name or a CAIP-2 id.
	Network string `json:"network,omitempty"`
	Limit   int    `json:"limit,omitempty"`
	// Cursor is the NextCursor of the page before, whose query this repeats.
	Cursor string `json:"cursor,omitempty"`
	// IncludeUnverified and IncludeOutage add what the registry would hold back.
	IncludeUnverified bool `json:"includeUnverified,omitempty"`
	IncludeOutage     bool `json:"includeOutage,omitempty"`
}

// A Page is some of a search's results.
type Page struct {
	Protocol string `json:"protocol"`
	Items    []Item `json:"items"`
	// NextCursor is nil on the last page. A page before that may be short.
	NextCursor       *string  `json:"nextCursor"`
	UnavailableKinds []string `json:"unavailableKinds"`
	RankingVersion   string   `json:"rankingVersion"`
	Sources          []Report `json:"sources"`
}

// A Report says how one source answered.
type Report struct {
	Source    string `json:"source"`
	LatencyMs int64  `json:"latencyMs"`
	// Count is how many of the page's items it gave.
	Count int `json:"count"`
	// Dropped is how many of its rows could not be read.
	Dropped int    `json:"dropped,omitempty"`
	Note    string `json:"note,omitempty"`
	Error   string `json:"error,omitempty"`
}

// A query is a [Query] that has been checked.
type query struct {
	Query
	words    []string
	pageSize int
	// merged is set if there is more than one source.
	merged bool
}

func (q query) wants(kind string) bool { return len(q.Kinds) == 0 || slices.Contains(q.Kinds, kind) }

// A batch is one source's answer.
type batch struct {
	rows []row
	// next is where to go on after the last row, or nil at the end.
	next *position
	drops
	note             string
	unavailableKinds []string
	ranking          string

	err  error
	took time.Duration
}

// drops counts the rows that could not be read, and keeps the first cause.
type drops struct {
	count int
	first string
}

func (d *drops) drop(index int, cause error) {
	if d.count++; d.first == "" {
		d.first = fmt.Sprintf("row %d was left out: %v", index+1, cause)
	}
}

// Search asks every source at once and merges what they give. It fails only if
// none answers, or if the query names an origin that may not be reached.
func (c *Catalog) Search(ctx context.Context, given Query) (Page, error) {
	given, err := c.checkQuery(given)
	if err != nil {
		return Page{}, err
	}
	q, sources := query{Query: given}, c.sources()
	if IsURL(q.Text) {
		o, err := c.origin(q.Text)
		if err != nil {
			return Page{}, err
		}
		// The others are asked about the host alone: the rest of a URL may hold a key.
		q.Text, sources = o.url.Host, append(sources, o)
	}
	if !q.wants(KindAPI) {
		sources = []source{c.registry}
	}
	at, err := openCursor(given, sources)
	if err != nil {
		return Page{}, err
	}
	q.words, q.pageSize, q.merged = strings.Fields(strings.ToLower(q.Text)), at.PageSize, len(sources) > 1

	ctx, cancel := patiently(ctx, c.Patience)
	defer cancel()
	batches := make([]*batch, len(sources))
	var wg sync.WaitGroup
	for i, s := range sources {
		if at.Places[i] != nil {
			wg.Go(func() {
				started := time.Now()
				b, err := s.search(ctx, q, *at.Places[i])
				b.err, b.took = err, time.Since(started)
				batches[i] = &b
			})
		}
	}
	wg.Wait()
	if err := failure(sources, batches); err != nil {
		return Page{}, err
	}
	return compose(q, sources, batches, at), nil
}

func patiently(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, patience, fmt.Errorf("it did not answer within %s", patience))
}

func (c *Catalog) checkQuery(q Query) (Query, error) {
	q.Text, q.Limit, q.Cursor = safetext.Line(q.Text), cmp.Or(q.Limit, DefaultLimit), strings.TrimSpace(q.Cursor)
	q.Kinds = slices.Compact(slices.Sorted(slices.Values(q.Kinds)))
	q.Network = c.network(q.Network)
	refuse := func(format string, args ...any) (Query, error) {
		return q, fault.Usage(fault.InvalidInput, format, args...)
	}
	switch {
	case tooLong(q.Text):
		return refuse("A query may have at most %d characters.", MaxQuery)
	case q.Limit < 1 || q.Limit > MaxLimit:
		return refuse("The limit must be from 1 to %d.", MaxLimit)
	case slices.ContainsFunc(q.Kinds, func(kind string) bool { return !slices.Contains(Kinds, kind) }):
		return refuse("A kind must be one of %s.", strings.Join(Kinds, ", "))
	case q.Network != "" && !strings.Contains(q.Network, ":"):
		return refuse("The network must be a CAIP-2 id such as eip155:8453, or one of %s.", strings.Join(c.Networks.Names(), ", "))
	}
	return q, nil
}

// failure returns the error of a search that has no answer to give.
func failure(sources []source, batches []*batch) error {
	var causes []string
	answered := false
	for i, b := range batches {
		switch {
		case b == nil:
		case fault.Is(b.err, netguard.PrivateAddress):
			return b.err
		case b.err != nil:
			causes = append(causes, sources[i].name()+": "+safetext.Excerpt(b.err.Error(), maxSummary))
		default:
			answered = true
		}
	}
	if answered || causes == nil {
		return nil
	}
	return fault.New(Unavailable, "No catalog could be searched. %s.", strings.Join(causes, "; ")).WithNext("vapi config list")
}
