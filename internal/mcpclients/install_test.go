package mcpclients

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/vapi/vapi/internal/fault"
)

var server = Server{Program: "/opt/vapi", DefaultHome: "/wallet"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// clientWith returns a client in a new home, whose user file holds text.
func clientWith(t *testing.T, name, text string) Client {
	t.Helper()
	home := t.TempDir()
	clients := locate("linux", home, filepath.Join(home, "project"), func(string) string { return "" })
	c := clients[slices.IndexFunc(clients, func(c Client) bool { return c.Name == name })]
	must(t, os.MkdirAll(filepath.Dir(c.UserFile), 0o700))
	must(t, os.WriteFile(c.UserFile, []byte(text), 0o640))
	return c
}

func contents(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// TestEdits reads pairs of files: "client: case", and what it must become.
func TestEdits(t *testing.T) {
	t.Parallel()
	archive, err := txtar.ParseFile("testdata/edits.txtar")
	must(t, err)
	for pair := range slices.Chunk(archive.Files, 2) {
		name, _, _ := strings.Cut(pair[0].Name, ":")
		before, want := string(pair[0].Data), string(pair[1].Data)
		crlf := strings.NewReplacer("\n", "\r\n").Replace
		forms := map[string][2]string{"plain": {before, want}}
		if strings.Count(before, "\n") > 1 {
			forms["crlf"] = [2]string{crlf(before), crlf(want)}
			forms["bom"] = [2]string{"\ufeff" + before, want}
			forms["open last line"] = [2]string{strings.TrimSuffix(before, "\n"), want}
		}
		for form, texts := range forms {
			t.Run(pair[0].Name+"/"+form, func(t *testing.T) {
				c := clientWith(t, name, texts[0])
				for _, changes := range []bool{true, false} {
					done, err := c.Install(server)
					must(t, err)
					if got := contents(t, c.UserFile); got != texts[1] || done.Changed != changes {
						t.Fatalf("changed is %v, and the file holds\n%s\nwant\n%s", done.Changed, got, texts[1])
					}
				}
			})
		}
	}
}

func TestRefusalsLeaveTheFile(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		client, text string
		code         fault.Code
		says         string
	}{
		{"cursor", "{\n\"a\": hunter2}", CodeInvalidConfig, "line 2"},
		{"cursor", `{"mcpServers": {`, CodeInvalidConfig, "EOF"},
		{"cursor", `{} {}`, CodeInvalidConfig, "line 1"},
		{"cursor", `[]`, CodeInvalidConfig, "not a JSON object"},
		{"cursor", `{"mcpServers": []}`, CodeInvalidConfig, "mcpServers does not hold"},
		{"cursor", `{"mcpServers": {"vapi": {"command": "vapi", "env": "A=1"}}}`, CodeInvalidConfig, "vapi.env does not hold"},
		{"cursor", strings.Repeat("[", 1<<20), CodeInvalidConfig, "nested too deeply"},
		{"codex", "a = 1\nb = hunter2\n", CodeInvalidConfig, "line 2"},
		{"codex", "[[mcp_servers]]\nname = 'a'\n", CodeInvalidConfig, "mcp_servers does not hold"},
		{"cursor", `{"mcpServers": {"vapi": {"url": "http://127.0.0.1:1/mcp"}}}`, CodeNameTaken, "is remote"},
		{"cursor", `{"mcpServers": {"vapi": {"command": "npx", "args": ["@vapi-ai/mcp-server"]}}}`, CodeNameTaken, "another program"},
		{"codex", "[mcp_servers.vapi]\ncommand = 'ssh'\nargs = ['box', 'vapi', 'mcp']", CodeNameTaken, "would lose"},
		{"codex", "[mcp_servers.pay]\ncommand = 'sh'\nargs = ['-c', 'VAPI_READ_ONLY=1 npx vapi-network mcp']", CodeNameTaken, "would lose"},
	} {
		c := clientWith(t, tc.client, tc.text)
		_, err := c.Install(server)
		if !fault.Is(err, tc.code) || !strings.Contains(err.Error(), tc.says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q: got %v, want %s with %q", tc.text, err, tc.code, tc.says)
		}
		if contents(t, c.UserFile) != tc.text {
			t.Errorf("%.60q was changed", tc.text)
		}
	}
}

func TestANewEntryInheritsConfinement(t *testing.T) {
	t.Parallel()
	c := clientWith(t, "claude-code", `{"projects": {"/p": {"mcpServers": {"vapi":
		{"command": "npx", "args": ["vapi-network", "mcp", "--account", "a", "--toolsets", "call, receipts"]}}}}}`)
	done, err := c.Install(server)
	must(t, err)
	if text := contents(t, c.UserFile); done.Account != "a" || !strings.Contains(text, `"call, receipts"`) {
		t.Errorf("the account is %q, in %s", done.Account, text)
	}
}

func TestOddPathsSurvive(t *testing.T) {
	t.Parallel()
	const program = `C:\Users\O'Néill "x"\vapi.exe`
	for _, name := range Names() {
		c := clientWith(t, name, "")
		_, err := c.Install(Server{Program: program, Name: "my.wallet", Account: "a"})
		must(t, err)
		f, err := readFile(c.UserFile)
		must(t, err)
		e := entry{f, []string{c.table, "my.wallet"}}
		if e.get("command") != program || !reflect.DeepEqual(e.get("args"), []any{"mcp", "--account", "a"}) {
			t.Errorf("%s:\n%s", name, f.text)
		}
	}
}

func TestLinksAndModesStay(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	for dangling, want := range map[bool]os.FileMode{false: 0o640, true: 0o600} {
		c := clientWith(t, "cursor", "{}")
		target := filepath.Join(filepath.Dir(c.UserFile), "..", "dotfile.json")
		must(t, os.Chmod(c.UserFile, 0o640))
		must(t, os.Rename(c.UserFile, target))
		must(t, os.Symlink("../dotfile.json", c.UserFile))
		if dangling {
			must(t, os.Remove(target))
		}
		_, err := c.Install(server)
		must(t, err)
		_, err = os.Readlink(c.UserFile)
		must(t, err)
		info, err := os.Stat(target)
		must(t, err)
		if info.Mode() != want || !strings.Contains(contents(t, target), server.Program) {
			t.Errorf("the target has mode %v, want %v, and holds %s", info.Mode(), want, contents(t, target))
		}
	}
}

func TestFetches(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]bool{
		"npx|-y|vapi-network|mcp":                          true,
		"npx -y vapi-network@latest mcp":                   true,
		`C:\Program Files\nodejs\npx.cmd|vapi-network|mcp`: true,
		"cmd|/c|npx|-y|vapi-network@0.15.1|mcp":            true,
		"bash|-lc|npx -y 'vapi-network' mcp":               true,
		"npm|exec|--package=vapi-network|--|vapi|mcp":      true,
		"npx|-p|vapi-network|vapi|mcp":                     true,
		"pnpm|dlx|vapi-network|mcp":                        true,
		"bunx|vapi-network|mcp":                            true,
		"deno|run|-A|npm:vapi-network|mcp":                 true,
		"npx|--no|vapi-network|mcp":                        false,
		"vapi-network|mcp":                                 false,
		"npx|-y|vapi-network-tools":                        false,
		"npx|server-filesystem|/src/vapi-network":          false,
	} {
		var args []any
		for arg := range strings.SplitSeq(line, "|") {
			args = append(args, arg)
		}
		e := entry{&file{values: table{"command": args[0], "args": args[1:]}}, nil}
		if e.fetches() != want {
			t.Errorf("%s: want %v", line, want)
		}
	}
}

