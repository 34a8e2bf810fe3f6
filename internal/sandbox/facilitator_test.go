package sandbox_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
)

var payee = common.Address{0xab}

func (b *buyer) request(value string, edits ...func(*facilitator.Authorization)) facilitator.Request {
	terms := facilitator.Requirements{
		Scheme: "exact", Network: evm.CAIP2, Amount: value, Asset: evm.USDC.Hex(), PayTo: payee.Hex(),
		Extra: facilitator.Domain{Name: "USD Coin", Version: "2"},
	}
	return facilitator.Request{
		Version: 2, Requirements: terms,
		Payment: facilitator.Payment{Version: 2, Accepted: terms, Payload: b.authorize(payee, value, edits...)},
	}
}

func post[T any](t *testing.T, url string, body any) (reply T) {
	t.Helper()
	req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(must(json.Marshal(body)))))
	res, err := http.DefaultClient.Do(req)
	check(t, err)
	defer res.Body.Close()
	check(t, json.NewDecoder(res.Body).Decode(&reply))
	return reply
}

func TestFacilitatorNamesEachRefusal(t *testing.T) {
	t.Parallel()
	box := start(t)
	b := newBuyer(t, box, dollar)
	changed := func(edit func(*facilitator.Request)) facilitator.Request {
		req := b.request("10")
		edit(&req)
		return req
	}
	used := b.request("10")
	equal(t, "first settlement", post[facilitator.Settlement](t, box.FacilitatorURL+"/settle", used).Success, true)
	soon := strconv.FormatInt(box.Chain.Now().Unix()+5, 10)

	for want, req := range map[string]facilitator.Request{
		facilitator.NonceUsed:      used,
		facilitator.LowBalance:     b.request("1000001"),
		facilitator.Expired:        b.request("10", func(a *facilitator.Authorization) { a.ValidBefore = soon }),
		facilitator.NotYetValid:    b.request("10", func(a *facilitator.Authorization) { a.ValidAfter = a.ValidBefore }),
		facilitator.WrongValue:     b.request("10", func(a *facilitator.Authorization) { a.Value = "11" }),
		facilitator.WrongRecipient: b.request("10", func(a *facilitator.Authorization) { a.To = b.address }),
		facilitator.BadSignature:   changed(func(r *facilitator.Request) { r.Payment.Payload.Signature[64] -= 27 }),
		facilitator.BadPayload:     changed(func(r *facilitator.Request) { r.Payment.Payload.Authorization.Value = "0xa" }),
		facilitator.BadVersion:     changed(func(r *facilitator.Request) { r.Version = 1 }),
		facilitator.BadScheme:      changed(func(r *facilitator.Request) { r.Requirements.Scheme = "upto" }),
		facilitator.BadNetwork:     changed(func(r *facilitator.Request) { r.Requirements.Network = "eip155:8453" }),
		facilitator.WrongTokenName: changed(func(r *facilitator.Request) { r.Requirements.Extra.Name = "USDC" }),
		facilitator.WouldRevert:    changed(func(r *facilitator.Request) { r.Requirements.Asset = payee.Hex() }),
	} {
		equal(t, "verdict", post[facilitator.Verdict](t, box.FacilitatorURL+"/verify", req).Reason, want)
		equal(t, "settlement", post[facilitator.Settlement](t, box.FacilitatorURL+"/settle", req).Reason, want)
	}
	equal(t, "spent", b.spent(), 10)
}

func TestOnePaymentSettlesOnce(t *testing.T) {
	t.Parallel()
	box := start(t)
	b := newBuyer(t, box, dollar)
	req := b.request("10")

	var successes atomic.Int64
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if box.Facilitator.Settle(t.Context(), req).Success {
				successes.Add(1)
			}
		})
	}
	racers.Wait()
	equal(t, "successes", successes.Load(), 1)
	equal(t, "payee's balance", must(box.Chain.Balance(payee)), 10)
}

func BenchmarkVerifyAndSettle(b *testing.B) {
	box := start(b)
	payer := newBuyer(b, box, dollar)
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			req := payer.request("1")
			if !box.Facilitator.Verify(req).Valid || !box.Facilitator.Settle(b.Context(), req).Success {
				b.Error("a payment failed")
			}
		}
	})
}
