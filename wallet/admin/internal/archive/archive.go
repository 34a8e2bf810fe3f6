// Package archive is the format of a backup file: a zip archive, encrypted with
// age under a password. Both ways it streams, and holds one chunk at a time.
package archive

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"filippo.io/age"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault"
)

// The ways in which a file fails as a backup.
const (
	CodeNotBackup fault.Code = "not_a_backup"
	CodeDamaged   fault.Code = "backup_damaged"
)

const (
	version      = 1
	manifestName = "backup.json"
	ageIntro     = "age-encryption.org/v1\n"
	// The scrypt cost as a power of two: 128 MiB, which a small server can
	// spare. A file may ask for up to 1 GiB.
	workFactor, maxWorkFactor = 17, 20
)

// A Manifest is what a backup holds besides the home's files.
type Manifest struct {
	Version   int       `json:"version"`
	CreatedAt time.Time `json:"createdAt"`
	// Protected says that the wallet had a password.
	Protected bool `json:"protected"`
	// Keys is a keys.json under the backup's password.
	Keys json.RawMessage `json:"keys"`
}

// A Writer writes one backup.
type Writer struct {
	zip       *zip.Writer
	encrypted io.Closer
}

// NewWriter starts a backup on dst.
func NewWriter(dst io.Writer, password string, m Manifest) (*Writer, error) {
	recipient, err := age.NewScryptRecipient(vault.NormalizePassword(password))
	if err != nil {
		return nil, err
	}
	recipient.SetWorkFactor(workFactor)
	defer debug.FreeOSMemory() // or scrypt's memory would add to the next KDF's
	encrypted, err := age.Encrypt(dst, recipient)
	if err != nil {
		return nil, err
	}
	w := &Writer{zip.NewWriter(encrypted), encrypted}
	entry, err := w.zip.Create(manifestName)
	if err != nil {
		return nil, err
	}
	m.Version = version
	return w, json.NewEncoder(entry).Encode(m)
}

// Add copies the file at path into the backup, under a name with forward slashes.
func (w *Writer) Add(name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	entry, err := w.zip.CreateHeader(&zip.FileHeader{Name: "home/" + name, Method: zip.Deflate, Modified: info.ModTime()})
	if err == nil {
		_, err = io.Copy(entry, file)
	}
	return err
}

// Close ends the backup, and leaves dst open.
func (w *Writer) Close() error { return errors.Join(w.zip.Close(), w.encrypted.Close()) }

// Recognize returns an error unless path starts as a backup does.
func Recognize(path string) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return fault.New(CodeNotBackup, "There is no file at %s.", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return fault.New(CodeNotBackup, "Cannot read the backup: %w.", err)
	}
	defer file.Close()
	intro := make([]byte, len(ageIntro))
	if _, err := io.ReadFull(file, intro); err != nil || string(intro) != ageIntro {
		return fault.New(CodeNotBackup, "%s is not a file that `vapi backup --file` wrote, or was copied as text. It was left as it is.", path)
	}
	return nil
}

// A Reader reads one backup.
type Reader struct {
	Manifest
	io.Closer

	path string
	zip  *zip.Reader
}

// Open decrypts the backup's manifest. The reader must be closed.
func Open(path, password string) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &Reader{Closer: file, path: path}
	err = r.open(file, password)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		err = fault.New(vault.WrongPassword, "The backup's password is wrong. Nothing was changed.")
	} else if r.Version > version {
		err = fault.New(store.CodeTooNew, "%s has format version %d, which is newer than this vapi knows. Upgrade vapi.", path, r.Version)
	} else if err != nil {
		err = r.damaged(err)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return r, nil
}

func (r *Reader) open(file *os.File, password string) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	identity, err := age.NewScryptIdentity(vault.NormalizePassword(password))
	if err != nil {
		return &age.NoIdentityMatchError{} // it is blank, which no backup's is
	}
	identity.SetMaxWorkFactor(maxWorkFactor)
	defer debug.FreeOSMemory()
	plain, size, err := age.DecryptReaderAt(file, info.Size(), identity)
	if err != nil {
		return err
	}
	if r.zip, err = zip.NewReader(plain, size); err != nil {
		return err
	}
	manifest, err := r.zip.Open(manifestName)
	if err != nil {
		return err
	}
	defer manifest.Close()
	return json.NewDecoder(manifest).Decode(&r.Manifest)
}

// Verify reads every file to its end.
func (r *Reader) Verify() error {
	_, err := r.each(func(_ string, _ fs.FileInfo, contents io.Reader) error {
		_, err := io.Copy(io.Discard, contents)
		return err
	})
	return err
}

// Extract writes every file under dir, synced, and returns their names.
func (r *Reader) Extract(dir string) ([]string, error) {
	return r.each(func(name string, info fs.FileInfo, contents io.Reader) error {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, contents)
		// Stored responses are pruned by their age.
		return errors.Join(err, file.Sync(), file.Close(), os.Chtimes(path, info.ModTime(), info.ModTime()))
	})
}

func (r *Reader) each(use func(name string, info fs.FileInfo, contents io.Reader) error) (names []string, _ error) {
	for _, entry := range r.zip.File {
		if entry.Name == manifestName {
			continue
		}
		name, err := filepath.Rel("home", filepath.FromSlash(entry.Name))
		if err != nil || !filepath.IsLocal(name) {
			return nil, r.damaged(errors.New("it names a file outside the home"))
		}
		contents, err := entry.Open()
		if err == nil {
			err = errors.Join(use(name, entry.FileInfo(), contents), contents.Close())
		}
		if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
			return nil, fault.New(vault.WriteFailed, "Cannot unpack the backup: %w. Nothing was changed.", err)
		} else if err != nil {
			return nil, r.damaged(err)
		}
		names = append(names, name)
	}
	return names, nil
}

func (r *Reader) damaged(err error) error {
	return fault.New(CodeDamaged, "The backup %s is cut short or altered (%w). Nothing was changed. Use another copy, or the recovery phrase.", r.path, err)
}
