package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
)

// The kinds of item. Only an API can be called.
const (
	KindAPI     = "api"
	KindOffer   = "service_offer"
	KindRequest = "open_request"
)

// An Item is one search result, in the registry's shape whatever its source.
type Item struct {
	// Ref is the id to inspect or pay.
	Ref        string `json:"ref"`
	Kind       string `json:"kind"`
	Provenance string `json:"provenance,omitempty"`
	Card       Card   `json:"card"`
	// Price is the listing's own words. Only a live quote is binding.
	Price string `json:"price,omitempty"`
	Disclosures
	Execution    *Execution    `json:"execution,omitempty"`
	Action       *Action       `json:"action,omitempty"`
	ListedAt     string        `json:"listedAt,omitempty"`
	Alternatives []Alternative `json:"alternatives,omitempty"`
	// Sources are the kinds of source that list it.
	Sources []string `json:"sources"`
}

// A Card is what is shown of an item.
type Card struct {
	Title   string  `json:"title"`
	Summary string  `json:"summary"`
	Byline  string  `json:"byline,omitempty"`
	Badges  []Badge `json:"badges,omitempty"`
	Facts   []Fact  `json:"facts,omitempty"`
}

// A Badge is a mark that the registry gave.
type Badge struct {
	Code  string `json:"code"`
	Label string `json:"label"`
}

// A Fact is one line of a card.
type Fact struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

// An Execution says how an API is called.
type Execution struct {
	Mode    string `json:"mode"`
	URL     string `json:"url,omitempty"`
	Method  string `json:"method,omitempty"`
	Network string `json:"network,omitempty"`
	// Payable is false if it is listed only with ways to pay that vapi lacks.
	Payable bool `json:"payable"`
}

// An Action is a page for people. It is never paid.
type Action struct {
	Type string `json:"type"`
	Href string `json:"href"`
}

// An Alternative is a cheaper or healthier listing.
type Alternative struct {
	Ref    string `json:"ref"`
	Reason string `json:"reason"`
}

// A row is an item on its way into a page.
type row struct {
	Item
	// urls tell it from, or match it to, the rows of other sources.
	urls []string
	// at is where its source would have to start to give it again.
	at position
}

func (c *Catalog) row(l Listing, at position) row {
	e := l.Endpoints[0]
	run := &Execution{Mode: "direct", URL: e.URL, Method: e.Method, Payable: len(e.Payments) == 0}
	for _, p := range e.Payments {
		if !run.Payable && (run.Network == "" || c.payable(p)) {
			run.Network, run.Payable = p.Network, c.payable(p)
		}
	}
	card := Card{Title: l.Name, Summary: safetext.Excerpt(l.Description, maxSummary)}
	if e.Price != "" {
		card.Facts = []Fact{{"Price", e.Price}}
	}
	if len(l.Endpoints) > 1 {
		run.URL, run.Method = "", ""
		card.Facts = append(card.Facts, Fact{"Endpoints", safetext.Excerpt(strings.Join(l.EndpointNames(), ", "), maxTitle)})
	}
	item := Item{Ref: l.ID, Kind: KindAPI, Card: card, Price: e.Price, Disclosures: l.Disclosures, Execution: run, Sources: []string{l.Source}}
	return row{item, l.urls(), at}
}

func (l Listing) urls() (urls []string) {
	for _, e := range l.Endpoints {
		urls = append(urls, urlKey(e.URL))
	}
	return urls
}

func (c *Catalog) payable(p Payment) bool {
	_, err := p.Payee()
	_, known := c.Networks.Find(p.Network)
	return err == nil && cmp.Or(p.Scheme, "exact") == "exact" &&
		(known || p.Network == "") && (p.Asset == "" || isUSDC(p.Asset, c.Networks))
}

// matches is the search of a source that has none of its own: every word must
// be somewhere in the listing. One that names no network may be on any.
func (q query) matches(l Listing) bool {
	text := append([]string{l.ID, l.Name, l.Description}, l.keywords...)
	for _, e := range l.Endpoints {
		text = append(text, e.Name, e.URL, e.Description)
	}
	all := strings.ToLower(strings.Join(text, " "))
	return q.onNetwork(l) && !slices.ContainsFunc(q.words, func(word string) bool { return !strings.Contains(all, word) })
}

func (q query) onNetwork(l Listing) bool {
	wanted := func(p Payment) bool { return p.Network == "" || p.Network == q.Network }
	return q.Network == "" || slices.ContainsFunc(l.Endpoints, func(e Endpoint) bool {
		return len(e.Payments) == 0 || slices.ContainsFunc(e.Payments, wanted)
	})
}

// A shelf is all that a small source lists.
type shelf struct {
	listings []Listing
	drops
	// unusable has, by id, why an entry was left out.
	unusable map[string]error
}

func (s *shelf) reject(index int, id string, cause error) {
	if s.drop(index, cause); s.unusable == nil {
		s.unusable = map[string]error{}
	}
	s.unusable[id] = fault.New(Unusable, "The listing %s cannot be used: %w. Nothing was paid.", safetext.Excerpt(id, maxTitle), cause)
}

func (c *Catalog) searchShelf(s shelf, q query, from position) batch {
	b := batch{drops: s.drops}
	for i := from.Skip; i < len(s.listings); i++ {
		switch {
		case !q.matches(s.listings[i]):
		case len(b.rows) == MaxLimit:
			b.next = &position{Skip: i}
			return b
		default:
			b.rows = append(b.rows, c.row(s.listings[i], position{Skip: i}))
		}
	}
	return b
}
