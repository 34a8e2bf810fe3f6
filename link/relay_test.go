package link_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/sandbox/token"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/x402"
)

var owner = chain.Address(hosted.Owner)

func (a *agent) transfer(to chain.Address, amount chain.Amount) link.Transfer {
	auth := x402.NewAuthorization(a.address, to, amount, x402.MaxValidity, time.Now())
	network := chain.Network{ChainID: evm.ChainID, USDC: chain.Address(evm.USDC), DomainName: token.Name, DomainVersion: token.Version}
	signature, err := a.sign(auth.Digest(network))
	must(a.t, err)
	return link.Transfer{Network: evm.CAIP2, Authorization: auth, Signature: signature}
}

func TestRelayMovesMoneyOnce(t *testing.T) {
	a := newAgent(t).linked()
	sibling, outsider := a.another().linked(), a.another()
	must(t, a.Chain.Fund(t.Context(), common.Address(a.address), 100*chain.Dollar))

	transfer := a.transfer(owner, chain.Dollar)
	a.Hosted.Inject(hosted.Relay, hosted.Fault{After: true})
	if lost := a.Relay(t.Context(), transfer, false); lost.Outcome != link.Unknown {
		t.Fatalf("with its answer lost: %+v", lost)
	}
	a.Hosted.ExpireTokens(common.Address(a.address))
	again := a.Relay(t.Context(), transfer, true)
	onChain := a.Chain.TransfersTo(hosted.Owner)
	if again.Outcome != link.Sent || !again.Replayed || len(onChain) != 1 || onChain[0].Tx != again.Tx {
		t.Fatalf("resumed: %+v, on chain: %+v", again, onChain)
	}
	if first := a.Relay(t.Context(), a.transfer(sibling.address, link.MaxRelay), false); first.Outcome != link.Sent || first.Replayed {
		t.Fatalf("to a sibling: %+v", first)
	}

	a.Hosted.Revoke(common.Address(sibling.address))
	forged := a.transfer(owner, chain.Cent)
	forged.Authorization.Value++
	for _, c := range []struct {
		transfer link.Transfer
		code     fault.Code
	}{
		{a.transfer(outsider.address, chain.Cent), link.CodeRecipientNotAllowed},
		{a.transfer(sibling.address, chain.Cent), link.CodeRecipientNotAllowed},
		{a.transfer(owner, link.MaxRelay+1), link.CodeAuthorizationInvalid},
		{forged, link.CodeAuthorizationInvalid},
		{a.transfer(owner, link.MaxRelay), link.CodeRelayFailed},
		{outsider.transfer(owner, chain.Cent), link.CodeNotLinked},
	} {
		if got := a.Relay(t.Context(), c.transfer, false); got.Outcome != link.Failed || !fault.Is(got.Err, c.code) {
			t.Errorf("got %+v, want %s", got, c.code)
		}
	}
	if moved := a.Chain.TransfersFrom(common.Address(a.address)); len(moved) != 2 {
		t.Fatalf("on chain: %+v", moved)
	}
}

// A silence is a service that never answers.
type silence struct{}

func (silence) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestRelayThatTimesOutIsUnknown(t *testing.T) {
	a := newAgent(t).linked()
	transfer := a.transfer(owner, chain.Dollar)
	a.HTTP = &http.Client{Transport: silence{}}
	synctest.Test(t, func(t *testing.T) {
		// The stored token outlasts this clock, which starts in 2000.
		started := time.Now()
		relayed := a.Relay(t.Context(), transfer, false)
		if waited := time.Since(started); relayed.Outcome != link.Unknown || waited != 30*time.Second {
			t.Fatalf("after %s: %+v", waited, relayed)
		}
	})
}

