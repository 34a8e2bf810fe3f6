package accounts

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
)

const payee = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"

func TestParseAllowed(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		" API.Example.com. ": "api.example.com", "https://example.com:443/v1?x": "example.com", "example.com:8443": "example.com:8443",
		"*.Example.com": "*.example.com", "http://[::1]:9/": "[::1]:9", "0x.org": "0x.org", strings.ToLower(payee): payee,
		"*": "", "*example.com": "", "a.*.com": "", ".example.com": "", "a.com,b.com": "", "a.com b.com": "", "me@example.com": "", "0x1234": "",
		strings.Repeat("ab", 32): "",
	} {
		if got, err := ParseAllowed(typed); (err == nil) != (want != "") || (err == nil && got != want) {
			t.Errorf("ParseAllowed(%q) = %q, %v", typed, got, err)
		}
	}
}

func TestAllows(t *testing.T) {
	t.Parallel()
	list := AllowList{"api.example.com", "*.example.org", "example.net:8443", "localhost:80", payee}
	listed, _ := chain.ParseAddress(payee)
	for target, want := range map[string]bool{
		"https://API.example.com./x": true, "https://api.example.com:9/": true, "https://a.b.example.org": true,
		"https://example.net:8443": true, "http://localhost/": true,
		"https://example.com": false, "https://example.org": false, "https://badexample.org": false, "https://example.net": false,
		"https://api.example.com.evil.test": false, "https://api.example.com@evil.test": false, "https://apİ.example.com": false,
	} {
		u, err := url.Parse(target)
		if err != nil {
			t.Fatal(err)
		}
		if got := list.Allows(u, chain.Address{1}); got != want {
			t.Errorf("%s: got %v", target, got)
		}
		if !list.Allows(u, listed) || !(AllowList{}).Allows(u, chain.Address{1}) {
			t.Errorf("%s: a listed payee, or an empty list, must allow it", target)
		}
	}
}

func TestEditingAnAllowList(t *testing.T) {
	t.Parallel()
	list, err := AllowList{"a.test"}.With("https://A.test/x", "*.b.test", "x.b.test")
	if err != nil || !slices.Equal(list, AllowList{"a.test", "*.b.test", "x.b.test"}) {
		t.Fatalf("got %v, %v", list, err)
	}
	if got, err := list.Without("*.b.test", "X.b.test"); err != nil || !slices.Equal(got, list[:1]) {
		t.Errorf("got %v, %v", got, err)
	}
	for what, struck := range map[string][]string{"absent": {"c.test"}, "still covered": {"x.b.test"}, "all": list} {
		_, err := list.Without(struck...)
		wantCode(t, what, err, fault.InvalidInput)
	}
	var many []string
	for i := range maxAllowed {
		many = append(many, fmt.Sprintf("h%d.test", i))
	}
	_, err = AllowList(many).With("one-more.test")
	wantCode(t, "too many", err, fault.InvalidInput)
}

func TestLoosens(t *testing.T) {
	t.Parallel()
	old := DefaultPolicy()
	old.ApproveAbove, old.Allow, old.Paused = new(5*chain.Cent), AllowList{"*.a.test", "b.test"}, true
	for name, c := range map[string]struct {
		edit    func(*Policy)
		loosens bool
	}{
		"nothing": {func(*Policy) {}, false},
		"lower limits": {func(p *Policy) {
			p.PerCall, p.PerDay, p.Ceiling, p.ApproveAbove = 0, 0, new(chain.Cent), new(chain.Cent)
		}, false},
		"a narrower list":  {func(p *Policy) { p.Allow = AllowList{"x.a.test", "*.y.a.test"} }, false},
		"per call":         {func(p *Policy) { p.PerCall++ }, true},
		"per day":          {func(p *Policy) { p.PerCall, p.PerDay = 0, p.PerDay+1 }, true},
		"no ceiling":       {func(p *Policy) { p.Ceiling = nil }, true},
		"higher threshold": {func(p *Policy) { p.ApproveAbove = new(6 * chain.Cent) }, true},
		"no threshold":     {func(p *Policy) { p.ApproveAbove = nil }, true},
		"no list":          {func(p *Policy) { p.Allow = nil }, true},
		"a wider domain":   {func(p *Policy) { p.Allow = AllowList{"*.b.test"} }, true},
		"a payee":          {func(p *Policy) { p.Allow = AllowList{payee} }, true},
		"resume":           {func(p *Policy) { p.Paused = false }, true},
	} {
		p := old
		if c.edit(&p); p.Loosens(old) != c.loosens {
			t.Errorf("%s: loosens is %v", name, !c.loosens)
		}
	}
}

func TestInheritGivesNoMoreThanTheMakerOrTheDefault(t *testing.T) {
	t.Parallel()
	maker := Policy{PerCall: chain.Cent, PerDay: 50 * chain.Dollar, ApproveAbove: new(chain.Amount(1)), Allow: AllowList{"a.test"}, Paused: true}
	child := maker.Inherit()
	if child.Loosens(maker) || child.Loosens(DefaultPolicy()) || child.PerCall != chain.Cent || child.PerDay != chain.Dollar {
		t.Errorf("got %+v", child)
	}
}

func TestTheCeilingIsNeverBelowTheDayCap(t *testing.T) {
	t.Parallel()
	p := DefaultPolicy()
	for perDay, want := range map[chain.Amount]chain.Amount{chain.Dollar: 5 * chain.Dollar, 9 * chain.Dollar: 9 * chain.Dollar} {
		p.PerDay = perDay
		if got, set := p.Keeps(); !set || got != want {
			t.Errorf("with %s a day it keeps %s", perDay, got)
		}
	}
}
