package x402

import (
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/vapi/vapi/chain"
)

// How long an authorization stays spendable.
const (
	// MaxValidity bounds how long a seller can hold a payment open.
	MaxValidity = 600 * time.Second
	// MinValidity leaves time for the request and the seller's work, since a
	// facilitator wants 6 seconds left both when it verifies and when it settles.
	MinValidity = 15 * time.Second
)

// An Authorization is an EIP-3009 TransferWithAuthorization. Its JSON is the
// form that sellers, facilitators and relays take.
type Authorization struct {
	From  chain.Address `json:"from"`
	To    chain.Address `json:"to"`
	Value chain.Amount  `json:"value"`
	// ValidAfter and ValidBefore are Unix seconds of chain time, both exclusive.
	ValidAfter  int64      `json:"validAfter,string"`
	ValidBefore int64      `json:"validBefore,string"`
	Nonce       chain.Hash `json:"nonce"`
}

// NewAuthorization returns a transfer with a random nonce that lasts validFor,
// kept between [MinValidity] and [MaxValidity]. It has no start, so a chain
// whose clock is behind ours still takes it.
func NewAuthorization(from, to chain.Address, value chain.Amount, validFor time.Duration, now time.Time) Authorization {
	a := Authorization{From: from, To: to, Value: value}
	a.ValidBefore = now.Add(min(max(validFor, MinValidity), MaxValidity)).Unix()
	_, _ = rand.Read(a.Nonce[:]) // never fails
	return a
}

// Expiry returns the chain time from which a can no longer be spent.
func (a Authorization) Expiry() time.Time { return time.Unix(a.ValidBefore, 0) }

const (
	domainType   = "EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)"
	transferType = "TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)"
)

// Digest returns the EIP-712 hash that the payer signs to move USDC on network.
//
// The two flat structs are encoded here because go-ethereum's general encoder
// links its transaction and KZG packages, which every run would pay to start.
// A test holds the two equal.
func (a Authorization) Digest(network chain.Network) chain.Hash {
	domain := hashStruct(domainType,
		chain.Keccak([]byte(network.DomainName)), chain.Keccak([]byte(network.DomainVersion)),
		word(network.ChainID), network.USDC.Word())
	transfer := hashStruct(transferType,
		a.From.Word(), a.To.Word(), word(a.Value), word(a.ValidAfter), word(a.ValidBefore), a.Nonce)
	return chain.Keccak([]byte{0x19, 0x01}, domain[:], transfer[:])
}

func hashStruct(typ string, fields ...chain.Hash) chain.Hash {
	encoded := chain.Keccak([]byte(typ)).Bytes()
	for _, field := range fields {
		encoded = append(encoded, field[:]...)
	}
	return chain.Keccak(encoded)
}

// word returns n as a uint256. A negative n, which nothing here makes, is
// encoded as zero and so can authorize nothing.
func word[N ~int64 | ~uint64](n N) (w chain.Hash) {
	binary.BigEndian.PutUint64(w[len(w)-8:], uint64(max(n, 0)))
	return w
}
