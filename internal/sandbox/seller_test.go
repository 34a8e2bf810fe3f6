package sandbox_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/accounts"

	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

func TestStockSellers(t *testing.T) {
	t.Parallel()
	box := start(t)
	const dropped = 0
	for _, c := range []struct {
		path          string
		first, resend int
		settles       bool
		body          string
	}{
		{"/weather", 200, 402, true, "Lisbon"},
		{"/tide", 200, 402, true, "14:05"},
		{"/note", 200, 402, true, `"kept":"hello"`},
		{"/note-v1", 200, 402, true, `"kept":"hello"`},
		{"/echo", 200, 200, true, `"body":"hello"`},
		{"/members", 200, 402, true, "welcome"},
		{"/jobs", 202, 402, true, "/jobs/1"},
		{"/stream", 200, 402, true, `data: {"n":5}`},
		{"/image", 200, 402, true, "PNG"},
		{"/dear", 200, 402, true, "advice"},
		{"/flaky", dropped, 200, true, ""},
		{"/lost", dropped, 402, true, ""},
		{"/broken", 502, 402, true, "upstream"},
		{"/redirect", 307, 402, true, ""},
		{"/liar", 200, 200, false, "Sales"},
		{"/mirror", 200, 402, true, `"signature":"0x`},
	} {
		t.Run(c.path[1:], func(t *testing.T) {
			t.Parallel()
			s, b := box.Seller(c.path), newBuyer(t, box, 5*dollar)
			p := b.payment(s.URL)
			first, err := p.send(s.URL)
			if err != nil {
				first = &response{status: dropped}
			}
			equal(t, "status", first.status, c.first)
			equal(t, "body has "+c.body, bytes.Contains(first.body, []byte(c.body)), true)
			equal(t, "status of a resend", must(p.send(s.URL)).status, c.resend)

			equal(t, "payment headers", len(s.Payments()), 2)
			equal(t, "signatures", s.Signatures(), 1)
			equal(t, "requests", s.Requests(), 3)
			equal(t, "paid once", must(box.Chain.Balance(s.PayTo)) == s.Price, c.settles)
			if c.settles && c.first == http.StatusOK {
				equal(t, "transaction", first.settlement().Transaction, box.Chain.TransfersTo(s.PayTo)[0].Tx.Hex())
			}
		})
	}
}

func TestSellerIsStrictAboutEchoes(t *testing.T) {
	t.Parallel()
	box := start(t)
	b := newBuyer(t, box, dollar)
	s := box.Sell(&seller.Seller{Price: 10, Challenge: func(c *seller.Challenge) {
		at(c.Accepts[0], "extra")["tier"] = 7
		c.Resource["serviceName"] = "Marée 潮"
		c.Extensions["bazaar"] = seller.Object{"info": seller.Object{"input": nil}}
	}})
	const noMatch = "No matching payment requirements"
	for _, c := range []struct {
		want string
		edit func(p seller.Object)
	}{
		{noMatch, func(p seller.Object) { at(p, "accepted")["asset"] = strings.ToLower(evm.USDC.Hex()) }},
		{noMatch, func(p seller.Object) { at(p, "accepted")["maxTimeoutSeconds"] = "120" }},
		{noMatch, func(p seller.Object) { at(p, "accepted")["added"] = nil }},
		{noMatch, func(p seller.Object) { delete(at(p, "accepted", "extra"), "tier") }},
		{"extension_echo_mismatch", func(p seller.Object) { delete(at(p, "extensions", "bazaar", "info"), "input") }},
		{"resource_echo_mismatch", func(p seller.Object) { delete(at(p, "resource"), "serviceName") }},
	} {
		p := b.payment(s.URL)
		c.edit(p)
		equal(t, "refusal", must(p.send(s.URL)).challenge().Error, c.want)
	}

	p := b.payment(s.URL)
	at(p["accepted"], "extra")["added"] = "~~~~~~" // differs in URL-safe base64
	urlSafe := base64.RawURLEncoding.EncodeToString(must(json.Marshal(p)))
	equal(t, "URL-safe header", must(request(s.URL, "PAYMENT-SIGNATURE", urlSafe)).challenge().Error, "Payment required")
	equal(t, "v1's header", must(request(s.URL, "X-PAYMENT", encode(p))).challenge().Error, "Payment required")
	equal(t, "spent on refusals", b.spent(), 0)
	equal(t, "with a key added to extra", must(p.send(s.URL)).status, http.StatusOK)
}

