package admin

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet/admin/internal/archive"
	"github.com/vapi/vapi/wallet/admin/internal/tshome"
)

// BackupPasswordVariable, or the same with _FILE, gives a backup file's password.
const BackupPasswordVariable = "VAPI_BACKUP_PASSWORD"

// The ways in which writing a backup fails.
const (
	CodeFileExists   fault.Code = "file_exists"
	CodeBackupFailed fault.Code = "backup_failed"
)

// Backup writes the whole wallet to one encrypted file, reads it back, and only
// then gives it its name. It returns the file's size. With replace, it takes the
// place of an earlier backup, and of nothing else.
//
// It shows no secret: inside, the keys are a keys.json under the backup's
// password. So it needs a person, but no terminal where a password proves one.
func (a *Admin) Backup(target string, replace bool) (int64, error) {
	if _, err := os.Lstat(target); err == nil {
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
	if err != nil {
		return 0, err
	}
	if err := a.note("backup.file", target); err != nil {
		return 0, err
	}
	size, err := a.writeBackup(target, keys, password)
	if _, coded := errors.AsType[*fault.Error](err); err != nil && !coded {
		err = fault.New(CodeBackupFailed, "No backup was written: %w. Check that the folder exists and has room.", err)
	}
	return size, err
}

// backupPassword is the one set for backups, else the one typed, else the vault's.
func (a *Admin) backupPassword(ask func() (string, error)) (string, error) {
	if a.term.In {
		return a.passwordFrom(ask, BackupPasswordVariable)
	}
	return a.passwordFrom(ask, BackupPasswordVariable, vault.PasswordVariable)
}

func (a *Admin) writeBackup(target string, keys *secrets.Vault, password string) (int64, error) {
	draft, err := os.CreateTemp(filepath.Dir(target), "."+filepath.Base(target)+".*.tmp")
	if err != nil {
		return 0, err
	}
	defer discard(draft)
	// The database goes first, so that the keys cover every account in it.
	snapshot, err := os.CreateTemp(a.w.Home(), "snapshot.*.tmp")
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

// isDocument leaves out what belongs to running processes, drafts, the
// TypeScript client's files, and the two that are copied apart.
func isDocument(name string) bool {
	return !slices.Contains([]string{"keys.json", store.FileName, "session", "callers", "cache", "lost+found"}, name) &&
		!slices.Contains([]string{".lock", ".tmp", ".new", ".part"}, path.Ext(name)) &&
		!strings.HasPrefix(path.Base(name), ".") && !tshome.Owns(name)
}

func verifyBackup(path, password string, phrase secrets.Phrase) error {
	r, err := archive.Open(path, password)
	if err != nil {
		return err
	}
	defer r.Close()
	keys, err := secrets.Unpack(r.Keys, password)
	if err == nil && keys.Phrase != phrase {
		err = errors.New("it read back with other keys")
	}
	return cmp.Or(err, r.Verify())
}

// note audits an act that changes nothing else in the database.
func (a *Admin) note(event, detail string) error {
	return audit.Note(a.w.DB(), a.stamp(audit.Event{Name: event, Detail: detail}))
}
