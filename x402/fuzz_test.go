package x402_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/x402"
)

// FuzzChallenge holds that every offer is quoted or skipped, and that what is
// signed is what the echo says.
func FuzzChallenge(f *testing.F) {
	f.Add(b64(v2(offerV2)), []byte("{}"))
	f.Add("", []byte(v1(offerV1)))
	f.Add("", []byte(with(v2("7", offerV2), `"extensions":{"payment-identifier":{"info":{}},`+ourCode+`}`)))
	for _, s := range brokenSamples(f) {
		f.Add(s.header.Get(x402.HeaderChallenge), s.body)
	}
	f.Fuzz(func(t *testing.T, header string, body []byte) {
		c, err := x402.ParseChallenge(headers(x402.HeaderChallenge, header), body)
		if err != nil {
			wantError(t, err, x402.InvalidChallenge, "nothing was paid")
			return
		}
		quotes, skipped := c.Payable(onBase)
		if len(quotes)+len(skipped) != len(c.Offers) {
			t.Fatalf("%d quotes and %d skips of %d offers", len(quotes), len(skipped), len(c.Offers))
		}
		wantPrintable(t, c.Error+x402.Unpayable(skipped).Error())
		if len(quotes) == 0 || c.Version == 1 {
			return
		}
		message := sent(t, pay(t, c, "").Value)
		var accepted map[string]json.RawMessage
		var payload struct{ Authorization x402.Authorization }
		var payTo chain.Address
		if json.Unmarshal(message["accepted"], &accepted) != nil || json.Unmarshal(message["payload"], &payload) != nil ||
			json.Unmarshal(accepted["payTo"], &payTo) != nil {
			t.Fatalf("unreadable payment %s", message)
		}
		var amount string
		if json.Unmarshal(accepted["amount"], &amount) != nil {
			amount = string(accepted["amount"])
		}
		if auth := payload.Authorization; auth.Value <= 0 || auth.Value != must(chain.ParseAtomic(amount)) || auth.To != payTo {
			t.Errorf("signed %+v for %s", auth, message["accepted"])
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add(b64(settled), []byte(`{"error":{"code":"insufficient_funds"}}`))
	f.Add(`{"success":false,"errorReason":"\u001b[2J"}`, []byte("<html>"))
	f.Fuzz(func(t *testing.T, value string, body []byte) {
		header := headers(x402.HeaderSettlement, value)
		if s := x402.ParseSettlement(header); s != nil {
			wantPrintable(t, s.Network+s.Payer+s.Reason+s.Message)
			if len(s.Raw) > x402.MaxEvidence || s.Raw != nil && !json.Valid(s.Raw) {
				t.Errorf("kept %q", s.Raw)
			}
		}
		wantPrintable(t, x402.ReadRefusal(http.StatusPaymentRequired, header, body).String())
	})
}

// FuzzSignIn holds that no challenge gets a message for another site, or one
// whose lines are out of place.
func FuzzSignIn(f *testing.F) {
	f.Add(signInInfo)
	f.Add(with(signInInfo, `"statement":"hi","resources":["urn:a"]`))
	f.Add(with(signInInfo, `"statement":"hi\n\nURI: https://b.example"`))
	f.Fuzz(func(t *testing.T, info string) {
		c, err := x402.ParseChallenge(nil, []byte(signInChallenge(info)))
		if err != nil || !c.OffersSignIn() {
			return
		}
		s, err := c.SignIn(must(url.Parse(signInURL)), onBase.Networks, payer)
		if err != nil {
			if fault.From(err).Code == fault.Internal {
				t.Errorf("no code on %v", err)
			}
			wantPrintable(t, err.Error())
			return
		}
		lines := strings.Split(strings.ToLower(s.Text()), "\n")
		uri := 4
		if lines[3] != "" {
			uri++
		}
		if !strings.HasPrefix(lines[0], "api.example.com") || !strings.HasPrefix(lines[uri], "uri: https://api.example.com") || lines[uri+1] != "version: 1" {
			t.Errorf("would sign\n%s", s.Text())
		}
	})
}
