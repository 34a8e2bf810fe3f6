package catalog

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/x402"
)

// An Answer is a seller's reply to an unpaid request.
type Answer struct {
	// URL is where any redirects ended.
	URL    *url.URL
	Method string
	Status int
	Header http.Header
	Body   []byte
}

// A Checkup is how well one URL keeps to x402.
type Checkup struct {
	URL    string `json:"url"`
	Method string `json:"method"`
	Status int    `json:"status"`
	// Transport is "x402" or "mpp", if payment was asked for in either.
	Transport   string       `json:"transport,omitempty"`
	Conformance *Conformance `json:"conformance"`
	Extensions  []string     `json:"extensions"`
	Rules       []Rule       `json:"rules"`
	Summary     struct {
		Pass int `json:"pass"`
		Warn int `json:"warn"`
		Fail int `json:"fail"`
	} `json:"summary"`
}

// A Rule is one thing that was checked.
type Rule struct {
	Rule   string `json:"rule"`
	Result string `json:"result"`
	Detail string `json:"detail"`
	// Issues are stable codes.
	Issues []string `json:"issues"`
}

// The results of a rule. A warning is something that only some buyers get past.
const (
	Pass = "pass"
	Warn = "warn"
	Fail = "fail"
)

func (c *Checkup) add(rule, result, detail string, issues ...string) {
	c.Rules = append(c.Rules, Rule{rule, result, safetext.Excerpt(detail, maxDescription), append([]string{}, issues...)})
	*map[string]*int{Pass: &c.Summary.Pass, Warn: &c.Summary.Warn, Fail: &c.Summary.Fail}[result]++
	for _, issue := range issues {
		if c.Conformance != nil && !slices.Contains(c.Conformance.Issues, issue) {
			c.Conformance.Issues = append(c.Conformance.Issues, issue)
		}
	}
}

// Check judges an answer with the parser that payments use, and looks for the
// documents by which buyers would find its URL.
func (c *Catalog) Check(ctx context.Context, a Answer) Checkup {
	up := Checkup{URL: a.URL.String(), Method: a.Method, Status: a.Status, Extensions: []string{}}
	if a.Status != http.StatusPaymentRequired {
		up.add("status", Fail, fmt.Sprintf("An unpaid %s got %d, not 402.", a.Method, a.Status), "not_402")
		return up
	}
	up.add("status", Pass, fmt.Sprintf("An unpaid %s got 402.", a.Method))
	challenge, err := x402.ParseChallenge(a.Header, a.Body)
	switch {
	case fault.Is(err, x402.UnsupportedChallenge):
		up.Transport = "mpp"
		up.add("challenge", Fail, "It asks for the Machine Payments Protocol (MPP), not x402.", "mpp_only")
		return up
	case err != nil:
		up.add("challenge", Fail, strings.TrimSuffix(err.Error(), "; nothing was paid")+".", "challenge_invalid")
		return up
	}
	up.Transport, up.Conformance = "x402", &Conformance{Issues: []string{}}
	up.add("challenge", Pass, "The challenge can be read.")
	up.checkTransport(a, challenge)
	up.checkOffers(challenge, x402.Wants{Networks: c.Networks})
	up.checkResource(a, challenge)
	extensions, _ := decode(challenge.Extensions)
	for _, key := range slices.Sorted(maps.Keys(asObject(extensions))) {
		if len(up.Extensions) < 32 {
			up.Extensions = append(up.Extensions, safetext.Excerpt(key, maxLabel))
		}
	}
	c.checkListed(ctx, &up, a.URL)
	return up
}

