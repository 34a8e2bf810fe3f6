// Package safefile replaces the vault's files so that a kill or a power cut at
// any moment leaves either the whole old file or the whole new one.
package safefile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/lockfile"
)

// WriteFailed is the code of a change that could not be put on disk.
const WriteFailed fault.Code = "vault_write_failed"

const lockTimeout = time.Minute

// Locked runs change while no other process or goroutine holds path's lock.
func Locked(path string, change func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	unlock, err := lockfile.Lock(ctx, lockOf(path))
	if err != nil {
		if ctx.Err() != nil {
			err = errors.New("another process has held its lock for a minute")
		}
		return failed(path, err)
	}
	defer unlock()
	crash.Point("vault.locked")
	return change()
}

// Replace puts data at path, once verify has accepted what the disk gives
// back. The caller holds path's lock.
func Replace(path string, data []byte, verify func(written []byte) error) error {
	path, temp := resolve(path)
	defer func() { _ = os.Remove(temp) }()
	if err := stage(temp, data, verify); err != nil {
		return failed(path, err)
	}
	if err := atomic.ReplaceFile(temp, path); err != nil {
		return failed(path, err)
	}
	crash.Point("vault.renamed")
	if err := syncDir(filepath.Dir(path)); err != nil {
		return fault.New(WriteFailed, "%s was written, but may not survive a power cut: %w", path, err).WithNext("vapi doctor")
	}
	crash.Point("vault.dir-synced")
	return nil
}

// resolve returns the file behind any link, since renaming over the link would
// leave that file with its old password, and the one name that its drafts have.
func resolve(path string) (file, draft string) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return path, path + ".tmp"
}

// DropDraft removes what a killed write of path left, unless a write is under way.
func DropDraft(path string) {
	_, draft := resolve(path)
	if _, err := os.Lstat(draft); err != nil {
		return
	}
	lock := flock.New(lockOf(path))
	defer func() { _ = lock.Close() }()
	if locked, _ := lock.TryLock(); locked {
		_ = os.Remove(draft) // else the next reader tries
	}
}

func lockOf(path string) string { return path + ".lock" }

func stage(temp string, data []byte, verify func([]byte) error) error {
	if err := os.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	crash.Point("vault.temp-created")
	_, err = file.Write(data)
	crash.Point("vault.temp-written")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	crash.Point("vault.temp-synced")
	written, err := os.ReadFile(temp)
	if err != nil {
		return err
	}
	if err := verify(written); err != nil {
		return err
	}
	crash.Point("vault.verified")
	return nil
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder cannot be synced there; the rename is write-through
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func failed(path string, err error) error {
	return fault.New(WriteFailed, "cannot write %s, so it is unchanged: %w", path, err).WithNext("vapi doctor")
}

// Unchanged reports whether path is still the file that before describes.
func Unchanged(path string, before fs.FileInfo) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(before, now) && now.ModTime().Equal(before.ModTime()) && now.Size() == before.Size()
}
