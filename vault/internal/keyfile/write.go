package keyfile

import (
	"encoding/hex"
	"encoding/json"
	"path/filepath"

	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/oskeyring"
	"github.com/vapi/vapi/vault/internal/safefile"
)

// Protection says where a vault key is kept: under Password at Cost or, with
// no password, in the OS keyring.
type Protection struct {
	Password string
	Cost     Cost
}

// Cost returns what a guess at a protected vault's password costs.
func (f *File) Cost() Cost { return f.doc.Wrap.Cost }

// An Opened is a vault with its key in hand.
type Opened struct {
	*File
	Contents

	key []byte
}

// Unlock opens the vault with its key.
func (f *File) Unlock(key []byte) (*Opened, error) {
	contents, err := f.Decrypt(key)
	if err != nil {
		return nil, err
	}
	return &Opened{File: f, Contents: contents, key: key}, nil
}

// Reload returns the vault as it now is on disk, if it still has the same key.
func (o *Opened) Reload() (*Opened, error) {
	f, err := Load(filepath.Dir(o.path))
	if err != nil {
		return nil, err
	}
	if f.ID() != o.ID() {
		return nil, fault.New(Replaced, "another command replaced the vault or changed its password, so this one changed nothing; run it again")
	}
	return f.Unlock(o.key)
}

// Create makes home's vault, once prepare, if any, has succeeded under the
// vault's lock. It never replaces one.
func Create(home string, contents Contents, p Protection, prepare func() error) (created *Opened, err error) {
	err = safefile.Locked(Path(home), func() error {
		if !Absent(home) {
			return fault.New(Exists, "%s already holds a vault, which was left as it is", home).WithNext("vapi accounts")
		}
		if prepare != nil {
			if err := prepare(); err != nil {
				return err
			}
		}
		created, err = writeUnderNewKey(Path(home), contents, p)
		return err
	})
	return created, err
}

// Edit changes the contents as they now are on disk, and keeps the key.
func (o *Opened) Edit(edit func(*Contents)) error {
	return o.change(func() error {
		contents := o.Contents
		edit(&contents)
		edited, err := write(o.path, o.doc.header, o.key, contents)
		if err == nil {
			*o = *edited
		}
		return err
	})
}

// Rekey moves the contents under a new vault key, kept as p says.
func (o *Opened) Rekey(p Protection) error {
	return o.change(func() error {
		old := o.File
		rekeyed, err := writeUnderNewKey(o.path, o.Contents, p)
		if err != nil {
			return err
		}
		*o = *rekeyed
		if old.Protected() {
			return nil
		}
		// Last of all: until the new file was on disk, this entry was the only way in.
		if err := oskeyring.Delete(keyringEntry(old.ID())); err != nil {
			return fault.New(oskeyring.Unreachable,
				"the vault now has its password, but its old key, which opens only earlier copies of keys.json, is still in the keyring as %s: %w",
				keyringEntry(old.ID()), err)
		}
		crash.Point("vault.keyring-deleted")
		return nil
	})
}

// change runs apply under the lock, with o brought up to date.
func (o *Opened) change(apply func() error) error {
	return safefile.Locked(o.path, func() error {
		current, err := o.Reload()
		if err != nil {
			return err
		}
		*o = *current
		return apply()
	})
}

// Pack returns contents as a vault of their own under a password, for a backup.
func Pack(contents Contents, password string, cost Cost) ([]byte, error) {
	if password == "" {
		return nil, fault.Usage(BadPassword, "the password is blank")
	}
	key, h, err := newKey(Protection{password, cost})
	if err != nil {
		return nil, err
	}
	defer clear(key)
	return encode(h, key, contents)
}

// Unpack reverses [Pack].
func Unpack(data []byte, password string) (Contents, error) {
	f := &File{path: "the vault in the backup"}
	if err := f.parse(data); err != nil {
		return Contents{}, err
	}
	key, err := f.Key(password)
	if err != nil {
		return Contents{}, err
	}
	defer clear(key)
	return f.Decrypt(key)
}

func newKey(p Protection) (key []byte, h header, err error) {
	key, h = random(keySize), header{Version: version, ID: hex.EncodeToString(random(idSize))}
	if p.Password != "" {
		h.Wrap, err = wrap(key, p.Password, p.Cost)
	}
	return key, h, err
}

func writeUnderNewKey(path string, contents Contents, p Protection) (*Opened, error) {
	key, h, err := newKey(p)
	if err != nil {
		return nil, err
	}
	if h.Wrap != nil {
		return write(path, h, key, contents)
	}
	// The entry comes first, so that no file ever names a key which is not there.
	if err := oskeyring.Set(keyringEntry(h.ID), key); err != nil {
		return nil, err
	}
	crash.Point("vault.keyring-set")
	opened, err := write(path, h, key, contents)
	if err != nil && certainlyUnused(filepath.Dir(path), h.ID) {
		_ = oskeyring.Delete(keyringEntry(h.ID)) // it opens nothing, so it is only litter
	}
	return opened, err
}

// certainlyUnused matters because a write can fail after its rename.
func certainlyUnused(home, id string) bool {
	f, err := Load(home)
	return fault.Is(err, NoVault) || err == nil && f.ID() != id
}

func encode(h header, key []byte, contents Contents) ([]byte, error) {
	plain, err := json.Marshal(contents)
	if err != nil {
		return nil, err
	}
	defer clear(plain)
	doc := document{header: h, Payload: Seal(key, payloadLabel, plain, h.canonical())}
	doc.Checksum = doc.checksum()
	data, err := json.MarshalIndent(doc, "", "  ")
	return append(data, '\n'), err
}

func write(path string, h header, key []byte, contents Contents) (*Opened, error) {
	data, err := encode(h, key, contents)
	if err != nil {
		return nil, err
	}
	err = safefile.Replace(path, data, func(written []byte) error {
		staged := &File{path: "the new copy"}
		if err := staged.parse(written); err != nil {
			return err
		}
		_, err := staged.Decrypt(key)
		return err
	})
	if err != nil {
		return nil, err
	}
	f, err := Load(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return f.Unlock(key)
}
