package e2e

import (
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
)

// holdsLink reads the database itself, since any command might finish the link.
func (w *world) holdsLink(account common.Address) bool {
	linked, err := store.Read(store.Open(w.home.Dir), func(tx *store.Tx) (bool, error) {
		_, linked := link.Get(tx, chain.Address(account))
		return linked, nil
	})
	must(w.t, err)
	return linked
}

func TestLinkIsCollectedWithNoServerAndNobodyLooking(t *testing.T) {
	w := newWorld(t)
	s := w.mcp()
	added := s.call("accounts.add", arguments{"name": "scout"}).ok()
	s.end().ok()
	must(t, w.Hosted.Approve(added.get("link.userCode"), hosted.Approval{}))
	eventually(t, "the link is stored", func() bool { return w.holdsLink(common.HexToAddress(added.get("address"))) })
}

func TestServerLetsTheApprovingPollLand(t *testing.T) {
	w := newWorld(t)
	s := w.mcp()
	code, release := s.call("auth.link", nil).ok().get("userCode"), make(chan struct{})
	waiting := make(chan struct{})
	w.Hosted.Inject(hosted.Token, hosted.Fault{Hold: waiting, Status: 400, Code: "authorization_pending"}, hosted.Fault{Slow: release})
	must(t, w.Hosted.Approve(code, hosted.Approval{}))
	close(waiting)
	eventually(t, "the tokens are given out", func() bool { _, given := w.Hosted.Agent(w.home.Address); return given })
	time.AfterFunc(200*time.Millisecond, func() { close(release) })
	s.end().ok()
	equal(t, "linked", w.holdsLink(w.home.Address), true)
}

func TestRestartedServerTakesUpALinkAtItsFirstCall(t *testing.T) {
	w := newWorld(t)
	api, err := wallet.Open(wallet.Options{Home: w.home.Dir, Prompt: func() (string, error) { return password, nil }})
	must(t, err)
	account, err := api.Account("")
	must(t, err)
	grant, err := api.BeginLink(t.Context(), account, wallet.LinkOptions{})
	must(t, err)
	api.Close(t.Context())
	must(t, w.Hosted.Approve(grant.UserCode, hosted.Approval{}))

	s := w.mcp()
	time.Sleep(3 * hosted.PollInterval)
	equal(t, "polls before a call", w.Hosted.Requests(hosted.Token), 0)
	s.call("receipts.list", nil).ok()
	eventually(t, "the link is stored", func() bool { return w.holdsLink(w.home.Address) })
}

func TestRemovingAnAccountRevokesItsLink(t *testing.T) {
	w := newWorld(t)
	scout := common.HexToAddress(w.json("accounts", "add", "scout").ok().get("address"))
	w.link("scout")
	w.Hosted.Inject(hosted.Unlink, hosted.Fault{Status: 503})
	w.json("accounts", "remove", "scout", "--force").fails("service_unavailable", 1).says("scout was not removed")
	w.json("accounts", "remove", "scout", "--force").ok()
	agent, stands := w.Hosted.Agent(scout)
	equal(t, "linked at the service", stands && !agent.Revoked, false)
	equal(t, "linked here", w.holdsLink(scout), false)
}

func TestSetupRestoresAccountsFromAPhrase(t *testing.T) {
	w := newWorld(t)
	phrase := secrets.NewPhrase()
	addresses, err := phrase.Derive(0)
	must(t, err)
	w.home = &sandbox.Home{Dir: t.TempDir(), Password: password, Program: program, Address: common.Address(addresses[0])}
	must(t, w.WriteConfig(w.home.Dir))
	setup := w.feeding(phrase.Reveal()).start("setup", "--accounts", "2", "--json")
	eventually(t, "a code waits", func() bool { return w.Hosted.PendingCode(w.home.Address) != "" })
	must(t, w.Hosted.Approve(w.Hosted.PendingCode(w.home.Address), hosted.Approval{}))
	setup.wait().ok().has("vault", "restored").has("linked", "true")
	w.json("accounts").has("length", "2")
}
