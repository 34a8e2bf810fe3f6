package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
)

// mcpTours between them call every tool, each on a new wallet with $2. A file
// with the tests of further tools adds its own:
//
//	var _ = mcpTour("swarm", func(s *mcpSession) { ... })
var mcpTours = map[string]func(*mcpSession){}

func mcpTour(name string, tour func(*mcpSession)) bool {
	mcpTours[name] = tour
	return true
}

func TestMCPEveryToolOnEveryRevision(t *testing.T) {
	t.Parallel()
	for _, revision := range sdk.SupportedProtocolVersions() {
		t.Run(revision, func(t *testing.T) {
			w, called := newWorld(t), map[string]bool{}
			for name, tour := range mcpTours {
				t.Log("tour:", name)
				s := w.newWallet(200 * cent).mcpAs(mcpClient{revision: revision})
				equal(t, "revision", s.client.InitializeResult().ProtocolVersion, revision)
				tour(s)
				s.keptItsSecrets()
				for _, tool := range s.names() {
					called[tool] = called[tool] || s.called[tool]
				}
			}
			for tool, succeeded := range called {
				if !succeeded {
					t.Errorf("no mcpTour calls %s", tool)
				}
			}
		})
	}
}

// keptItsSecrets ends the session, and looks through all that it said.
func (s *mcpSession) keptItsSecrets(more ...string) {
	s.t.Helper()
	said := strings.ToLower(s.end().ok().stderr + s.heard.String())
	opened, err := secrets.Open(s.home.Dir, password)
	must(s.t, err)
	more = append(more, password, strings.Join(opened.Phrase().Words()[:4], " "))
	for _, account := range s.storedAccounts() {
		key, err := opened.PrivateKey(wallet.KeyOf(account))
		must(s.t, err)
		more = append(more, key.Reveal()[2:])
	}
	for _, stock := range s.Stock {
		for _, payment := range stock.Payments() {
			more = append(more, payment.Header, payment.Signature.String()[2:66])
		}
	}
	for _, secret := range more {
		if before, _, found := strings.Cut(said, strings.ToLower(secret)); found {
			s.t.Errorf("the server revealed %q after %q", secret, before[max(len(before)-200, 0):])
		}
	}
}

// list puts a seller in a catalog file of the wallet's, and returns its id.
func (s *mcpSession) list(name string, sold *seller.Seller) string {
	catalog, err := json.Marshal([]arguments{{"id": name, "name": name, "url": sold.URL, "method": "GET", "payTo": sold.PayTo}})
	must(s.t, err)
	path := filepath.Join(s.t.TempDir(), "catalog.json")
	must(s.t, os.WriteFile(path, catalog, 0o600))
	s.json("config", "set", "catalogFiles", path).ok()
	return s.call("call.search", arguments{"query": name}).ok().has("items.length", "1").get("items.0.ref")
}

var _ = mcpTour("paying", func(s *mcpSession) {
	id := s.list("almanac", s.Seller("/weather"))
	s.call("call.inspect", arguments{"id": id}).ok().has("quote.amountAtomic", "10000")
	equal(s.t, "spent on looking", s.spent(), 0)
	receipt := s.call("call.pay", arguments{"id": id, "maxPriceUsd": 0.01}).ok().has("body.city", "Lisbon").get("receipt")
	for _, body := range []any{arguments{"a": 1}, `{"a":1}`} {
		s.call("call.pay", arguments{"url": s.Seller("/note").URL, "body": body}).ok().has("body.kept", `{"a":1}`).has("repeated", "")
	}
	s.call("call.pay", arguments{"url": s.Seller("/mirror").URL}).ok()
	equal(s.t, "spent", s.spent(), 8*cent)

	s.call("receipts.get", arguments{"id": receipt}).ok().has("state", "settled")
	s.call("receipts.list", nil).ok().has("receipts.length", "4").has("receipts.0.id", receipt).has("receipts.0.delivered", "true")
	s.call("receipts.stats", arguments{"range": "7d"}).ok().has("totals.calls", "4")
	s.call("wallet.balance", nil).ok().has("balances.0.usdcAtomic", "1920000")
	s.call("support.report", arguments{"message": "It rains."}).ok().has("report.receiptIds.length", "4")
})

var _ = mcpTour("accounts", func(s *mcpSession) {
	s.call("vapi.status", nil).ok().has("accounts.0.usdc", "2.00")
	s.call("wallet.address", nil).ok().has("address", s.home.Address.Hex())
	s.call("wallet.accounts", nil).ok().has("accounts.0.usdcBalance.atomic", "2000000")
	s.call("wallet.fund", arguments{"amountUsd": 5}).ok().says(s.home.Address.Hex())

	made := s.call("accounts.add", arguments{"name": "scout", "link": false, "caps": arguments{"perDayUsd": 0.05}}).ok().
		has("created", "true").has("caps.perCallUsd", "0.05").has("next", "").has("link", "")
	s.call("accounts.add", arguments{"name": "scout", "link": false}).ok().has("created", "false").has("caps.perDayUsd", "0.05")
	s.call("accounts.caps", arguments{"name": "scout", "perCallUsd": 0.02}).ok().has("caps.perCallUsd", "0.02")
	s.call("vapi.accounts", nil).ok().has("accounts.1.caps.perCallUsd", "0.02")

	s.call("wallet.use", arguments{"name": "scout"}).ok().has("previous", "main")
	s.call("wallet.address", nil).ok().has("address", made.get("address"))
	s.call("wallet.list", nil).ok().has("wallet", "scout").has("default", "main").has("wallets.1.spendCaps.perDayAtomic", "50000")
})

func TestMCPANewAccountBeginsALink(t *testing.T) {
	s := newWorld(t).mcp()
	linking := s.call("accounts.add", arguments{"name": "envoy"}).ok().has("linkError", "").has("linked", "false")
	linking.has("link.userCode", s.Hosted.PendingCode(common.HexToAddress(linking.get("address")))).says(s.RegistryURL + "/link")
}
