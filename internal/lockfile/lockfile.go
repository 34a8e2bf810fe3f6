// Package lockfile makes processes take turns. A lock ends with its process,
// however that ends.
package lockfile

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const retryEvery = 5 * time.Millisecond

// Lock waits until no other process or goroutine holds path, or ctx ends. It
// makes the file and its folder, for this user alone. Unlock may be called
// even after an error.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	lock := flock.New(path, flock.SetPermissions(0o600))
	if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
		_, err = lock.TryLockContext(ctx, retryEvery)
	}
	return func() { _ = lock.Close() }, err
}
