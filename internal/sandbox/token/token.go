// Package token holds the sandbox's stand-in for USDC: an EIP-3009 contract
// that anyone may mint, compiled from Token.sol into Token.json.
package token

import (
	_ "embed"
	"encoding/json"
	"sync"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"
)

//go:generate npm ci --ignore-scripts
//go:generate node compile.cjs

// The token's EIP-712 domain, the same as USDC's on Base.
const (
	Name    = "USD Coin"
	Version = "2"
)

//go:embed Token.json
var artifactJSON []byte

type artifact struct {
	ABI  abi.ABI       `json:"abi"`
	Code hexutil.Bytes `json:"deployedBytecode"`
}

var load = sync.OnceValue(func() *artifact {
	var a artifact
	if err := json.Unmarshal(artifactJSON, &a); err != nil {
		panic("token: Token.json is damaged; run go generate: " + err.Error())
	}
	return &a
})

// ABI returns the contract's interface.
func ABI() *abi.ABI { return &load().ABI }

// Code returns the runtime code, which works at any address with empty storage.
func Code() []byte { return load().Code }

// Pack encodes a call to the method with a signature such as
// "mint(address,uint256)", which tells overloads apart.
func Pack(signature string, args ...any) ([]byte, error) {
	method, err := ABI().MethodById(crypto.Keccak256([]byte(signature)))
	if err != nil {
		return nil, err
	}
	return ABI().Pack(method.Name, args...)
}
