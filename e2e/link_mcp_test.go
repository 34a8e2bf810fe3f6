package e2e

import (
	"regexp"
	"testing"
	"time"

	"github.com/vapi/vapi/internal/sandbox/hosted"
)

var _ = mcpTour("link", func(s *mcpSession) {
	s.call("vapi.siblings", nil).ok().has("siblings", "[]").has("owner", "null").says("no link")
	code := s.call("auth.link", arguments{"label": "Research Agent #2"}).ok().get("userCode")
	s.call("auth.link", nil).ok().has("userCode", code)
	s.call("auth.status", nil).ok().has("linked", "false").has("pending.userCode", code)

	// The server finishes the link unasked.
	must(s.t, s.Hosted.Approve(code, hosted.Approval{Owner: s.home.Address}))
	eventually(s.t, "the link is made", func() bool { _, linked := s.Hosted.Agent(s.home.Address); return linked })
	s.call("auth.status", nil).ok().has("linked", "true").has("label", "research-agent-2").has("scopes", `["mcp:call","router.use"]`).
		has("ownerConfirmed", "false").has("next", "vapi owner confirm --account main")
	s.call("vapi.siblings", nil).ok().has("siblings.length", "1").has("siblings.0.onThisDevice", "true").has("siblings.0.allowance.routerPerDayUsd", "1")
	if token := regexp.MustCompile(`(at|rt|dc)_[A-Z2-7]{26}`).FindString(s.heard.String()); token != "" {
		s.t.Fatalf("a tool returned %s", token)
	}
})

func TestLinkBegunOverMCPOutlivesTheServer(t *testing.T) {
	w := newWorld(t)
	for name, look := range map[string]func(*world){
		"whoami":        func(w *world) { w.json("whoami").ok().has("status", "active") },
		"status":        func(w *world) { w.json().ok().has("accounts.0.link", "active") },
		"accounts":      func(w *world) { w.json("accounts").ok().has("0.link", "active") },
		"owner confirm": func(w *world) { w.vapi("owner", "confirm", hosted.Owner.Hex()).ok() },
		"setup":         func(w *world) { w.json("setup").ok().has("linked", "true") },
		"auth.status":   func(w *world) { w.mcp().call("auth.status", nil).ok().has("linked", "true") },
		"auth.link":     func(w *world) { w.mcp().call("auth.link", nil).fails("already_linked", 1) },
		"vapi.siblings": func(w *world) { w.mcp().call("vapi.siblings", nil).ok().has("owner", hosted.Owner.Hex()) },
		"past its time": func(w *world) { w.with("VAPI_CLOCK_OFFSET=30m").json("whoami").ok().has("status", "active") },
	} {
		t.Log(name)
		w := w.newWallet(0)
		s := w.mcp()
		code := s.call("auth.link", nil).ok().get("userCode")
		s.end().ok()
		time.Sleep(2 * hosted.PollInterval) // the server's last poll may have gone unrecorded
		must(t, w.Hosted.Approve(code, hosted.Approval{}))
		look(w)
	}
}

func TestLinkOverMCPReplacesNothing(t *testing.T) {
	w := newWorld(t)
	s := w.mcp()
	s.call("auth.link", arguments{"publish": true}).fails("invalid_request", 2)
	leaked := s.call("auth.link", nil).ok().get("userCode")

	// A person's login voids the agent's code.
	w.login(hosted.Approval{})
	must(t, w.Hosted.Approve(leaked, hosted.Approval{Owner: stranger}))
	asked := w.Hosted.Requests(hosted.Authorize)
	s.call("auth.link", nil).fails("already_linked", 1).has("next", "vapi login --account main")
	s.call("auth.status", nil).ok().has("status", "active").has("owner", hosted.Owner.Hex())
	equal(t, "requests for a link", w.Hosted.Requests(hosted.Authorize), asked)
}

func TestLinkToolsKeepToTheirAccount(t *testing.T) {
	w := newWorld(t)
	w.vapi("accounts", "add", "scout").ok()
	w.link("scout")
	w.mcp().call("vapi.siblings", nil).ok().has("siblings.0.name", "scout")
	w.link("main")
	w.newWallet(0).link("main")

	s := w.mcp("--account", "scout")
	s.call("auth.link", arguments{"account": "main"}).fails("account_confined", 1)
	s.call("auth.status", arguments{"wallet": "main"}).fails("account_confined", 1)
	s.call("vapi.siblings", nil).ok().has("siblings.length", "2").has("siblings.0.self", "true").has("siblings.1.onThisDevice", "false")
	w.Hosted.Inject(hosted.Siblings, hosted.Fault{Status: 404})
	s.call("vapi.siblings", nil).fails("service_unsupported", 1)
}
