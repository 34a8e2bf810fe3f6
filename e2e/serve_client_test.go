package e2e

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A gateway is a running `vapi serve`.
type gateway struct {
	*world
	url    string
	client *http.Client
	server *exec.Cmd
	log    strings.Builder
}

func (w *world) serve(flags ...string) *gateway {
	w.t.Helper()
	return w.startGateway(w.serveCommand(flags...))
}

func (w *world) serveCommand(flags ...string) *exec.Cmd {
	return w.command(append([]string{"serve", "--json", "--listen", "127.0.0.1:0"}, flags...)...)
}

func (w *world) startGateway(server *exec.Cmd) *gateway {
	w.t.Helper()
	g := &gateway{world: w, server: server, client: &http.Client{Transport: &http.Transport{ExpectContinueTimeout: patience}}}
	g.server.Stderr = &g.log
	out, err := g.server.StdoutPipe()
	must(w.t, err)
	must(w.t, g.server.Start())
	w.t.Cleanup(func() { _ = g.server.Process.Kill(); _ = g.server.Wait() })
	line, _ := bufio.NewReader(out).ReadString('\n')
	g.url, err = field(line, "url")
	if err != nil || g.url == "" {
		w.t.Fatalf("the gateway did not start: %s", line)
	}
	return g
}

func (g *gateway) interrupt() {
	if runtime.GOOS == "windows" {
		g.t.Skip("Windows cannot send a process an interrupt")
	}
	must(g.t, g.server.Process.Signal(os.Interrupt))
}

// stop ends the server as a person would, and returns its log.
func (g *gateway) stop() string {
	g.t.Helper()
	g.client.CloseIdleConnections()
	g.interrupt()
	must(g.t, g.server.Wait())
	return g.log.String()
}

// A holder calls a gateway with one token.
type holder struct {
	*gateway
	secret string
}

// token makes one for the account "main".
func (g *gateway) token(name string, flags ...string) holder {
	g.t.Helper()
	return holder{g, g.json(append([]string{"tokens", "create", name, "--account", "main"}, flags...)...).ok().get("token")}
}

// open makes a request for path, spelt exactly so. Headers are "Name: value".
func (h holder) open(ctx context.Context, method, path, body string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, h.url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.URL.Opaque = path
	if h.secret != "" {
		req.Header.Set("Authorization", "Bearer "+h.secret)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if req.Header.Set(name, value); name == "Host" {
			req.Host = value
		}
	}
	return h.client.Do(req)
}

// A reply is an HTTP response as a command's result, whose exit is its status.
type reply struct {
	*result
	header http.Header
}

func (h holder) do(method, path, body string, headers ...string) reply {
	h.t.Helper()
	resp, err := h.open(h.t.Context(), method, path, body, headers...)
	must(h.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(h.t, err)
	return reply{&result{t: h.t, args: []string{"serve:", method, path}, stdout: string(text), exit: resp.StatusCode}, resp.Header}
}

func (h holder) pay(url string, headers ...string) reply {
	h.t.Helper()
	return h.do(http.MethodGet, "/pay/"+url, "", headers...)
}

func (r reply) carries(name, want string) reply {
	r.t.Helper()
	if got := strings.Join(r.header.Values(name), ", "); got != want {
		r.fatalf("%s is %q, want %q", name, got, want)
	}
	return r
}

// bought returns the receipt of a 200.
func (r reply) bought() string {
	r.t.Helper()
	if r.exits(http.StatusOK); r.header.Get("X-Vapi-Receipt") == "" {
		r.fatalf("no receipt")
	}
	return r.header.Get("X-Vapi-Receipt")
}

func (r reply) refused(status int, code string) reply {
	r.t.Helper()
	r.has("code", code).exits(status)
	return r.carries("X-Vapi-Error", code)
}

func (h holder) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+h.secret)
	return h.client.Transport.RoundTrip(req)
}

// tools connects the Go SDK's client to /mcp.
func (h holder) tools() *mcpSession {
	h.t.Helper()
	client, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).
		Connect(h.t.Context(), &sdk.StreamableClientTransport{Endpoint: h.url + "/mcp", HTTPClient: &http.Client{Transport: h}}, nil)
	must(h.t, err)
	h.t.Cleanup(func() { _ = client.Close() })
	s := &mcpSession{world: h.world, client: client, tools: map[string]*sdk.Tool{}, called: map[string]bool{}}
	for tool, err := range client.Tools(h.t.Context(), nil) {
		must(h.t, err)
		s.tools[tool.Name] = tool
	}
	return s
}

// mcpHeaders go with a request to /mcp that is made by hand.
var mcpHeaders = []string{"Content-Type: application/json", "Accept: application/json, text/event-stream"}

func payCall(url string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"call.pay","arguments":{"url":"` + url + `"}}}`
}
