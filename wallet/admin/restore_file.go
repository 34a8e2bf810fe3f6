package admin

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vapi/vapi/accounts"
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
func (a *Admin) RestoreFile(ctx context.Context, path string) (Recovery, error) {
	if err := cmp.Or(a.beginRecovery("restore a wallet"), archive.Recognize(path)); err != nil {
		return Recovery{}, err
	}
	password, err := a.backupPassword(a.asking("Backup password: "))
	if err != nil {
		return Recovery{}, err
	}
	backup, keys, err := openBackup(path, password)
	if err != nil {
		return Recovery{}, err
	}
	defer backup.Close()
	move := unpacking{home: a.w.Home(), db: a.w.DB()}
	defer move.clearAway()
	if err := move.stage(backup); err != nil {
		return Recovery{}, err
	}

	notes := []string{"The backup is from " + backup.CreatedAt.UTC().Format("2006-01-02 15:04 UTC") +
		". It lacks later receipts, and knows of no limit lowered or token revoked since.", capsPerHome}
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
		// A database that stayed knows its own accounts' spending, unless a killed restore put it there.
		if len(own) > 0 && !move.resumed {
			move.accounts = slices.DeleteFunc(move.accounts, among(own))
		}
		notes = append(notes, a.catchUp(ctx, move.accounts)...)
		return a.note(eventRestore, "from "+path)
	})
	if err != nil {
		if !a.w.Vault().Exists() {
			move.undo()
		}
		return Recovery{}, err
	}
	clearLeftovers(move.home, stagingPattern)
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
	// accounts are those in the backup's database.
	accounts []accounts.Account
	// resumed says that an earlier restore was killed in this home.
	resumed bool
}

func (u *unpacking) stage(backup *archive.Reader) (err error) {
	u.resumed = len(leftovers(u.home, stagingPattern)) > 0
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
	staged := store.Open(u.staging)
	if err := staged.Check(); err != nil {
		return err
	}
	u.accounts, err = everyAccount(staged)
	return err
}

// addLackingAccounts gives a database that stays the accounts that only the
// backup has, or their keys would be in the vault with no name to use them by.
func (u *unpacking) addLackingAccounts() error {
	return u.db.Update(func(tx *store.Tx) error {
		for _, account := range slices.DeleteFunc(slices.Clone(u.accounts), among(accounts.Ever(tx))) {
			if _, taken := accounts.FormerHolder(tx, account, account.Name); taken {
				account.Name = recoveredName(account.Address)
			}
			if err := accounts.Add(tx, account); err != nil {
				return err
			}
		}
		return nil
	})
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
		return u.addLackingAccounts()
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

func cannotRestore(err error) error {
	return fault.New(vault.WriteFailed, "Cannot restore into this home: %w. Nothing was changed.", err)
}
