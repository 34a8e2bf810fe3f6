//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/bighome"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/wallet"
)

// A site is a funded, linked and unlocked home, with both of its servers running.
type site struct {
	home
	box    *sandbox.Sandbox
	seller *seller

	stdio          *client
	gateway, token string
	receipt        string
	closers        []func()
}

func (s *site) open(ctx context.Context, program, dir string, size bighome.Size) (err error) {
	if s.Home, err = s.box.NewHome(ctx, program, dir, 100*chain.Dollar); err != nil {
		return err
	}
	if _, err := bighome.Fill(dir, size); err != nil {
		return err
	}
	s.closers = append(s.closers, s.lock)
	if err := s.setUp(ctx, "vault unlock", "accounts add scout", "accounts caps main --per-call 1 --per-day 100",
		"config set facilitatorUrl "+s.box.FacilitatorURL); err != nil {
		return err
	}
	if err := cmp.Or(s.link(ctx), s.box.UseModel(dir, inference.DefaultModel)); err != nil {
		return err
	}
	if s.stdio, err = connect(s.agent(ctx, "mcp")); err != nil {
		return err
	}
	s.closers = append(s.closers, s.stdio.close)
	if err := s.serve(ctx); err != nil {
		return err
	}
	_, answer, err := s.request(ctx, http.MethodPost, "/mcp", fmt.Sprintf(toolCall, 1, "call.pay", `{"url":"`+s.box.MarketURL+`/weather"}`))
	var paid struct {
		Result struct{ StructuredContent struct{ Receipt string } }
	}
	err = cmp.Or(err, failureIn(answer), json.Unmarshal(answer, &paid))
	s.receipt = paid.Result.StructuredContent.Receipt
	return err
}

func (s *site) link(ctx context.Context) error {
	w, err := wallet.Open(wallet.Options{Home: s.Dir})
	if err != nil {
		return err
	}
	defer w.Close(ctx)
	account, err := w.Account("main")
	if err != nil {
		return err
	}
	grant, err := w.BeginLink(ctx, account, wallet.LinkOptions{})
	if err == nil && !grant.AutoApproved {
		err = s.box.Hosted.Approve(grant.UserCode, hosted.Approval{Owner: hosted.Owner})
	}
	if err == nil {
		_, err = w.Links().Await(ctx, grant)
	}
	return err
}

func (s *site) serve(ctx context.Context) error {
	_, token, err := timed(s.Command(ctx, "tokens", "create", "bench", "--account", "main"))
	if err != nil {
		return err
	}
	server := s.agent(ctx, "serve", "--listen", "127.0.0.1:0")
	out, err := server.StdoutPipe()
	if err := cmp.Or(err, server.Start()); err != nil {
		return err
	}
	s.closers = append(s.closers, func() { _ = server.Process.Signal(os.Interrupt); _ = server.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	if _, address, ok := strings.Cut(line, "http://"); ok {
		s.gateway, s.token = "http://"+strings.Fields(address)[0], strings.TrimSpace(string(token))
		return nil
	}
	return cmp.Or(err, fmt.Errorf("serve printed %q", line))
}

func (s *site) close() {
	for _, stop := range s.closers {
		stop()
	}
}

func (s *site) expand(line, name string) string {
	return os.Expand(line, func(variable string) string {
		if variable == "SELLER" {
			return s.seller.order()
		}
		return map[string]string{"N": name, "MARKET": s.box.MarketURL, "RECEIPT": s.receipt}[variable]
	})
}

// Each of these runs an expanded errand, and returns its time in milliseconds.

func (s *site) overCLI(ctx context.Context, e errand) (float64, error) {
	command := s.agent
	if e.person {
		command = s.Command
	}
	took, _, err := timed(command(ctx, strings.Fields(e.line)...))
	return took, err
}

func (s *site) overStdio(_ context.Context, e errand) (float64, error) {
	tool, arguments, _ := strings.Cut(e.line, " ")
	return s.stdio.call(tool, arguments)
}

func (s *site) overHTTP(ctx context.Context, e errand) (float64, error) {
	tool, arguments, _ := strings.Cut(e.line, " ")
	took, answer, err := s.request(ctx, http.MethodPost, "/mcp", fmt.Sprintf(toolCall, 1, tool, arguments))
	return took, cmp.Or(err, failureIn(answer))
}

func (s *site) overProxy(ctx context.Context, e errand) (float64, error) {
	took, _, err := s.request(ctx, http.MethodGet, e.line, "")
	return took, err
}

func (s *site) startServer(ctx context.Context, e errand) (float64, error) {
	c, err := connect(s.agent(ctx, e.line))
	if err != nil {
		return 0, err
	}
	c.close()
	return c.startUp, nil
}

func (s *site) request(ctx context.Context, method, path, body string) (float64, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.gateway+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	start := time.Now()
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %.300s", path, resp.Status, answer)
	}
	return since(start), answer, err
}
