package e2e

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/mcp"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/swarm/agent"
	"github.com/vapi/vapi/wallet"
)

var _ = mcpTour("runs", func(s *mcpSession) {
	s.thinking(inference.Shopper).withCrew(0, 10*cent)
	id := s.call("swarm.run", arguments{"name": "crew", "task": "weather"}).ok().has("members.0.status", "finished").
		has("members.0.spentUsd", "0.01").has("members.0.budgetUsd", "1").has("drawLimitUsd", "2").has("net.0.netUsd", "0.09").get("runId")
	s.call("swarm.runs", arguments{"name": "crew", "runId": id}).ok().has("runs.0.stoppedBecause.reason", "finished").says("Lisbon")
	s.call("swarm.stop", arguments{"name": "crew"}).fails("invalid_request", 2)
	s.call("swarm.stop", arguments{"name": "crew", "runId": id}).ok().has("unchanged.0.runId", id)
	for tool, in := range map[string]arguments{
		"call.read":      {"url": s.Seller("/free").URL},
		"swarm.allocate": {"amountUsd": "0.01"},
		"swarm.delegate": {"member": "helper-1", "task": "help", "budgetUsd": "0.01"},
	} {
		s.call(tool, in).fails("agent_run_only", 2)
		s.called[tool] = true // that is all it can answer
	}
})

func TestDetachedRunOutlivesItsServer(t *testing.T) {
	w := newWorld(t)
	h, script := hesitating(inference.Shopper, 0)
	s := w.thinking(script).withCrew(0, 10*cent).mcp("--account", "main")
	id := s.call("swarm.run", arguments{"name": "crew", "task": "weather", "mode": "each", "detach": true}).ok().
		has("detached", "true").has("runs.length", "3").get("runId")
	w.reach(h)
	must(t, s.server.Process.Kill())
	s.end()

	close(h.ended)
	w.settled(id)
	w.mcp().call("swarm.runs", arguments{"name": "crew", "runId": id}).ok().has("runs.2.state", "finished").says("Lisbon")
	w.holdsOnly(map[string]chain.Amount{"main": 200 * cent, "crew-lead-1": 9 * cent, "crew-helper-1": 9 * cent, "crew-helper-2": 9 * cent})

	w.vapi("accounts", "add", "other").ok()
	w.mcp("--account", "other").call("swarm.runs", arguments{"name": "crew", "runId": id}).fails("swarm_not_found", 1)
}

func TestCancelledCallStopsItsRun(t *testing.T) {
	w := newWorld(t)
	h, script := hesitating(inference.Shopper, 2)
	s := w.thinking(script).withCrew(0, 10*cent).mcp()
	ctx, cancel := context.WithCancel(t.Context())
	s.begin(ctx, "swarm.run", arguments{"name": "crew", "task": "weather"})
	w.reach(h)
	cancel()
	equal(t, "state", w.settled(w.runs()[0].RunID).State, "stopped")
	equal(t, "signatures", w.Seller("/weather").Signatures(), 0)
}

func TestAttachedRunThatOutlastsItsCallGoesOn(t *testing.T) {
	w := newWorld(t)
	h, script := hesitating(inference.Shopper, 2)
	w.thinking(script).withCrew(0, 10*cent).vapi("vault", "unlock").ok()

	ours, theirs := net.Pipe()
	go mcp.New(w.inProcess(), mcp.Options{Patience: 500 * time.Millisecond}).Serve(t.Context(), theirs, theirs) //nolint:errcheck // it ends with the test
	client, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.IOTransport{Reader: ours, Writer: ours}, nil)
	must(t, err)
	defer client.Close()
	s := &mcpSession{world: w, client: client, called: map[string]bool{}}
	id := s.call("swarm.run", arguments{"name": "crew", "task": "weather"}).ok().has("detached", "true").says("longer than a call may").get("runId")

	close(h.ended)
	equal(t, "state", w.settled(id).State, "finished")
}

