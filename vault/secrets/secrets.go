// Package secrets creates a vault, changes it, and reveals what it holds.
//
// It is for commands that a person runs. It opens a vault only by the person's
// own credential, the password or the OS keyring, and never through a session.
package secrets

import (
	"fmt"
	"io"
	"slices"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/internal/keychain"
	"github.com/vapi/vapi/vault/internal/keyfile"
	"github.com/vapi/vapi/vault/internal/oskeyring"
)

// Codes of a change that does not fit how the vault is protected.
const (
	AlreadyProtected fault.Code = "vault_already_protected"
	NotProtected     fault.Code = "vault_not_protected"
)

// Options say how a new vault is made.
type Options struct {
	// Password protects the vault. With none, its key goes in the OS keyring.
	Password string
	// CheapKDF makes the password as cheap to try as a vault allows. It is for
	// throwaway homes only.
	CheapKDF bool
	// Imported are keys that the vault holds from the start.
	Imported []PrivateKey
	// Prepare puts the rest of the home in place. It runs just before the vault
	// is written, while no other can be, so the vault's arrival commits it all.
	Prepare func() error
}

// A Vault is a vault that a person has opened. It is not for concurrent use,
// though any number of them may share a home.
type Vault struct{ opened *keyfile.Opened }

// KeyringAnswers reports whether the OS keyring can keep a vault's key.
func KeyringAnswers() bool { return oskeyring.Answers() }

// Create makes the vault of home, and home itself if need be. It never replaces
// a vault, even a damaged one.
func Create(home string, phrase Phrase, options Options) (*Vault, error) {
	if err := phrase.check(); err != nil {
		return nil, err
	}
	add, err := adding(options.Imported...)
	if err != nil {
		return nil, err
	}
	contents := keyfile.Contents{Phrase: phrase.text}
	add(&contents)
	protection := keyfile.Protection{Password: options.Password, Cost: keyfile.DefaultCost}
	if options.CheapKDF {
		protection.Cost = keyfile.MinCost
	}
	opened, err := keyfile.Create(home, contents, protection, options.Prepare)
	if err != nil {
		return nil, err
	}
	return &Vault{opened}, nil
}

// Open opens a protected vault with password, and any other with the keyring.
func Open(home, password string) (*Vault, error) {
	file, err := keyfile.Load(home)
	if err != nil {
		return nil, err
	}
	if file.Protected() && password == "" {
		return nil, fault.New(vault.Locked,
			"this needs the vault's password, and a session is not enough: run it in a terminal, or set %s", vault.PasswordVariable)
	}
	key, err := file.Key(password)
	if err != nil {
		return nil, err
	}
	opened, err := file.Unlock(key)
	if err != nil {
		return nil, err
	}
	return &Vault{opened}, nil
}

// Format keeps the vault's contents out of logs and errors.
func (Vault) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[open vault]") }

// Protected reports whether the vault has a password.
func (v *Vault) Protected() bool { return v.opened.Protected() }

// Phrase returns the recovery phrase.
func (v *Vault) Phrase() Phrase { return Phrase{v.opened.Phrase} }

// PrivateKey returns the key of a derived or an imported account.
func (v *Vault) PrivateKey(key vault.Key) (PrivateKey, error) {
	private, err := keychain.New(v.opened).PrivateKey(keychain.Key(key))
	if err != nil {
		return PrivateKey{}, err
	}
	defer private.Zero()
	return PrivateKey{secret: private.Key.Bytes(), address: key.Address}, nil
}

// ImportedKeys returns the keys that the phrase does not bring back, oldest first.
func (v *Vault) ImportedKeys() []PrivateKey { return keysIn(v.opened.Contents).Imported }

// Keys are all the secrets of a wallet.
type Keys struct {
	Phrase   Phrase
	Imported []PrivateKey
}

func keysIn(contents keyfile.Contents) Keys {
	keys := Keys{Phrase{contents.Phrase}, make([]PrivateKey, len(contents.Imported))}
	for i, imported := range contents.Imported {
		keys.Imported[i].address = imported.Address
		copy(keys.Imported[i].secret[:], imported.Key)
	}
	return keys
}

// Pack returns the keys as they now are on disk, in the form of a keys.json
// under password. So a backup gives away no more than that file does.
func (v *Vault) Pack(password string) ([]byte, error) {
	current, err := v.opened.Reload()
	if err != nil {
		return nil, err
	}
	return keyfile.Pack(current.Contents, password, keyfile.DefaultCost)
}

// Unpack reverses [Vault.Pack].
func Unpack(packed []byte, password string) (Keys, error) {
	contents, err := keyfile.Unpack(packed, password)
	return keysIn(contents), err
}

// Import adds key, unless the vault has it already, and returns its name. A
// live session can sign with it at once.
func (v *Vault) Import(key PrivateKey) (vault.Key, error) {
	add, err := adding(key)
	if err == nil {
		err = v.opened.Edit(add)
	}
	if err != nil {
		return vault.Key{}, err
	}
	return vault.Key{Address: key.address, Imported: true}, nil
}

func adding(keys ...PrivateKey) (func(*keyfile.Contents), error) {
	if slices.Contains(keys, PrivateKey{}) {
		return nil, fault.Usage(InvalidKey, "the private key is empty")
	}
	return func(c *keyfile.Contents) {
		for _, key := range keys {
			if !slices.ContainsFunc(c.Imported, func(k keyfile.ImportedKey) bool { return k.Address == key.address }) {
				c.Imported = append(c.Imported, keyfile.ImportedKey{Address: key.address, Key: key.secret[:]})
			}
		}
	}, nil
}

// Protect puts a keyring vault under a password, and leaves it locked.
func (v *Vault) Protect(password string) error {
	if v.Protected() {
		return fault.New(AlreadyProtected, "the vault already has a password").WithNext("vapi vault status")
	}
	return v.setPassword(password, keyfile.DefaultCost)
}

// ChangePassword gives a protected vault a new password, and ends any session.
func (v *Vault) ChangePassword(password string) error {
	if !v.Protected() {
		return notProtected()
	}
	return v.setPassword(password, v.opened.Cost())
}

// Unprotect moves a protected vault to the OS keyring, and ends any session.
func (v *Vault) Unprotect() error {
	if !v.Protected() {
		return notProtected()
	}
	return v.opened.Rekey(keyfile.Protection{})
}

func (v *Vault) setPassword(password string, cost keyfile.Cost) error {
	if password == "" {
		return fault.Usage(vault.InvalidPassword, "the password is empty")
	}
	return v.opened.Rekey(keyfile.Protection{Password: password, Cost: cost})
}

func notProtected() error {
	return fault.New(NotProtected, "the vault has no password: its key is in the OS keyring").WithNext("vapi vault protect")
}
