package wallet

import (
	"context"
	"sync"

	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
)

// linkWork is what this process does for links while no caller waits for it.
type linkWork struct {
	// handOver is [Options.OnPendingLink].
	handOver func()
	resumed  sync.Once

	mu       sync.Mutex
	closing  context.Context
	close    context.CancelFunc
	live     sync.WaitGroup
	watching sync.Map // user codes
}

func newLinkWork(handOver func()) *linkWork {
	l := &linkWork{handOver: handOver}
	l.closing, l.close = context.WithCancel(context.Background())
	return l
}

// start runs work in the background. Its context ends when the wallet closes.
func (l *linkWork) start(work func(context.Context)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing.Err() == nil {
		l.live.Go(func() { work(l.closing) })
	}
}

// land lets a request in flight finish, since its answer may hold tokens that
// the service gives only once.
func (l *linkWork) land(ctx context.Context) {
	l.mu.Lock()
	l.close()
	l.mu.Unlock()
	done := make(chan struct{})
	go func() { l.live.Wait(); close(done) }()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// watchGrant polls until g is answered or the wallet closes.
func (w *Wallet) watchGrant(g link.Grant) {
	l := w.linkWork
	if _, already := l.watching.LoadOrStore(g.UserCode, nil); already {
		return
	}
	if l.handOver != nil && g.Pending() {
		l.handOver()
	}
	l.start(func(ctx context.Context) {
		defer l.watching.Delete(g.UserCode)
		_, _ = w.Links().Await(ctx, g) // how it ended is stored with the grant
	})
}

// ResumeLinks takes up, in the background, the links that earlier processes
// began. It is for a server, and only its first call does anything.
func (w *Wallet) ResumeLinks() {
	w.linkWork.resumed.Do(func() {
		w.linkWork.start(func(context.Context) {
			if open, _ := store.Read(w.db, link.OpenGrants); len(open) > 0 && w.unlocked() {
				for _, g := range open {
					w.watchGrant(g)
				}
			}
		})
	})
}

// unlocked reports whether the vault can be used with no prompt.
func (w *Wallet) unlocked() bool {
	status, err := w.vault.Status()
	return err == nil && status.Unlocked
}
