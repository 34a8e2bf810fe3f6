package e2e

import (
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/sandbox/hosted"
)

// nextCode waits for a link that awaits an answer, other than the one with the code old.
func (w *world) nextCode(address common.Address, old string) (code string) {
	w.t.Helper()
	eventually(w.t, "a link is asked for", func() bool { code = w.Hosted.PendingCode(address); return code != "" && code != old })
	return code
}

// startLogin returns `vapi login` for main once it has a code.
func (w *world) startLogin(flags ...string) (_ *process, code string) {
	w.t.Helper()
	old := w.Hosted.PendingCode(w.home.Address)
	login := w.start(append([]string{"login", "--json"}, flags...)...)
	return login, w.nextCode(w.home.Address, old)
}

func (w *world) login(approval hosted.Approval, flags ...string) *result {
	w.t.Helper()
	login, code := w.startLogin(flags...)
	must(w.t, w.Hosted.Approve(code, approval))
	return login.wait().ok()
}

func TestLinkThroughTheApprovalPage(t *testing.T) {
	w := newWorld(t).with("VAPI_DEVICE=Ada's Laptop")
	login, code := w.startLogin("--label", " My_Scout! ", "--publish")
	page := func(res *http.Response, err error) string {
		must(t, err)
		defer res.Body.Close()
		text, err := io.ReadAll(res.Body)
		must(t, err)
		return string(text)
	}
	if text := page(http.Get(w.RegistryURL + "/link?code=" + code)); !strings.Contains(text, "my-scout") || !strings.Contains(text, "ada-s-laptop") { //nolint:bodyclose,noctx // page closes it
		t.Fatal(text)
	}
	page(http.PostForm(w.RegistryURL+"/link", url.Values{"code": {code}, "decision": {"approve"}})) //nolint:bodyclose,noctx // page closes it
	login.wait().ok().says(w.RegistryURL+"/link?code="+code).has("agentWallet", w.home.Address.Hex()).has("owner", hosted.Owner.Hex()).
		has("scopes", `["mcp:call","router.use","call.publish"]`).has("ownerConfirmed", "false")

	// The link stays with the service that made it.
	elsewhere, err := w.Listen(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request went to the new registry") }))
	must(t, err)
	w.with("VAPI_REGISTRY_URL="+elsewhere).json("whoami").ok().has("status", "active").has("label", "my-scout")

	token := regexp.MustCompile(`(at|rt|dc)_[A-Z2-7]{26}`)
	must(t, filepath.WalkDir(w.home.Dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); token.Match(data) {
			t.Errorf("%s holds a token in the clear", path)
		}
		return err
	}))
}

func TestLinkThatCannotStart(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		route      string
		answer     hosted.Fault
		code, says string
	}{
		{hosted.Authorize, hosted.Fault{Status: 400, Code: "invalid_request"}, "link_failed", "invalid_request"},
		{hosted.Authorize, hosted.Fault{Status: 400, Code: "invalid_scope"}, "link_failed", "invalid_scope"},
		{hosted.Authorize, hosted.Fault{Status: 401, Code: "invalid_agent_signature"}, "link_failed", "invalid_agent_signature"},
		{hosted.Authorize, hosted.Fault{Status: 503, Code: "temporarily_unavailable"}, "service_unavailable", "Try again later"},
		{hosted.Authorize, hosted.Fault{Status: 403, Code: "account_not_ready"}, "account_not_ready", "console"},
		{hosted.Authorize, hosted.Fault{}, "service_unavailable", "did not answer"},
		{hosted.Authorize, hosted.Fault{Status: 200, Body: `{"device_code":"dc_7f3a","user_code":"U","verification_uri":"file:///notes.txt"}`}, "service_error", "registryUrl"},
		{hosted.Nonce, hosted.Fault{Status: 200, Body: `{"nonce":"12345678\nResources:"}`}, "link_failed", "not signed"},
		{hosted.Nonce, hosted.Fault{Status: 200, Body: `<html>`}, "service_error", "registryUrl"},
		{hosted.Nonce, hosted.Fault{Status: 429, Body: "slow \x1b[2Jdown"}, "service_unavailable", "429"},
	} {
		w.Hosted.Inject(c.route, c.answer)
		if r := w.json("login").fails(c.code, 1).says(c.says); r.get("next") == "" || strings.Contains(r.get("error"), "\x1b") {
			r.fatalf("want a next command and plain text")
		}
	}
	w.json("whoami").ok().has("linked", "false").has("pending", "")
}

