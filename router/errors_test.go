package router_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/router"
)

func (w *world) spentFrom(compute, balance chain.Amount) {
	w.t.Helper()
	books := w.Router.Owner(hosted.Owner)
	equal(w.t, "completions on Compute", books.ComputeSpent/inference.DefaultCost, compute)
	equal(w.t, "completions on balance", books.BalanceSpent/inference.DefaultCost, balance)
}

func TestABudgetErrorOfAnyStatusMovesToTheBalanceKey(t *testing.T) {
	w := newWorld(t).linked()
	w.Router.EditOwner(hosted.Owner, func(o *inference.Owner) { o.Purchased = chain.Dollar })
	for i, fault := range []inference.Fault{
		inference.BudgetExceeded,
		{Status: 429, Body: "BUDGET_EXCEEDED", Header: http.Header{"Retry-After": {"3600"}}},
		{Status: 400, Body: `{"detail":"Budget exceeded for this key"}`},
		{Status: 401, Body: `{"error":{"message":"ExceededBudget: key over 1.0"}}`},
		{Status: 500, Body: "The budget has been exceeded"},
		{Status: 200, Body: `{"error":{"type":"budget_exceeded"}}`},
	} {
		w.Router.Inject(fault)
		w.ask(hello())
		w.spentFrom(0, chain.Amount(i+1))
	}
	equal(t, "fetches of the balance key", w.Hosted.Requests(inference.BalanceKey), 1)
	w.ask(hello())
	w.spentFrom(1, 6)
}

func TestWithNoBalanceTheAllowanceIsReportedWithItsReset(t *testing.T) {
	w := newWorld(t).linked().withoutCompute(0)
	failure := w.refused(router.CodeExhausted)
	resets, err := time.Parse(time.RFC3339, failure.Details["resetsAt"].(string))
	must(t, err)
	equal(t, "the time of day of the reset", resets.Format(time.TimeOnly), "00:00:00")
	equal(t, "next", failure.Next, "vapi router buy 1 --account main")
	equal(t, "fetches of the balance key", w.Hosted.Requests(inference.BalanceKey), 0)
}

func TestUnreadableUsageStillTriesTheBalanceKeyAndBuysNothing(t *testing.T) {
	w := newWorld(t).linked().withoutCompute(inference.DefaultCost).refilling()
	w.Hosted.Inject(inference.Usage, hosted.Fault{Status: 503}, hosted.Fault{Status: 200, Body: "{}"})
	w.ask(hello())
	w.spentFrom(0, 1)
	w.refused(router.CodeExhausted)
	equal(t, "spent", w.spent(w.main), 0)
}

func TestEachKeyHasTheAllowanceToItself(t *testing.T) {
	w := newWorld(t).linked().refilling()
	w.Router.EditOwner(hosted.Owner, func(o *inference.Owner) { o.Purchased = 5 * chain.Dollar })
	w.Hosted.Edit(common.Address(w.main.Address), func(a *hosted.Agent) { a.RouterAllowanceUSD = 0.001 })
	w.ask(hello())
	w.ask(hello())
	w.spentFrom(1, 1)
	equal(t, "next", w.refused(router.CodeExhausted).Next, "vapi router usage --account main")

	w.withoutCompute(0).Hosted.Edit(common.Address(w.main.Address), func(a *hosted.Agent) { a.RouterAllowanceUSD = 0 })
	w.refused(router.CodeExhausted)
	equal(t, "spent", w.spent(w.main), 0)
}

func TestARateLimitIsWaitedOutOnTheSameKey(t *testing.T) {
	w := newWorld(t).linked().refilling()
	for _, limit := range []inference.Fault{inference.RateLimited(1), {Status: 429}} {
		w.Router.Inject(limit)
		started := time.Now()
		w.ask(hello())
		equal(t, "waited a second", time.Since(started) >= time.Second, true)
	}
	w.Router.Inject(inference.RateLimited(3600))
	equal(t, "retry after", w.refused(router.CodeRateLimited).Details["retryAfterSeconds"], any(uint64(3600)))

	now, before := inference.RateLimited(0), w.Router.Chats()
	w.Router.Inject(now, now, now, now)
	w.refused(router.CodeRateLimited)
	equal(t, "tries", w.Router.Chats()-before, 4)
	w.spentFrom(2, 0)
	equal(t, "reads of usage", w.Hosted.Requests(inference.Usage), 0)
	equal(t, "spent", w.spent(w.main), 0)
}

