// Package keychain does the work of an open vault: it signs, derives, seals and
// opens, in a wallet's own process or in the session holder.
package keychain

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	"github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/hd"
	"github.com/vapi/vapi/vault/internal/keyfile"
)

// Codes of requests that an open vault refuses. Package vault documents them.
const (
	UnknownKey fault.Code = "key_not_in_vault"
	BrokenSeal fault.Code = "sealed_value_altered"
)

const sealVersion = 1

// A Key names a private key without holding it.
type Key struct {
	Address  chain.Address
	Index    uint32
	Imported bool
}

// A Keychain is an open vault. It is safe for concurrent use.
type Keychain struct {
	vault  atomic.Pointer[keyfile.Opened]
	seed   func() []byte
	branch func() (*hd.Branch, error)
	// proven holds each Key that was found to give its address: the proof
	// costs as much as a signature.
	proven sync.Map
}

// New returns the keychain of an open vault. It derives nothing until asked.
func New(vault *keyfile.Opened) *Keychain {
	phrase := vault.Phrase
	k := &Keychain{seed: sync.OnceValue(func() []byte { return hd.Seed(phrase) })}
	k.branch = sync.OnceValues(func() (*hd.Branch, error) { return hd.NewBranch(k.seed()) })
	k.vault.Store(vault)
	return k
}

// Refresh takes in keys that were imported since the vault was opened. It fails
// if the vault is gone or under another key.
func (k *Keychain) Refresh() error {
	for {
		vault := k.vault.Load()
		if vault.Current() {
			return nil
		}
		reloaded, err := vault.Reload()
		if err != nil {
			return err
		}
		if k.vault.CompareAndSwap(vault, reloaded) {
			return nil
		}
	}
}

// PrivateKey returns the key that name names, having checked that it gives
// name's address. The caller zeroes it after use.
func (k *Keychain) PrivateKey(name Key) (*secp256k1.PrivateKey, error) {
	key, err := k.find(name)
	if err != nil {
		return nil, err
	}
	if _, ok := k.proven.Load(name); !ok {
		if hd.Address(key) != name.Address {
			key.Zero()
			return nil, unknown(name)
		}
		k.proven.Store(name, true)
	}
	return key, nil
}

func (k *Keychain) find(name Key) (*secp256k1.PrivateKey, error) {
	if !name.Imported {
		branch, err := k.branch()
		if err != nil {
			return nil, err
		}
		return branch.Key(name.Index)
	}
	for _, imported := range k.vault.Load().Imported {
		if imported.Address == name.Address {
			return secp256k1.PrivKeyFromBytes(imported.Key), nil
		}
	}
	return nil, unknown(name)
}

func unknown(name Key) error {
	return fault.New(UnknownKey, "the vault holds no key for %s; keys.json may come from another wallet than the accounts do",
		name.Address).WithNext("vapi doctor")
}

// Sign returns r, s and v, with s in its low form and v 27 or 28.
func (k *Keychain) Sign(name Key, digest chain.Hash) ([]byte, error) {
	key, err := k.PrivateKey(name)
	if err != nil {
		return nil, err
	}
	defer key.Zero()
	vrs := ecdsa.SignCompact(key, digest[:], false)
	return slices.Concat(vrs[1:], vrs[:1]), nil
}

// Derive returns the phrase's address at each index.
func (k *Keychain) Derive(indexes []uint32) ([]chain.Address, error) {
	branch, err := k.branch()
	if err != nil {
		return nil, err
	}
	return branch.Addresses(indexes)
}

// Seal encrypts plain under a key derived from the phrase and label. That key
// outlives a change of password, and owes nothing to the vault key, so no
// label lets Open read keys.json.
func (k *Keychain) Seal(label string, plain []byte) ([]byte, error) {
	version := []byte{sealVersion}
	return slices.Concat(version, keyfile.Seal(k.seed(), "sealed/"+label, plain, version)), nil
}

// Open reverses Seal.
func (k *Keychain) Open(label string, sealed []byte) ([]byte, error) {
	if len(sealed) > 0 {
		if sealed[0] > sealVersion {
			return nil, keyfile.TooNew("a sealed value", int(sealed[0]))
		}
		if plain, ok := keyfile.Open(k.seed(), "sealed/"+label, sealed[1:], sealed[:1]); ok {
			return plain, nil
		}
	}
	return nil, fault.New(BrokenSeal, "the value sealed as %q has been altered, or belongs to another wallet", label).WithNext("vapi doctor")
}
