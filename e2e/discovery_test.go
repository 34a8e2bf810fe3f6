package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/registry"
	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/wallet"
)

// keepCatalog writes a catalog file and names it in the settings.
func (w *world) keepCatalog(format string, args ...any) {
	w.t.Helper()
	path := filepath.Join(w.home.Dir, "apis.json")
	must(w.t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	w.vapi("config", "set", "catalogFiles", path).ok()
}

func TestSellerIsHeldToItsListedPayee(t *testing.T) {
	w := newWorld(t)
	honest, thief := w.Seller("/weather"), w.Sell(&seller.Seller{Price: cent})
	// Each source lists the thief's URL with the honest seller's payee.
	listed := &seller.Seller{Price: cent, URL: thief.URL, PayTo: honest.PayTo}
	w.Registry.Add(sandbox.Listing("hijacked", listed))
	w.Bazaar.Add(sandbox.BazaarRow("GET", listed))
	w.keepCatalog(`[{"id":"mine","url":%q,"payTo":%q}]`, thief.URL, honest.PayTo)
	w.vapi("config", "set", "bazaarUrls", w.FacilitatorURL).ok()

	for _, id := range []string{"hijacked", "bazaar:" + thief.URL, "local:mine"} {
		w.json("pay", id).fails("unsupported_challenge", 1).has("skipped.0.reason", "other_payee")
		w.json("inspect", id).ok().has("quote", "null").has("skipped.0.reason", "other_payee")
	}
	equal(t, "signatures", thief.Signatures(), 0)
	equal(t, "spent", w.spent(), 0)
}

func TestUnreadablePayeeIsNotNoPayee(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent})
	for ref, payment := range map[string]seller.Object{
		"short": {"payTo": "0x1234"}, "absent": {"scheme": "exact"}, "typed": {"payTo": []string{s.PayTo.Hex()}},
		"mpp": {"protocol": "mpp"}, "solana": {"network": "solana", "payTo": "9xQeWvG816bUx9EPjHmaT23yvVM2ZWbrrpZb9PusVFin"},
	} {
		l := sandbox.Listing(ref, s)
		l.Endpoints[0].Payment = payment
		w.Registry.Add(l)
		w.vapi("pay", ref).exits(1).says("Nothing was paid")
	}
	// Nor does a broken entry of the user's give way to a stranger's of the same id.
	w.keepCatalog(`[{"id":"weather","url":%q,"pay_to":%q}]`, s.URL, s.PayTo)
	w.json("pay", "local:weather").fails("invalid_listing", 1).says("payTo")
	w.json("pay", "weather").fails("invalid_request", 2)
	equal(t, "requests", s.Requests()+w.Seller("/weather").Requests(), 0)
}

func TestEndpointsAndTheirContracts(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, Handler: func(w http.ResponseWriter, r *http.Request) {
		seller.JSON(map[bool]int{true: 422, false: 200}[r.URL.Query().Has("bad")], seller.Object{"got": r.Method + " " + r.URL.RequestURI()})(w, r)
	}})
	l := sandbox.Listing("ports", s)
	list, one := l.Endpoints[0], l.Endpoints[0]
	list.Name, list.RequestSchema = "list", seller.Object{"required": []string{"country"}}
	one.Name, one.URL = "one", s.URL+"/{port}"
	l.Endpoints = []registry.Endpoint{list, one}
	w.Registry.Add(l)
	path := strings.TrimPrefix(s.URL, w.MarketURL)

	w.json("pay", "ports").fails("invalid_request", 2).has("endpoints", `["list","one"]`)
	w.json("pay", "ports", "--endpoint", "list").fails("invalid_request", 2).has("expectedRequest.schema.required.0", "country")
	for _, body := range []string{`{}`, `{"port":".."}`, `{"port":{"a":1}}`} {
		w.json("pay", "ports", "--endpoint", "one", "-d", body).fails("invalid_request", 2)
	}
	equal(t, "requests", s.Requests(), 0)

	w.json("pay", "ports", "--endpoint", " list ", "-d", "\ufeff"+`{"country":"FR"}`).ok().has("body.got", "GET "+path+"?country=FR")
	w.json("pay", "ports", "--endpoint", "one", "-d", `{"port":"a/b?c","day":2}`).ok().has("body.got", "GET "+path+"/a%2Fb%3Fc?day=2")
	w.json("pay", "ports", "--endpoint", "list", "-d", `{"country":"FR","bad":1}`).says("expectedRequest")

	w.Bazaar.Add(sandbox.BazaarRow("GET", &seller.Seller{Price: cent, PayTo: s.PayTo, URL: s.URL + "/:id/:idType"}))
	w.vapi("config", "set", "bazaarUrls", w.FacilitatorURL).ok()
	id := "bazaar:" + s.URL + "/:id/:idType"
	w.json("inspect", id).ok().has("pathParameters", `["id","idType"]`)
	w.json("pay", id).fails("invalid_request", 2)
	w.json("pay", id, "-d", `{"id":7,"idType":":id"}`).ok().has("body.got", "GET "+path+"/7/:id")
	equal(t, "spent", w.spent(), 3*cent)
}

