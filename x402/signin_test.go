package x402_test

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/accounts"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/x402"
)

const (
	signInURL  = "https://api.example.com/jobs/7"
	signInInfo = `{"domain":"api.example.com","uri":"https://api.example.com/jobs/7","version":"1",` +
		`"nonce":"abcd1234","issuedAt":"2026-01-02T03:04:05.000Z"}`
	signInChains = `[{"chainId":"solana:x","type":"ed25519"},{"chainId":"eip155:1","type":"eip191"},{"chainId":"eip155:8453","type":"eip191"}]`
)

func signInChallenge(info string) string {
	return with(v2(), `"extensions":{"sign-in-with-x":{"info":`+info+`,"supportedChains":`+signInChains+`}}`)
}

func signIn(t *testing.T, from, challenge string) (*x402.SignIn, error) {
	t.Helper()
	return parse(t, challenge).SignIn(must(url.Parse(from)), onBase.Networks, payer)
}

func TestSignIn(t *testing.T) {
	t.Parallel()
	const (
		head = "api.example.com wants you to sign in with your Ethereum account:\n0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266\n\n"
		tail = "\nURI: https://api.example.com/jobs/7\nVersion: 1\nChain ID: 8453\nNonce: abcd1234\nIssued At: 2026-01-02T03:04:05.000Z"
	)
	full := with(signInInfo, `"statement":"Marée","expirationTime":"2999-01-01T00:00:00+02:00",`+
		`"notBefore":"2026-01-01T00:00:00Z","requestId":"r7","resources":["https://a.example/1","urn:b"]`)
	for info, want := range map[string]string{
		signInInfo: head + tail,
		full: head + "Marée\n" + tail + "\nExpiration Time: 2999-01-01T00:00:00+02:00\nNot Before: 2026-01-01T00:00:00Z" +
			"\nRequest ID: r7\nResources:\n- https://a.example/1\n- urn:b",
	} {
		s := must(signIn(t, signInURL, signInChallenge(info)))
		if s.Text() != want || s.Digest() != chain.Hash(accounts.TextHash([]byte(want))) {
			t.Errorf("got %s for\n%s\nwant\n%s", s.Digest(), s.Text(), want)
		}
		wantJSON(t, must(json.Marshal(sent(t, must(s.Header(signature))))), with(info,
			`"address":"`+payer.String()+`","chainId":"eip155:8453","type":"eip191","signature":"0x`+strings.Repeat("ab", 64)+`1b"`))
	}
	if s, err := signIn(t, signInURL, v2(offerV2)); s != nil || err != nil {
		t.Errorf("with none offered got %v, %v", s, err)
	}
}

func TestSignInOrigin(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		from, domain, uri string
		ok                bool
	}{
		{"https://API.example.com:443/x", "api.example.com", "https://api.example.com", true},
		{"http://127.0.0.1:4020/x", "127.0.0.1:4020", "http://127.0.0.1:4020/y", true},
		{"http://[::1]/x", "[::1]", "http://[::1]:80/", true},
		{"https://a.example", "b.example", "https://a.example", false},
		{"https://a.example", "a.example", "https://b.example", false},
		{"https://a.example", "a.example", "http://a.example", false},
		{"https://a.example", "a.example", "https://b.example@a.example", false},
		{"https://a.example", "a.example", "/jobs/7", false},
		{"https://a.example:8443", "a.example", "https://a.example:8443", false},
		{"https://a.example:80", "a.example", "https://a.example", false},
		{"https://sub.a.example", "a.example", "https://a.example", false},
		{"https://k.example", "\u212a.example", "https://k.example", false},
		{"https://a.example", `a.example\n`, "https://a.example", false},
	} {
		info := edit(signInInfo, signInURL, tt.uri, `"api.example.com"`, `"`+tt.domain+`"`)
		if _, err := signIn(t, tt.from, signInChallenge(info)); tt.ok && err != nil || !tt.ok && !fault.Is(err, x402.OriginMismatch) {
			t.Errorf("%+v: got %v", tt, err)
		}
	}
}

func TestSignInRefusals(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ info, says string }{
		{"null", "no info"},
		{edit(signInInfo, `"1"`, `"2"`), "version"},
		{edit(signInInfo, "abcd1234", "abc"), "nonce"},
		{edit(signInInfo, "abcd1234", `abcd1234\nURI: x`), "nonce"},
		{edit(signInInfo, "jobs/7", "jobs 7"), "uri"},
		{edit(signInInfo, ".000Z", `Z\nResources:`), "issuedAt"},
		{with(signInInfo, `"statement":"hi\n\nURI: https://b.example"`), "statement"},
		{with(signInInfo, `"statement":"hi\u2028there"`), "statement"},
		{with(signInInfo, `"statement":7`), "statement"},
		{with(signInInfo, `"requestId":"a\rb"`), "requestId"},
		{with(signInInfo, `"resources":["urn:a\n- urn:b"]`), "resource"},
		{with(signInInfo, `"notBefore":"soon"`), "notBefore"},
		{with(signInInfo, `"expirationTime":"never"`), "expirationTime"},
		{with(signInInfo, `"expirationTime":"2020-01-01T00:00:00Z"`), "ran out"},
	} {
		_, err := signIn(t, signInURL, signInChallenge(tt.info))
		wantError(t, err, x402.InvalidChallenge, tt.says)
	}
	_, err := signIn(t, signInURL, edit(signInChallenge(signInInfo), "eip155:8453", "eip155:137"))
	wantError(t, err, x402.UnsupportedChallenge, "none of your networks (base)")

	s := must(signIn(t, signInURL, signInChallenge(with(signInInfo, `"statement":"`+strings.Repeat("x", x402.MaxHeader)+`"`))))
	_, err = s.Header(signature)
	wantError(t, err, x402.UnsupportedChallenge, "64 KiB")
}
