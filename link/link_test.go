package link_test

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
)

func TestSlug(t *testing.T) {
	for text, want := range map[string]string{
		"scout":                            "scout",
		"  Ada's MacBook_Pro.local\n":      "ada-s-macbook-pro-local",
		"--a---b--":                        "a-b",
		"財布":                               "",
		strings.Repeat("a", 31) + " and b": strings.Repeat("a", 31),
		strings.Repeat("0123456789", 4):    strings.Repeat("0123456789", 4)[:32],
	} {
		if got := link.Slug(text); got != want {
			t.Errorf("Slug(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestTheServiceChecksTheSignature(t *testing.T) {
	a := newAgent(t)
	req := a.request()
	req.Sign = a.another().sign
	if _, err := a.Begin(t.Context(), req); !fault.Is(err, link.CodeFailed) || !strings.Contains(err.Error(), "invalid_agent_signature") {
		t.Fatal(err)
	}
}

func TestSlowDownLastsForEveryProcess(t *testing.T) {
	a := newAgent(t)
	_, err := a.Begin(t.Context(), a.request())
	must(t, err)
	a.Hosted.Inject(hosted.Token, hosted.Fault{Status: 400, Code: "slow_down"})
	must(t, a.Look(t.Context(), a.address))
	stored, err := store.Read(a.DB, func(tx *store.Tx) (link.Grant, error) { g, _ := link.GrantOf(tx, a.address); return g, nil })
	must(t, err)
	if want := hosted.PollInterval + 5*time.Second; !stored.Pending() || stored.Interval != want {
		t.Fatalf("the grant is %+v", stored)
	}
}

func TestTrustedDevice(t *testing.T) {
	first := newAgent(t)
	first.linkedBy(first.request(), hosted.Approval{Trust: true})
	for name, c := range map[string]struct {
		change   func(*link.Request)
		approved bool
	}{
		"within the trust": {func(*link.Request) {}, true},
		"no sponsor":       {func(r *link.Request) { r.Sponsor = chain.Address{} }, false},
		"another device":   {func(r *link.Request) { r.Device = "desktop" }, false},
		"a wider scope":    {func(r *link.Request) { r.Scopes = append(r.Scopes, link.ScopePublish) }, false},
		"more allowance":   {func(r *link.Request) { r.RouterAllowance = new(chain.Dollar + 1) }, false},
		"far more":         {func(r *link.Request) { r.RouterAllowance = new(5000 * chain.Dollar) }, false},
		"no allowance":     {func(r *link.Request) { r.RouterAllowance = nil }, false},
		"a stale sponsor":  {func(*link.Request) { first.Hosted.Inject(hosted.Authorize, hosted.Fault{Status: 401}) }, false},
	} {
		req := first.another().request()
		req.Sponsor, req.RouterAllowance = first.address, new(chain.Dollar)
		c.change(&req)
		if grant, err := first.Begin(t.Context(), req); err != nil || grant.AutoApproved != c.approved {
			t.Errorf("%s: %+v, %v", name, grant, err)
		}
	}
}

func TestRefreshKeepsWhatItsReplyLeavesOut(t *testing.T) {
	a := newAgent(t).linked()
	l, err := a.Link(t.Context(), a.address)
	must(t, err)
	token, err := a.Token(t.Context(), l)
	must(t, err)
	a.Hosted.Inject(hosted.Self, hosted.Fault{Status: 401})
	a.Hosted.Inject(hosted.Token, hosted.Fault{Status: 200, Body: `{"access_token":"` + token + `","expires_in":3600}`})
	_, err = a.Self(t.Context(), a.address)
	must(t, err)

	a.Hosted.ExpireTokens(common.Address(a.address))
	_, err = a.Self(t.Context(), a.address)
	must(t, err)
	if l, err := a.Link(t.Context(), a.address); err != nil || !l.Allows(link.ScopeCall, link.ScopeRouter) {
		t.Fatalf("%+v, %v", l, err)
	}
}

func TestARefreshOutlivesItsCaller(t *testing.T) {
	a := newAgent(t).linked()
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	a.Hosted.ExpireTokens(common.Address(a.address))
	client, transport := *a.Client, a.HTTP.Transport
	client.HTTP = &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		res, err := transport.RoundTrip(r)
		if r.URL.Path == "/oauth/token" {
			leave()
			err = cmp.Or(err, r.Context().Err())
		}
		return res, err
	})}
	if _, err := client.Self(ctx, a.address); err == nil {
		t.Fatal("the caller did not leave")
	}
	_, err := a.Self(t.Context(), a.address)
	must(t, err)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAPathInTheAPIBaseIsKeptOnlyWhereAsked(t *testing.T) {
	a := newAgent(t)
	req := a.request()
	req.APIBase += "/v2"
	a.linkedBy(req, hosted.Approval{})
	a.Hosted.Handle("GET /v2/api/probe", a.Hosted.Guard("", func(http.ResponseWriter, *http.Request, hosted.Agent) {}))
	reply, err := a.Do(t.Context(), a.address, link.Call{Method: http.MethodGet, Path: "/api/probe", UnderPrefix: true})
	must(t, cmp.Or(err, reply.Err()))
}

func TestSiblingsDropMalformedRowsAndStayText(t *testing.T) {
	a := newAgent(t).linked()
	a.Hosted.Inject(hosted.Siblings, hosted.Fault{Status: 200, Body: `{"owner":null,"siblings":[7,{"name":"no address"},{"address":"0x12"},
		{"name":"sco\u001b[2Jut","address":"` + a.address.String() + `","device":null,"status":"resting","new":1,"allowance":{"routerPerDayUsd":0.5}}]}`})
	family, err := a.Siblings(t.Context(), a.address)
	must(t, err)
	if rows := family.Siblings; family.Owner != nil || len(rows) != 1 || strings.Contains(rows[0].Name, "\x1b") || rows[0].Active() || *rows[0].Allowance.RouterPerDay != "0.5" {
		t.Fatalf("%+v", family)
	}
}

func TestRouterKeysStayWithTheirHostAndLink(t *testing.T) {
	a := newAgent(t)
	a.Hosted.IssueRouterKey = func(hosted.Agent) (string, string) { return "sk-compute", "https://router.example/v/" }
	a.linked()
	stored := func(kind link.KeyKind) string {
		key, baseURL, err := a.RouterKey(t.Context(), a.address, kind)
		must(t, err)
		return key + " " + baseURL
	}
	for _, baseURL := range []string{"https://other.example", "http://router.example/v", "https://user@router.example/v"} {
		if a.SetRouterKey(t.Context(), a.address, link.BalanceKey, "sk-balance", baseURL) == nil {
			t.Errorf("took a balance key for %s", baseURL)
		}
	}
	must(t, a.SetRouterKey(t.Context(), a.address, link.BalanceKey, "sk-balance", "https://router.example/v"))
	if got := stored(link.ComputeKey) + ", " + stored(link.BalanceKey); got != "sk-compute https://router.example/v, sk-balance https://router.example/v" {
		t.Fatal(got)
	}
	if a.linked(); strings.Contains(stored(link.BalanceKey), "sk-") {
		t.Fatal("the old link's balance key was kept")
	}
}