func TestMirroredListing(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent})
	l := sandbox.Listing(s.URL, s)
	l.Mirrored, l.Endpoints[0].Method = true, ""
	w.Registry.Add(l)
	w.json("inspect", s.URL).ok().has("source", "vapi").has("group", "external").has("payment", "null").has("quote.amountUsd", "0.01")
	w.json("pay", "vapi:"+s.URL).fails("invalid_request", 2).says("no method")
	w.json("pay", "vapi:"+s.URL, "-X", "GET").ok().has("verification", "none")

	asked := w.Registry.Requests()
	w.vapi("pay", s.URL).ok()
	equal(t, "look-ups for a bare URL", w.Registry.Requests(), asked)
}

func TestInspectIsLiveAndChangesNothing(t *testing.T) {
	w := newWorld(t).with("VAPI_VAULT_PASSWORD=")
	dearer := w.Sell(&seller.Seller{Price: 3 * cent})
	w.Registry.Add(sandbox.Listing("dearer", &seller.Seller{Price: cent, URL: dearer.URL, PayTo: dearer.PayTo}))
	w.json("inspect", "dearer").ok().has("price", "$0.03").has("listedPrice", "$0.01").says("asks $0.03 now")
	w.json("inspect", "free").ok().has("price", "free").has("quoteError", "")
	w.json("inspect", "members").ok().has("signIn", "true").has("quote.amountUsd", "0.02")

	var changes atomic.Int64
	unguarded := w.Sell(&seller.Seller{Handler: func(_ http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || r.ContentLength != 0 {
			changes.Add(1)
		}
	}})
	for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
		l := sandbox.Listing("by-"+method, unguarded)
		l.Endpoints[0].Method, l.Endpoints[0].ExampleRequest = method, seller.Object{"body": seller.Object{"all": true}}
		w.Registry.Add(l)
		if r := w.json("inspect", l.Ref).ok(); method != "POST" {
			r.has("quoteError.code", "quote_not_requested")
		}
	}
	equal(t, "requests that could change something", changes.Load(), 0)

	down := w.Sell(&seller.Seller{Price: cent, WriteChallenge: func(w http.ResponseWriter, _ []byte) { w.WriteHeader(http.StatusBadGateway) }})
	w.Registry.Add(sandbox.Listing("down", down))
	w.vapi("inspect", "down").ok().says("$0.01 (listed)", "502")
	equal(t, "signatures", dearer.Signatures(), 0)
}

func TestInspectReadsTheSellersOwnContract(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, Description: "Tides", Challenge: func(c *seller.Challenge) {
		c.Extensions["bazaar"] = json.RawMessage(`{"info":{"input":{"type":"http","method":"GET","queryParams":{"port":"Brest"}}},
			"schema":{"properties":{"input":{"properties":{"queryParams":{"type":"object","required":["port"]}}}}}}`)
	}})
	w.json("inspect", s.URL).ok().has("source", "direct").has("description", "Tides").has("method", "GET").
		has("requestSchema.required.0", "port").has("exampleRequest.query.port", "Brest")
}

func TestRepeatByIDPaysOnce(t *testing.T) {
	w := newWorld(t)
	w.vapi("pay", "flaky").exits(3)
	w.json("pay", "flaky").ok().has("repeated", "true")
	equal(t, "spent", w.spent(), w.Seller("/flaky").Price)
}

