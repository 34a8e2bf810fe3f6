package e2e

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/vapi/vapi/internal/sandbox/seller"
)

func TestServePaysAndNamesTheReceipt(t *testing.T) {
	g := newWorld(t).serve()
	ci := g.token("ci")
	note := ci.do("POST", "/pay/"+g.MarketURL+"/note?key=sellers-own", `{"a": 1}`, "X-Call-Id: call-7").carries("X-Vapi-Amount-Usd", "0.01")
	note.has("kept", `{"a": 1}`)
	g.json("receipts").has("receipts.0.id", note.bought()).has("receipts.0.token", "ci").has("receipts.0.callId", "call-7").has("receipts.0.delivered", "true")
	ci.pay(g.MarketURL+"/free").carries("X-Vapi-Receipt", "").exits(200)
	ci.pay(g.MarketURL + "/nothing").exits(404)
	equal(t, "bytes", len(ci.pay(g.Sell(&seller.Seller{Price: cent, Upfront: true, Handler: seller.Lines(1 << 20)}).URL).stdout), 1<<20)

	weather := g.MarketURL + "/weather"
	first := ci.pay(weather, "Idempotency-Key: order-1").bought()
	equal(t, "the receipt under the same key", ci.pay(weather, "Idempotency-Key: order-1").carries("X-Vapi-Repeated", "true").bought(), first)
	ci.pay(weather+"?other", "Idempotency-Key: order-1").refused(422, "request_conflict").carries("X-Should-Retry", "false")
	ci.pay(weather, "X-Vapi-Max-Usd: 0.001").refused(402, "max_price_exceeded")
	ci.pay(weather, "X-Vapi-Max: 0.001").refused(400, "invalid_request")
	ci.pay(g.MarketURL+"/dear").refused(402, "per_call_cap_exceeded").carries("X-Should-Retry", "false")
	equal(t, "spent", g.spent(), 3*cent)

	log := g.stop()
	for line := range strings.Lines(log) {
		if _, err := field(line, "msg"); err != nil || strings.Contains(line, ci.secret) || strings.Contains(line, "sellers-own") {
			t.Errorf("the log has %s", line)
		}
	}
	equal(t, "the log names the receipt", strings.Contains(log, first), true)
}

func TestServeForwardsTheRequestAndNeverTheToken(t *testing.T) {
	g := newWorld(t).serve()
	ci := g.token("ci")
	origin, err := g.Listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, r.RequestURI)
		_ = r.Header.Write(w)
	}))
	must(t, err)
	collapsed := strings.Replace(origin, "//", "/", 1)
	for sent, want := range map[string]string{
		origin + "/a%2Fb//c/../d%20e?z=%2f+1&a=2;b&z": "/a%2Fb//c/../d%20e?z=%2f+1&a=2;b&z",
		collapsed + "/v1?next=https://b//c":           "/v1?next=https://b//c",
		origin + "/a%2Fb|c":                           "/a%2Fb%7Cc",
		url.QueryEscape(origin+"/a%2Fb?x=1") + "?y=2": "/a%2Fb?x=1&y=2",
		origin: "/",
	} {
		got, _, _ := strings.Cut(ci.pay(sent).exits(200).stdout, "\n")
		equal(t, sent, got, want)
	}
	for _, bad := range []string{"", "example.invalid/x", "ftp://example.invalid/x", strings.Replace(origin, "//", "//user:pw@", 1)} {
		ci.pay(bad).refused(400, "invalid_url")
	}

	seen := ci.pay(origin, "X-Kept: 1", "Api-Key: "+ci.secret, "Cookie: t="+ci.secret, "Connection: X-Hop", "X-Hop: 1",
		"Proxy-Authorization: Basic eDp5", "X-Forwarded-For: 192.0.2.1", "X-Vapi-Max-Usd: 1", "X-Call-Id: 1").says("X-Kept: 1").stdout
	seen += ci.pay(origin, "X-Vapi-Token: "+ci.secret, "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(ci.secret+":"))).exits(200).stdout
	for _, hidden := range []string{ci.secret, "Authorization", "X-Hop", "X-Forwarded", "X-Vapi", "X-Call-Id"} {
		equal(t, "the seller saw "+hidden, strings.Contains(seen, hidden), false)
	}
	ci.pay(origin, "X-Vapi-Token: "+ci.secret, "Authorization: Bearer sellers-own").says("Authorization: Bearer sellers-own")
	ci.pay(origin+"/?key="+ci.secret).refused(400, "token_in_request")
	ci.pay(origin+"/?bad=%zz&key="+strings.ReplaceAll(ci.secret, "_", "%5F")).refused(400, "token_in_request")
	ci.do("POST", "/pay/"+origin, "key="+ci.secret).refused(400, "token_in_request")

	g.vapi("config", "set", "allowPrivateNetwork", "false").ok()
	ci.pay(origin).refused(403, "private_address")
}

