package x402_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/x402"
)

const (
	baseUSDC  = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"
	payeeText = "0x1111111111111111111111111111111111111111"
	offerV2   = `{"scheme":"exact","network":"eip155:8453","amount":"2500","asset":"` + baseUSDC + `","payTo":"` + payeeText +
		`","maxTimeoutSeconds":120,"extra":{"name":"USD Coin","version":"2"}}`
)

var (
	offerV1   = edit(offerV2, `"amount"`, `"maxAmountRequired"`, "eip155:8453", "base")
	base      = chain.Known()[0]
	onBase    = x402.Wants{Networks: chain.Networks{base}}
	payer     = must(chain.ParseAddress("0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266"))
	payee     = must(chain.ParseAddress(payeeText))
	signature = append(bytes.Repeat([]byte{0xab}, 64), 27)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// edit replaces each old string, which must be present, with the new one after it.
func edit(s string, oldNew ...string) string {
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(s, oldNew[i]) {
			panic("no " + oldNew[i] + " in " + s)
		}
		s = strings.Replace(s, oldNew[i], oldNew[i+1], 1)
	}
	return s
}

func v1(offers ...string) string {
	return `{"x402Version":1,"accepts":[` + strings.Join(offers, ",") + `]}`
}

func v2(offers ...string) string { return edit(v1(offers...), ":1,", ":2,") }

// with adds members to a JSON object.
func with(object, members string) string { return object[:len(object)-1] + "," + members + "}" }

func b64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func headers(nameValue ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(nameValue); i += 2 {
		h.Add(nameValue[i], nameValue[i+1])
	}
	return h
}

func parse(t *testing.T, body string) *x402.Challenge {
	t.Helper()
	c, err := x402.ParseChallenge(nil, []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// pay pays the best offer of c.
func pay(t *testing.T, c *x402.Challenge, paymentID string) x402.Payment {
	t.Helper()
	quotes, skipped := c.Payable(onBase)
	if len(quotes) == 0 {
		t.Fatal(x402.Unpayable(skipped))
	}
	q := quotes[0]
	p, err := c.Payment(q, x402.NewAuthorization(payer, q.PayTo, q.Amount, q.Timeout, time.Now()), signature, paymentID)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// sent decodes a header as strictly as the reference seller does.
func sent(t *testing.T, value string) map[string]json.RawMessage {
	t.Helper()
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(must(base64.StdEncoding.Strict().DecodeString(value)), &fields); err != nil {
		t.Fatal(err)
	}
	return fields
}

func wantJSON(t *testing.T, got []byte, want string) {
	t.Helper()
	decode := func(data []byte) (v any) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&v); err != nil {
			t.Fatalf("%v in %q", err, data)
		}
		return v
	}
	if !reflect.DeepEqual(decode(got), decode([]byte(want))) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func wantPrintable(t *testing.T, text string) {
	t.Helper()
	if strings.ContainsFunc(text, unicode.IsControl) {
		t.Errorf("control character in %q", text)
	}
}