func TestAFailedHandlerCostsOnlyUpfront(t *testing.T) {
	t.Parallel()
	box := start(t)
	for _, upfront := range []bool{false, true} {
		b := newBuyer(t, box, dollar)
		s := box.Sell(&seller.Seller{Price: 10, Upfront: upfront, Handler: http.NotFound})
		equal(t, "status", must(b.payment(s.URL).send(s.URL)).status, http.StatusNotFound)
		equal(t, "charged", b.spent() > 0, upfront)
	}
}

func TestPaymentIdentifier(t *testing.T) {
	t.Parallel()
	box := start(t)
	b, url := newBuyer(t, box, dollar), box.Seller("/echo").URL

	first, second := b.payment(url), b.payment(url)
	must(first.send(url))
	second["extensions"] = first["extensions"]
	equal(t, "same id, other payment", must(second.send(url)).status, http.StatusConflict)
	delete(at(second["extensions"], "payment-identifier", "info"), "id")
	equal(t, "no id", must(second.send(url)).status, http.StatusBadRequest)
	equal(t, "transfers", len(box.Chain.Transfers()), 1)
}

func TestPendingLandsLaterUnderItsHash(t *testing.T) {
	t.Parallel()
	box, gate := start(t), seller.NewGate()
	b, s := newBuyer(t, box, dollar), box.Sell(&seller.Seller{Price: 10, Settle: gate.Pending})

	res := must(b.payment(s.URL).send(s.URL))
	equal(t, "status", res.status, http.StatusPaymentRequired)
	equal(t, "reason", res.settlement().Reason, facilitator.Pending)
	check(t, box.Chain.Mine())
	equal(t, "spent while pending", b.spent(), 0)

	gate.Open()
	eventually(t, "the transfer", func() bool { return b.spent() == 10 })
	equal(t, "transaction", box.Chain.Transfers()[0].Tx.Hex(), res.settlement().Transaction)
}

func TestGateHoldsAPaidReply(t *testing.T) {
	t.Parallel()
	box, gate := start(t), seller.NewGate()
	b := newBuyer(t, box, dollar)
	s := box.Sell(&seller.Seller{Price: 10, Upfront: true, AfterSettle: gate.Hold, Handler: seller.Lines(1000)})

	replies := make(chan *response)
	go func() { replies <- must(b.payment(s.URL).send(s.URL)) }()
	select {
	case <-gate.Reached():
	case <-replies:
		t.Fatal("the reply passed a closed gate")
	}
	equal(t, "spent at the gate", b.spent(), 10)
	gate.Open()
	equal(t, "body length", len((<-replies).body), 1000)
}

func (b *buyer) signIn(url string) string {
	info := at(must(request(url, "", "")).challenge().Extensions, "sign-in-with-x", "info")
	message := fmt.Sprintf("%s wants you to sign in with your Ethereum account:\n%s\n\n\nURI: %s\nVersion: 1\n"+
		"Chain ID: 1337402\nNonce: %s\nIssued At: %s\nExpiration Time: %s\nResources:\n- %[3]s",
		info["domain"], b.address.Hex(), url, info["nonce"], info["issuedAt"], info["expirationTime"])
	maps.Copy(info, seller.Object{
		"address": b.address.Hex(), "chainId": evm.CAIP2, "type": "eip191", "signature": b.sign(accounts.TextHash([]byte(message))),
	})
	return encode(info)
}

func TestAJobOpensToItsPayer(t *testing.T) {
	t.Parallel()
	box := start(t)
	payer, stranger, jobs := newBuyer(t, box, dollar), newBuyer(t, box, dollar), box.Seller("/jobs")
	job := box.MarketURL + must(payer.payment(jobs.URL).send(jobs.URL)).header.Get("Location")
	status := func(proof string) int { return must(request(job, "SIGN-IN-WITH-X", proof)).status }

	equal(t, "offers", len(must(request(job, "", "")).challenge().Accepts), 0)
	equal(t, "a stranger", status(stranger.signIn(job)), http.StatusPaymentRequired)
	stranger.address = payer.address
	equal(t, "another key's signature", status(stranger.signIn(job)), http.StatusPaymentRequired)
	proof := payer.signIn(job)
	equal(t, "the payer", status(proof), http.StatusOK)
	equal(t, "a replayed proof", status(proof), http.StatusPaymentRequired)
}
