package admin

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/lockfile"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet/admin/internal/archive"
	"github.com/vapi/vapi/wallet/admin/internal/tshome"
)

// BackupPasswordVariable, or the same with _FILE, gives a backup file's password.
const BackupPasswordVariable = "VAPI_BACKUP_PASSWORD"

const eventBackup = "backup.file"

// The ways in which writing a backup fails.
const (
	CodeFileExists   fault.Code = "file_exists"
	CodeBackupFailed fault.Code = "backup_failed"
)

// Backup writes the whole wallet to one encrypted file, reads it back, and only
// then gives it its name. It returns the file's size. With replace, it takes the
// place of an earlier backup of this wallet, and of nothing else.
//
// It shows no secret: inside, the keys are a keys.json under the backup's
// password. So it needs a person, but no terminal where a password proves one.
func (a *Admin) Backup(target string, replace bool) (int64, error) {
	_, err := os.Lstat(target)
	exists := err == nil
	if exists {
		if !replace {
			return 0, fault.New(CodeFileExists, "%s exists, and was left as it is. Choose another name, or replace an earlier backup with --force.", target)
		}
		if err := archive.Recognize(target); err != nil {
			return 0, err
		}
	}
	keys, err := a.openVault("write a backup")
	if err != nil {
		return 0, err
	}
	password, err := a.backupPassword(func() (string, error) { return a.choosePassword("backup") })
	if err == nil && exists {
		err = a.checkReplaceable(target, keys, password)
	}
	if err != nil {
		return 0, err
	}
	if err := a.note(eventBackup, target); err != nil {
		return 0, err
	}
	size, err := a.writeBackup(target, keys, password)
	if _, coded := errors.AsType[*fault.Error](err); err != nil && !coded {
		err = fault.New(CodeBackupFailed, "No backup was written: %w. Check that the folder exists and has room.", err)
	}
	return size, err
}

// checkReplaceable refuses to overwrite what may be the last copy of a key.
func (a *Admin) checkReplaceable(target string, ours *secrets.Vault, password string) error {
	refuse := func(why string) error {
		return a.refused(audit.Event{}, "replace "+target, fault.New(CodeFileExists, "%s %s, and was left as it is. Choose another name.", target, why))
	}
	old, theirs, err := openBackup(target, password)
	if err != nil {
		// It has an earlier password, or is damaged, or is not ours at all.
		if a.wroteBackup(target) {
			return nil
		}
		return refuse("does not open with this password, so it may hold other keys")
	}
	defer old.Close()
	if theirs.Phrase != ours.Phrase() {
		return refuse("is the backup of another wallet")
	}
	for _, key := range theirs.Imported {
		if !slices.Contains(ours.ImportedKeys(), key) {
			return refuse("holds the key of " + key.Address().String() + ", which this wallet lacks")
		}
	}
	return nil
}

// wroteBackup reports whether the present vault was ever saved at target. One
// from before a restore may have had keys that did not come back.
func (a *Admin) wroteBackup(target string) bool {
	for e, err := range audit.Events(a.w.DB(), time.Time{}) {
		if err != nil || e.Name == eventRestore {
			break
		}
		if e.Name == eventBackup && e.Detail == target {
			return true
		}
	}
	return false
}

// openBackup returns a backup, which must be closed, and its keys.
func openBackup(path, password string) (*archive.Reader, secrets.Keys, error) {
	backup, err := archive.Open(path, password)
	if err != nil {
		return nil, secrets.Keys{}, err
	}
	keys, err := secrets.Unpack(backup.Keys, password)
	if err != nil {
		return nil, keys, errors.Join(err, backup.Close())
	}
	return backup, keys, nil
}

// backupPassword is the one set for backups, else the one typed, else the vault's.
func (a *Admin) backupPassword(ask func() (string, error)) (string, error) {
	if a.term.In {
		return a.passwordFrom(ask, BackupPasswordVariable)
	}
	return a.passwordFrom(ask, BackupPasswordVariable, vault.PasswordVariable)
}

func (a *Admin) writeBackup(target string, keys *secrets.Vault, password string) (int64, error) {
	// A home writes one backup at a time, so any draft of its own is a killed one's.
	unlock, err := lockfile.Lock(context.Background(), filepath.Join(a.w.Home(), "backup.lock"))
	if err != nil {
		return 0, err
	}
	defer unlock()
	draft, err := freshDraft(filepath.Dir(target), fmt.Sprintf(".vapi-backup-%08x.*.tmp", crc32.ChecksumIEEE([]byte(a.w.Home()))))
	if err != nil {
		return 0, err
	}
	defer discard(draft)
	// The database goes first, so that the keys cover every account in it.
	snapshot, err := freshDraft(a.w.Home(), "snapshot.*.tmp")
	if err != nil {
		return 0, err
	}
	defer discard(snapshot)
	if err := a.w.DB().Snapshot(snapshot); err != nil {
		return 0, err
	}
	packed, err := keys.Pack(password)
	if err != nil {
		return 0, err
	}
	w, err := archive.NewWriter(draft, password, archive.Manifest{CreatedAt: clock.Now(), Protected: keys.Protected(), Keys: packed})
	if err != nil {
		return 0, err
	}
	if err := errors.Join(w.Add(store.FileName, snapshot.Name()), addDocuments(w, a.w.Home()), w.Close(), draft.Sync()); err != nil {
		return 0, err
	}
	info, err := draft.Stat()
	if err := errors.Join(err, draft.Close(), verifyBackup(draft.Name(), password, keys.Phrase())); err != nil {
		return 0, err
	}
	crash.Point("backup.verified")
	return info.Size(), store.Publish(draft.Name(), target)
}

func freshDraft(dir, pattern string) (*os.File, error) {
	clearLeftovers(dir, pattern)
	return os.CreateTemp(dir, pattern)
}

// leftovers names what killed commands left in dir.
func leftovers(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // fails only for a bad pattern
	return names
}

func clearLeftovers(dir, pattern string) {
	for _, name := range leftovers(dir, pattern) {
		_ = os.RemoveAll(filepath.Join(dir, name))
	}
}

func discard(draft *os.File) {
	_ = draft.Close()
	_ = os.Remove(draft.Name())
}

func addDocuments(w *archive.Writer, home string) error {
	return fs.WalkDir(os.DirFS(home), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, name == ".":
		case !isDocument(name) && entry.IsDir():
			return fs.SkipDir
		case isDocument(name):
			var info fs.FileInfo
			file := filepath.Join(home, name)
			// Through any link, and never an earlier backup, or each would double the next.
			if info, err = os.Stat(file); err == nil && info.Mode().IsRegular() && archive.Recognize(file) != nil {
				err = w.Add(name, file)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // collected or pruned meanwhile
		}
		return err
	})
}

// isDocument leaves out what belongs to running processes, the copy of the
// program, drafts, damaged databases, the TypeScript client's files, and the two
// that are copied apart.
func isDocument(name string) bool {
	return !slices.Contains([]string{"keys.json", store.FileName, "session", "callers", "cache", "bin", "lost+found"}, name) &&
		!strings.HasPrefix(name, damagedPrefix) &&
		!slices.Contains([]string{".lock", ".tmp", ".new", ".part"}, path.Ext(name)) &&
		!strings.HasPrefix(path.Base(name), ".") && !tshome.Owns(name)
}

func verifyBackup(path, password string, phrase secrets.Phrase) error {
	r, keys, err := openBackup(path, password)
	if err != nil {
		return err
	}
	defer r.Close()
	if keys.Phrase != phrase {
		return errors.New("it read back with other keys")
	}
	return r.Verify()
}