func TestCallersPastAKeysLimitAtOnceTakeTurns(t *testing.T) {
	w := newWorld(t).linked()
	w.Router.SetLimits(inference.Limits{Requests: 200, Tokens: 1e6, AtOnce: 1})
	var inside atomic.Int64
	w.Router.Script(inference.DefaultModel, func(inference.Conversation) inference.Turn {
		defer inside.Add(-1)
		n := inside.Add(1)
		time.Sleep(100 * time.Millisecond)
		return inference.Say("%d", n)
	})
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			if answer, err := w.Chat(t.Context(), hello()); err != nil || answer.Text() != "1" {
				t.Errorf("got %+v, %v", answer, err)
			}
		})
	}
	wg.Wait()
}

func TestARefusedKeyIsFetchedAgainUnlessTheLinkIsGone(t *testing.T) {
	w := newWorld(t).linked().withoutCompute(chain.Dollar)
	address := common.Address(w.main.Address)
	w.ask(hello())
	w.Router.RevokeKeys(address)
	w.ask(hello())
	w.spentFrom(0, 2)
	equal(t, "fetches of the Compute key", w.Hosted.Requests(inference.ComputeKey), 1)
	equal(t, "fetches of the balance key", w.Hosted.Requests(inference.BalanceKey), 2)

	w.Router.Inject(inference.KeyRevoked, inference.KeyRevoked)
	w.refused(router.CodeKeyRefused)
	w.Hosted.Revoke(address)
	equal(t, "next", w.refused(link.CodeRevoked).Next, "vapi login --account main")
}

func TestAnyOtherFailureIsReportedOnceWithNoKeyInIt(t *testing.T) {
	w := newWorld(t).linked().refilling()
	var redirected atomic.Int64
	elsewhere, err := w.Listen(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { redirected.Add(1) }))
	must(t, err)
	key := w.Router.Keys(common.Address(w.main.Address))[0]
	for i, c := range []struct {
		inference.Fault
		want string
	}{
		{inference.UpstreamFailed, "(HTTP 502, The provider failed)"},
		{inference.Fault{Status: 402}, "(HTTP 402)"},
		{inference.Fault{Status: 307, Header: http.Header{"Location": {elsewhere}}}, "(HTTP 307)"},
		{inference.Fault{Status: 500, Body: "bad \x1b[2Jkey " + key}, "(HTTP 500, bad [2Jkey [redacted])"},
		{inference.Fault{Status: 200, Body: "<html>"}, "other than a chat completion"},
		{inference.Fault{Status: 200, Body: `{"choices":[]}`}, "other than a chat completion"},
		{inference.Fault{}, "did not answer"},
	} {
		w.Router.Inject(c.Fault)
		if got := w.refused(router.CodeFailed); !strings.Contains(got.Error(), c.want) {
			t.Errorf("got %q, want %q", got.Error(), c.want)
		}
		equal(t, "requests", w.Router.Chats(), i+1)
	}
	equal(t, "redirects followed", redirected.Load(), 0)
	equal(t, "spent", w.spent(w.main), 0)
}

func TestAKeyThatTheLinkCameWithoutIsFetchedLater(t *testing.T) {
	w := newWorld(t)
	w.Hosted.IssueRouterKey = nil
	w.linked().Hosted.Inject(inference.ComputeKey, hosted.Fault{Status: 503, Code: "router_unavailable"},
		hosted.Fault{Status: 403, Code: "account_not_ready"},
		hosted.Fault{Status: 200, Body: `{"router_key":"sk-1","router_base_url":"http://router.invalid"}`})
	w.refused(link.CodeUnavailable)
	w.refused(link.CodeNotReady)
	w.refused(link.CodeService)
	w.ask(hello())

	w.withoutCompute(chain.Dollar).Hosted.Inject(inference.BalanceKey, hosted.Fault{Status: 200, Body: `{"router_key":"sk-2","router_base_url":"` + w.ModelURL + `"}`})
	w.refused(link.CodeService)
	w.Hosted.Edit(common.Address(w.main.Address), func(a *hosted.Agent) { a.Scopes = []string{link.ScopeCall} })
	_, err := w.Usage(t.Context(), router.Source{})
	fails(t, err, link.CodeService)
	stake, err := w.Stake(t.Context(), router.Source{})
	must(t, err)
	equal(t, "stake", stake.Formatted, "1250.5")
}

