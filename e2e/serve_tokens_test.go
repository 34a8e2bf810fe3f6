package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

func TestServeChecksWhoIsAsking(t *testing.T) {
	g := newWorld(t).serve("--allow-host", "https://Wallet.example/")
	ci, nobody := g.token("ci"), holder{gateway: g}
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	nobody.do("GET", "/healthz", "").exits(200)
	nobody.do("GET", "/", "").refused(404, "not_found")
	nobody.do("POST", "/mcp", list, mcpHeaders...).refused(401, "invalid_token")
	holder{g, ci.secret + "A"}.pay(g.MarketURL+"/weather").refused(401, "invalid_token")
	nobody.pay(g.MarketURL+"/free", "X-Api-Key: "+ci.secret).exits(200)

	listWith := func(header string) reply { return ci.do("POST", "/mcp", list, append(mcpHeaders, header)...) }
	for _, header := range []string{"Host: localhost:1", "Host: wallet.example", "Origin: " + g.url} {
		listWith(header).exits(200).says("call.pay")
	}
	listWith("Host: rebound.example").refused(403, "host_not_allowed")
	listWith("Origin: https://page.example").refused(403, "origin_not_allowed")
	listWith("Origin: null").refused(403, "origin_not_allowed")
	listWith("X-Call-Id: "+strings.Repeat("x", 129)).refused(400, "invalid_request")
	ci.do("POST", "/mcp", "["+strings.Repeat(list+",", 16)+list+"]", mcpHeaders...).refused(413, "too_large")
	ci.do("POST", "/mcp", strings.Repeat(" ", 4<<20+1), append(mcpHeaders, "Expect: 100-continue")...).refused(413, "too_large")

	database, err := os.ReadFile(filepath.Join(g.home.Dir, "state.db"))
	must(t, err)
	equal(t, "the token is stored", bytes.Contains(database, []byte(ci.secret)), false)
	later := g.with("VAPI_CLOCK_OFFSET=2h").serve()
	holder{later, g.token("hour", "--expires", "1h").secret}.pay(g.MarketURL+"/weather").refused(401, "invalid_token").says("expired")
	equal(t, "spent", g.spent(), 0)
}

func TestServeOverTLS(t *testing.T) {
	w := newWorld(t)
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	pair := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	must(t, err)
	file := filepath.Join(t.TempDir(), "both.pem")
	must(t, os.WriteFile(file, slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), 0o600))

	g := w.serve("--tls-cert", file, "--tls-key", file)
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	g.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	equal(t, "the scheme", g.url[:6], "https:")
	g.token("ci").pay(g.MarketURL+"/weather", "Host: example.com").bought() // a name in the certificate
}

func TestServeWithALockedVault(t *testing.T) {
	w := newWorld(t)
	g := w.with("VAPI_VAULT_PASSWORD=").serve()
	g.world = w
	ci := g.token("ci")
	ci.pay(w.MarketURL+"/weather").refused(503, "vault_locked").has("next", "vapi vault unlock")
	w.vapi("vault", "unlock").ok()
	ci.pay(w.MarketURL + "/weather").bought()
}

func TestServeNeverPromptsOnceItHasStarted(t *testing.T) {
	w := newWorld(t)
	keyboard, terminal, err := pty.Open()
	if err != nil {
		t.Skipf("no terminal: %v", err)
	}
	defer keyboard.Close()
	defer terminal.Close()
	w.vapi("vault", "unlock").ok()
	server := w.with("VAPI_VAULT_PASSWORD=").serveCommand()
	server.Stdin = terminal
	g := w.startGateway(server)
	ci := g.token("ci")
	w.vapi("vault", "lock").ok()
	ci.pay(w.MarketURL+"/weather").refused(503, "vault_locked")
}

func TestTokensKeepToTheirScope(t *testing.T) {
	g := newWorld(t).serve()
	weather := g.MarketURL + "/weather"
	for needs, h := range map[string]holder{"write": g.token("reader", "--read-only"), "toolset call": g.token("books", "--toolsets", "receipts")} {
		h.pay(weather).refused(403, "insufficient_scope").has("needs", needs)
		tools := h.tools()
		tools.call("call.pay", arguments{"url": weather}).fails("insufficient_scope", 1).has("needs", needs)
		equal(t, "call.pay is listed", slices.Contains(tools.names(), "call.pay"), false)
		tools.call("receipts.list", nil).ok()
	}

	g.vapi("accounts", "add", "other").ok()
	ci := g.token("ci", "--per-day", "0.02")
	tools := ci.tools()
	tools.call("wallet.list", nil).has("wallets.length", "1")
	tools.call("wallet.balance", arguments{"wallet": "other"}).fails("insufficient_scope", 1)
	ci.pay(weather, "X-Vapi-Account: other").refused(403, "insufficient_scope")

	// An account that the token makes spends from the same budget.
	child, err := chain.ParseAddress(tools.call("accounts.add", arguments{"name": "child", "link": false}).get("address"))
	must(t, err)
	must(t, g.Chain.Fund(t.Context(), [20]byte(child), chain.Dollar))
	tools.call("call.pay", arguments{"url": weather, "wallet": "child"}).ok()
	g.vapi("accounts", "rename", "main", "renamed").ok()
	ci.pay(weather).bought()
	ci.pay(weather, "X-Vapi-Account: child").refused(402, "budget_exceeded")
	g.json("tokens", "list").has("tokens.2.spentTodayUsd", "0.02").has("tokens.2.wallet", "renamed")
	holder{g.with("VAPI_CLOCK_OFFSET=24h").serve(), ci.secret}.pay(weather).bought()
	equal(t, "spent", g.spent(), 2*cent)
}

