package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vapi/vapi/internal/sandbox/seller"
)

// BenchmarkServe pays a seller that verifies nothing, so that the time is the
// gateway's. Each call is a purchase of its own.
func BenchmarkServe(b *testing.B) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	box, home := benchHome(b)
	challenge, sold := httptest.NewRecorder(), box.Sell(&seller.Seller{Price: 1})
	sold.ServeHTTP(challenge, httptest.NewRequest(http.MethodGet, sold.URL, nil))
	goods := bytes.Repeat([]byte("x"), 8<<20)
	origin, err := box.Listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Payment-Signature") == "" {
			w.Header().Set("Payment-Required", challenge.Header().Get("Payment-Required"))
			w.WriteHeader(http.StatusPaymentRequired)
			return
		}
		size, _ := strconv.Atoi(r.URL.Query().Get("size"))
		_, _ = w.Write(goods[:size])
	}))
	check(err)
	secret, err := home.Command(b.Context(), "tokens", "create", "bench", "--account", "main").Output()
	check(err)
	server := home.Command(b.Context(), "serve", "--listen", "127.0.0.1:0")
	out, _ := server.StdoutPipe()
	check(server.Start())
	b.Cleanup(func() { _ = server.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	check(err)
	h := holder{&gateway{url: strings.Fields(line)[2], client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}, strings.TrimSpace(string(secret))}

	var calls atomic.Int64
	pay := func(b *testing.B, route string, size int) {
		url := fmt.Sprintf("%s/%d?size=%d", origin, calls.Add(1), size)
		method, path, body := "GET", "/pay/"+url, ""
		if route == "mcp" {
			method, path, body = "POST", "/mcp", payCall(url)
		}
		resp, err := h.open(b.Context(), method, path, body, mcpHeaders...)
		if err != nil {
			b.Error(err)
			return
		}
		defer resp.Body.Close()
		if route == "pay" {
			if n, _ := io.Copy(io.Discard, resp.Body); n != int64(size) || resp.Header.Get("X-Vapi-Receipt") == "" {
				b.Errorf("status %d with %d bytes", resp.StatusCode, n)
			}
		} else if text, _ := io.ReadAll(resp.Body); !bytes.Contains(text, fmt.Appendf(nil, `"bodyBytes":%d`, size)) {
			b.Errorf("not paid: %.300s", text)
		}
	}
	for _, route := range []string{"pay", "mcp"} {
		for _, size := range []int{100, len(goods)} {
			b.Run(fmt.Sprintf("%s/%dB", route, size), func(b *testing.B) {
				for b.Loop() {
					pay(b, route, size)
				}
			})
		}
		b.Run(route+"/100B/parallel", func(b *testing.B) {
			b.SetParallelism(32)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					pay(b, route, 100)
				}
			})
		})
	}
}
