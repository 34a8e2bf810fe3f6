package wallet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// flights are the paid requests that this process has under way.
type flights struct {
	mu   sync.Mutex
	live map[*flight]bool
}

func (fs *flights) add(f *flight) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.live == nil {
		fs.live = map[*flight]bool{}
	}
	fs.live[f] = true
}

func (fs *flights) remove(f *flight) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	delete(fs.live, f)
}

func (fs *flights) all() []*flight {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return slices.Collect(maps.Keys(fs.live))
}

// land waits for every flight to record its outcome, and cuts short those that
// are still under way when ctx ends.
func (fs *flights) land(ctx context.Context) {
	live := fs.all()
	stop := context.AfterFunc(ctx, func() {
		for _, f := range live {
			f.conclude(false)
			_ = f.body.Close()
			f.abort(errors.New("vapi was stopped"))
		}
	})
	defer stop()
	for _, f := range live {
		<-f.done
	}
}

// catchUp waits a moment for flights that have only their record left to
// write. A delivery is recorded after it is made, and whoever took it may
// already be asking for the receipt.
func (fs *flights) catchUp() {
	deadline := time.After(time.Second)
	for _, f := range fs.all() {
		if !f.drained.Load() {
			continue
		}
		select {
		case <-f.done:
		case <-deadline:
			return
		}
	}
}
