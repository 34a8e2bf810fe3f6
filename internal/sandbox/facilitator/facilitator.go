// Package facilitator verifies x402 payments and settles them on the sandbox
// chain. It shares no code with the wallet's side of the protocol, so that each
// checks the other.
package facilitator

import (
	"context"
	"errors"
	"math/big"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/token"
)

// Why a payment is refused, in the words of the reference SDK.
const (
	BadVersion        = "invalid_x402_version"
	BadPayload        = "invalid_payload"
	BadScheme         = "unsupported_scheme"
	BadNetwork        = "invalid_network"
	MissingDomain     = "invalid_exact_evm_missing_eip712_domain"
	WrongTokenName    = "invalid_exact_evm_token_name_mismatch"
	WrongTokenVersion = "invalid_exact_evm_token_version_mismatch"
	BadSignature      = "invalid_exact_evm_signature"
	WrongRecipient    = "invalid_exact_evm_recipient_mismatch"
	WrongValue        = "invalid_exact_evm_payload_authorization_value_mismatch"
	Expired           = "invalid_exact_evm_payload_authorization_valid_before"
	NotYetValid       = "invalid_exact_evm_payload_authorization_valid_after"
	NonceUsed         = "invalid_exact_evm_nonce_already_used"
	LowBalance        = "invalid_exact_evm_insufficient_balance"
	WouldRevert       = "invalid_exact_evm_transaction_simulation_failed"
	Reverted          = "invalid_exact_evm_transaction_failed"
	Pending           = "settlement_pending"
	Unexpected        = "unexpected_settle_error"

	BadSignatureV1 = "invalid_exact_evm_payload_signature"
	LowBalanceV1   = "insufficient_funds"
)

// settleMargin is how many seconds an authorization must have left.
const settleMargin = 6

// A Facilitator settles the exact scheme by EIP-3009, in both protocol
// versions. It keeps the chain's time.
type Facilitator struct {
	Chain *evm.Chain
}

// Verify says whether a payment meets the terms and would settle now.
func (f *Facilitator) Verify(req Request) Verdict {
	_, reason := f.check(req)
	return Verdict{Valid: reason == "", Reason: reason, Payer: req.Payment.Payload.Authorization.From}
}

// Settle verifies a payment, sends it and waits for its block.
func (f *Facilitator) Settle(ctx context.Context, req Request) Settlement {
	call, reason := f.check(req)
	if reason != "" {
		return req.Outcome("", reason)
	}
	tx, err := f.Chain.Transact(ctx, call)
	switch {
	case errors.Is(err, evm.ErrReverted):
		reason = Reverted
	case err != nil:
		reason = Pending
	}
	return req.Outcome(tx.Hex(), reason)
}

// SettleLater answers at once that the payment is pending, with the hash of a
// transaction that it sends when release is closed.
func (f *Facilitator) SettleLater(ctx context.Context, req Request, release <-chan struct{}) Settlement {
	call, reason := f.check(req)
	if reason != "" {
		return req.Outcome("", reason)
	}
	tx, err := f.Chain.Prepare(ctx, call)
	if err != nil {
		return req.Outcome("", Unexpected)
	}
	go func() {
		select {
		case <-release:
			_ = f.Chain.Submit(context.WithoutCancel(ctx), tx) // a late transaction may revert, as on any chain
		case <-f.Chain.Done():
		}
	}()
	return req.Outcome(tx.Hash().Hex(), Pending)
}

// Outcome returns the settlement reply to req, a success if reason is empty.
func (req Request) Outcome(tx, reason string) Settlement {
	return Settlement{
		Success: reason == "", Reason: reason, Transaction: tx,
		Network: req.Requirements.Network, Payer: req.Payment.Payload.Authorization.From,
	}
}

// check returns the token call that settles req, or the reason to refuse it.
func (f *Facilitator) check(req Request) (call []byte, reason string) {
	if reason = req.checkTerms(); reason == "" {
		call, reason = f.checkAuthorization(req)
	}
	switch {
	case req.Version == 1 && reason == BadSignature:
		reason = BadSignatureV1
	case req.Version == 1 && reason == LowBalance:
		reason = LowBalanceV1
	}
	return call, reason
}

func (req Request) checkTerms() string {
	terms, payment := req.Requirements, req.Payment
	scheme, network := payment.Accepted.Scheme, payment.Accepted.Network
	if req.Version == 1 {
		scheme, network = payment.Scheme, payment.Network
	}
	switch {
	case req.Version != payment.Version || req.Version != 1 && req.Version != 2:
		return BadVersion
	case scheme != "exact" || terms.Scheme != "exact":
		return BadScheme
	case network != terms.Network || network != Network(req.Version):
		return BadNetwork
	case terms.Extra.Name == "" || terms.Extra.Version == "":
		return MissingDomain
	case terms.Extra.Name != token.Name:
		return WrongTokenName
	case terms.Extra.Version != token.Version:
		return WrongTokenVersion
	case !strings.EqualFold(terms.Asset, evm.USDC.Hex()):
		return WouldRevert // the chain has no other token
	}
	return ""
}

func (f *Facilitator) checkAuthorization(req Request) (call []byte, reason string) {
	signature, a := req.Payment.Payload.Signature, req.Payment.Payload.Authorization
	price := uint256(req.Requirements.Amount)
	if req.Version == 1 {
		price = uint256(req.Requirements.MaxAmountRequired)
	}
	value, after, before := uint256(a.Value), uint256(a.ValidAfter), uint256(a.ValidBefore)
	digest, err := a.Digest()
	now := f.Chain.Now().Unix()
	switch {
	case err != nil || price == nil || value == nil || after == nil || before == nil:
		return nil, BadPayload
	case !SignedBy(a.From, digest, signature):
		return nil, BadSignature
	case !strings.EqualFold(req.Requirements.PayTo, a.To.Hex()):
		return nil, WrongRecipient
	case before.Cmp(big.NewInt(now+settleMargin)) < 0:
		return nil, Expired
	case after.Cmp(big.NewInt(now)) >= 0:
		return nil, NotYetValid
	case value.Cmp(price) != 0:
		return nil, WrongValue
	}

	call, err = token.Pack("transferWithAuthorization(address,address,uint256,uint256,uint256,bytes32,bytes)",
		a.From, a.To, value, after, before, a.Nonce, []byte(signature))
	if err != nil {
		return nil, BadPayload
	}
	if _, err := f.Chain.Call(call); err != nil {
		return nil, revertReason(err.Error())
	}
	return call, ""
}

func revertReason(message string) string {
	switch {
	case strings.HasSuffix(message, "used or canceled"):
		return NonceUsed
	case strings.HasSuffix(message, "exceeds balance"):
		return LowBalance
	case strings.HasSuffix(message, "invalid signature"):
		return BadSignature
	}
	return WouldRevert
}

// SignedBy reports whether signature is the signer's, as r‖s‖v with v 27 or 28.
func SignedBy(signer common.Address, digest, signature []byte) bool {
	if len(signature) != crypto.SignatureLength {
		return false
	}
	signature = slices.Clone(signature)
	signature[crypto.RecoveryIDOffset] -= 27
	if signature[crypto.RecoveryIDOffset] > 1 {
		return false
	}
	key, err := crypto.SigToPub(digest, signature)
	return err == nil && crypto.PubkeyToAddress(*key) == signer
}
