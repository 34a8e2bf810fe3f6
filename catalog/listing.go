package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
)

// A Listing is one service, as a source describes it.
type Listing struct {
	ID          string
	Source      string
	Name        string
	Description string
	Disclosures
	// Endpoints has at least one. [Listing.Endpoint] gives one in full.
	Endpoints []Endpoint

	// keywords are searched and not shown.
	keywords []string
}

// Disclosures are what the registry has found out about a listing. No other
// source is believed on these.
type Disclosures struct {
	// Verification is "none", "requested" or "verified".
	Verification string       `json:"verification"`
	Group        string       `json:"group,omitempty"`
	Fee          *Fee         `json:"fee,omitempty"`
	Health       *Health      `json:"health,omitempty"`
	Liveness     *Health      `json:"liveness,omitempty"`
	Conformance  *Conformance `json:"conformance,omitempty"`
	Identity     *Identity    `json:"identity,omitempty"`
}

// The verification of a listing that the registry has not reviewed, and of one that it has.
const (
	Unverified = "none"
	Verified   = "verified"
)

// A Fee is the part of a price that goes to the registry.
type Fee struct {
	BPS   int    `json:"bps"`
	Label string `json:"label"`
}

// Health is how a listing has answered the registry's probes.
type Health struct {
	State        string   `json:"state,omitempty"`
	Uptime7d     *float64 `json:"uptime7d"`
	LatencyP50Ms *float64 `json:"latencyP50Ms"`
	LatencyP95Ms *float64 `json:"latencyP95Ms"`
	Checks7d     int      `json:"checks7d"`
}

// Conformance is how closely a seller keeps to the protocol.
type Conformance struct {
	DeclaredVersion   *int     `json:"declaredVersion"`
	VersionConformant bool     `json:"versionConformant"`
	OfferTransport    string   `json:"offerTransport"`
	Issues            []string `json:"issues"`
}

// An Identity is a seller's ERC-8004 registration.
type Identity struct {
	ERC8004ID  string `json:"erc8004Id"`
	Reputation *struct {
		Score float64 `json:"score"`
		Count int     `json:"count"`
	} `json:"reputation,omitempty"`
}

// An Endpoint is one request that a service sells.
type Endpoint struct {
	Name string
	// Method is empty if the listing names none.
	Method string
	// URL may have placeholders in its path: see [Endpoint.Placeholders].
	URL         string
	Price       string
	Description string
	Contract
	// Payments are the ways to pay that are listed, if any are.
	Payments []Payment

	// readContract puts off work that a search has no use for, until
	// [Listing.Endpoint] has picked this one.
	readContract func() Contract
}

// A Contract says what to send to an endpoint, and what comes back. For a GET,
// the request schema describes the query.
type Contract struct {
	OperationID         string          `json:"operationId,omitempty"`
	RequestContentType  string          `json:"requestContentType,omitempty"`
	RequestSchema       json.RawMessage `json:"requestSchema,omitempty"`
	ExampleRequest      json.RawMessage `json:"exampleRequest,omitempty"`
	ResponseContentType string          `json:"responseContentType,omitempty"`
	ResponseSchema      json.RawMessage `json:"responseSchema,omitempty"`
}

// A Payment is a way to pay, as it was listed. Any field may be empty.
type Payment struct {
	// Protocol is empty for x402.
	Protocol  string `json:"protocol,omitempty"`
	Scheme    string `json:"scheme,omitempty"`
	Network   string `json:"network,omitempty"`
	Asset     string `json:"asset,omitempty"`
	PayTo     string `json:"payTo,omitempty"`
	CheckedAt string `json:"checkedAt,omitempty"`
}

// Payee returns the listed payee, or nil if there is none. It fails for a
// payment that vapi cannot make, or whose payee it could not hold a seller to.
func (p Payment) Payee() (*chain.Address, error) {
	switch {
	case p.Protocol != "":
		return nil, fmt.Errorf("it is listed as taking %s, and vapi pays only x402", p.Protocol)
	case strings.HasPrefix(p.Network, "solana"):
		return nil, errors.New("it is listed on Solana, and vapi pays only on EVM networks")
	case p.PayTo == "":
		return nil, nil
	}
	payee, err := chain.ParseAddress(p.PayTo)
	if err != nil {
		return nil, fmt.Errorf("its listed payee, %q, is not an address or fails its checksum", p.PayTo)
	}
	return &payee, nil
}

// Required returns the top-level keys that a request must have.
func (c Contract) Required() []string {
	v, _ := decode(c.RequestSchema)
	return asObject(v).labels("required", maxSchemaBytes)
}

