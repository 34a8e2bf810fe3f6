// Package hd derives EVM keys from a recovery phrase as MetaMask does: BIP-39
// with no passphrase, then BIP-32 along m/44'/60'/0'/0/index.
package hd

import (
	"crypto/hmac"
	"crypto/sha512"
	"encoding/binary"

	"github.com/blinklabs-io/go-bip39"
	"github.com/decred/dcrd/dcrec/secp256k1/v4"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
)

const hardened = 1 << 31

// Seed stretches a phrase into the root of everything that is derived from it.
func Seed(phrase string) []byte { return bip39.NewSeed(phrase, "") }

// A Branch is m/44'/60'/0'/0, from which an account's key is one HMAC away.
type Branch struct {
	node   node
	public []byte
}

// NewBranch walks from a seed to the parent of its accounts.
func NewBranch(seed []byte) (*Branch, error) {
	n, err := derive(seed, hardened+44, hardened+60, hardened+0, 0)
	if err != nil {
		return nil, err
	}
	return &Branch{node: n, public: n.public()}, nil
}

// Key returns the private key of an account. The caller zeroes it after use.
func (b *Branch) Key(index uint32) (*secp256k1.PrivateKey, error) {
	if index >= hardened {
		return nil, fault.Usage(fault.InvalidInput, "the account index %d is past the last one, %d", index, hardened-1)
	}
	child, err := b.node.extend(b.public, index)
	if err != nil {
		return nil, err
	}
	return secp256k1.NewPrivateKey(&child.key), nil
}

// Addresses returns the address at each index.
func (b *Branch) Addresses(indexes []uint32) ([]chain.Address, error) {
	addresses := make([]chain.Address, len(indexes))
	for i, index := range indexes {
		key, err := b.Key(index)
		if err != nil {
			return nil, err
		}
		addresses[i] = Address(key)
		key.Zero()
	}
	return addresses, nil
}

// Address returns the account that key controls.
func Address(key *secp256k1.PrivateKey) chain.Address {
	return chain.AddressOfKey(key.PubKey().SerializeUncompressed())
}

// A node is an extended private key. The key is a fixed-width scalar, so its
// leading zeros cannot be dropped on the way to a hardened child.
type node struct {
	key       secp256k1.ModNScalar
	chainCode []byte
}

func derive(seed []byte, path ...uint32) (node, error) {
	n, err := node{chainCode: []byte("Bitcoin seed")}.tweak(seed)
	for _, index := range path {
		if err != nil {
			break
		}
		if index >= hardened {
			key := n.key.Bytes()
			n, err = n.extend(append([]byte{0}, key[:]...), index)
		} else {
			n, err = n.extend(n.public(), index)
		}
	}
	return n, err
}

func (n node) public() []byte {
	return secp256k1.NewPrivateKey(&n.key).PubKey().SerializeCompressed()
}

func (n node) extend(parent []byte, index uint32) (node, error) {
	return n.tweak(parent, binary.BigEndian.AppendUint32(nil, index))
}

func (n node) tweak(data ...[]byte) (node, error) {
	mac := hmac.New(sha512.New, n.chainCode)
	for _, part := range data {
		mac.Write(part)
	}
	sum := mac.Sum(nil)
	child := node{chainCode: sum[32:]}
	overflow := child.key.SetByteSlice(sum[:32])
	clear(sum[:32])
	if overflow || child.key.Add(&n.key).IsZero() {
		// BIP-32 puts the odds of this below 1 in 2^127.
		return node{}, fault.New(fault.Internal, "this phrase has no valid key at this index")
	}
	return child, nil
}
