package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/wallet"
)

// goWallet opens the world's wallet as a Go program would.
func (w *world) goWallet() *wallet.Wallet {
	opened, err := wallet.Open(wallet.Options{Home: w.home.Dir, Account: "main", Prompt: func() (string, error) { return password, nil }})
	must(w.t, err)
	w.t.Cleanup(func() { opened.Close(w.t.Context()) })
	return opened
}

func codeOf(err error) wallet.Code {
	if failure, ok := errors.AsType[*wallet.Error](err); ok {
		return failure.Code
	}
	return ""
}

type watchedBody struct {
	io.Reader
	closed bool
}

func (b *watchedBody) Close() error { b.closed = true; return nil }

func TestTransportKeepsTheContract(t *testing.T) {
	w := newWorld(t)
	transport := w.goWallet().HTTPClient().Transport
	post := func(url string) (*http.Response, error) {
		body := &watchedBody{Reader: strings.NewReader(`{"a":1}`)}
		req, err := http.NewRequestWithContext(t.Context(), "POST", url, body)
		must(t, err)
		req.Header.Set("Accept-Encoding", "gzip")
		before := fmt.Sprint(*req)
		resp, err := transport.RoundTrip(req)
		equal(t, "the request", fmt.Sprint(*req), before)
		equal(t, "its body is closed", body.closed, true)
		equal(t, "there is a response or an error", resp == nil, err != nil)
		return resp, err
	}
	picky := w.Sell(&seller.Seller{Price: cent, Handler: seller.JSON(400, seller.Object{"error": "no such model"})})
	for url, want := range map[string]string{
		w.MarketURL + "/note":    `200 paid  {"kept":"{\"a\":1}"}`,
		w.MarketURL + "/nothing": "404 free  404 page not found",
		picky.URL:                `400 paid settlement_unknown {"error":"no such model"}`,
		w.MarketURL + "/dear":    "per_call_cap_exceeded",
		"ftp://example.invalid":  "invalid_url",
	} {
		resp, err := post(url)
		got := string(codeOf(err))
		if err == nil {
			body, _ := io.ReadAll(resp.Body)
			must(t, resp.Body.Close())
			summary, err := wallet.Outcome(resp)
			equal(t, "the receipt header", resp.Header.Get(wallet.HeaderReceipt), summary.Receipt)
			got = fmt.Sprint(resp.StatusCode, " ", map[bool]string{true: "free", false: "paid"}[summary.Receipt == ""], " ", codeOf(err), " ", strings.TrimSpace(string(body)))
		}
		equal(t, url, got, want)
	}
	equal(t, "spent", w.spent(), cent)
}

func TestTransportKnowsWhatWasDelivered(t *testing.T) {
	w := newWorld(t)
	client := w.goWallet().HTTPClient()
	s, release := stalled(w, "data: 1\n", "data: 2\n")
	// begin reads the first line of the stream.
	begin := func(ctx context.Context, query string) *http.Response {
		req, _ := http.NewRequestWithContext(ctx, "GET", s.URL+query, nil)
		resp, err := client.Do(req)
		must(t, err)
		_, err = io.ReadFull(resp.Body, make([]byte, len("data: 1\n")))
		must(t, err)
		return resp
	}
	must(t, begin(t.Context(), "?closed").Body.Close())

	ctx, cancel := context.WithCancel(t.Context())
	cancelled := begin(ctx, "?cancelled")
	cancel()
	_, err := io.ReadAll(cancelled.Body)
	if !errors.Is(err, context.Canceled) || codeOf(err) == "" {
		t.Fatalf("a cancelled read gave %v", err)
	}
	must(t, cancelled.Body.Close())

	release()
	ended := begin(t.Context(), "?ended")
	defer ended.Body.Close()
	_, err = bufio.NewReader(ended.Body).WriteTo(io.Discard)
	must(t, err)
	w.json("receipts").has("receipts.2.delivered", "true")

	for query, repeated := range map[string]string{"?closed": "", "?cancelled": "true", "?ended": ""} {
		again := begin(t.Context(), query)
		equal(t, "repeated after "+query, again.Header.Get(wallet.HeaderRepeated), repeated)
		must(t, again.Body.Close())
	}
	equal(t, "spent", w.spent(), 5*cent)
}

func TestTransportRepeatsATimedOutPayment(t *testing.T) {
	w := newWorld(t)
	client, gate := w.goWallet().HTTPClient(), seller.NewGate()
	s := w.Sell(&seller.Seller{Price: cent, AfterSettle: gate.Hold})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	go func() { <-gate.Reached(); cancel() }()
	req, _ := http.NewRequestWithContext(ctx, "GET", s.URL, nil)
	_, err := client.Do(req) //nolint:bodyclose // it fails
	equal(t, "cancelled", errors.Is(err, context.Canceled), true)
	equal(t, "code", codeOf(err), wallet.CodeStillRunning)
	gate.Open()
	resp, err := client.Get(s.URL)
	must(t, err)
	must(t, resp.Body.Close())
	equal(t, "signatures", s.Signatures(), 1)
}

// The program in docs/go.md is built in a module of its own, which cannot import
// an internal package.
func TestGoProgramInTheDocs(t *testing.T) {
	w := newWorld(t)
	page, err := os.ReadFile("../docs/go.md")
	must(t, err)
	_, source, _ := strings.Cut(string(page), "```go\n")
	source, _, _ = strings.Cut(source, "```")
	root, err := filepath.Abs("..")
	must(t, err)
	dir := t.TempDir()
	for name, text := range map[string]string{"main.go": source, "go.mod": "module outside\ngo 1.26.0\n"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for _, args := range [][]string{{"work", "init", ".", root}, {"build", "-ldflags=-w", "-o", "outside.exe"}} {
		build := exec.Command("go", args...)
		build.Dir, build.Env = dir, slices.Concat(os.Environ(), []string{"GOFLAGS=", "GOWORK="})
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, out)
		}
	}
	home := *w.home
	home.Program = filepath.Join(dir, "outside.exe")
	outside := &world{t: t, Sandbox: w.Sandbox, home: &home}
	outside.vapi(w.MarketURL + "/weather").ok().says("Lisbon")
	outside.vapi(w.MarketURL+"/dear").says("per_call_cap_exceeded", "vapi accounts caps main")
	equal(t, "spent", w.spent(), cent)
}
