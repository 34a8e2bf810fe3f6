package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

func TestMCPStartsWithNoWallet(t *testing.T) {
	w := newWorld(t)
	home := filepath.Join(t.TempDir(), "none")
	s := w.with("VAPI_HOME=" + home).mcp()
	s.call("call.pay", arguments{"url": w.Seller("/weather").URL}).exits(1).has("next", "vapi init")
	s.end().ok().says("vapi init")
	if _, err := os.Stat(home); !os.IsNotExist(err) {
		t.Errorf("the server made a home: %v", err)
	}
}

func TestMCPListsWithoutTheDatabaseOrTheNetwork(t *testing.T) {
	w := newWorld(t)
	lock, asked := flock.New(filepath.Join(w.home.Dir, "state.db.lock")), w.Chain.RPCRequests()
	must(t, lock.Lock())
	s := w.with("VAPI_VAULT_PASSWORD=").mcp("--account", "main")
	must(t, lock.Unlock())
	equal(t, "call.pay is listed", s.tools["call.pay"] != nil, true)
	equal(t, "RPC requests", w.Chain.RPCRequests(), asked)
	told := s.end().ok().says("may spend $0.10 a call and $1.00 a day from main").stderr
	equal(t, "lines on stderr", strings.Count(told, "\n"), 1)
}

func TestMCPSeesWhatTheTerminalChanges(t *testing.T) {
	w := newWorld(t)
	s, weather := w.with("VAPI_VAULT_PASSWORD=").mcp(), arguments{"url": w.Seller("/weather").URL}
	s.call("call.pay", weather).fails("vault_locked", 1).has("next", "vapi vault unlock")
	w.json("vault", "unlock").ok()
	s.call("call.pay", weather).ok()
	w.json("accounts", "add", "later").ok()
	s.call("wallet.address", arguments{"wallet": "later"}).ok()
	w.json("vault", "lock").ok()
	s.call("call.pay", weather).fails("vault_locked", 1)
	w.json("vault", "unlock").ok()
	w.json("accounts", "caps", "main", "--per-day", "0.01").ok()
	s.call("call.pay", weather).fails("per_day_cap_exceeded", 1)
	equal(t, "spent", w.spent(), cent)
}

func TestMCPNames(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct{ client, flag, listed string }{
		{"claude-code", "", "wallet.address"}, {"claude-ai", "", "wallet_address"}, {"cursor-vscode", "", "wallet_address"},
		{"cursor-vscode", "--tool-names=dots", "wallet.address"}, {"other", "--tool-names=underscores", "wallet_address"},
	} {
		for _, revision := range []string{"2025-11-25", "2026-07-28"} {
			s := w.mcpAs(mcpClient{name: c.client, revision: revision}, strings.Fields(c.flag)...)
			equal(t, c.client+" is shown "+c.listed, s.tools[c.listed] != nil, true)
			s.call("wallet.address", nil).ok()
			s.call("wallet_address", nil).ok()
		}
	}

	s, url := w.mcp(), w.Seller("/weather").URL
	for alias, c := range map[string]struct {
		tool string
		in   arguments
	}{
		"search": {"call.search", arguments{"query": url}}, "inspect": {"call.inspect", arguments{"id": url}},
		"call": {"call.pay", arguments{"url": url}}, "wallet": {"wallet.balance", nil},
	} {
		equal(t, alias+" is listed", s.tools[alias] != nil, false)
		s.call(alias, c.in).has("deprecated", "DEPRECATED: use "+c.tool)
	}
	equal(t, "spent", w.spent(), cent)
	s.call("wallet.export", nil).fails("unknown_tool", 2)
}

func TestMCPRemovesTools(t *testing.T) {
	w := newWorld(t)
	weather := w.Seller("/weather")
	for _, s := range []*mcpSession{w.mcp("--read-only"), w.with("VAPI_READ_ONLY=1").mcp("--toolsets", "call,wallet")} {
		for name, tool := range s.tools {
			equal(t, name+" is read-only", tool.Annotations.ReadOnlyHint, true)
		}
		for _, name := range []string{"call.pay", "call_pay", "call"} {
			s.call(name, arguments{"url": weather.URL}).fails("unknown_tool", 2).says("--read-only")
		}
		s.call("wallet.address", nil).ok()
		s.end().says("may spend nothing")
	}
	for _, s := range []*mcpSession{w.with("VAPI_TOOLSETS=call").mcp("--toolsets=receipts"), w.with("VAPI_TOOLSETS= Receipts, ").mcp()} {
		equal(t, "only receipts", slices.Equal(s.names(), []string{"receipts.get", "receipts.list", "receipts.stats"}), true)
		s.call("call.pay", arguments{"url": weather.URL}).fails("unknown_tool", 2).says("--toolsets")
	}
	equal(t, "requests", weather.Requests(), 0)

	w.vapi("mcp", "--toolsets", "calls").exits(2).says("receipts")
	w.vapi("mcp", "--toolsets", "").exits(2)
	w.vapi("mcp", "--account", "").exits(2)
	w.with("VAPI_READ_ONLY=maybe").vapi("mcp").exits(2)
}
