package receipts

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// A presence is a lock that this process holds for as long as it lives. The OS
// drops it however the process ends, which is how another process tells a
// caller that is still waiting from one that was killed.
type presence struct {
	dir string

	mu   sync.Mutex
	name string
	lock *flock.Flock
}

// enter takes the lock, if it is not yet held, and returns its name.
func (p *presence) enter() (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lock != nil {
		return p.name, nil
	}
	p.sweep()
	name := rand.Text()[:12]
	lock := flock.New(filepath.Join(p.dir, name), flock.SetPermissions(0o600))
	err := os.MkdirAll(p.dir, 0o700)
	if err == nil {
		err = lock.Lock()
	}
	if err != nil {
		return "", fault.New(store.CodeUnavailable, "Cannot write in %s: %w. Check that the disk has room and the folder is writable.", p.dir, err).
			WithNext("vapi doctor")
	}
	p.name, p.lock = name, lock
	return name, nil
}

func (p *presence) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lock != nil {
		_ = p.lock.Close()
		_ = os.Remove(p.lock.Path())
		p.name, p.lock = "", nil
	}
}

// otherAlive reports whether name is the presence of another, living process.
// In doubt it is not: a repeat taken for a new purchase pays twice, while the
// opposite mistake costs nothing.
func (p *presence) otherAlive(name string) bool {
	p.mu.Lock()
	ours := name == p.name
	p.mu.Unlock()
	return !ours && p.held(name)
}

func (p *presence) held(name string) bool {
	probe := flock.New(filepath.Join(p.dir, name), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// A note says that an entry's caller has left. It stands in for the ledger's
// own word while that waits its turn to be committed.
func (p *presence) note(id string) string { return filepath.Join(p.dir, id+".left") }

func (p *presence) noted(id string) bool {
	_, err := os.Lstat(p.note(id))
	return err == nil
}

// sweep removes what killed processes left behind. A new file may belong to a
// process that is about to lock it.
func (p *presence) sweep() {
	files, _ := os.ReadDir(p.dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > time.Minute && !p.held(file.Name()) {
			_ = os.Remove(filepath.Join(p.dir, file.Name()))
		}
	}
}
