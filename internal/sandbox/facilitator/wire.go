package facilitator

import (
	"math/big"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/common/math"
	"github.com/ethereum/go-ethereum/signer/core/apitypes"

	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/token"
)

// A Request is the body of /verify and /settle.
type Request struct {
	Version      int          `json:"x402Version"`
	Payment      Payment      `json:"paymentPayload"`
	Requirements Requirements `json:"paymentRequirements"`
}

// A Payment is what a buyer puts in its payment header.
type Payment struct {
	Version  int          `json:"x402Version"`
	Scheme   string       `json:"scheme,omitempty"`  // v1
	Network  string       `json:"network,omitempty"` // v1
	Accepted Requirements `json:"accepted,omitzero"` // v2
	Payload  Payload      `json:"payload"`
}

// A Payload is a signed EIP-3009 authorization.
type Payload struct {
	Signature     hexutil.Bytes `json:"signature"`
	Authorization Authorization `json:"authorization"`
}

// An Authorization is the message that a buyer signs. Its numbers are decimal strings.
type Authorization struct {
	From        common.Address `json:"from"`
	To          common.Address `json:"to"`
	Value       string         `json:"value"`
	ValidAfter  string         `json:"validAfter"`
	ValidBefore string         `json:"validBefore"`
	Nonce       common.Hash    `json:"nonce"`
}

// Requirements are the terms of one offer.
type Requirements struct {
	Scheme            string `json:"scheme"`
	Network           string `json:"network"`
	Amount            string `json:"amount,omitempty"`            // v2
	MaxAmountRequired string `json:"maxAmountRequired,omitempty"` // v1
	Asset             string `json:"asset"`
	PayTo             string `json:"payTo"`
	Extra             Domain `json:"extra"`
}

// A Domain is the token's EIP-712 name and version, as an offer states them.
type Domain struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// A Verdict is the reply to /verify.
type Verdict struct {
	Valid  bool           `json:"isValid"`
	Reason string         `json:"invalidReason,omitempty"`
	Payer  common.Address `json:"payer,omitzero"`
}

// A Settlement is the reply to /settle, which a seller passes on to the buyer.
type Settlement struct {
	Success     bool           `json:"success"`
	Reason      string         `json:"errorReason,omitempty"`
	Transaction string         `json:"transaction"`
	Network     string         `json:"network"`
	Payer       common.Address `json:"payer,omitzero"`
}

// Network returns the sandbox chain's name in a version of the protocol.
func Network(version int) string {
	if version == 1 {
		return evm.Name
	}
	return evm.CAIP2
}

// Digest returns the EIP-712 hash that authorizes a on the sandbox token.
func (a Authorization) Digest() ([]byte, error) {
	digest, _, err := apitypes.TypedDataAndHash(apitypes.TypedData{
		Types: apitypes.Types{
			"EIP712Domain": {
				{Name: "name", Type: "string"},
				{Name: "version", Type: "string"},
				{Name: "chainId", Type: "uint256"},
				{Name: "verifyingContract", Type: "address"},
			},
			"TransferWithAuthorization": {
				{Name: "from", Type: "address"},
				{Name: "to", Type: "address"},
				{Name: "value", Type: "uint256"},
				{Name: "validAfter", Type: "uint256"},
				{Name: "validBefore", Type: "uint256"},
				{Name: "nonce", Type: "bytes32"},
			},
		},
		PrimaryType: "TransferWithAuthorization",
		Domain: apitypes.TypedDataDomain{
			Name: token.Name, Version: token.Version,
			ChainId: math.NewHexOrDecimal256(evm.ChainID), VerifyingContract: evm.USDC.Hex(),
		},
		Message: apitypes.TypedDataMessage{
			"from": a.From.Hex(), "to": a.To.Hex(), "value": a.Value,
			"validAfter": a.ValidAfter, "validBefore": a.ValidBefore, "nonce": a.Nonce.Hex(),
		},
	})
	return digest, err
}

// uint256 reads a decimal string, or returns nil.
func uint256(decimal string) *big.Int {
	n, ok := new(big.Int).SetString(decimal, 10)
	if !ok || n.Sign() < 0 || n.BitLen() > 256 {
		return nil
	}
	return n
}
