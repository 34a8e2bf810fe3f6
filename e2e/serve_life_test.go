package e2e

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	httpgateway "github.com/vapi/vapi/gateway"
	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/swarm/agent"
	"github.com/vapi/vapi/wallet"
)

func TestServeBehindAProxy(t *testing.T) {
	w := newWorld(t)
	w.json("serve", "--listen", "0.0.0.0:0").fails("tls_required", 2)
	g := w.startGateway(w.command("serve", "--json", "--listen", "0.0.0.0:0", "--behind-proxy", "--allow-host", "wallet.example"))
	bound, err := url.Parse(g.url)
	must(t, err)
	g.url = "http://127.0.0.1:" + bound.Port()
	ci := g.token("ci")
	ci.pay(g.MarketURL+"/weather", "Host: wallet.example").bought()
	ci.pay(g.MarketURL+"/free", "Host: 192.0.2.7:8402").exits(200)
	ci.pay(g.MarketURL+"/weather", "Host: other.example", "X-Forwarded-Host: wallet.example").refused(403, "host_not_allowed")
	equal(t, "spent", g.spent(), cent)
}

func TestServeCutsOffAtShutdownAndDoesNotPayAgain(t *testing.T) {
	w := newWorld(t)
	next := w.serve()
	ci := next.token("ci")
	listening, err := httpgateway.Listen(httpgateway.Options{Address: "127.0.0.1:0", Grace: time.Millisecond})
	must(t, err)
	opened := w.goWallet()
	must(t, opened.Vault().Ready())
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error)
	go func() { stopped <- listening.Serve(ctx, opened, agent.Workers{}, slog.New(slog.DiscardHandler)) }()

	s, release := stalled(w, "data: 1\n\n", "data: 2\n\n")
	resp, err := holder{&gateway{world: w, url: listening.URL(), client: next.client}, ci.secret}.open(t.Context(), "GET", "/pay/"+s.URL, "")
	must(t, err)
	defer resp.Body.Close()
	stop()
	must(t, <-stopped)
	_, err = io.ReadAll(resp.Body)
	equal(t, "the cut shows", err != nil, true)
	w.json("receipts").has("receipts.0.state", "paid")

	release()
	ci.pay(s.URL).carries("X-Vapi-Receipt", resp.Header.Get("X-Vapi-Receipt"))
	equal(t, "signatures", s.Signatures(), 1)
	equal(t, "spent", w.spent(), cent)
}

// A detached run holds its token's budget, and outlives any gateway.
func TestAnExpiredTokenPaysNothingWithNoGateway(t *testing.T) {
	w := newWorld(t)
	opened := w.goWallet()
	w.with("VAPI_CLOCK_OFFSET=-2h").vapi("tokens", "create", "ci", "--account", "main", "--expires", "1h").ok()
	run := opened.As(wallet.Caller{Confine: "main", Origin: receipts.Origin{Token: "ci"}, Budgets: []string{"token/ci"}})
	_, err := run.Pay(t.Context(), wallet.Request{URL: w.MarketURL + "/weather"})
	equal(t, "the refusal", codeOf(err), receipts.CodeBudgetEnded)
	equal(t, "it says why", strings.Contains(err.Error(), "ran out"), true)
	equal(t, "signatures", w.Seller("/weather").Signatures(), 0)
}

func TestACallOutOfScopeIsAuditedOnce(t *testing.T) {
	g := newWorld(t).serve()
	weather, reader, ci := g.MarketURL+"/weather", g.token("reader", "--read-only"), g.token("ci")
	for i, refuse := range []func(){
		func() { reader.tools().call("call.pay", arguments{"url": weather}) },
		func() { ci.tools().call("call.pay", arguments{"url": weather, "wallet": "other"}) },
		func() { reader.pay(weather) },
	} {
		refuse()
		equal(t, "refusals", strings.Count(g.json("audit").ok().stdout, "insufficient_scope"), i+1)
	}
}

func TestAnMCPCallCannotCarryItsToken(t *testing.T) {
	g := newWorld(t).serve()
	ci := g.token("ci")
	ci.do("POST", "/mcp", payCall(g.MarketURL+"/weather?key="+ci.secret), mcpHeaders...).refused(400, "token_in_request")
	equal(t, "spent", g.spent(), 0)
}

func TestTransportLeavesRedirectsToTheClient(t *testing.T) {
	w := newWorld(t)
	w.vapi("config", "set", "allowPrivateNetwork", "false").ok()
	client := w.goWallet().HTTPClient()
	s := &seller.Seller{Price: cent, AfterSettle: seller.Once(seller.Drop), ServeResend: true}
	w.Sell(s)
	var visits atomic.Int64
	mux := http.NewServeMux()
	mux.Handle("/goods", s)
	mux.Handle("/away", http.RedirectHandler(w.MarketURL+"/free", http.StatusFound))
	mux.HandleFunc("/door", func(rw http.ResponseWriter, r *http.Request) {
		http.Redirect(rw, r, fmt.Sprint("/goods?ticket=", visits.Add(1)), http.StatusFound)
	})
	origin, err := w.Listen(mux)
	must(t, err)
	get := func(path string) string {
		req, _ := http.NewRequestWithContext(t.Context(), "GET", origin+path, nil)
		req.Header.Set("Idempotency-Key", path)
		resp, err := client.Do(req)
		if err != nil {
			return string(codeOf(err))
		}
		must(t, resp.Body.Close())
		return resp.Status
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	equal(t, "a redirect that the client keeps", get("/door"), "302 Found")
	client.CheckRedirect = nil
	equal(t, "a redirect to another origin on loopback", get("/away"), "private_address")
	equal(t, "a payment whose answer is lost", get("/door"), "settlement_unknown")
	equal(t, "its retry", get("/door"), "200 OK")
	equal(t, "signatures", s.Signatures(), 1)
	equal(t, "spent", w.spent(), cent)
}
