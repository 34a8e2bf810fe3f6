package e2e

import (
	"testing"

	"github.com/vapi/vapi/internal/sandbox/hosted"
)

func TestLinkInStatus(t *testing.T) {
	w := newWorld(t)
	w.json().ok().has("accounts.0.link", "not_linked").has("owner", "")
	code := w.mcp().call("auth.link", nil).ok().get("userCode")
	w.vapi("status").ok().says(code)

	w.linkUnconfirmed("main", stranger)
	w.json().ok().has("owner.address", stranger.Hex()).has("owner.confirmed", "false").has("next.0", "vapi owner confirm --account main")
	t.Log(w.vapi("status").ok().says("unconfirmed owner " + stranger.Hex()).stdout)

	// What cannot be asked in time is unknown, and starts no refresh that an exit could cut short.
	w.link("main")
	w.with("VAPI_VAULT_PASSWORD=").json().ok().has("accounts.0.link", "unknown").has("accounts.0.ownerConfirmed", "true")
	refreshes := w.Hosted.Requests(hosted.Token)
	w.Hosted.Inject(hosted.Self, hosted.Fault{Hold: make(chan struct{})})
	w.with("VAPI_CLOCK_OFFSET=2h").json().ok().has("accounts.0.link", "unknown")
	equal(t, "refreshes", w.Hosted.Requests(hosted.Token), refreshes)

	w.Hosted.ExpireTokens(w.home.Address)
	w.json().ok().has("accounts.0.link", "active").has("next.0", "vapi pay <url>")
	w.Hosted.Revoke(w.home.Address)
	w.json().ok().has("accounts.0.link", "revoked").has("owner", "").has("next.0", "vapi login --account main")
}

func TestLinkListsAccountsOnAllDevices(t *testing.T) {
	w := newWorld(t)
	w.json("accounts", "--all").ok().has("accounts.length", "1").has("siblings", "[]").has("siblingsError", "")
	w.link("main")
	other := w.newWallet(0).with("VAPI_DEVICE=build box")
	other.login(hosted.Approval{}, "--label", "builder")
	w.json("accounts", "--all").ok().has("siblings.1.name", "builder").has("siblings.1.device", "build-box").has("siblings.1.onThisDevice", "false")
	t.Log(w.vapi("accounts", "list", "--all").ok().says(other.home.Address.Hex(), "build-box").stdout)

	w.Hosted.Inject(hosted.Siblings, hosted.Fault{Status: 404})
	w.json("accounts", "--all").ok().has("accounts.0.link", "active").has("siblings", "[]").says("siblingsError")
}
