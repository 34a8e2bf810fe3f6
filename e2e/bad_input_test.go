package e2e

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/vapi/vapi/internal/sandbox/seller"
)

func TestABadChallengeChangesNothing(t *testing.T) {
	w := newWorld(t)
	raw := func(body string) *seller.Seller {
		return &seller.Seller{WriteChallenge: func(out http.ResponseWriter, _ []byte) { seller.InBody(out, []byte(body)) }}
	}
	amount := func(value any) *seller.Seller { return &seller.Seller{Challenge: seller.Set("amount", value)} }
	padded := func(size int, write func(http.ResponseWriter, []byte)) *seller.Seller {
		return &seller.Seller{Description: strings.Repeat("x", size), WriteChallenge: write}
	}
	ledger := filepath.Join(w.home.Dir, "state.db")
	before, err := os.ReadFile(ledger)
	must(t, err)

	for name, tt := range map[string]struct {
		*seller.Seller
		code string
	}{
		"empty":          {raw(""), "invalid_challenge"},
		"html":           {raw("<h1>Pay up</h1>"), "invalid_challenge"},
		"cut short":      {raw(`{"x402Version":2,"accepts":[{"sch`), "invalid_challenge"},
		"nested":         {raw(`{"x402Version":2,"accepts":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`), "invalid_challenge"},
		"negative":       {amount("-10000"), "unsupported_challenge"},
		"zero":           {amount("0"), "unsupported_challenge"},
		"fractional":     {amount("0.01"), "unsupported_challenge"},
		"exponent":       {amount("1e4"), "unsupported_challenge"},
		"wraps 64 bits":  {amount("18446744073709551617"), "unsupported_challenge"},
		"past 256 bits":  {amount(strings.Repeat("9", 80)), "unsupported_challenge"},
		"huge challenge": {padded(1<<20, seller.InBody), "invalid_challenge"},
		"huge echo":      {padded(64<<10, seller.InBody), "unsupported_challenge"},
		"huge header":    {padded(256<<10, nil), "too_large"},
	} {
		t.Log(name)
		tt.Price = cent
		w.json("pay", w.Sell(tt.Seller).URL).fails(tt.code, 1)
		equal(t, "signatures", tt.Signatures(), 0)
	}
	if after, _ := os.ReadFile(ledger); !bytes.Equal(before, after) {
		t.Error("state.db changed")
	}
}

func TestABadCommandSendsNothing(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent})
	huge := filepath.Join(t.TempDir(), "huge")
	must(t, os.WriteFile(huge, make([]byte, 32<<20+1), 0o600))
	for _, tt := range []struct {
		code string
		args []string
	}{
		{"invalid_amount", []string{"--max", "-1"}},
		{"invalid_amount", []string{"--max", "0,10"}},
		{"invalid_amount", []string{"--max", "0.0000001"}},
		{"usage", []string{"--max", ""}},
		{"usage", []string{"--max", "1", "--max-price-usd", "2"}},
		{"usage", []string{"--request-id", "--again"}},
		{"usage", []string{"--timeout", "301"}},
		{"usage", []string{"--no-such-flag"}},
		{"usage", []string{"-H", "no colon"}},
		{"usage", []string{"--resume", "--again"}},
		{"usage", []string{"another"}},
		{"invalid_request", []string{"-X", "TRACE"}},
		{"invalid_request", []string{"-d", "{t: 1}"}},
		{"invalid_request", []string{"-d", "@" + huge + ".absent"}},
		{"invalid_request", []string{"-H", "payment-signature: mine"}},
		{"too_large", []string{"-d", "@" + huge}},
		{"too_large", []string{"-H", "X-Long: " + strings.Repeat("x", 64<<10)}},
	} {
		w.json(append([]string{"pay", s.URL}, tt.args...)...).fails(tt.code, 2)
	}
	w.json("pay", s.URL, "--account", "nobody").fails("unknown_account", 1).says("main")
	w.json("pay", s.URL, "-o", filepath.Join(huge, "in-a-file")).fails("output_failed", 1)
	equal(t, "requests", s.Requests(), 0)
	w.json("pay", s.URL, "--expected-pay-to", "0x"+strings.Repeat("1", 40)).fails("unsupported_challenge", 1)
	w.refusedUnsigned(s)
}

