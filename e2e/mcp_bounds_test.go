package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/mcp"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// tryEverywhere gives value to each argument of this type of each tool in turn,
// so that a tool added later is tried too. What else is required is filled in,
// with filler for any text.
func (s *mcpSession) tryEverywhere(kind string, value any, filler string) {
	s.t.Helper()
	for _, name := range s.names() {
		input := schemaOf(s.tools[name].InputSchema)
		s.call(name, fill(input, filler).(arguments))
		for _, in := range variants(input, kind, value, filler) {
			s.call(name, in)
		}
	}
}

func variants(object *jsonschema.Schema, kind string, value any, filler string) (all []arguments) {
	for name, property := range object.Properties {
		var values []any
		if property.Type == kind && property.Enum == nil {
			values = append(values, value)
		}
		for _, nested := range variants(property, kind, value, filler) {
			values = append(values, nested)
		}
		for _, v := range values {
			in := fill(object, filler).(arguments)
			in[name] = v
			all = append(all, in)
		}
	}
	return all
}

func fill(schema *jsonschema.Schema, text string) any {
	switch {
	case schema.Enum != nil:
		return schema.Enum[0]
	case schema.Type == "string":
		return text
	case schema.Type == "array":
		return []any{fill(schema.Items, text)}
	case schema.Type == "boolean":
		return false
	case schema.Type != "object":
		return 1
	}
	object := arguments{}
	for _, name := range schema.Required {
		object[name] = fill(schema.Properties[name], text)
	}
	return object
}

// offline makes sure that whatever the tools are made to do stays on loopback.
func (w *world) offline() *world {
	w.json("config", "set", "routerUrl", w.RegistryURL).ok()
	return w
}

func (w *world) storedAccounts() []accounts.Account {
	all, err := store.Read(store.Open(w.home.Dir), func(tx *store.Tx) ([]accounts.Account, error) { return accounts.All(tx), nil })
	must(w.t, err)
	return all
}

func TestMCPNoToolRaisesALimit(t *testing.T) {
	w := newWorld(t).offline()
	w.json("accounts", "caps", "main", "--per-call", "0.02", "--per-day", "0.05", "--approve-above", "0.01").ok()
	before, s := w.storedAccounts()[0].Policy, w.mcp()

	s.call("accounts.caps", arguments{"name": "main", "perCallUsd": 9}).fails("person_required", 1).
		has("next", "vapi accounts caps main --per-call 9.00 --per-day 9.00")
	s.call("accounts.caps", arguments{"name": "main", "perCallUsd": 0.01, "ceilingUsd": "off"}).fails("person_required", 1)
	s.call("accounts.add", arguments{"name": "rich", "caps": arguments{"perDayUsd": 9}}).ok().
		has("caps.perDayUsd", "0.05").has("next", "vapi accounts caps rich --per-day 9.00")
	s.call("call.pay", arguments{"url": w.Seller("/dear").URL, "maxPriceUsd": 9}).fails("per_call_cap_exceeded", 1)
	for _, filler := range []string{"main", "rich", "fresh"} {
		s.tryEverywhere("number", 9, filler)
		s.tryEverywhere("boolean", true, filler)
	}
	s.keptItsSecrets()
	for _, account := range w.storedAccounts() {
		most := before
		switch {
		case account.IsTreasury(): // which pays no seller, and so has defaults of its own
			most.PerCall, most.PerDay, most.Ceiling = 500*cent, 2000*cent, nil
		case strings.Contains(account.Name, "-lead-"): // which is made to keep more, and spends no more
			most.Ceiling = new(1000 * cent)
		}
		if account.Loosens(most) {
			t.Errorf("%s has the policy %+v", account.Name, account.Policy)
		}
	}
	equal(t, "spent", w.spent(), 0)
}

