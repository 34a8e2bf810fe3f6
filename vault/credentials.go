package vault

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/keyfile"
	"github.com/vapi/vapi/vault/internal/safefile"
)

// ErrNoCredential says that nothing is stored under a name. A locked vault or
// a damaged file is never this error.
var ErrNoCredential = errors.New("no such credential")

// MaxCredentialSize is the most bytes that one credential may have.
const MaxCredentialSize = 64 << 10

const credentialsVersion = 1

// Credentials are a home's link tokens, Router keys and API keys.
//
// They are sealed by the vault, in credentials.json, on every machine. So they
// are as safe as the keys are, fit whatever their size, and reach a process
// that has a session but no way to the keyring. Only reading or storing a
// value needs the vault open.
type Credentials struct {
	vault *Vault
	path  string
}

type credentialsFile struct {
	Version int               `json:"version"`
	Sealed  map[string][]byte `json:"sealed"`
}

// Credentials returns the home's store of named secrets.
func (v *Vault) Credentials() *Credentials {
	return &Credentials{vault: v, path: filepath.Join(v.home, "credentials.json")}
}

// Get returns the value stored under name, or [ErrNoCredential].
func (c *Credentials) Get(name string) ([]byte, error) {
	all, err := c.read()
	if err != nil {
		return nil, err
	}
	sealed, ok := all[name]
	if !ok {
		return nil, ErrNoCredential
	}
	return c.vault.Open(credentialLabel(name), sealed)
}

// Put stores value under name, in place of any other.
func (c *Credentials) Put(name string, value []byte) error {
	if len(value) > MaxCredentialSize {
		return fault.Usage(fault.InvalidInput, "the credential %q is over the limit of 64 KiB", name)
	}
	sealed, err := c.vault.Seal(credentialLabel(name), value)
	if err != nil {
		return err
	}
	return c.change(func(all map[string][]byte) { all[name] = sealed })
}

// Delete removes name's value, if it has one.
func (c *Credentials) Delete(name string) error {
	if all, err := c.read(); err != nil || all[name] == nil {
		return err
	}
	return c.change(func(all map[string][]byte) { delete(all, name) })
}

// Names returns the name of every credential, in order.
func (c *Credentials) Names() ([]string, error) {
	all, err := c.read()
	return slices.Sorted(maps.Keys(all)), err
}

func credentialLabel(name string) string { return "credential/" + name }

func (c *Credentials) read() (map[string][]byte, error) {
	data, err := os.ReadFile(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		return map[string][]byte{}, nil
	}
	if err != nil {
		return nil, fault.New(Unreadable, "cannot read the stored credentials: %w", err).WithNext("vapi doctor")
	}
	var file credentialsFile
	err = json.Unmarshal(data, &file)
	if file.Version > credentialsVersion {
		return nil, keyfile.TooNew(c.path, file.Version)
	}
	if err != nil || file.Version != credentialsVersion || file.Sealed == nil {
		return nil, fault.New(Altered, "%s is damaged; it holds no wallet key, so delete it and sign in again", c.path).WithNext("vapi login")
	}
	return file.Sealed, nil
}

func (c *Credentials) change(edit func(map[string][]byte)) error {
	return safefile.Locked(c.path, func() error {
		all, err := c.read()
		if err != nil {
			return err
		}
		edit(all)
		data, err := json.MarshalIndent(credentialsFile{Version: credentialsVersion, Sealed: all}, "", "  ")
		if err != nil {
			return err
		}
		return safefile.Replace(c.path, data, func(written []byte) error {
			if !bytes.Equal(written, data) {
				return errors.New("the disk gave back other bytes than it was given")
			}
			return nil
		})
	})
}
