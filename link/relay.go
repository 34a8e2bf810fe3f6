package link

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/x402"
)

// MaxRelay is the most that the relay moves in one transfer.
const MaxRelay = 50 * chain.Dollar

const relayTimeout = 30 * time.Second

// Why the relay did not report a transfer as sent.
const (
	CodePayerMismatch        fault.Code = "payer_mismatch"
	CodeRecipientNotAllowed  fault.Code = "recipient_not_allowed"
	CodeInProgress           fault.Code = "in_progress"
	CodeAuthorizationUsed    fault.Code = "authorization_used"
	CodeAuthorizationInvalid fault.Code = "authorization_invalid"
	CodeRelayLimit           fault.Code = "relay_limit"
	CodeRelayFailed          fault.Code = "relay_failed"
	CodeNoRelay              fault.Code = "relay_unsupported"
)

// A Transfer is a signed authorization from a linked account to its owner or a
// sibling. Its nonce makes sending it again safe.
type Transfer struct {
	// Network is the CAIP-2 id of the network that it was signed for.
	Network       string             `json:"network"`
	Authorization x402.Authorization `json:"authorization"`
	Signature     hexutil.Bytes      `json:"signature"`
}

// An Outcome is the relay's word on a transfer. The chain has the last one: even
// a refused authorization can be spent until it expires.
type Outcome int

// The outcomes.
const (
	Unknown Outcome = iota
	Sent
	Failed
)

// Relayed is what came of handing a transfer to the relay.
type Relayed struct {
	Outcome Outcome
	// Tx is zero if the relay named no transaction.
	Tx       chain.Hash
	Replayed bool
	// Err says why the outcome is not Sent. It does not say whether money moved.
	Err error
}

type relayRefusal struct {
	outcome Outcome
	code    fault.Code
	words   string
}

func relayRefusalOf(code string) (relayRefusal, bool) {
	refusal, known := map[string]relayRefusal{
		"payer_mismatch":          {Failed, CodePayerMismatch, "The relay carries only transfers from the linked account itself"},
		"payee_not_allowed":       {Failed, CodeRecipientNotAllowed, "The relay carries transfers only to the owner and the owner's active accounts"},
		"in_progress":             {Unknown, CodeInProgress, "The relay is still working on this transfer"},
		"authorization_used":      {Unknown, CodeAuthorizationUsed, "The relay says that this authorization was already used"},
		"authorization_invalid":   {Failed, CodeAuthorizationInvalid, "The relay found the authorization invalid"},
		"relay_limit":             {Failed, CodeRelayLimit, "The relay's limit is reached"},
		"relay_failed":            {Failed, CodeRelayFailed, "The relay could not put the transfer on the chain"},
		"temporarily_unavailable": {Unknown, CodeUnavailable, "The relay is unavailable"},
		"account_not_ready":       {Failed, CodeNotReady, "The owner has not finished setting up their vAPI account"},
		"not_found":               {Failed, CodeNoRelay, "This service has no relay"},
	}[code]
	return refusal, known
}

// relayCodeOf is the code that a status stands for when the reply has none.
func relayCodeOf(status int) string {
	return map[int]string{
		http.StatusForbidden: "payee_not_allowed", http.StatusNotFound: "not_found", http.StatusConflict: "in_progress",
		http.StatusUnprocessableEntity: "authorization_invalid", http.StatusTooManyRequests: "relay_limit",
		http.StatusBadGateway: "relay_failed", http.StatusServiceUnavailable: "temporarily_unavailable",
	}[status]
}

// Relay hands a transfer to the service, which pays its gas. Store the transfer
// first. resuming says that it may have been handed over before.
func (c *Client) Relay(ctx context.Context, t Transfer, resuming bool) Relayed {
	tokens, err := c.freshTokens(ctx, t.Authorization.From)
	if err != nil {
		return Relayed{Outcome: Failed, Err: err} // nothing was sent
	}
	call := Call{Method: http.MethodPost, Path: "/api/agents/relay-transfer", Body: t, Timeout: relayTimeout}
	reply, err := c.doWith(ctx, tokens, call, strings.TrimPrefix(t.Signature.String(), "0x"))
	switch {
	case err != nil:
		return Relayed{Err: err}
	case reply.Status == http.StatusOK:
		return t.receipt(reply)
	}

	code, _ := reply.Problem()
	if code == "authorization_used" && resuming {
		return Relayed{Outcome: Sent, Replayed: true}
	}
	refusal, known := relayRefusalOf(code)
	if !known {
		refusal, known = relayRefusalOf(relayCodeOf(reply.Status))
	}
	if !known {
		refusal = relayRefusal{Unknown, CodeService, "The relay gave no clear answer"}
	}
	var limit struct {
		ResetsAt time.Time `json:"resetsAt"`
	}
	if json.Unmarshal(reply.Body, &limit) == nil && !limit.ResetsAt.IsZero() {
		resetsAt := clock.ISO(limit.ResetsAt)
		return Relayed{Outcome: refusal.outcome, Err: fault.New(refusal.code, "%s until %s.", refusal.words, resetsAt).With("resetsAt", resetsAt)}
	}
	return Relayed{Outcome: refusal.outcome, Err: fault.New(refusal.code, "%s (%s).", refusal.words, reply.describe())}
}

// receipt counts a success only if it is about this transfer.
func (t Transfer) receipt(reply Reply) Relayed {
	var sent struct {
		Tx       string `json:"txHash"`
		Network  string `json:"network"`
		From     string `json:"from"`
		To       string `json:"to"`
		Value    string `json:"value"`
		Replayed bool   `json:"replayed"`
	}
	a := t.Authorization
	if reply.Decode(&sent) != nil || sent.Network != t.Network || sent.Value != a.Value.Atomic() ||
		!strings.EqualFold(sent.From, a.From.String()) || !strings.EqualFold(sent.To, a.To.String()) {
		return Relayed{Err: fault.New(CodeService, "The relay reported a success that does not match this transfer.")}
	}
	relayed := Relayed{Outcome: Sent, Replayed: sent.Replayed}
	if relayed.Tx.UnmarshalText([]byte(sent.Tx)) != nil {
		relayed.Tx = chain.Hash{}
	}
	return relayed
}
