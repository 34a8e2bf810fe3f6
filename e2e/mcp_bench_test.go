package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

const mcpHandshake = `{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":"list","method":"tools/list"}
`

func benchHome(b *testing.B) (*sandbox.Sandbox, *sandbox.Home) {
	box, err := sandbox.Start()
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(box.Close)
	home, err := box.NewHome(b.Context(), program, b.TempDir(), chain.Dollar)
	if err != nil {
		b.Fatal(err)
	}
	return box, home
}

// listed starts a server, and returns once it has listed its tools.
func listed(b *testing.B, home *sandbox.Home) (in io.Writer, answers *bufio.Scanner, stop func()) {
	server := home.Command(b.Context(), "mcp")
	input, _ := server.StdinPipe()
	output, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		b.Fatal(err)
	}
	fmt.Fprint(input, mcpHandshake)
	for answers = bufio.NewScanner(output); !bytes.Contains(answers.Bytes(), []byte(`"id":"list"`)); {
		if !answers.Scan() {
			b.Fatal("the server listed no tools")
		}
	}
	return input, answers, func() { input.Close(); _ = server.Wait() }
}

func BenchmarkMCPSpawnToList(b *testing.B) {
	_, home := benchHome(b)
	for b.Loop() {
		_, _, stop := listed(b, home)
		b.StopTimer()
		stop()
		b.StartTimer()
	}
}

// BenchmarkMCPPay keeps 64 calls under way to a seller that verifies nothing,
// so that the time is the wallet's.
func BenchmarkMCPPay(b *testing.B) {
	box, home := benchHome(b)
	challenge, sold := httptest.NewRecorder(), box.Sell(&seller.Seller{Price: 1})
	sold.ServeHTTP(challenge, httptest.NewRequest(http.MethodGet, sold.URL, nil))
	url, err := box.Listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Payment-Signature") == "" {
			w.Header().Set("Payment-Required", challenge.Header().Get("Payment-Required"))
			w.WriteHeader(http.StatusPaymentRequired)
		}
		fmt.Fprint(w, "{}")
	}))
	if err != nil {
		b.Fatal(err)
	}
	in, answers, stop := listed(b, home)
	defer stop()
	sent := 0
	call := func() {
		sent++
		fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"call.pay","arguments":{"url":"%s/%[1]d"}}}`+"\n", sent, url)
	}
	paid := func() {
		if !answers.Scan() || !bytes.Contains(answers.Bytes(), []byte(`"amountAtomic":"1"`)) || bytes.Contains(answers.Bytes(), []byte("isError")) {
			b.Fatalf("not paid: %s", answers.Bytes())
		}
	}
	call()
	paid() // the first opens the vault
	const underWay = 64
	for range underWay {
		call()
	}
	for b.Loop() {
		paid()
		call()
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "payments/s")
	for range underWay {
		paid()
	}
}
