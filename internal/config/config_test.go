package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/vapi/vapi/internal/fault"
)

type environment map[string]string

func (e environment) get(name string) string { return e[name] }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func homeWith(t *testing.T, text string) string {
	t.Helper()
	home := t.TempDir()
	must(t, os.WriteFile(Path(home), []byte(text), 0o600))
	return home
}

func mustLoad(t *testing.T, home string, env environment) *Config {
	t.Helper()
	c, err := load(home, env.get)
	must(t, err)
	return c
}

func contents(t *testing.T, home string) string {
	t.Helper()
	text, err := os.ReadFile(Path(home))
	must(t, err)
	return string(text)
}

func TestHome(t *testing.T) {
	user := t.TempDir()
	t.Setenv("HOME", user)
	t.Setenv("USERPROFILE", user)
	for value, want := range map[string]string{"": ".vapi", "~/w": "w", filepath.Join(user, "x"): "x"} {
		t.Setenv("VAPI_HOME", value)
		if got, err := Home(); got != filepath.Join(user, want) || err != nil {
			t.Errorf("VAPI_HOME=%q gives %q, %v", value, got, err)
		}
	}
}

func TestPrecedence(t *testing.T) {
	t.Parallel()
	const file = "registryUrl = 'https://f.test/api/'\ndiscoveryUrl = 'https://fd.test'"
	for _, test := range []struct {
		file string
		env  environment
		want string
	}{
		{"", nil, DefaultRegistryURL + "/api/call/services " + DefaultRegistryURL + "/api/call/discovery"},
		{file, environment{"VAPI_REGISTRY_URL": " "}, "https://fd.test https://f.test/api/api/call/discovery"},
		{file, environment{"VAPI_REGISTRY_URL": "https://e.test"}, "https://e.test/api/call/services https://e.test/api/call/discovery"},
		{file, environment{"VAPI_REGISTRY_URL": "https://e.test", "VAPI_DISCOVERY_URL": "https://ed.test"}, "https://ed.test https://e.test/api/call/discovery"},
	} {
		c := mustLoad(t, homeWith(t, test.file), test.env)
		if got := c.DiscoveryURL + " " + c.MarketplaceDiscoveryURL; got != test.want {
			t.Errorf("with %v: got %s, want %s", test.env, got, test.want)
		}
	}
	_, err := load(t.TempDir(), environment{"BASE_RPC_URL": "wss://rpc.test/key"}.get)
	if !fault.Is(err, Invalid) || !strings.Contains(err.Error(), "BASE_RPC_URL") || strings.Contains(err.Error(), "/key") {
		t.Errorf("a bad variable: %v", err)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	const clean = "version = 1\ndevice = 'é'\n[networks.arc]\nenabled = true\n"
	want := mustLoad(t, homeWith(t, clean), nil)
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	must(t, err)
	for _, text := range []string{"\ufeff" + crlf, utf16, "device='é'\nnetworks.arc.enabled='true'", "device='é'\nnetworks={arc={enabled=true}}"} {
		if got := mustLoad(t, homeWith(t, text), nil); !reflect.DeepEqual(got, want) || got.Device != "é" {
			t.Errorf("%q loads as %+v", text, got)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"\nallowPrivateNetworks = true":           `line 2: "allowPrivateNetworks" is not a setting; the nearest is "allowPrivateNetwork"`,
		"[networks.base]\n\nrpc_url = 'x'":        `line 3: "networks.base.rpc_url" is not a setting; the nearest is "networks.base.rpcUrl"`,
		"[network.base]\nenabled = true":          `line 2: "network.base.enabled" is not a setting; the nearest is "networks.base.enabled"`,
		"[networks.Base]\nenabled = true":         `line 2: "Base" cannot name a network`,
		"\r\nallowPrivateNetwork = 'maybe'":       "line 2: allowPrivateNetwork: expected true or false",
		"device = 5":                              "line 1: device: expected text",
		"\nnetworks = {x = {chainId = -1}}":       "line 2: networks.x.chainId: expected a whole number",
		"bazaarUrls = ['https://a.test', 'b']":    "line 1: bazaarUrls: item 2: not a valid URL",
		"facilitatorUrl = 'http://a.test'":        "line 1: facilitatorUrl: plain http",
		"\n\ndevice = laptop":                     "line 3",
		"device = 'a'\ndevice = 'b'":              "line 2",
		"\nversion = 'one'":                       "line 2: expected version = 1",
		"#" + strings.Repeat("x", maxFileBytes+1): "over the limit",
		"device = " + strings.Repeat("[", 60_000): "line 1",
	} {
		if _, err := load(homeWith(t, text), environment{}.get); !fault.Is(err, Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: %v; want %s", text, err, want)
		}
	}
}

func TestNewerVersionIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	const text = "version = 2\nfuture = true\n"
	home := homeWith(t, text)
	_, loadErr := Watch(home).Current()
	for _, err := range []error{loadErr, Set(home, "device", "a"), Unset(home, "future")} {
		if !fault.Is(err, NewerVersion) || contents(t, home) != text {
			t.Errorf("got %v and %q", err, contents(t, home))
		}
	}
}

func TestEveryKeyCanBeSetAndUnset(t *testing.T) {
	t.Parallel()
	home := filepath.Join(t.TempDir(), "new")
	files := format([]string{filepath.Join(home, "it's, a.json")})
	special := map[string]string{
		"allowPrivateNetwork": "true", "networks.x.enabled": "false", "networks.x.chainId": "31337",
		"networks.x.usdc": "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", "networks.x.eip712Version": "2",
		"bazaarUrls": `["https://a.test","https://b.test"]`, "catalogFiles": files,
	}
	defaults := mustLoad(t, home, nil)
	for i, key := range Keys() {
		name := key.on("x")
		value, ok := special[name]
		if !ok {
			value = fmt.Sprintf("https://a.test/%d", i)
		}
		must(t, Set(home, name, value))
		if got, err := mustLoad(t, home, nil).Get(name); err != nil || got.Text() != value || got.Source != fileName {
			t.Errorf("%s is %+v, %v; want %s", name, got, err, value)
		}
	}
	if got := mustLoad(t, home, nil).List(); len(got) != len(Keys()) {
		t.Errorf("listed %v", got)
	}
	for path, want := range map[string]os.FileMode{home: 0o700, Path(home): 0o600} {
		if info, err := os.Stat(path); err != nil || (runtime.GOOS != "windows" && info.Mode().Perm() != want) {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	for _, key := range Keys() {
		must(t, Unset(home, key.on("x")))
	}
	if got := mustLoad(t, home, nil); !reflect.DeepEqual(got, defaults) {
		t.Errorf("left with %+v", got)
	}
}

func TestEditsKeepTheRestOfTheFile(t *testing.T) {
	t.Parallel()
	for _, newline := range []string{"\n", "\r\n"} {
		lines := func(s string) string { return strings.ReplaceAll(s, "\n", newline) }
		home := homeWith(t, lines("# mine\ndevice = \"a\" # laptop\ntypo = [\n 1,\n]\nnetworks.sei.enabled = true\n"+
			"[networks.old]\nchainId = 5\n[networks.arc] # cheap\nenabled = true"))
		must(t, Set(home, "device", "b"))
		must(t, Set(home, "bazaarUrls", "https://a.test, https://b.test"))
		must(t, Set(home, "networks.sei.eip712Version", "3"))
		must(t, Set(home, "networks.arc.rpcUrl", "https://rpc.test"))
		must(t, Set(home, "networks.celo.enabled", "On"))
		must(t, Unset(home, "typo"))
		must(t, Unset(home, "networks.old"))
		want := lines("# mine\ndevice = 'b' # laptop\nnetworks.sei.enabled = true\nnetworks.sei.eip712Version = '3'\nversion = 1\n" +
			"bazaarUrls = ['https://a.test', 'https://b.test']\n[networks.arc] # cheap\nenabled = true\nrpcUrl = 'https://rpc.test'\n\n" +
			"[networks.celo]\nenabled = true\n")
		if got := contents(t, home); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestRefusedEditChangesNothing(t *testing.T) {
	t.Parallel()
	const text = "networks = {arc = {enabled = true}}\n"
	home := homeWith(t, text)
	for i, test := range []struct {
		err  error
		want fault.Code
	}{
		{Set(home, "devise", "a"), UnknownSetting},
		{Set(home, "networks.<name>.enabled", "true"), UnknownSetting},
		{Set(home, "version", "2"), UnknownSetting},
		{Set(home, "device", ""), InvalidSetting},
		{Set(home, "device", "a\x1b"), InvalidSetting},
		{Set(home, "networks.x.usdc", "0x833589fcD6eDb6E08f4c7C32D4f71b54bdA02913"), InvalidSetting},
		{Set(home, "networks.arc.enabled", "false"), Invalid},
		{Unset(home, "networks.arc.enabled"), Invalid},
		{Unset(home, "devise"), UnknownSetting},
	} {
		if !fault.Is(test.err, test.want) || contents(t, home) != text {
			t.Errorf("edit %d: %v; want %s", i, test.err, test.want)
		}
	}
}

func TestConcurrentEditsAllLand(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if err := Set(home, fmt.Sprintf("networks.n%d.chainId", i), "7"); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if got := mustLoad(t, home, nil).Networks; len(got) != 8 {
		t.Errorf("got %v", got)
	}
}

func TestListHidesRPCKeys(t *testing.T) {
	t.Parallel()
	list := mustLoad(t, t.TempDir(), environment{"BASE_RPC_URL": "https://u:p@rpc.test/v2/key"}).List()
	if got := list[len(list)-1]; got.Key != "networks.base.rpcUrl" || got.Value != "https://rpc.test/…" || got.Source != "BASE_RPC_URL" {
		t.Errorf("got %+v", got)
	}
}

func TestWatcherRereadsOnlyAfterAChange(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	w := Watch(home)
	w.Getenv = environment{}.get
	expect := func(device string) {
		t.Helper()
		first, err := w.Current()
		must(t, err)
		if again, _ := w.Current(); again != first || first.Device != device {
			t.Errorf("got %p then %p, with device %q; want %q", first, again, first.Device, device)
		}
	}
	expect("")
	for _, device := range []string{"a", "b"} {
		must(t, Set(home, "device", device))
		expect(device)
	}
	must(t, os.WriteFile(Path(home), []byte("device ="), 0o600))
	for range 2 {
		if _, err := w.Current(); !fault.Is(err, Invalid) {
			t.Errorf("a broken file: %v", err)
		}
	}
	must(t, os.Remove(Path(home)))
	expect("")
}

func TestRegistryURLHoldsNoSecret(t *testing.T) {
	t.Parallel()
	for _, url := range []string{"https://me:hunter2@a.test", "https://hunter2@a.test", "https://a.test/?key=hunter2", "https://a.test#hunter2"} {
		_, inFile := load(homeWith(t, "registryUrl = '"+url+"'"), environment{}.get)
		_, inVariable := load(t.TempDir(), environment{registryVariable: url}.get)
		for _, err := range []error{inFile, inVariable, Set(t.TempDir(), "registryUrl", url)} {
			if err == nil || !strings.Contains(err.Error(), "may not hold") || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: %v", url, err)
			}
		}
	}
}