func TestRunKeepsToItsStartersBoundsInAnotherProcess(t *testing.T) {
	w := newWorld(t)
	w.thinking(reciting(searching("weather"), payingFor("weather"), payingFor("weather"))).withCrew(0, 10*cent).vapi("vault", "unlock").ok()
	person := w.inProcess()
	must(t, person.DB().Update(func(tx *store.Tx) error {
		receipts.PutBudget(tx, "ci", receipts.Budget{Owner: "the token ci", Limit: new(cent)})
		return nil
	}))
	token := func(name string) *wallet.Wallet {
		return person.As(wallet.Caller{Confine: "main", Origin: receipts.Origin{Token: name}, Budgets: []string{name}})
	}
	job, err := agent.StartSwarm(token("ci"), agent.Task{Swarm: "crew", Text: "Shop"})
	must(t, err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, job.Run(ended, agent.Hooks{}))

	w.json("runs", "resume", job.ID).ok().has("members.0.spentUsd", "0.01").says("take the token ci past its budget")
	w.json("receipts", "--account", "crew-lead-1").ok().says(`"token":"ci"`, job.ID)
	others, err := agent.List(token("other"), "crew", "", 10)
	must(t, err)
	equal(t, "runs that another token sees", len(others.Runs), 0)
}

func TestRunStopsWhenItsTokenIsRevoked(t *testing.T) {
	w := newWorld(t)
	h, script := hesitating(inference.Steps(searching("weather")), 0)
	ci := w.thinking(script).withCrew(0, 10*cent).serve().token("ci")
	id := ci.tools().call("swarm.run", arguments{"name": "crew", "task": "weather", "detach": true}).ok().get("runId")
	w.reach(h)
	w.vapi("tokens", "revoke", "ci").ok()
	close(h.ended)
	w.settled(id)
	w.json("runs", "list", id).ok().has("runs.0.state", "stopped").has("runs.0.stoppedBecause.code", "budget_ended").has("runs.0.steps", "1")
}

func TestRunStopsWhenItsTokenExpiresWithNoServer(t *testing.T) {
	w := newWorld(t)
	h, script := hesitating(inference.Shopper, 0)
	ci := w.thinking(script).withCrew(0, 10*cent).serve().token("ci", "--expires", "1h")
	id := ci.tools().call("swarm.run", arguments{"name": "crew", "task": "weather", "detach": true}).ok().get("runId")
	w.reach(h)
	must(t, ci.server.Process.Kill())
	w.vapi("runs", "stop", id).ok()
	close(h.ended)
	w.with("VAPI_CLOCK_OFFSET=2h").json("runs", "resume", id).exits(1).has("members.0.stoppedBecause.code", "budget_ended").has("members.0.steps", "0")
	w.json("runs", "resume", id).ok().has("members.0.spentUsd", "0.01")
}

func TestRunOverHTTPSignsWithAPasswordThatWasTyped(t *testing.T) {
	w := newWorld(t)
	w.thinking(inference.Shopper).withCrew(0, 10*cent)
	server := w.with("VAPI_VAULT_PASSWORD=").command("serve", "--listen", "127.0.0.1:0")
	terminal, err := pty.Start(server)
	if errors.Is(err, pty.ErrUnsupported) {
		t.Skip("needs a terminal")
	}
	must(t, err)
	t.Cleanup(func() { _ = server.Process.Kill(); _ = server.Wait(); _ = terminal.Close() })
	screen := bufio.NewReader(terminal)
	_, err = screen.ReadString(':')
	must(t, err)
	_, err = io.WriteString(terminal, password+"\n")
	g := &gateway{world: w, client: &http.Client{Transport: &http.Transport{}}}
	for line := ""; g.url == "" && err == nil; {
		line, err = screen.ReadString('\n')
		_, g.url, _ = strings.Cut(strings.TrimSpace(line), "Listening on ")
	}
	must(t, err)
	go io.Copy(io.Discard, screen) //nolint:errcheck // it ends with the server

	id := g.token("ci").tools().call("swarm.run", arguments{"name": "crew", "task": "weather"}).ok().get("runId")
	equal(t, "spent", w.settled(id).SpentUSD, "0.01")
}
