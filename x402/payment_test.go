package x402_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vapi/vapi/x402"
)

const ourCode = `"builder-code":{"info":{"s":["vapi"]}}`

func TestPaymentMessage(t *testing.T) {
	t.Parallel()
	const (
		resource = `{"url":"https://a.example/?a=<b>&c","serviceName":"Marée 潮","tags":null}`
		bazaar   = `"bazaar":{"info":{"n":12345678901234567890123,"f":1.50},"Schema":{}}`
	)
	offer := edit(extraWith(`"tier":7,"Tier":null`), baseUSDC, strings.ToLower(baseUSDC), ":120", ":86400")
	auth := x402.NewAuthorization(payer, payee, 2500, time.Minute, time.Now())
	payload := `"payload":{"signature":"0x` + strings.Repeat("ab", 64) + `1b","authorization":` + string(must(json.Marshal(auth))) + `}`
	for _, tt := range []struct{ challenge, header, want string }{
		{v1(offerV1), "X-PAYMENT", `{"x402Version":1,"scheme":"exact","network":"base",` + payload + `}`},
		{v2(offerV2), "PAYMENT-SIGNATURE", `{"x402Version":2,"accepted":` + offerV2 + `,"extensions":{` + ourCode + `},` + payload + `}`},
		{
			with(v2("{}", offer), `"resource":`+resource+`,"extensions":{`+bazaar+`}`), "PAYMENT-SIGNATURE",
			`{"x402Version":2,"accepted":` + offer + `,"resource":` + resource + `,"extensions":{` + bazaar + `,` + ourCode + `},` + payload + `}`,
		},
	} {
		c := parse(t, tt.challenge)
		quotes, _ := c.Payable(onBase)
		p := must(c.Payment(quotes[0], auth, signature, x402.NewPaymentID()))
		if p.Header != tt.header || p.ID != "" {
			t.Errorf("got %+v", p)
		}
		wantJSON(t, must(json.Marshal(sent(t, p.Value))), tt.want)
	}
}

func TestBuilderCode(t *testing.T) {
	t.Parallel()
	const unchanged = ""
	for advertised, want := range map[string]string{
		`{}`:                                    `{"info":{"s":["vapi"]}}`,
		`{"info":{"a":"app"},"schema":{"x":1}}`: `{"info":{"a":"app","s":["vapi"]},"schema":{"x":1}}`,
		`{"info":{"s":"one"}}`:                  `{"info":{"s":["vapi","one"]}}`,
		`{"info":{"s":["one","Not Valid"]}}`:    `{"info":{"s":["vapi","one","Not Valid"]}}`,
		`{"info":{"s":["one","vapi"]}}`:         unchanged,
		`{"info":{"s":["a","b","c","d","e","f","g","h","i","j"]}}`: unchanged,
		`{"info":{"s":[1]}}`:    unchanged,
		`{"info":{"s":[null]}}`: unchanged,
		`{"info":{"s":null}}`:   unchanged,
		`{"a":"app"}`:           unchanged,
		`null`:                  unchanged,
	} {
		if want == unchanged {
			want = advertised
		}
		p := pay(t, parse(t, with(v2(offerV2), `"extensions":{"builder-code":`+advertised+`}`)), "")
		wantJSON(t, sent(t, p.Value)["extensions"], `{"builder-code":`+want+`}`)
	}
}

func TestPaymentIdentifier(t *testing.T) {
	t.Parallel()
	const id = "pay_0123456789abcdef"
	advertising := func(entry string) *x402.Challenge {
		return parse(t, with(v2(offerV2), `"extensions":{"payment-identifier":`+entry+`}`))
	}
	for _, tt := range []struct{ advertised, want, id string }{
		{`{"info":{"required":true},"schema":{}}`, `{"info":{"required":true,"id":"` + id + `"},"schema":{}}`, id},
		{`{"info":{"id":"the seller's own"}}`, `{"info":{"id":"the seller's own"}}`, ""},
		{`{"required":true}`, `{"required":true}`, ""},
	} {
		p := pay(t, advertising(tt.advertised), id)
		if p.ID != tt.id {
			t.Errorf("%s: got id %q", tt.advertised, p.ID)
		}
		wantJSON(t, sent(t, p.Value)["extensions"], `{"payment-identifier":`+tt.want+`,`+ourCode+`}`)
	}
	c := advertising(`{"info":{}}`)
	if a, b := pay(t, c, "").ID, pay(t, c, "").ID; a == b || len(a) != len("pay_")+32 {
		t.Errorf("made the ids %q and %q", a, b)
	}
}

func TestPaymentRefusesMisuse(t *testing.T) {
	t.Parallel()
	c := parse(t, with(v2(offerV2), `"extensions":{"payment-identifier":{"info":{}}}`))
	quotes, _ := c.Payable(onBase)
	good := x402.Authorization{To: payee, Value: 2500}
	for name, tt := range map[string]struct {
		auth      x402.Authorization
		signature []byte
		id        string
	}{
		"other price":     {x402.Authorization{To: payee, Value: 2501}, signature, ""},
		"other payee":     {x402.Authorization{To: payer, Value: 2500}, signature, ""},
		"short signature": {good, signature[:64], ""},
		"bad recovery id": {good, slices.Concat(signature[:64], []byte{35}), ""},
		"short id":        {good, signature, "short"},
		"id with a space": {good, signature, "sixteen characters"},
	} {
		if p, err := c.Payment(quotes[0], tt.auth, tt.signature, tt.id); err == nil {
			t.Errorf("%s: got %+v", name, p)
		}
	}
}

func TestLargestPayableOfferFitsItsHeader(t *testing.T) {
	t.Parallel()
	for size := x402.MaxHeader * 3 / 4; ; size -= 128 {
		c := parse(t, with(v2(offerV2), `"extensions":{"payment-identifier":{},"pad":"`+strings.Repeat("<", size)+`"}`))
		if quotes, _ := c.Payable(onBase); len(quotes) > 0 {
			if got := len(pay(t, c, strings.Repeat("i", 128)).Value); got > x402.MaxHeader || got < x402.MaxHeader-1024 {
				t.Errorf("the header has %d bytes", got)
			}
			return
		}
	}
}

func BenchmarkAnswerChallenge(b *testing.B) {
	header := headers(x402.HeaderChallenge, b64(with(v2(offerV2), `"resource":{"url":"https://api.example.com/tide"}`)))
	for b.Loop() {
		c := must(x402.ParseChallenge(header, nil))
		quotes, _ := c.Payable(onBase)
		q := quotes[0]
		auth := x402.NewAuthorization(payer, q.PayTo, q.Amount, q.Timeout, time.Now())
		auth.Digest(q.Network)
		must(c.Payment(q, auth, signature, ""))
	}
}
