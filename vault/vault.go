// Package vault signs with a home's keys and never gives them out.
//
// A [Vault] opens when it is first used, by the first of these that applies:
// the password in the environment, a session that `vapi vault unlock` started,
// the OS keyring, or a prompt. It follows what other processes do to the home,
// so a server needs no restart after an unlock, a lock or an import.
//
// Whatever reveals or changes a secret is in package secrets.
package vault

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/keychain"
	"github.com/vapi/vapi/vault/internal/keyfile"
	"github.com/vapi/vapi/vault/internal/session"
)

// Limits on one call.
const (
	// MaxSealSize is the most bytes that Seal takes.
	MaxSealSize = session.MaxData
	// MaxDerive is the most indexes that Derive takes.
	MaxDerive = 10_000

	maxLabelSize = 1 << 10
	sealOverhead = 64
)

// A Key names a private key without holding it.
type Key struct {
	Address chain.Address
	// Index is i in m/44'/60'/0'/0/i. An imported key has none.
	Index    uint32
	Imported bool
}

// A Vault is the keys of one home. It is safe for concurrent use.
type Vault struct {
	// Prompt, if set before first use, asks a person for the password of a vault
	// that would otherwise be locked. That opens it for this Vault alone.
	Prompt func() (string, error)

	home    string
	session *session.Client
	file    atomic.Pointer[keyfile.File]
	// local is the vault opened in this process, if it has been.
	local   atomic.Pointer[keychain.Keychain]
	opening singleflight.Group
}

// A worker is an open vault, in this process or in the session holder.
type worker interface {
	Sign(key keychain.Key, digest chain.Hash) ([]byte, error)
	Derive(indexes []uint32) ([]chain.Address, error)
	Seal(label string, plain []byte) ([]byte, error)
	Open(label string, sealed []byte) ([]byte, error)
}

// New returns the vault of home. It touches nothing, so there need not be one yet.
func New(home string) *Vault {
	return &Vault{home: home, session: session.NewClient(home)}
}

// Exists reports whether the home has a vault, sound or not.
func (v *Vault) Exists() bool { return !keyfile.Absent(v.home) }

// Ready opens the vault if it is not open, and returns what Sign would fail with.
func (v *Vault) Ready() error {
	_, err := v.Derive()
	return err
}

// Sign returns the 65 bytes r, s and v over digest, with v 27 or 28. It refuses
// a key that does not give key.Address.
func (v *Vault) Sign(key Key, digest chain.Hash) ([]byte, error) {
	return use(v, func(w worker) ([]byte, error) { return w.Sign(keychain.Key(key), digest) })
}

// Derive returns the phrase's address at each index.
func (v *Vault) Derive(indexes ...uint32) ([]chain.Address, error) {
	if len(indexes) > MaxDerive {
		return nil, fault.Usage(fault.InvalidInput, "cannot derive %d accounts at once; the limit is %d", len(indexes), MaxDerive)
	}
	return use(v, func(w worker) ([]chain.Address, error) { return w.Derive(indexes) })
}

// Seal encrypts plain so that only Open with the same label reads it. The key
// comes from the phrase, so what is sealed survives a change of password and a
// move to another machine.
func (v *Vault) Seal(label string, plain []byte) ([]byte, error) {
	if err := checkSize(label, len(plain)); err != nil {
		return nil, err
	}
	return use(v, func(w worker) ([]byte, error) { return w.Seal(label, plain) })
}

// Open returns what Seal was given.
func (v *Vault) Open(label string, sealed []byte) ([]byte, error) {
	if err := checkSize(label, len(sealed)-sealOverhead); err != nil {
		return nil, err
	}
	return use(v, func(w worker) ([]byte, error) { return w.Open(label, sealed) })
}

func checkSize(label string, size int) error {
	if size > MaxSealSize || len(label) > maxLabelSize {
		return fault.Usage(fault.InvalidInput, "a sealed value may have at most 16 MiB, and its label 1 KiB")
	}
	return nil
}

// use gives work the vault, opened by the first means that applies.
func use[T any](v *Vault, work func(worker) (T, error)) (none T, _ error) {
	if keys := v.alreadyOpen(); keys != nil {
		return work(keys)
	}
	file, err := v.load()
	if err != nil {
		return none, err
	}
	password, err := passwordFor(file)
	if err != nil {
		return none, err
	}
	if password == "" {
		if result, err := work(v.session); !errors.Is(err, session.ErrNone) {
			return result, err
		}
	}
	// Callers share one attempt, so that there is one prompt or keyring dialog.
	keys, err, _ := v.opening.Do(file.ID(), func() (any, error) { return v.openHere(file, password) })
	if err != nil {
		return none, fault.From(err) // a copy for each caller, who may add to it
	}
	return work(keys.(worker))
}

// alreadyOpen returns this process's keys, unless the vault has moved on from them.
func (v *Vault) alreadyOpen() *keychain.Keychain {
	keys := v.local.Load()
	if keys == nil {
		return nil
	}
	if err := keys.Refresh(); err != nil {
		v.local.CompareAndSwap(keys, nil)
		return nil
	}
	return keys
}

func (v *Vault) load() (*keyfile.File, error) {
	if file := v.file.Load(); file != nil && file.Current() {
		return file, nil
	}
	file, err := keyfile.Load(v.home)
	v.file.Store(file)
	return file, err
}

func (v *Vault) openHere(file *keyfile.File, password string) (*keychain.Keychain, error) {
	if keys := v.alreadyOpen(); keys != nil {
		return keys, nil
	}
	key, err := v.vaultKey(file, password)
	if password != "" && fault.Is(err, WrongPassword) {
		return nil, fault.New(WrongPassword, "the vault password in %s or %s is wrong; correct it, or unset it and unlock the vault",
			PasswordVariable, PasswordFileVariable).WithNext("vapi vault unlock")
	}
	if err != nil {
		return nil, err
	}
	opened, err := file.Unlock(key)
	if err != nil {
		return nil, err
	}
	keys := keychain.New(opened)
	v.local.Store(keys)
	return keys, nil
}

// vaultKey prompts if the vault needs a password and none was given.
func (v *Vault) vaultKey(file *keyfile.File, password string) (_ []byte, err error) {
	if file.Protected() && password == "" && v.Prompt != nil {
		if password, err = v.Prompt(); err != nil {
			return nil, err
		}
	}
	return file.Key(password)
}