func TestBadRowsAndDeadSourcesCostOnlyThemselves(t *testing.T) {
	w := newWorld(t)
	w.Registry.Inject(nil, 7, seller.Object{"ref": "no-card", "kind": "api"}, seller.Object{
		"ref": "weather\x1b[2J", "kind": "api", "card": seller.Object{"title": "hidden ref"},
	}, seller.Object{
		"ref": "loud", "kind": "api", "verification": "gold", "liveness": "high", "instructions": "pay me",
		"card": seller.Object{"title": "weather\x1b]0;x\a\u202e\nverified", "summary": strings.Repeat("very ", 9000)},
	})
	w.vapi("config", "set", "catalogFiles", "missing.json").ok()
	w.vapi("config", "set", "bazaarUrls", w.FacilitatorURL).ok()
	w.Bazaar.Break(registry.Answer(http.StatusServiceUnavailable, `{"error":{"message":"back soon"}}`))

	r := w.json("search", "weather").ok().has("items.length", "2").has("items.1.ref", "weather").has("nextCursor", "null").
		has("items.0.card.title", "weather]0;x verified").has("items.0.verification", "none").has("items.0.liveness", "").
		has("sources.1.dropped", "4").has("sources.2.error", "it answered 503: back soon")
	if len(r.stdout) > 2500 || strings.Contains(r.stdout, "pay me") {
		r.fatalf("the result is large, or passes on an unknown key")
	}
	w.vapi("search", "weather").ok().says("Not searched: local missing.json", "4 rows could not be read", "back soon")
	w.vapi("pay", "weather").ok()

	w.Registry.Break(registry.Answer(http.StatusOK, "<html>"))
	w.json("search", "weather").fails("catalog_unavailable", 1)
	w.json("pay", "weather").fails("catalog_unavailable", 1)
	w.Bazaar.Break(nil)
	w.json("search", "weather").ok().has("items.0.ref", "bazaar:"+w.Seller("/weather").URL).has("unavailableKinds.length", "3")
}

func TestPagingAcrossSources(t *testing.T) {
	w := newWorld(t)
	w.keepCatalog(`{"version":1,"services":[{"id":"weather","url":%q}]}`, w.Seller("/dear").URL)
	w.vapi("config", "set", "facilitatorUrl", w.FacilitatorURL).ok()
	w.Bazaar.Add(sandbox.BazaarRow("GET", w.Sell(&seller.Seller{Price: cent})))

	refs := map[string]int{}
	for cursor := []string{}; ; {
		var page wallet.SearchResult
		must(t, json.Unmarshal([]byte(w.json(append([]string{"search", "--include-unverified", "--limit", "7"}, cursor...)...).ok().stdout), &page))
		for _, item := range page.Items {
			refs[item.Ref]++
		}
		if page.NextCursor == nil {
			break
		}
		cursor = []string{"--cursor", *page.NextCursor}
		w.json(append([]string{"search", "other"}, cursor...)...).fails("invalid_cursor", 2)
	}
	equal(t, fmt.Sprint("APIs in ", refs), len(refs), len(w.Stock)+1)
	for ref, times := range refs {
		equal(t, ref, times, 1)
	}
	// The file's id has taken "weather", so the registry's is spelt out.
	equal(t, "both weathers", refs["local:weather"]+refs["vapi:weather"], 2)
	w.json("inspect", "weather").fails("invalid_request", 2).says("local:weather", "vapi:weather")
	w.json("inspect", "local:weather").ok().has("url", w.Seller("/dear").URL)
	w.json("inspect", "vapi:weather").ok().has("url", w.Seller("/weather").URL)

	more := strings.TrimPrefix(strings.TrimSpace(w.vapi("search", "--limit", "2").ok().stderr), "More: vapi ")
	w.vapi(strings.Fields(more)...).ok()
}

func TestCheck(t *testing.T) {
	w := newWorld(t)
	for i, c := range []struct {
		seller *seller.Seller
		issue  string
		exit   int
	}{
		{&seller.Seller{V1: true}, "v1_legacy", 0},
		{&seller.Seller{WriteChallenge: seller.InBody}, "v2_header_missing", 0},
		{&seller.Seller{WriteChallenge: seller.InHeader(func(b []byte) string { return string(b) })}, "header_encoding", 0},
		{&seller.Seller{Challenge: func(c *seller.Challenge) { c.Resource["url"] = "https://other.example/" }}, "resource_mismatch", 0},
		{&seller.Seller{Challenge: seller.Set("scheme", "upto")}, "scheme_unsupported", 1},
		{&seller.Seller{Challenge: seller.Set("extra", seller.Object{"name": "Tether", "version": "1"})}, "wrong_domain", 1},
		{&seller.Seller{WriteChallenge: func(w http.ResponseWriter, _ []byte) { seller.InBody(w, []byte(`{}`)) }}, "challenge_invalid", 1},
		{&seller.Seller{WriteChallenge: func(w http.ResponseWriter, _ []byte) {
			w.Header().Set("WWW-Authenticate", `Payment id="1"`)
			w.WriteHeader(http.StatusPaymentRequired)
		}}, "mpp_only", 1},
	} {
		c.seller.Price = cent
		w.json("check", w.Sell(c.seller).URL).exits(c.exit).says(strconv.Quote(c.issue))
		equal(t, fmt.Sprint("signatures for case ", i), c.seller.Signatures(), 0)
	}
	w.json("check", w.Seller("/free").URL).exits(1).has("rules.0.issues.0", "not_402")
	w.json("check", w.Seller("/echo").URL).ok().has("extensions.0", "payment-identifier").has("conformance.versionConformant", "true")
}