func TestTokensDoNotShareTheirPurchases(t *testing.T) {
	g := newWorld(t).serve()
	weather, first := g.MarketURL+"/weather", g.token("ci")
	receipt := first.pay(weather, "Idempotency-Key: order-1").bought()
	first.tools().call("receipts.get", arguments{"id": "order-1"}).has("body.city", "Lisbon")

	g.vapi("pay", weather).ok()
	other := g.token("other")
	g.vapi("tokens", "revoke", "ci").ok()
	heir := g.token("ci")
	first.pay(weather).refused(401, "invalid_token").says("revoked")
	for _, h := range []holder{other, heir} {
		tools := h.tools()
		for _, in := range []arguments{{"id": receipt}, {"id": receipt, "offset": 1}, {"id": "order-1"}} {
			tools.call("receipts.get", in).fails("receipt_not_found", 1)
		}
		own := h.pay(weather, "Idempotency-Key: order-1").carries("X-Vapi-Repeated", "").bought()
		for _, in := range []arguments{nil, {"allWallets": true}} {
			tools.call("receipts.list", in).has("receipts.length", "1").has("receipts.0.id", own)
			tools.call("receipts.stats", in).has("totals.calls", "1").has("totals.spendUsd", "0.01")
		}
	}
	g.json("receipts").has("receipts.0.token", "ci").has("receipts.3.token", "ci.2")
	equal(t, "spent", g.spent(), 4*cent)
}

func TestRevokingStopsACallUnderWay(t *testing.T) {
	g := newWorld(t).serve()
	ci, s := g.token("ci"), g.Seller("/weather")
	origin, err := g.Listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = g.command("tokens", "revoke", "ci").Run() // if this fails, so does the test
		s.ServeHTTP(w, r)
	}))
	must(t, err)
	ci.pay(origin).refused(401, "budget_ended")
	equal(t, "signatures", s.Signatures(), 0)
}

func TestExpiryStopsACallUnderWay(t *testing.T) {
	g := newWorld(t).serve()
	ci, s := g.token("ci", "--expires", "3s"), g.Seller("/weather")
	origin, err := g.Listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil && strings.Contains(g.json("tokens", "list").stdout, "active") {
			time.Sleep(250 * time.Millisecond)
		}
		s.ServeHTTP(w, r)
	}))
	must(t, err)
	ci.pay(origin).exits(401) // on a slow machine, at the door
	equal(t, "signatures", s.Signatures(), 0)
}

func TestServeHoldsEveryCapAgainst256Clients(t *testing.T) {
	w := newWorld(t)
	w.vapi("accounts", "caps", "main", "--per-day", "0.30").ok()
	gateways := []*gateway{w.serve(), w.serve()}
	// The budgets come to more than the account's cap.
	budgets := []chain.Amount{2 * cent, 5 * cent, 15 * cent, 20 * cent}
	var secrets []string
	var sellers []*seller.Seller
	for i, budget := range budgets {
		secrets = append(secrets, gateways[0].token(fmt.Sprint("t", i), "--per-day", budget.Fixed()).secret)
		sellers = append(sellers, w.Sell(&seller.Seller{Price: cent}))
	}

	var clients sync.WaitGroup
	var served atomic.Int64
	for n := range 256 {
		clients.Go(func() {
			h, url := holder{gateways[n/4%2], secrets[n%4]}, fmt.Sprint(sellers[n%4].URL, "?n=", n)
			method, path, body := "GET", "/pay/"+url, ""
			if n/8%2 == 0 {
				method, path, body = "POST", "/mcp", payCall(url)
			}
			resp, err := h.open(t.Context(), method, path, body, mcpHeaders...)
			if err != nil {
				t.Error(err)
				return
			}
			defer resp.Body.Close()
			switch text, _ := io.ReadAll(resp.Body); {
			case bytes.Contains(text, fmt.Appendf(nil, `"query":"n=%d"`, n)):
				served.Add(1)
			case !bytes.Contains(text, []byte("budget_exceeded")) && !bytes.Contains(text, []byte("per_day_cap_exceeded")):
				t.Errorf("%s: %s", path, text)
			}
		})
	}
	clients.Wait()

	signatures := 0
	for i, s := range sellers {
		if signatures += s.Signatures(); chain.Amount(s.Signatures())*cent > budgets[i] {
			t.Errorf("a token with %s signed for %d cents", budgets[i], s.Signatures())
		}
	}
	equal(t, "signatures", signatures, 30)
	equal(t, "served", served.Load(), 30)
	equal(t, "spent", w.spent(), 30*cent)
}