func TestServeKeepsASellerOffItsOrigin(t *testing.T) {
	g := newWorld(t).serve()
	ci := g.token("ci")
	dropped := []string{"Set-Cookie", "Access-Control-Allow-Origin", "X-Accel-Redirect", "Strict-Transport-Security", "X-Vapi-Error", "X-Vapi-Repeated"}
	page := func(w http.ResponseWriter, _ *http.Request) {
		for _, name := range append(dropped, "X-Vapi-Receipt", "X-Vapi-Amount-Usd", "Content-Security-Policy", "Cache-Control", "X-Kept") {
			w.Header().Set(name, "theirs")
		}
		w.Header().Set("Location", "/jobs/1")
		fmt.Fprint(w, "<script></script>")
	}
	for amount, s := range map[string]*seller.Seller{"0.01": {Price: cent, Handler: page}, "": {Handler: page}} {
		r := ci.pay(g.Sell(s).URL).carries("X-Kept", "theirs").carries("X-Vapi-Amount-Usd", amount).carries("Cache-Control", "no-store").
			carries("Content-Security-Policy", "sandbox; default-src 'none'").carries("Location", "/pay/"+g.MarketURL+"/jobs/1")
		for _, name := range dropped {
			r.carries(name, "")
		}
		equal(t, "a forged receipt", strings.Contains(fmt.Sprint(r.header["X-Vapi-Receipt"]), "theirs"), false)
	}
}

func TestServeSaysWhenToRetry(t *testing.T) {
	g := newWorld(t).serve()
	ci := g.token("ci")
	flaky := g.MarketURL + "/flaky"
	lost := ci.pay(flaky, "X-Vapi-Again: true").refused(502, "settlement_unknown").carries("X-Should-Retry", "true").has("exitCode", "3")
	equal(t, "the retry's receipt", ci.pay(flaky, "X-Vapi-Again: true", "X-Stainless-Retry-Count: 1").bought(), lost.get("receipt"))

	ci.pay(g.MarketURL+"/lost").refused(502, "settlement_unknown")
	ci.pay(g.MarketURL+"/lost").refused(502, "paid_not_delivered").carries("X-Should-Retry", "false")
	picky := g.Sell(&seller.Seller{Price: cent, Handler: seller.JSON(400, seller.Object{"error": "no such model"})})
	ci.pay(picky.URL).carries("X-Should-Retry", "false").exits(400).has("body.error", "no such model")

	cut := g.Sell(&seller.Seller{Price: cent, AfterSettle: seller.Once(seller.Truncate), ServeResend: true})
	resp, err := ci.open(t.Context(), "GET", "/pay/"+cut.URL, "")
	must(t, err)
	defer resp.Body.Close()
	if _, err := io.ReadAll(resp.Body); err == nil {
		t.Fatal("a broken body ended as if it were whole")
	}
	equal(t, "the receipt after a broken body", ci.pay(cut.URL).bought(), resp.Header.Get("X-Vapi-Receipt"))
	equal(t, "spent", g.spent(), 11*cent)
}

// stalled sells a stream that sends first, and the rest once it is released.
func stalled(w *world, first, rest string) (s *seller.Seller, release func()) {
	released, release := context.WithCancel(w.t.Context())
	return w.Sell(&seller.Seller{Price: cent, Upfront: true, Handler: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, first)
		_ = http.NewResponseController(w).Flush()
		<-released.Done()
		fmt.Fprint(w, rest)
	}}), release
}