func TestRelayAnswersAreClassified(t *testing.T) {
	a := newAgent(t).linked()
	transfer := a.transfer(owner, chain.Dollar)
	success := func(network string, to chain.Address, value string) string {
		return fmt.Sprintf(`{"txHash":null,"network":%q,"from":%q,"to":%q,"value":%q}`, network, a.address, to, value)
	}
	type answer = hosted.Fault
	for _, c := range []struct {
		answer   answer
		resuming bool
		outcome  link.Outcome
		code     fault.Code
		says     string
	}{
		{answer: answer{Status: 403, Code: "payer_mismatch"}, outcome: link.Failed, code: link.CodePayerMismatch},
		{answer: answer{Status: 403, Code: "payee_not_allowed"}, outcome: link.Failed, code: link.CodeRecipientNotAllowed},
		{answer: answer{Status: 403, Code: "account_not_ready"}, outcome: link.Failed, code: link.CodeNotReady},
		{answer: answer{Status: 409, Code: "in_progress"}, code: link.CodeInProgress},
		{answer: answer{Status: 409, Code: "authorization_used"}, code: link.CodeAuthorizationUsed},
		{answer: answer{Status: 409, Code: "authorization_used"}, resuming: true, outcome: link.Sent},
		{answer: answer{Status: 422, Code: "authorization_invalid"}, outcome: link.Failed, code: link.CodeAuthorizationInvalid},
		{answer: answer{Status: 429, Body: `{"error":"relay_limit","resetsAt":"2026-11-21T00:00:00.000Z"}`}, outcome: link.Failed, code: link.CodeRelayLimit, says: "2026-11-21"},
		{answer: answer{Status: 502, Code: "relay_failed"}, outcome: link.Failed, code: link.CodeRelayFailed},
		{answer: answer{Status: 503, Code: "temporarily_unavailable"}, code: link.CodeUnavailable},

		// The code decides, wherever it stands.
		{answer: answer{Status: 502, Body: `{"code":"in_progress"}`}, code: link.CodeInProgress},
		{answer: answer{Status: 500, Body: `{"error":"Over the limit.","code":"relay_limit"}`}, outcome: link.Failed, code: link.CodeRelayLimit},
		{answer: answer{Status: 400, Body: `{"error":{"code":"payer_mismatch"}}`}, outcome: link.Failed, code: link.CodePayerMismatch},

		{answer: answer{Status: 403}, outcome: link.Failed, code: link.CodeRecipientNotAllowed},
		{answer: answer{Status: 404, Body: "no such page"}, outcome: link.Failed, code: link.CodeNoRelay},
		{answer: answer{Status: 409}, resuming: true, code: link.CodeInProgress},
		{answer: answer{Status: 422, Body: "bad " + transfer.Signature.String()}, outcome: link.Failed, code: link.CodeAuthorizationInvalid, says: "[redacted]"},
		{answer: answer{Status: 429}, outcome: link.Failed, code: link.CodeRelayLimit},
		{answer: answer{Status: 502}, outcome: link.Failed, code: link.CodeRelayFailed},
		{answer: answer{Status: 503}, code: link.CodeUnavailable},
		{answer: answer{Status: 500}, code: link.CodeService},
		{answer: answer{Status: 202}, code: link.CodeService},
		{answer: answer{}, code: link.CodeUnavailable},

		{answer: answer{Status: 200, Body: success(evm.CAIP2, owner, "1000000")}, outcome: link.Sent},
		{answer: answer{Status: 200, Body: success("eip155:8453", owner, "1000000")}, code: link.CodeService},
		{answer: answer{Status: 200, Body: success(evm.CAIP2, a.address, "1000000")}, code: link.CodeService},
		{answer: answer{Status: 200, Body: success(evm.CAIP2, owner, "1")}, code: link.CodeService},
		{answer: answer{Status: 200, Body: "ok"}, code: link.CodeService},
	} {
		a.Hosted.Inject(hosted.Relay, c.answer)
		got := a.Relay(t.Context(), transfer, c.resuming)
		rightError := got.Err == nil && c.code == "" || fault.Is(got.Err, c.code) && strings.Contains(got.Err.Error(), c.says)
		if got.Outcome != c.outcome || !rightError {
			t.Errorf("%+v: got %+v, want outcome %d and %q", c.answer, got, c.outcome, c.code)
		}
	}
}
