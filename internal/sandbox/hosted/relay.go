package hosted

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/reply"
	"github.com/vapi/vapi/internal/sandbox/token"
)

// maxRelay is 50 USDC.
const maxRelay = 50_000_000

// An authorization is keyed with its signature, so that only an unchanged body is a replay.
type authorization struct {
	facilitator.Authorization
	signature string
}

func (s *Service) serveRelay(w http.ResponseWriter, r *http.Request, agent Agent) {
	var req struct {
		Network string `json:"network"`
		facilitator.Payload
	}
	err := json.NewDecoder(r.Body).Decode(&req)
	a := req.Authorization
	value, errValue := strconv.ParseUint(a.Value, 10, 64)
	switch {
	case err != nil || errValue != nil || value == 0 || value > maxRelay || a.ValidAfter != "0" || req.Network != evm.CAIP2:
		refuse(w, http.StatusUnprocessableEntity, "authorization_invalid")
		return
	case a.From != agent.Wallet:
		refuse(w, http.StatusForbidden, "payer_mismatch")
		return
	}

	key := authorization{a, req.Signature.String()}
	tx, replayed, allowed := s.claim(key, agent)
	switch {
	case !allowed:
		refuse(w, http.StatusForbidden, "payee_not_allowed")
		return
	case replayed && tx == "":
		refuse(w, http.StatusConflict, "in_progress")
		return
	case !replayed:
		settled := s.settle(context.WithoutCancel(r.Context()), key, req.Payload)
		if !settled.Success {
			refuseSettlement(w, settled.Reason)
			return
		}
		tx = settled.Transaction
	}
	reply.JSON(w, http.StatusOK, object{
		"txHash": tx, "network": req.Network, "from": lower(a.From), "to": lower(a.To), "value": a.Value, "replayed": replayed,
	})
}

// claim marks a transfer as in progress, unless it was seen before or its payee is not allowed.
func (s *Service) claim(key authorization, agent Agent) (tx string, seen, allowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if tx, seen = s.relayed[key]; seen {
		return tx, true, true
	}
	if !s.mayReceive(key.To, agent) {
		return "", false, false
	}
	s.relayed[key] = ""
	return "", false, true
}

func (s *Service) mayReceive(to common.Address, from Agent) bool {
	return to == from.Owner || slices.ContainsFunc(s.family(from.Owner), func(a Agent) bool {
		return a.Wallet == to && a.ID != from.ID && !a.Revoked
	})
}

func (s *Service) settle(ctx context.Context, key authorization, payload facilitator.Payload) facilitator.Settlement {
	terms := facilitator.Requirements{
		Scheme: "exact", Network: evm.CAIP2, Amount: key.Value, Asset: evm.USDC.Hex(), PayTo: key.To.Hex(),
		Extra: facilitator.Domain{Name: token.Name, Version: token.Version},
	}
	settled := s.settler.Settle(ctx, facilitator.Request{
		Version: 2, Requirements: terms, Payment: facilitator.Payment{Version: 2, Accepted: terms, Payload: payload},
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.relayed[key] = settled.Transaction; !settled.Success {
		delete(s.relayed, key)
	}
	return settled
}

func refuseSettlement(w http.ResponseWriter, reason string) {
	switch reason {
	case facilitator.NonceUsed:
		refuse(w, http.StatusConflict, "authorization_used")
	case facilitator.Pending:
		refuse(w, http.StatusServiceUnavailable, "temporarily_unavailable")
	case facilitator.Reverted, facilitator.LowBalance, facilitator.WouldRevert:
		refuse(w, http.StatusBadGateway, "relay_failed")
	default:
		refuse(w, http.StatusUnprocessableEntity, "authorization_invalid")
	}
}
