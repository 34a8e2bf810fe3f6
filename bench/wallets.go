//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox"
)

// A contender is a wallet that can pay from a command line and over MCP.
type contender struct {
	name   string
	pay    func(url string) *exec.Cmd
	server func() *exec.Cmd
	tool   string
	// home is set for vapi, whose session holder counts towards its memory.
	home *home

	figures map[measure][]float64
}

// newVapi makes a home whose RPC and registry are nowhere, since a payment needs neither.
func newVapi(ctx context.Context, o options) (*contender, error) {
	const nowhere = "http://127.0.0.1:1"
	h := home{&sandbox.Home{Dir: filepath.Join(o.scratch, "home"), Password: rand.Text(), Program: o.vapi}}
	if err := os.Mkdir(h.Dir, 0o700); err != nil {
		return nil, err
	}
	settings := fmt.Appendf(nil, "version = 1\nallowPrivateNetwork = true\nregistryUrl = %q\n[networks.base]\nrpcUrl = %[1]q\n", nowhere)
	if err := os.WriteFile(filepath.Join(h.Dir, "config.toml"), settings, 0o600); err != nil {
		return nil, err
	}
	return &contender{
		name: "vapi", tool: "call.pay", home: &h,
		pay:    func(url string) *exec.Cmd { return h.agent(ctx, "pay", url) },
		server: func() *exec.Cmd { return h.agent(ctx, "mcp") },
	}, h.setUp(ctx, "init")
}

// newPeers returns the other wallets. They share a key that holds nothing.
func newPeers(ctx context.Context, o options) ([]*contender, error) {
	var key chain.Hash
	_, _ = rand.Read(key[:])
	node := func(script string, args ...string) *exec.Cmd {
		c := exec.CommandContext(ctx, "node", append([]string{filepath.Join(peersDir, script)}, args...)...)
		c.Env = []string{"HOME=" + o.scratch, "X402_PRIVATE_KEY=" + key.Hex()}
		return c
	}
	peers := []*contender{{
		name: "@x402/fetch", tool: "pay",
		pay:    func(url string) *exec.Cmd { return node("script.js", url) },
		server: func() *exec.Cmd { return node("server.js") },
	}}
	if !onlyLoopback() {
		note("skipping agentcash: it calls its vendor, so it runs only where nothing but loopback is reachable")
		return peers, nil
	}
	const agentcash = "node_modules/agentcash/dist/esm/index.js"
	return append(peers, &contender{
		name: "agentcash", tool: "fetch",
		pay:    func(url string) *exec.Cmd { return node(agentcash, "fetch", url, "--dev") },
		server: func() *exec.Cmd { return node(agentcash, "server", "--dev") },
	}), serveBalances(ctx)
}

// serveBalances stands in for agentcash's vendor, where --dev looks for it.
func serveBalances(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:3000")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { //nolint:errcheck // it ends with ctx
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"balance":1000,"network":"eip155:8453","paymentNetwork":"base","chainId":8453}`)
	}))
	return nil
}