func TestWhereClientsKeepTheirFiles(t *testing.T) {
	t.Parallel()
	local := t.TempDir()
	packaged := filepath.Join(local, "Packages", "Claude_pzs8sxrjxfjjc")
	must(t, os.MkdirAll(packaged, 0o700))
	for _, tc := range []struct{ goos, variable, value, want string }{
		{"linux", "", "", "/h/.config/Code/User/mcp.json"},
		{"linux", "XDG_CONFIG_HOME", "/x", "/x/Code/User/mcp.json"},
		{"linux", "CODEX_HOME", "/x", "/x/config.toml"},
		{"linux", "CLAUDE_CONFIG_DIR", "/x", "/x/.claude.json"},
		{"darwin", "XDG_CONFIG_HOME", "/x", "/h/Library/Application Support/Claude/claude_desktop_config.json"},
		{"windows", "APPDATA", "/x", "/x/Claude/claude_desktop_config.json"},
		{"windows", "LOCALAPPDATA", local, packaged + "/LocalCache/Roaming/Claude/claude_desktop_config.json"},
	} {
		clients := locate(tc.goos, "/h", "/p", func(name string) string { return map[string]string{tc.variable: tc.value}[name] })
		if !slices.ContainsFunc(clients, func(c Client) bool { return c.UserFile == filepath.FromSlash(tc.want) }) {
			t.Errorf("%v: got %v", tc, clients)
		}
	}
}

func TestFleeting(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]bool{
		"/home/u/go/bin/vapi": false,
		"/usr/lib/node_modules/vapi-network-linux-x64/bin/vapi":               false,
		"/home/u/.npm/_npx/0a1b/node_modules/vapi-network-linux-x64/bin/vapi": true,
		"/scratch/go-build123/b001/exe/vapi":                                  true,
		"/cache/ab/" + strings.Repeat("ab", 32) + "-d/vapi":                   true,
		filepath.Join(os.TempDir(), "unpacked", "vapi"):                       true,
	} {
		if fleeting(path, "/home/u/.vapi") != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}