// hangUpAt reads a stream as far as a line, and returns its receipt.
func (h holder) hangUpAt(line, url string) string {
	h.t.Helper()
	resp, err := h.open(h.t.Context(), "GET", "/pay/"+url, "")
	must(h.t, err)
	defer resp.Body.Close()
	for lines := bufio.NewScanner(resp.Body); lines.Text() != line; {
		equal(h.t, "the stream goes on", lines.Scan(), true)
	}
	return resp.Header.Get("X-Vapi-Receipt")
}

func (w *world) isAbandoned(receipt string) bool {
	e, _, err := w.goWallet().Entry(receipt)
	must(w.t, err)
	return e.Abandoned
}

func TestServeKeepsAStreamThatItsClientLeft(t *testing.T) {
	g := newWorld(t).serve()
	ci := g.token("ci")
	s, release := stalled(g.world, "data: 1\n\n", "data: 2\n\n")
	receipt := ci.hangUpAt("data: 1", s.URL)
	eventually(t, "the gateway sees that the client left", func() bool { return g.isAbandoned(receipt) })
	release()
	again := ci.pay(s.URL)
	equal(t, "the repeat", again.bought()+again.stdout, receipt+"data: 1\n\ndata: 2\n\n")
	equal(t, "spent", g.spent(), cent)
}

func TestServeDeliversAStreamAtDone(t *testing.T) {
	g := newWorld(t).serve()
	ci := g.token("ci")
	s, release := stalled(g.world, "data: 1\n\ndata: [DONE]\n\n", "")
	ci.hangUpAt("data: [DONE]", s.URL)
	ci.hangUpAt("data: [DONE]", s.URL)
	release()
	g.stop()
	g.json("receipts").has("receipts.0.delivered", "true").has("receipts.1.delivered", "true")
	equal(t, "spent", g.spent(), 2*cent)
}

func TestServeFinishesPaymentsAtShutdown(t *testing.T) {
	g := newWorld(t).serve()
	ci := g.token("ci")
	s, release := stalled(g.world, "data: 1\n\n", "data: 2\n\n")
	left := ci.hangUpAt("data: 1", s.URL+"?left")
	resp, err := ci.open(t.Context(), "GET", "/pay/"+s.URL, "")
	must(t, err)
	defer resp.Body.Close()

	g.interrupt()
	eventually(t, "the gateway takes no more requests", func() bool {
		health, err := ci.open(t.Context(), "GET", "/healthz", "")
		return err != nil || health.Body.Close() != nil
	})
	release()
	body, err := io.ReadAll(resp.Body)
	must(t, err)
	equal(t, "the stream", string(body), "data: 1\n\ndata: 2\n\n")
	must(t, g.server.Wait())
	g.json("receipts").has("receipts.0.state", "paid").has("receipts.1.delivered", "true")
	g.vapi("pay", "--resume", left).ok().says("data: 2")
}

func TestServeDoesNotPayAgainForAnMCPCallThatWasGivenUp(t *testing.T) {
	g := newWorld(t).serve()
	ci := g.token("ci")
	for how, giveUp := range map[string]func(hangUp func()){
		"hanging up": func(hangUp func()) { hangUp() },
		"cancelling": func(func()) {
			ci.do("POST", "/mcp", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, mcpHeaders...).exits(202)
		},
	} {
		gate := seller.NewGate()
		s := g.Sell(&seller.Seller{Price: cent, AfterSettle: gate.Hold})
		ctx, hangUp := context.WithCancel(t.Context())
		go func() {
			if resp, err := ci.open(ctx, "POST", "/mcp", payCall(s.URL), mcpHeaders...); err == nil {
				_ = resp.Body.Close()
			}
		}()
		<-gate.Reached()
		giveUp(hangUp)
		receipt := g.json("receipts", "--limit", "1").get("receipts.0.id")
		eventually(t, "the gateway sees the client "+how, func() bool { return g.isAbandoned(receipt) })
		gate.Open()
		ci.do("POST", "/mcp", payCall(s.URL), mcpHeaders...).has("result.structuredContent.receipt", receipt)
		equal(t, "signatures after "+how, s.Signatures(), 1)
		hangUp()
	}
	equal(t, "spent", g.spent(), 2*cent)
}
