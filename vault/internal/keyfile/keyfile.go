// Package keyfile reads and writes keys.json.
//
// A random vault key encrypts the phrase and the imported keys, with the rest
// of the file as associated data. That key is in the OS keyring or, wrapped by
// Argon2id of a password, in the file. Each change of protection draws a new
// vault key and a new id, so that nothing which opened the old file opens the
// new one.
package keyfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/oskeyring"
	"github.com/vapi/vapi/vault/internal/safefile"
)

// Codes of the ways in which a vault fails to open or change. Package vault
// documents them.
const (
	NoVault       fault.Code = "no_vault"
	Exists        fault.Code = "vault_exists"
	Locked        fault.Code = "vault_locked"
	WrongPassword fault.Code = "wrong_password"
	BadPassword   fault.Code = "invalid_password"
	Unreadable    fault.Code = "vault_unreadable"
	Truncated     fault.Code = "vault_truncated"
	Altered       fault.Code = "vault_altered"
	AbsurdKDF     fault.Code = "vault_kdf_out_of_range"
	NewerVersion  fault.Code = "vault_newer_version"
	Replaced      fault.Code = "vault_replaced"
)

const (
	version      = 1
	maxFileSize  = 4 << 20
	idSize       = 16
	payloadLabel = "payload"
)

// A File is keys.json as it was when read. It holds nothing secret.
type File struct {
	doc  document
	path string
	info fs.FileInfo
}

type header struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Wrap    *wrapping `json:"password,omitempty"`
}

type document struct {
	header

	Payload []byte `json:"payload"`
	// Checksum needs no key, so it tells damage from a wrong password. The
	// defence against forgery is the AEAD.
	Checksum string `json:"checksum"`
}

// Contents is what a vault keeps secret.
type Contents struct {
	Phrase   string        `json:"phrase"`
	Imported []ImportedKey `json:"imported,omitempty"`
}

// An ImportedKey is a private key that does not come from the phrase.
type ImportedKey struct {
	Address chain.Address `json:"address"`
	Key     []byte        `json:"key"`
}

// Path returns where home keeps its vault.
func Path(home string) string { return filepath.Join(home, "keys.json") }

// Absent reports whether home certainly has no vault. One that cannot be
// examined is not absent.
func Absent(home string) bool {
	_, err := os.Lstat(Path(home))
	return errors.Is(err, fs.ErrNotExist)
}

// Load reads home's vault and checks all that can be checked without its key.
func Load(home string) (*File, error) {
	f := &File{path: Path(home)}
	data, err := f.read()
	if err != nil {
		if Absent(home) {
			return nil, fault.New(NoVault, "there is no wallet in %s yet", home).WithNext("vapi init")
		}
		return nil, fault.New(Unreadable, "cannot read the vault: %w", err).WithNext("vapi doctor")
	}
	if err := f.parse(data); err != nil {
		return nil, err
	}
	// A killed change may have left the keys under a protection that the person
	// does not know of, such as the keyring. Beside a sound vault it is of no use.
	safefile.DropDraft(f.path)
	return f, nil
}

func (f *File) read() ([]byte, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if f.info, err = file.Stat(); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

func (f *File) parse(data []byte) error {
	if len(data) > maxFileSize {
		return f.damaged(Altered, "is larger than any vault (4 MiB)")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&f.doc) // fills in every field that it can, even when it fails
	mistyped, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return f.damaged(Truncated, "is cut short")
	case f.doc.Version > version:
		return TooNew(f.path, f.doc.Version)
	case mistyped != nil && strings.Contains(mistyped.Field, "argon2id."),
		err == nil && f.Protected() && !f.doc.Wrap.Cost.allowed():
		return f.damaged(AbsurdKDF, "asks for an Argon2 cost outside the allowed range")
	case err != nil, f.doc.Version != version:
		return f.damaged(Altered, "is not a vault, or has been altered")
	case f.doc.Checksum != f.doc.checksum(), !isID(f.doc.ID):
		return f.damaged(Altered, "has been altered: its checksum does not match")
	}
	return nil
}

// TooNew is the refusal of something that a later release wrote.
func TooNew(what string, version int) error {
	return fault.New(NewerVersion, "%s has format version %d, which is newer than this vapi knows; it was left as it is: upgrade vapi", what, version)
}

func (f *File) damaged(code fault.Code, how string) error {
	return fault.New(code, "%s %s; it was left as it is: put back a good copy, or move it aside and run `vapi restore` with your phrase or backup",
		f.path, how).WithNext("vapi doctor")
}

func isID(id string) bool {
	raw, err := hex.DecodeString(id)
	return err == nil && len(raw) == idSize
}

// canonical is the header as it is authenticated, whatever the file's layout.
func (h header) canonical() []byte {
	data, err := json.Marshal(h)
	if err != nil {
		panic(err) // numbers, strings and bytes always encode
	}
	return data
}

func (d document) checksum() string {
	sum := sha256.Sum256(append(d.canonical(), d.Payload...))
	return hex.EncodeToString(sum[:])
}

// ID names the vault key: it stays the same for as long as the key does.
func (f *File) ID() string { return f.doc.ID }

// Protected reports whether the vault key is under a password.
func (f *File) Protected() bool { return f.doc.Wrap != nil }

// Current reports whether keys.json has stayed the same since it was read.
func (f *File) Current() bool { return safefile.Unchanged(f.path, f.info) }

// KeyFromKeyring fetches the key of a vault that is not protected.
func (f *File) KeyFromKeyring(patience time.Duration) ([]byte, error) {
	return oskeyring.Get(keyringEntry(f.doc.ID), patience)
}

func keyringEntry(id string) string { return "vault-" + id }

// Key returns the vault key by the person's own credential: the password of a
// protected vault, the keyring for any other.
func (f *File) Key(password string) ([]byte, error) {
	switch {
	case !f.Protected():
		return f.KeyFromKeyring(oskeyring.Patience)
	case password == "":
		return nil, fault.New(Locked, "the vault is locked, and no password was given").WithNext("vapi vault unlock")
	default:
		return f.doc.Wrap.unwrap(password)
	}
}

// Decrypt opens the vault with its key.
func (f *File) Decrypt(key []byte) (Contents, error) {
	var contents Contents
	plain, ok := Open(key, payloadLabel, f.doc.Payload, f.doc.canonical())
	defer clear(plain)
	if !ok || json.Unmarshal(plain, &contents) != nil {
		return Contents{}, f.damaged(Altered, "has been altered: its key does not open it")
	}
	return contents, nil
}