// Placeholders returns the parts of the URL's path that stand for a value, by
// the value's name: {name} as in OpenAPI, or :name as in a Bazaar.
func (e Endpoint) Placeholders() map[string]string {
	u, err := url.Parse(e.URL)
	if err != nil {
		return nil
	}
	found := map[string]string{}
	for segment := range strings.SplitSeq(u.Path, "/") {
		if name, ok := strings.CutPrefix(segment, ":"); ok && name != "" {
			found[name] = segment
		}
		for _, rest := range strings.Split(segment, "{")[1:] {
			if name, _, closed := strings.Cut(rest, "}"); closed {
				found[name] = "{" + name + "}"
			}
		}
	}
	return found
}

// check refuses an endpoint that no request could be made to.
func (e *Endpoint) check() error {
	e.Method = strings.ToUpper(e.Method)
	if !exact(e.URL) {
		return errors.New("its URL is missing, too long or has hidden characters")
	}
	if _, err := netguard.ParseURL(e.URL); err != nil {
		return fmt.Errorf("its URL cannot be used (%s)", safetext.Excerpt(err.Error(), maxTitle))
	}
	if !slices.Contains([]string{"", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}, e.Method) {
		return fmt.Errorf("its method is %q", safetext.Excerpt(e.Method, maxLabel))
	}
	return nil
}

// Endpoint returns the endpoint with this name. With no name there must be
// only one, or only one with this method.
func (l *Listing) Endpoint(name, method string) (Endpoint, error) {
	name, method = strings.TrimSpace(name), strings.TrimSpace(method)
	keep := func(match func(Endpoint) bool) []Endpoint {
		return slices.DeleteFunc(slices.Clone(l.Endpoints), func(e Endpoint) bool { return !match(e) })
	}
	found := keep(func(e Endpoint) bool { return name == "" || e.Name == name })
	if narrowed := keep(func(e Endpoint) bool {
		return (name == "" || e.Name == name) && strings.EqualFold(e.Method, method)
	}); method != "" && len(narrowed) > 0 {
		found = narrowed
	}
	differs := func(e Endpoint) bool { return e.Method != found[0].Method || e.URL != found[0].URL }
	if len(found) > 0 && !slices.ContainsFunc(found, differs) {
		if read := found[0].readContract; read != nil {
			found[0].Contract = read()
		}
		return found[0], nil
	}
	problem := "has several endpoints"
	if len(found) == 0 {
		problem = "has no endpoint of that name"
	}
	names := l.EndpointNames()
	return Endpoint{}, fault.Usage(fault.InvalidInput, "%s %s. Name one of: %s.", l.ID, problem, strings.Join(names, ", ")).
		With("endpoints", names).WithNext("vapi inspect %s --endpoint %s", safetext.Quote(l.ID), safetext.Quote(names[0]))
}

// EndpointNames returns the names of the first hundred endpoints.
func (l *Listing) EndpointNames() (names []string) {
	for _, e := range l.Endpoints[:min(len(l.Endpoints), 100)] {
		names = append(names, e.Name)
	}
	return names
}

// at returns the listing cut down to its endpoints at a URL, or nil if it has
// none. A query that the listing leaves open is the caller's to choose.
func (l Listing) at(target string) *Listing {
	bare, _, _ := strings.Cut(target, "?")
	var kept []Endpoint
	for _, e := range l.Endpoints {
		if key := urlKey(e.URL); key == urlKey(target) || key == urlKey(bare) {
			e.URL = target
			kept = append(kept, e)
		}
	}
	if l.Endpoints = kept; kept == nil {
		return nil
	}
	return &l
}

// urlKey is the same for two spellings of one URL.
func urlKey(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return raw
	}
	host := strings.ToLower(u.Host)
	if u.Scheme == "https" {
		host = strings.TrimSuffix(host, ":443")
	}
	return u.Scheme + "://" + host + cmp.Or(u.Path, "/") + "?" + u.RawQuery
}

// IsURL reports whether text is meant as a web address rather than as an id or
// words to search for.
func IsURL(text string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "://")
	return found && (scheme == "http" || scheme == "https")
}

// join makes one listing of those that share an id, in the place of the first.
func join(listings []Listing) (joined []Listing) {
	places := map[string]int{}
	for _, l := range listings {
		if i, seen := places[l.ID]; seen {
			joined[i].Endpoints = append(joined[i].Endpoints, l.Endpoints...)
			continue
		}
		places[l.ID] = len(joined)
		joined = append(joined, l)
	}
	return joined
}

// find returns the listing with this id, or else the first at this URL.
func find(listings []Listing, id string) *Listing {
	for _, l := range listings {
		if l.ID == id || l.ID == l.Source+":"+id {
			return &l
		}
	}
	for i := 0; i < len(listings) && IsURL(id); i++ {
		if l := listings[i].at(id); l != nil {
			return l
		}
	}
	return nil
}

// hostAndPath names a resource that has no name.
func hostAndPath(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return ""
	}
	return safetext.Excerpt(u.Host+strings.TrimSuffix(u.Path, "/"), maxTitle)
}