func TestLinkThatIsNotGranted(t *testing.T) {
	w := newWorld(t)
	login, code := w.startLogin()
	must(t, w.Hosted.Deny(code))
	login.wait().fails("link_denied", 1).has("next", "vapi login --account main")
	w.json("whoami").ok().has("linked", "false").has("lastError", "The owner refused the link.")

	login, code = w.startLogin()
	must(t, w.Hosted.ExpireCode(code))
	login.wait().fails("link_expired", 1)

	for _, answer := range []hosted.Fault{
		{Status: 400, Code: "invalid_request"}, {Status: 401, Code: "invalid_client"}, {Status: 400, Code: "invalid_grant"},
		{Status: 200, Body: `{"access_token":"a","refresh_token":"r"}`},
	} {
		polls := w.Hosted.Requests(hosted.Token)
		w.Hosted.Inject(hosted.Token, answer)
		w.json("login").fails("link_failed", 1).says(answer.Code)
		equal(t, "polls", w.Hosted.Requests(hosted.Token)-polls, 1)
	}

	// A code that nobody answered ends by the wallet's own clock too.
	w.Hosted.Inject(hosted.Authorize, hosted.Fault{Status: 200,
		Body: `{"device_code":"dc_7f3a","user_code":"U","verification_uri":"` + w.RegistryURL + `/link","expires_in":0.001,"interval":0.01}`})
	w.Hosted.Inject(hosted.Token, hosted.Fault{Status: 400, Code: "authorization_pending"})
	w.json("login").fails("link_expired", 1)

	// A refused login leaves the earlier link as it was.
	w.link("main")
	login, code = w.startLogin()
	must(t, w.Hosted.Deny(code))
	login.wait().fails("link_denied", 1)
	w.json("whoami").ok().has("status", "active").has("ownerConfirmed", "true")
}

func TestLinkRidesOutTrouble(t *testing.T) {
	w := newWorld(t)
	w.Hosted.Inject(hosted.Token, hosted.Fault{Status: 400, Code: "authorization_pending"}, hosted.Fault{Status: 503, Code: "temporarily_unavailable"},
		hosted.Fault{}, hosted.Fault{Status: 502, Body: "bad gateway"}, hosted.Fault{Status: 400, Code: "slow_down"})
	w.login(hosted.Approval{}).has("linked", "true")
	equal(t, "polls", w.Hosted.Requests(hosted.Token), 6)
}

func TestLinkIsFinishedByTheNextProcess(t *testing.T) {
	w := newWorld(t)
	login, code := w.with("VAPI_CRASH_AT=link-after-tokens").startLogin()
	must(t, w.Hosted.Approve(code, hosted.Approval{}))
	if login.wait().exit == 0 {
		t.Fatal("it was not killed")
	}
	w.json("whoami").ok().has("status", "active")
}

func TestLinkKeptByEightProcessesRefreshing(t *testing.T) {
	w := newWorld(t)
	w.link("main")
	// First the service refuses the token, then the wallet sees that it is about to expire.
	for _, offset := range []string{"0s", "59m30s"} {
		if offset == "0s" {
			w.Hosted.ExpireTokens(w.home.Address)
		}
		before := w.Hosted.Requests(hosted.Token)
		var running []*process
		for range 8 {
			running = append(running, w.with("VAPI_CLOCK_OFFSET="+offset).start("whoami", "--json"))
		}
		for _, p := range running {
			p.wait().ok().has("status", "active")
		}
		equal(t, "refreshes", w.Hosted.Requests(hosted.Token)-before, 1)
	}
}

func TestLinkIsGoneOnlyWhenTheServiceSaysSo(t *testing.T) {
	w := newWorld(t)
	w.link("main")
	for _, answer := range []hosted.Fault{{Status: 503, Code: "temporarily_unavailable"}, {Status: 400, Code: "invalid_client"}, {Status: 200, Body: "{}"}, {}} {
		w.Hosted.ExpireTokens(w.home.Address)
		w.Hosted.Inject(hosted.Token, answer)
		w.json("whoami").ok().has("status", "unknown").has("ownerConfirmed", "true")
		w.json("whoami").ok().has("status", "active")
	}
	w.Hosted.Inject(hosted.Self, hosted.Fault{Status: 403, Code: "account_not_ready"})
	w.json("whoami").ok().has("status", "unknown").says("has not finished setting up")
	w.with("VAPI_VAULT_PASSWORD=").json("whoami").ok().has("status", "unknown").has("next", "vapi vault unlock")
	w.Hosted.Edit(w.home.Address, func(a *hosted.Agent) { a.Paused = true })
	w.json("whoami").ok().has("status", "paused")

	w.Hosted.Inject(hosted.Self, hosted.Fault{Status: 401}, hosted.Fault{Status: 401})
	w.json("whoami").ok().has("status", "revoked")

	w.link("main")
	w.Hosted.Revoke(w.home.Address)
	w.json("whoami").ok().has("status", "revoked").has("ownerConfirmed", "false").has("next", "vapi login --account main")
	w.json("logout").ok().has("unlinked", "true")
}

