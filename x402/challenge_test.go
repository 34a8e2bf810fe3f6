package x402_test

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"net/textproto"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/x402"
)

func TestChallengeEncodings(t *testing.T) {
	t.Parallel()
	const resource = `{"description":"Marée 潮 ₮ ???>>>~~~"}`
	doc := with(v2(offerV2), `"resource":`+resource)
	if !strings.Contains(b64(doc), "/") || !strings.HasSuffix(b64(doc), "=") {
		t.Fatal("the sample must differ between base64 alphabets, and need padding")
	}
	dearer := v2(edit(offerV2, "2500", "9999"))
	for name, tt := range map[string]struct{ header, body string }{
		"standard":           {b64(doc), "{}"},
		"unpadded":           {strings.TrimRight(b64(doc), "="), ""},
		"URL-safe":           {base64.URLEncoding.EncodeToString([]byte(doc)), ""},
		"URL-safe, unpadded": {base64.RawURLEncoding.EncodeToString([]byte(doc)), ""},
		"bare JSON":          {" " + doc, ""},
		"body":               {"", doc},
		"body with a BOM":    {"", "\uFEFF\r\n" + doc + "\r\n"},
		"header before body": {b64(doc), dearer},
		"broken header":      {"?", doc},
		"huge unused body":   {b64(doc), strings.Repeat(" ", x402.MaxChallenge+1)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, err := x402.ParseChallenge(headers("payment-required", tt.header), []byte(tt.body))
			if err != nil {
				t.Fatal(err)
			}
			o := c.Offers[0]
			got := []any{c.Version, o.Scheme, o.Network, o.Amount, o.Asset, o.PayTo, o.Timeout, string(o.Raw), string(c.Resource)}
			want := []any{2, "exact", "eip155:8453", "2500", baseUSDC, payeeText, 2 * time.Minute, offerV2, resource}
			if !slices.Equal(got, want) {
				t.Errorf("got  %v\nwant %v", got, want)
			}
		})
	}
}

func TestVersionChoosesThePrice(t *testing.T) {
	t.Parallel()
	both := with(offerV2, `"maxAmountRequired":"7"`)
	for _, tt := range []struct {
		body    string
		version int
		amount  string
	}{
		{v1(both), 1, "7"},
		{v2(both), 2, "2500"},
		{v2(offerV1), 2, ""},
		{`{"accepts":[` + offerV1 + `]}`, 1, "2500"},
		{`{"accepts":[` + both + `]}`, 2, "2500"},
	} {
		if c := parse(t, tt.body); c.Version != tt.version || c.Offers[0].Amount != tt.amount {
			t.Errorf("%s: got version %d, amount %q", tt.body, c.Version, c.Offers[0].Amount)
		}
	}
}

// A sample is a 402 from testdata/broken. Its Code and Says headers give the
// error that it must cause.
type sample struct {
	name   string
	header http.Header
	body   []byte
}

func brokenSamples(tb testing.TB) (samples []sample) {
	tb.Helper()
	for _, path := range must(filepath.Glob("testdata/broken/*.txt")) {
		r := bufio.NewReader(bytes.NewReader(must(os.ReadFile(path))))
		header := must(textproto.NewReader(r).ReadMIMEHeader())
		samples = append(samples, sample{filepath.Base(path), http.Header(header), must(io.ReadAll(r))})
	}
	if len(samples) == 0 {
		tb.Fatal("no samples")
	}
	return samples
}

func TestBrokenChallenges(t *testing.T) {
	t.Parallel()
	for _, s := range brokenSamples(t) {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			c, err := x402.ParseChallenge(s.header, s.body)
			if err == nil {
				quotes, skipped := c.Payable(onBase)
				if len(quotes) > 0 {
					t.Fatalf("payable: %+v", quotes)
				}
				err = x402.Unpayable(skipped)
			}
			wantError(t, err, fault.Code(s.header.Get("Code")), s.header.Get("Says"))
		})
	}
}

func wantError(t *testing.T, err error, code fault.Code, says string) {
	t.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), says) {
		t.Fatalf("got %v, want %s saying %q", err, code, says)
	}
	wantPrintable(t, err.Error())
}

func TestChallengeLimits(t *testing.T) {
	t.Parallel()
	full := v2(offerV2)
	full += strings.Repeat(" ", x402.MaxChallenge-len(full))
	parse(t, full)
	_, err := x402.ParseChallenge(nil, []byte(full+" "))
	wantError(t, err, x402.InvalidChallenge, "body is over the limit of 1 MiB")
	_, err = x402.ParseChallenge(headers(x402.HeaderChallenge, b64(full)), nil)
	wantError(t, err, x402.InvalidChallenge, "header is over the limit of 1 MiB")

	parse(t, v2(slices.Repeat([]string{offerV2}, x402.MaxOffers)...))
	parse(t, with(v2(), `"x":`+strings.Repeat("[", x402.MaxNesting-1)+strings.Repeat("]", x402.MaxNesting-1)))
	parse(t, with(v2(), `"brackets in text":"\\\"`+strings.Repeat("[,", 2*x402.MaxOffers)+`\\"`))
}

func TestSellerTextIsTamed(t *testing.T) {
	t.Parallel()
	hostile := `\u001b[2J\r\n` + strings.Repeat("pay me ", 1000)
	c := parse(t, with(v2(edit(offerV2, "exact", hostile)), `"error":"`+hostile+`"`))
	_, skipped := c.Payable(onBase)
	for _, text := range []string{c.Error, x402.Unpayable(skipped).Error()} {
		wantPrintable(t, text)
		if len(text) > 400 || !strings.Contains(text, "pay me") {
			t.Errorf("got %d bytes: %s", len(text), text)
		}
	}
}