func (c *Checkup) checkTransport(a Answer, challenge *x402.Challenge) {
	_, headerErr := x402.ParseChallenge(a.Header, nil)
	_, bodyErr := x402.ParseChallenge(nil, a.Body)
	value := a.Header.Get(x402.HeaderChallenge)
	raw, encodingErr := base64.StdEncoding.DecodeString(value)
	switch c.Conformance.OfferTransport = "both"; {
	case headerErr != nil:
		c.Conformance.OfferTransport, raw = "body", a.Body
	case bodyErr != nil:
		c.Conformance.OfferTransport = "header"
	}

	switch doc, err := decode(raw); {
	case err == nil && asObject(doc)["x402Version"] == nil:
		c.add("version", Warn, "The challenge has no x402Version.", "version_missing")
	case challenge.Version == 1:
		c.Conformance.DeclaredVersion = &challenge.Version
		c.add("version", Warn, "It speaks x402 version 1, which some buyers no longer pay.", "v1_legacy")
	default:
		c.Conformance.DeclaredVersion = &challenge.Version
		c.add("version", Pass, "It speaks x402 version 2.")
	}
	switch {
	case headerErr != nil && value != "":
		c.add("transport", Fail, "The PAYMENT-REQUIRED header cannot be read; only the body can.", "header_invalid")
	case headerErr != nil && challenge.Version == 2:
		c.add("transport", Warn, "A version 2 challenge belongs in the PAYMENT-REQUIRED header, and this one is only in the body.", "v2_header_missing")
	case bodyErr != nil && challenge.Version == 1:
		c.add("transport", Warn, "A version 1 challenge belongs in the body, and this one is only in a header.", "offer_header_only")
	case headerErr == nil && encodingErr != nil:
		c.add("transport", Warn, "The PAYMENT-REQUIRED header is not standard padded base64.", "header_encoding")
	default:
		c.add("transport", Pass, "The challenge is where its version puts it.")
		c.Conformance.VersionConformant = c.Conformance.DeclaredVersion != nil
	}
}

func (c *Checkup) checkOffers(challenge *x402.Challenge, wants x402.Wants) {
	quotes, skipped := challenge.Payable(wants)
	var details, issues []string
	if len(quotes) > 0 {
		details = []string{fmt.Sprintf("%s on %s to %s can be paid", quotes[0].Amount, quotes[0].Network.Name, quotes[0].PayTo)}
	}
	for _, s := range skipped {
		issue := string(s.Reason)
		if s.Reason == x402.SkipScheme {
			issue = "scheme_unsupported" // the registry's name for it
		}
		details, issues = append(details, fmt.Sprintf("offer %d %s", s.Index+1, s.Message)), append(issues, issue)
	}
	detail := strings.Join(details, "; ") + "."
	switch issues = slices.Compact(slices.Sorted(slices.Values(issues))); {
	case len(challenge.Offers) == 0 && challenge.OffersSignIn():
		c.add("offers", Pass, "It takes a sign-in and no payment.")
	case len(challenge.Offers) == 0:
		c.add("offers", Fail, "It offers no way to pay.", "no_offers")
	case len(quotes) == 0:
		c.add("offers", Fail, "vapi can pay none: "+detail, issues...)
	case len(skipped) > 0:
		c.add("offers", Warn, detail, issues...)
	default:
		c.add("offers", Pass, detail)
	}
}

func (c *Checkup) checkResource(a Answer, challenge *x402.Challenge) {
	resource, _ := decode(challenge.Resource)
	named := asObject(resource).text("url")
	if challenge.Version == 1 && len(challenge.Offers) > 0 {
		offer, _ := decode(challenge.Offers[0].Raw)
		named = asObject(offer).text("resource")
	}
	switch u, err := url.Parse(named); {
	case named == "":
		c.add("resource", Warn, "The challenge does not name its resource, which catalogs list it by.", "resource_missing")
	case err != nil || !netguard.SameOrigin(u, a.URL) || u.Path != a.URL.Path && u.Path+a.URL.Path != "/":
		c.add("resource", Warn, fmt.Sprintf("The challenge names another resource, %s.", safetext.Excerpt(named, maxTitle)), "resource_mismatch")
	default:
		c.add("resource", Pass, "The challenge names this URL.")
	}
}

func (c *Catalog) checkListed(ctx context.Context, up *Checkup, u *url.URL) {
	ctx, cancel := patiently(ctx, c.Patience)
	defer cancel()
	s, err := (&origin{c, u}).read(ctx)
	switch {
	case find(s.listings, u.String()) != nil:
		up.add("discovery", Pass, "The origin's own documents list it.")
	case slices.Contains(up.Extensions, "bazaar"):
		up.add("discovery", Pass, "The challenge has the bazaar extension, by which a facilitator lists it.")
	case err != nil && !errors.Is(err, errNoDocuments):
		up.add("discovery", Warn, fmt.Sprintf("The origin's own documents could not be read: %v.", err), "not_discoverable")
	default:
		up.add("discovery", Warn, "It is in neither /openapi.json nor /.well-known/x402, and has no bazaar extension.", "not_discoverable")
	}
}
