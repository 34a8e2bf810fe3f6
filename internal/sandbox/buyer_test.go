package sandbox_test

import (
	"crypto/ecdsa"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

const dollar chain.Amount = 1_000_000

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func start(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.Start()
	check(t, err)
	t.Cleanup(box.Close)
	return box
}

// A buyer is the least x402 client that can test a seller.
type buyer struct {
	box     *sandbox.Sandbox
	key     *ecdsa.PrivateKey
	address common.Address
}

func newBuyer(t testing.TB, box *sandbox.Sandbox, funds chain.Amount) *buyer {
	t.Helper()
	key := must(crypto.GenerateKey())
	b := &buyer{box: box, key: key, address: crypto.PubkeyToAddress(key.PublicKey)}
	check(t, box.Chain.Fund(t.Context(), b.address, funds))
	return b
}

func (b *buyer) spent() (total chain.Amount) {
	for _, transfer := range b.box.Chain.TransfersFrom(b.address) {
		total += transfer.Amount
	}
	return total
}

func (b *buyer) sign(digest []byte) hexutil.Bytes {
	signature := must(crypto.Sign(digest, b.key))
	signature[64] += 27
	return signature
}

func (b *buyer) authorize(to common.Address, value string, edits ...func(*facilitator.Authorization)) facilitator.Payload {
	a := facilitator.Authorization{
		From: b.address, To: to, Value: value,
		ValidAfter: "0", ValidBefore: strconv.FormatInt(b.box.Chain.Now().Unix()+120, 10),
	}
	must(rand.Read(a.Nonce[:]))
	for _, edit := range edits {
		edit(&a)
	}
	return facilitator.Payload{Authorization: a, Signature: b.sign(must(a.Digest()))}
}

// A payment is a decoded payment header.
type payment seller.Object

// payment answers the first offer of the challenge at url.
func (b *buyer) payment(url string) payment {
	c := must(request(url, "", "")).challenge()
	offer := c.Accepts[0]
	to := common.HexToAddress(offer["payTo"].(string))
	if c.Version == 1 {
		return payment{
			"x402Version": 1, "scheme": offer["scheme"], "network": offer["network"],
			"payload": b.authorize(to, offer["maxAmountRequired"].(string)),
		}
	}
	if id, ok := c.Extensions["payment-identifier"]; ok {
		at(id, "info")["id"] = rand.Text()
	}
	return payment{
		"x402Version": 2, "accepted": offer, "resource": c.Resource, "extensions": c.Extensions,
		"payload": b.authorize(to, offer["amount"].(string)),
	}
}

func (p payment) send(url string) (*response, error) {
	name := "PAYMENT-SIGNATURE"
	if p["x402Version"] == 1 {
		name = "X-PAYMENT"
	}
	return request(url, name, encode(p))
}

func at(v any, path ...string) seller.Object {
	for _, key := range path {
		v = v.(seller.Object)[key]
	}
	return v.(seller.Object)
}

func encode(v any) string { return base64.StdEncoding.EncodeToString(must(json.Marshal(v))) }

type response struct {
	status int
	header http.Header
	body   []byte
}

// request POSTs on a connection of its own, so that nothing resends it unasked.
func request(url, header, value string) (*response, error) {
	req := must(http.NewRequest(http.MethodPost, url, strings.NewReader("hello")))
	if header != "" {
		req.Header.Set(header, value)
	}
	res, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return &response{res.StatusCode, res.Header, body}, err
}

func (r *response) challenge() (c seller.Challenge) {
	data := r.body
	if header := r.header.Get("Payment-Required"); header != "" {
		data = must(base64.StdEncoding.DecodeString(header))
	}
	must(0, json.Unmarshal(data, &c))
	return c
}

func (r *response) settlement() (s facilitator.Settlement) {
	header := r.header.Get("Payment-Response") + r.header.Get("X-Payment-Response")
	must(0, json.Unmarshal(must(base64.StdEncoding.DecodeString(header)), &s))
	return s
}
