package admin

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet/admin/internal/archive"
)

const stagingPattern = "restore.*.tmp"

// RestoreFile makes this home the wallet in a backup. All of it is unpacked and
// checked before any goes in place. The home's own files are never replaced: a
// state.db with accounts may well be newer than the backup's.
func (a *Admin) RestoreFile(path string) (Recovery, error) {
	if err := cmp.Or(a.beginRecovery("restore a wallet"), archive.Recognize(path)); err != nil {
		return Recovery{}, err
	}
	password, err := a.backupPassword(a.asking("Backup password: "))
	if err != nil {
		return Recovery{}, err
	}
	backup, err := archive.Open(path, password)
	if err != nil {
		return Recovery{}, err
	}
	defer backup.Close()
	keys, err := secrets.Unpack(backup.Keys, password)
	if err != nil {
		return Recovery{}, err
	}
	move := unpacking{home: a.w.Home(), db: a.w.DB()}
	defer move.clearAway()
	if err := move.stage(backup); err != nil {
		return Recovery{}, err
	}

	notes := []string{"This is the wallet as of " + clock.ISO(backup.CreatedAt) + ".", capsPerHome}
	// A wallet that had a password keeps one, even where there is a keyring.
	if fromEnv, _ := vault.EnvPassword(); fromEnv == "" && (backup.Protected || !secrets.KeyringAnswers()) {
		notes = append(notes, "The vault has the backup's password; `vapi vault password` changes it.")
	} else {
		password = ""
	}
	err = a.createVault(keys, password, func() error {
		own, err := a.accountsOf(keys)
		if err == nil {
			err = move.install(len(own) > 0)
		}
		if err != nil {
			return err
		}
		return a.note("vault.restore", "from "+path)
	})
	if err != nil {
		if !a.w.Vault().Exists() {
			move.undo()
		}
		return Recovery{}, err
	}
	move.clearLeftovers()
	if len(move.kept) > 0 {
		notes = append(notes, "This home's own "+strings.Join(move.kept, ", ")+" stayed, in place of the backup's.")
	}
	return a.recovered(keys, notes...)
}

// An unpacking is a backup's files on their way into a home.
type unpacking struct {
	home, staging string
	db            *store.DB
	// Names are all the files; installed and kept say what became of each.
	names, installed, kept []string
}

func (u *unpacking) stage(backup *archive.Reader) (err error) {
	if err = os.MkdirAll(u.home, 0o700); err == nil {
		u.staging, err = os.MkdirTemp(u.home, stagingPattern)
	}
	if err != nil {
		return cannotRestore(err)
	}
	if u.names, err = backup.Extract(u.staging); err != nil {
		return err
	}
	if !slices.Contains(u.names, store.FileName) || slices.Contains(u.names, "keys.json") {
		return fault.New(archive.CodeDamaged, "The backup does not hold a home's files. Nothing was changed.")
	}
	crash.Point("restore.staged")
	return store.Open(u.staging).Check()
}

// install moves in each file that the home lacks, and the database last.
func (u *unpacking) install(keepDatabase bool) error {
	for _, name := range u.names {
		path := filepath.Join(u.home, name)
		if _, err := os.Lstat(path); name == store.FileName || !errors.Is(err, fs.ErrNotExist) {
			if path == config.Path(u.home) {
				u.kept = append(u.kept, name)
			}
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return cannotRestore(err)
		}
		u.installed = append(u.installed, name)
		if err := store.Publish(filepath.Join(u.staging, name), path); err != nil {
			return cannotRestore(err)
		}
		crash.Point("restore.file-installed")
	}
	if keepDatabase {
		u.kept = append(u.kept, store.FileName)
		return nil
	}
	u.installed = append(u.installed, store.FileName)
	defer crash.Point("restore.database-installed")
	return u.db.Replace(filepath.Join(u.staging, store.FileName))
}

func (u *unpacking) undo() {
	for _, name := range u.installed {
		_ = os.Remove(filepath.Join(u.home, name)) // what stays, the next restore takes over
	}
}

func (u *unpacking) clearAway() { _ = os.RemoveAll(u.staging) }

// clearLeftovers removes what killed restores had unpacked.
func (u *unpacking) clearLeftovers() {
	names, _ := fs.Glob(os.DirFS(u.home), stagingPattern) // fails only for a bad pattern
	for _, name := range names {
		_ = os.RemoveAll(filepath.Join(u.home, name))
	}
}

func cannotRestore(err error) error {
	return fault.New(vault.WriteFailed, "Cannot restore into this home: %w. Nothing was changed.", err)
}