func TestLinkLogout(t *testing.T) {
	w := newWorld(t)
	revoked := func() bool { agent, _ := w.Hosted.Agent(w.home.Address); return agent.Revoked }
	w.link("main")
	w.Hosted.Inject(hosted.Unlink, hosted.Fault{Status: 503}, hosted.Fault{Status: 403, Code: "forbidden"})
	w.json("logout").fails("service_unavailable", 1).has("next", "vapi logout --force --account main")
	w.json("logout").fails("service_error", 1).says("kept")
	w.json("logout").ok().has("unlinked", "true")
	equal(t, "revoked at the service", revoked(), true)
	w.json("logout").ok()

	w.link("main")
	w.Hosted.Inject(hosted.Unlink, hosted.Fault{Status: 200, Body: `{"routerCleanup":"incomplete"}`})
	w.vapi("logout").ok().says("may still work")

	w.link("main")
	w.Hosted.Inject(hosted.Unlink, hosted.Fault{})
	w.vapi("logout", "--force").ok().says("was not told")
	w.json("whoami").ok().has("linked", "false")
	stored, err := os.ReadFile(filepath.Join(w.home.Dir, "credentials.json"))
	must(t, err)
	equal(t, "a secret is left", strings.Contains(string(stored), "link"), false)
}

func TestLinkConfirmationFollowsTheOwner(t *testing.T) {
	w := newWorld(t)
	w.link("main")
	w.with("CLAUDECODE=1").json("login").fails("person_required", 1)
	w.login(hosted.Approval{}).has("ownerConfirmed", "true")
	w.login(hosted.Approval{Owner: stranger}).has("ownerConfirmed", "false")
	w.login(hosted.Approval{}).has("ownerConfirmed", "false")

	w.json("owner", "confirm", hosted.Owner.Hex()).ok().has("ownerConfirmed", "true")
	w.Hosted.Edit(w.home.Address, func(a *hosted.Agent) { a.Owner = stranger })
	w.json("owner").ok().has("owner", stranger.Hex()).has("ownerConfirmed", "false")
}

func TestLinkAsksAPersonAtLogin(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a pseudo-terminal")
	}
	w := newWorld(t)
	for _, c := range [][2]string{{"n", "false"}, {"y", "true"}} {
		screens := make(chan string)
		login := w.command("login", "--no-browser")
		go func() { screen, _, _ := converse(login, []string{"yours? [y/N]", c[0]}); screens <- screen }()
		must(t, w.Hosted.Approve(w.nextCode(w.home.Address, ""), hosted.Approval{}))
		screen := <-screens
		if asked, _, _ := strings.Cut(screen, "yours?"); !strings.Contains(asked, hosted.Owner.Hex()) || login.ProcessState.ExitCode() != 0 {
			t.Fatal(screen)
		}
		t.Log(screen)
		w.json("whoami").ok().has("ownerConfirmed", c[1])
	}
}

func TestLinkOnATrustedDeviceNeedsAConfirmedOwner(t *testing.T) {
	w := newWorld(t)
	w.login(hosted.Approval{Trust: true})
	second := common.HexToAddress(w.json("accounts", "add", "second").ok().get("address"))
	login := w.start("login", "--account", "second", "--json")
	must(t, w.Hosted.Deny(w.nextCode(second, "")))
	login.wait().fails("link_denied", 1)

	w.vapi("owner", "confirm", hosted.Owner.Hex()).ok()
	w.json("login", "--account", "second").ok().has("autoApproved", "true").has("owner", hosted.Owner.Hex()).has("ownerConfirmed", "false")
}

func TestLinkSetupFillsInWhatIsMissing(t *testing.T) {
	w := newWorld(t)
	w.home.Dir = t.TempDir()
	must(t, w.WriteConfig(w.home.Dir))
	w.Hosted.Inject(hosted.Nonce, hosted.Fault{Status: 503})
	w.vapi("setup").exits(1).says("Created the wallet", "service_unavailable")
	address := common.HexToAddress(w.json("whoami").ok().get("address"))

	for range 2 {
		setup := w.start("setup", "--no-cloud-backup", "--json")
		must(t, w.Hosted.Approve(w.nextCode(address, ""), hosted.Approval{}))
		setup.wait().ok().has("vault", "existing").has("account", "main").has("linked", "true").has("steps", `["link"]`)
		w.Hosted.Revoke(address)
	}
	w.link("main")
	w.json("setup").ok().has("steps", "[]").has("status", "active")
}
