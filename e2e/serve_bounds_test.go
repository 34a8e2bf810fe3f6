package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/inference"
)

func TestAnAPIIsAToolsetOfAToken(t *testing.T) {
	g := newWorld(t).serve()
	document := filepath.Join(t.TempDir(), "sky.json")
	must(t, os.WriteFile(document, fmt.Appendf(nil, `{"openapi":"3.1.0","info":{"title":"Sky","version":"1"},"servers":[{"url":%q}],
		"paths":{"/weather":{"get":{"operationId":"today","responses":{"200":{"description":"The weather"}}}}}}`, g.MarketURL), 0o600))
	g.vapi("apis", "add", "sky", document).ok()

	sky := g.token("sky", "--toolsets", "sky", "--per-day", "0.01")
	tools := sky.tools()
	equal(t, "the tools", strings.Join(tools.names(), " "), "sky.today")
	tools.call("sky.today", nil).has("body.city", "Lisbon")
	tools.call("sky.today", nil).fails("budget_exceeded", 1)
	sky.pay(g.MarketURL+"/free").refused(403, "insufficient_scope")
	g.token("caller", "--toolsets", "call").tools().call("sky.today", nil).fails("insufficient_scope", 1).has("needs", "toolset sky")
	g.token("reader", "--read-only").tools().call("sky.today", nil).fails("payment_required", 1)
	equal(t, "spent", g.spent(), cent)
}

func TestTransfersCountAgainstAToken(t *testing.T) {
	g := newWorld(t).serve()
	viaFacilitator(g.world)
	g.vapi("accounts", "add", "other").ok()
	tools := g.token("ci", "--per-day", "0.05").tools()
	send := func(from, to string, usd float64) *result {
		return tools.call("accounts.send", arguments{"from": from, "to": to, "amountUsd": usd})
	}
	send("main", "other", 0.04).has("status", "sent")
	send("main", "other", 0.02).fails("budget_exceeded", 1)
	send("other", "main", 0.01).fails("insufficient_scope", 1)
	tools.call("accounts.add", arguments{"name": "child", "link": false}).ok()
	send("main", "child", 0.02).fails("budget_exceeded", 1)
	equal(t, "spent", g.spent(), 4*cent)
}

func TestRouterPurchasesCountAgainstAToken(t *testing.T) {
	g := newWorld(t).buyer().serve()
	tools := g.token("ci", "--per-day", "1.50").tools()
	tools.call("router.buy", arguments{"usd": 1}).ok()
	tools.call("router.buy", arguments{"usd": 1}).fails("budget_exceeded", 1)
	equal(t, "spent", g.spent(), 100*cent)
}

func TestSwarmsStayWithinAToken(t *testing.T) {
	g := newWorld(t).fitForSwarms().serve()
	tools := g.token("ci", "--per-day", "0.10").tools()
	tools.call("swarm.setup", arguments{"name": "crew", "agents": 1}).ok()
	tools.call("swarm.fund", arguments{"name": "crew", "from": "main", "amountUsd": 0.08}).ok()
	tools.call("swarm.fund", arguments{"name": "crew", "from": "main", "amountUsd": 0.08}).fails("budget_exceeded", 1)
	tools.call("swarm.rebalance", arguments{"name": "crew"}).says("budget_exceeded")
	g.holdsOnly(map[string]chain.Amount{"main": 192 * cent, "crew-treasury": 8 * cent})

	g.vapi("accounts", "add", "other").ok()
	stranger := holder{g, g.json("tokens", "create", "other", "--account", "other").get("token")}.tools()
	for _, tool := range []string{"swarm.status", "swarm.rebalance", "swarm.dissolve"} {
		stranger.call(tool, arguments{"name": "crew"}).fails("swarm_not_found", 1)
	}
}

func TestDetachedRunsStayWithinAToken(t *testing.T) {
	w := newWorld(t)
	g := w.thinking(inference.Shopper).withCrew(0, 10*cent).serve()
	run := arguments{"name": "crew", "task": "weather", "mode": "each", "detach": true}
	id := g.token("ci", "--per-day", "0.02").tools().call("swarm.run", run).ok().get("runId")
	w.settled(id)
	equal(t, "signatures from three members", w.Seller("/weather").Signatures(), 2)

	other := g.token("other").tools()
	equal(t, "another token sees the answers", strings.Contains(other.call("swarm.runs", arguments{"name": "crew"}).stdout, "Lisbon"), false)

	h, script := hesitating(inference.Shopper, 0)
	w.Router.Script(inference.DefaultModel, script)
	id = other.call("swarm.run", run).ok().get("runId")
	w.reach(h)
	w.vapi("tokens", "revoke", "other").ok()
	close(h.ended)
	w.settled(id)
	equal(t, "signatures after the token was revoked", w.Seller("/weather").Signatures(), 2)
}