func TestStreamsAreReadAsServersWriteThem(t *testing.T) {
	w := newWorld(t).linked().withoutCompute(chain.Dollar)
	w.ask(hello())
	key, _, err := w.wallet.Links().RouterKey(t.Context(), w.main.Address, link.BalanceKey)
	must(t, err)
	delta := func(fields string) string { return `data: {"choices":[{"delta":{` + fields + "}}]}\n\n" }
	call := func(fields, name, arguments string) string {
		return delta(`"tool_calls":[{` + fields + `"function":{"name":"` + name + `","arguments":"` + arguments + `"}}]`)
	}
	const done = "data: [DONE]\n\n"
	for _, c := range []struct{ events, want string }{
		{": ping\r\n\r\nevent: x\r\ndata:{\"choices\":\r\ndata:[{\"delta\":{\"content\":\"a\"}}]}\r\n\r\ndata: [DONE]", `"content":"a"`},
		{`data: {"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}]}` + "\n\n" + `data: {"choices":[],"usage":{"total_tokens":3}}`, `"total_tokens":3`},
		{delta(`"content":"`+key[:9]+`"`) + delta(`"content":"`+key[9:]+`"`) + done, `"content":"[redacted]"`},
		{call(`"index":0,"id":"a",`, "f", "1") + call(`"index":1,"id":"b",`, "g", "2") + call(`"index":0,`, "", "3") + done, `"name":"f","arguments":"13"`},
		{call(`"id":"a",`, "f", "1") + call(`"id":"b",`, "g", "2") + done, `"name":"g","arguments":"2"`},
		{delta(`"content":"a"`), "broke off"},
		{delta(`"content":"a"`) + `data: {"error":{"message":"Budget exceeded"}}` + "\n\n", `"code":"router_error"`},
		{done, "other than a chat completion"},
	} {
		w.Router.Inject(inference.Fault{Status: 200, Header: http.Header{"Content-Type": {"text/event-stream; charset=utf-8"}}, Body: c.events})
		r := hello()
		r.Stream = io.Discard
		var outcome any
		if outcome, err = w.Chat(t.Context(), r); err != nil {
			outcome = new(fails(t, err, router.CodeFailed))
		}
		if got, _ := json.Marshal(outcome); !strings.Contains(string(got), c.want) {
			t.Errorf("%q gave %s, want %s", c.events, got, c.want)
		}
	}
}

func TestRouterURLIsTakenInEachWayThatManualsGiveIt(t *testing.T) {
	w := newWorld(t)
	asked := make(chan string, 1)
	origin, err := w.Listen(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		asked <- strings.TrimSpace(r.URL.RequestURI() + " " + r.Header.Get("Authorization"))
		_, _ = io.WriteString(rw, `{"choices":[{"message":{"content":"hi"}}]}`)
	}))
	must(t, err)
	for setting, want := range map[string]string{
		origin:                                     "/v1/chat/completions",
		origin + "/v1/":                            "/v1/chat/completions",
		origin + "/api":                            "/api/v1/chat/completions",
		origin + "/v1beta/openai/":                 "/v1beta/openai/chat/completions",
		origin + "/x/chat/completions?":            "/x/chat/completions",
		origin + "/v1?api-version=2":               "/v1/chat/completions?api-version=2",
		strings.Replace(origin, "//", "//a:b@", 1): "/v1/chat/completions Basic YTpi",
	} {
		w.set("routerUrl", setting)
		equal(t, "model", w.ask(hello()).Model, inference.DefaultModel)
		equal(t, setting, <-asked, want)
	}
}