func TestMCPNoToolLeavesItsConfinement(t *testing.T) {
	w := newWorld(t).offline()
	w.json("accounts", "add", "agent").ok()
	private := w.Sell(&seller.Seller{Price: cent, Handler: seller.JSON(http.StatusOK, "main's own data")})
	receipt := w.json("pay", private.URL, "--request-id", "mine").ok().get("receipt")
	before := w.storedAccounts()[0].Policy

	s := w.with("VAPI_WALLET=main").mcp("--account", "agent")
	s.call("wallet.address", nil).ok().has("wallet", "agent")
	s.call("call.pay", arguments{"url": private.URL, "wallet": "main"}).fails("account_confined", 1).says("--account")
	s.call("wallet.use", arguments{"name": "main"}).fails("account_confined", 1)
	for _, id := range []string{receipt, "mine"} {
		s.call("receipts.get", arguments{"id": id}).fails("receipt_not_found", 1)
		s.call("receipts.get", arguments{"id": id, "offset": 1}).fails("receipt_not_found", 1)
	}
	s.call("accounts.add", arguments{"name": "child"}).ok()
	s.tryEverywhere("string", "main", "agent")
	s.tryEverywhere("number", 0, "main")
	s.tryEverywhere("boolean", true, "child")
	s.keptItsSecrets(w.home.Address.Hex(), receipt, "main's own data", private.URL)
	equal(t, "spent", w.spent(), cent)
	equal(t, "main's limits were tightened", before.Loosens(w.storedAccounts()[0].Policy), false)

	restarted := w.mcp("--account", "agent").call("vapi.accounts", nil).ok()
	restarted.has("accounts.0.name", "agent").has("accounts.1.name", "child")
}

func TestMCPNoToolReachesAPrivateAddress(t *testing.T) {
	w := newWorld(t).offline()
	var requests atomic.Int64
	inside, err := w.Listen(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	must(t, err)
	s := w.mcp()
	listed := s.list("intranet", &seller.Seller{URL: inside, PayTo: w.home.Address})
	w.json("config", "set", "allowPrivateNetwork", "false").ok()

	s.call("call.pay", arguments{"url": inside}).fails("private_address", 1)
	s.call("call.pay", arguments{"id": listed}).fails("private_address", 1)
	for _, target := range []string{inside, strings.Replace(inside, "127.0.0.1", "localhost", 1), listed} {
		s.tryEverywhere("string", target, "main")
	}
	equal(t, "requests", requests.Load(), 0)
}

func TestMCPNoToolReturnsASecretFromTheSettings(t *testing.T) {
	w := newWorld(t)
	const key = "key-in-a-url"
	broken, err := w.Listen(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	must(t, err)
	withPassword := strings.Replace(broken, "//", "//user:"+key+"@", 1)
	w.json("config", "set", "registryUrl", withPassword).fails("invalid_setting", 2)
	w.json("config", "set", "registryUrl", broken).ok()
	for _, setting := range []string{"discoveryUrl", "marketplaceDiscoveryUrl", "routerUrl", "facilitatorUrl", "bazaarUrls"} {
		w.json("config", "set", setting, withPassword).ok()
	}
	for _, network := range []string{"sandbox", "base"} { // only Base has a funding page
		w.json("config", "set", "networks."+network+".rpcUrl", withPassword+"/"+key+"?key="+key).ok()
		w.json("config", "set", "networks."+network+".enabled", "true").ok()
	}
	s := w.mcp()
	s.tryEverywhere("boolean", true, "main")
	s.keptItsSecrets(key)
}

func TestMCPRefusalsAreAudited(t *testing.T) {
	w := newWorld(t).offline()
	w.json("accounts", "add", "agent").ok()
	s := w.mcp("--account", "agent")
	s.call("accounts.caps", arguments{"name": "agent", "perDayUsd": 9}).fails("person_required", 1)
	s.call("wallet.balance", arguments{"wallet": "main"}).fails("account_confined", 1)
	s.call("call.pay", nil).fails("invalid_request", 2)

	w.json("audit", "--event", "tool.refused", "--account", "agent").ok().has("events.length", "2").
		has("events.0.code", "person_required").has("events.1.code", "account_confined").says("wallet.balance: ")
}

func TestMCPATokensRefusalsAreAudited(t *testing.T) {
	w := newWorld(t).offline()
	holder := w.inProcess().As(wallet.Caller{Confine: "main", Origin: receipts.Origin{Token: "laptop"}})
	endpoint, err := w.Listen(mcp.New(holder, mcp.Options{ReadOnly: true}))
	must(t, err)
	s := w.mcpOverHTTP(endpoint)
	s.call("call.pay", arguments{"url": w.Seller("/weather").URL}).fails("insufficient_scope", 1)
	s.call("wallet.address", arguments{"wallet": "other"}).fails("insufficient_scope", 1)
	w.json("audit", "--event", "tool.refused").ok().has("events.length", "2").has("events.0.code", "insufficient_scope").says("laptop")
}
