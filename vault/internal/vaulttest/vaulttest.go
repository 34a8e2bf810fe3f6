// Package vaulttest is what the vault's tests share.
package vaulttest

import (
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/zalando/go-keyring"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/oskeyring"
)

// Well-known test secrets. Never fund their addresses.
const (
	Phrase     = "abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon about"
	Key        = "0xac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80"
	KeyAddress = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266"
	Password   = "corr\u00e9ct horse"
)

// Main runs a package's tests away from the user's own keyring and password.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "keyring")
	if err := errors.Join(err, os.Unsetenv("VAPI_VAULT_PASSWORD"), os.Unsetenv("VAPI_VAULT_PASSWORD_FILE")); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	oskeyring.Backend = Keyring(dir)
	m.Run()
}

// UseKeyring puts k in the OS keyring's place for a test that is not parallel.
func UseKeyring(t *testing.T, k oskeyring.Keyring) {
	t.Helper()
	before := oskeyring.Backend
	oskeyring.Backend = k
	t.Cleanup(func() { oskeyring.Backend = before })
}

// A Keyring keeps entries in a folder, which processes can share. It is
// unreachable while the folder is missing.
type Keyring string

// Get implements [oskeyring.Keyring].
func (k Keyring) Get(entry string) (string, error) {
	if _, err := os.Stat(string(k)); err != nil {
		return "", err
	}
	value, err := os.ReadFile(filepath.Join(string(k), entry))
	if errors.Is(err, fs.ErrNotExist) {
		return "", keyring.ErrNotFound
	}
	return string(value), err
}

// Set implements [oskeyring.Keyring].
func (k Keyring) Set(entry, value string) error {
	return os.WriteFile(filepath.Join(string(k), entry), []byte(value), 0o600)
}

// Delete implements [oskeyring.Keyring].
func (k Keyring) Delete(entry string) error {
	if _, err := k.Get(entry); err != nil {
		return err
	}
	return os.Remove(filepath.Join(string(k), entry))
}

// Must returns value, for a step that only sets a test up.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// OK ends the test if there is an error.
func OK(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// WantCode fails the test unless err has this code.
func WantCode(tb testing.TB, err error, code fault.Code) {
	tb.Helper()
	if !fault.Is(err, code) {
		tb.Errorf("got error %v, want code %s", err, code)
	}
}

// Err drops a call's result and keeps its error.
func Err[T any](_ T, err error) error { return err }