func TestBodiesAsPeopleSaveThem(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent})
	for _, saved := range []string{`{"t":"é"}`, "\ufeff" + `{"t":"é"}`, "\xff\xfe{\x00\"\x00t\x00\"\x00:\x00\"\x00\xe9\x00\"\x00}\x00"} {
		w.feeding(saved).json("pay", s.URL, "-d", "@-").ok().has("body.body", `{"t":"é"}`)
	}
	w.json("pay", s.URL+"?a=1", "-X", "GET", "-d", `{"q":"x y","n":2,"none":null,"tags":["b","c"]}`).ok().
		has("resourceUrl", s.URL+"?a=1&n=2&q=x+y&tags=b&tags=c")
}

// onAFullDisk runs vapi unable to write past this many 512-byte blocks of any file.
func (w *world) onAFullDisk(blocks int, args ...string) *result {
	if runtime.GOOS == "windows" {
		w.t.Skip("Windows has no limit on file size to stand in for a full disk")
	}
	p := &process{t: w.t, Cmd: w.command(args...)}
	sh, err := exec.LookPath("sh")
	p.Path, p.Args = sh, append([]string{"sh", "-c", fmt.Sprintf(`ulimit -f %d; exec "$0" "$@"`, blocks)}, p.Args...)
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	must(w.t, errors.Join(err, p.Start()))
	return p.wait()
}

func TestAFullDiskSendsNoSignature(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent})
	w.onAFullDisk(0, "pay", s.URL, "--json").fails("store_unavailable", 1).says("Nothing was paid")
	w.refusedUnsigned(s)
	w.json("pay", s.URL).ok()
	w.paidOnce(s)
}

func lines(size int64) []byte {
	recorder := httptest.NewRecorder()
	seller.Lines(size)(recorder, httptest.NewRequest(http.MethodGet, "/", nil))
	return recorder.Body.Bytes()
}

func TestALargeResponseStreamsWithNoRoomToStoreIt(t *testing.T) {
	w := newWorld(t)
	const size = 8 << 20
	s := w.Sell(&seller.Seller{Price: cent, Upfront: true, Handler: seller.Lines(size)})
	got := w.onAFullDisk(2048, "pay", s.URL).ok()
	equal(t, "the body's hash", sha256.Sum256([]byte(got.stdout)), sha256.Sum256(lines(size)))
}

func TestALargeResponseIsNeverLost(t *testing.T) {
	w := newWorld(t)
	const size = 8 << 20
	s := w.Sell(&seller.Seller{Price: cent, Upfront: true, Handler: seller.Lines(size)})
	preview := w.json("pay", s.URL).ok().has("truncated", "true").has("bodyBytes", strconv.Itoa(size))
	file := filepath.Join(t.TempDir(), "body")
	w.vapi("pay", "--resume", preview.get("responseId"), "-o", file).ok()
	saved, err := os.ReadFile(file)
	must(t, err)
	equal(t, "the body's hash", sha256.Sum256(saved), sha256.Sum256(lines(size)))
	w.paidOnce(s)
}

func TestAResponseThatCannotBeWrittenIsKept(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /dev/full")
	}
	w := newWorld(t)
	const size = 1 << 20
	s := w.Sell(&seller.Seller{Price: cent, Upfront: true, Handler: seller.Lines(size)})
	pay := []string{"pay", s.URL, "-H", "Authorization: Bearer mine"}
	w.json(append(pay, "-o", "/dev/full")...).fails("output_failed", 1)
	w.json("pay", s.URL, "-H", "Authorization: Bearer another's").fails("paid_not_delivered", 1)
	equal(t, "the body", w.vapi(pay...).ok().stdout == string(lines(size)), true)
	w.paidOnce(s)
	w.json(pay...).ok().has("replayed", "") // delivered at last, so this one is new
	equal(t, "spent", w.spent(), 2*cent)
}

func TestASellerCannotWriteToTheTerminal(t *testing.T) {
	w := newWorld(t)
	const hostile = "\x1b]0;owned\a\u009b2J\u202e"
	serve := w.Sell(&seller.Seller{Price: cent, Handler: func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, hostile+"text") }})
	refuse := w.Sell(&seller.Seller{Price: cent, BeforeSettle: seller.Fail(http.StatusBadRequest, hostile+"text")})
	equal(t, "a pipe gets the bytes", w.vapi("pay", serve.URL).stdout, hostile+"text")
	for _, args := range [][]string{{"pay", serve.URL}, {"pay", serve.URL, "--json"}, {"pay", refuse.URL}, {"pay", refuse.URL, "--json"}} {
		if screen, _, _ := converse(w.command(args...), nil); !strings.Contains(screen, "text") || strings.ContainsAny(screen, "\x1b\a\u009b\u202e") {
			t.Errorf("%v shows %q", args, screen)
		}
	}
}