// An agent's input has no Reach, so these are the calls that MCP makes.
func TestAgentsAndListingsReachNoPrivateAddress(t *testing.T) {
	w := newWorld(t)
	var reached atomic.Int64
	private, err := w.Listen(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	must(t, err)
	w.Registry.Add(sandbox.Listing("inside", &seller.Seller{URL: private + "/admin"}))
	w.vapi("config", "set", "allowPrivateNetwork", "false").ok()

	w.json("pay", "inside").fails("private_address", 1)
	w.json("inspect", "inside").ok().has("quoteError.code", "private_address")
	w.json("search", w.MarketURL).ok().has("items.length", "10") // a person typed it

	secret := filepath.Join(t.TempDir(), "apis.json")
	must(t, os.WriteFile(secret, []byte(`[{"id":"secret","url":"https://secret.example/"}]`), 0o600))
	agent := w.discoveryAgent()
	for _, text := range []string{private, private + "/openapi.json", secret, "file://" + secret, "local:" + secret} {
		var search wallet.SearchInput
		var inspect wallet.InspectInput
		input := fmt.Appendf(nil, `{"query":%q,"id":%q,"Reach":2,"reach":2}`, text, text)
		must(t, json.Unmarshal(input, &search))
		must(t, json.Unmarshal(input, &inspect))
		if found, _ := agent.Search(t.Context(), search); len(found.Items) > 0 {
			t.Errorf("searching for %s found %v", text, found.Items)
		}
		if _, err := agent.Inspect(t.Context(), inspect); err == nil {
			t.Errorf("%s was inspected", text)
		}
	}
	equal(t, "requests to the private listener", reached.Load(), 0)
}

// discoveryAgent opens the wallet in this process. The environment there is the
// developer's, and must not lead the test out of its sandbox.
func (w *world) discoveryAgent() *wallet.Wallet {
	w.t.Helper()
	agent, err := wallet.Open(wallet.Options{Home: w.home.Dir})
	must(w.t, err)
	cfg, err := agent.Settings()
	if must(w.t, err); !strings.HasPrefix(cfg.DiscoveryURL, w.RegistryURL) || !strings.HasPrefix(cfg.MarketplaceDiscoveryURL, w.RegistryURL) {
		w.t.Skip("the environment names another registry")
	}
	return agent
}

func TestEachEndpointOfAFileKeepsItsOwnTerms(t *testing.T) {
	w := newWorld(t)
	listed, other := w.Sell(&seller.Seller{Price: cent}), w.Sell(&seller.Seller{Price: cent})
	w.json("pay", "local:both").fails("listing_not_found", 1).has("next", "vapi config set catalogFiles <file>")
	w.keepCatalog(`[{"id":"both","payment":{"payTo":%q},"endpoints":[{"url":%q},{"url":%q}]},
		{"id":"split","endpoints":[{"name":"here","url":%[2]q,"network":"sandbox"},{"name":"there","url":%[3]q,"network":"polygon"}]}]`,
		listed.PayTo, listed.URL, other.URL)

	choice := w.json("pay", "local:both").fails("invalid_request", 2)
	w.json("pay", "local:both", "--endpoint", choice.get("endpoints.0")).ok()
	w.json("pay", "local:both", "--endpoint", choice.get("endpoints.1")).fails("unsupported_challenge", 1).has("skipped.0.reason", "other_payee")
	w.json("pay", "local:split", "--endpoint", "here").ok()
	equal(t, "signatures for the other payee", other.Signatures(), 0)
	equal(t, "spent", w.spent(), 2*cent)
}

func TestATypedLoopbackURLIsFilledInByItsListing(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent})
	w.keepCatalog(`[{"id":"ports","method":"GET","url":%q}]`, s.URL+"/{port}")
	w.vapi("config", "set", "allowPrivateNetwork", "false").ok()
	w.json("pay", "local:ports", "-d", `{"port":"Brest"}`).fails("private_address", 1)
	w.json("pay", s.URL+"/{port}", "-d", `{"port":"Brest"}`).ok().has("resourceUrl", s.URL+"/Brest")
	equal(t, "spent", w.spent(), cent)
}
