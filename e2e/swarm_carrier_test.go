package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	answer "github.com/vapi/vapi/internal/sandbox/reply"
)

// A carrierMood is what a moodyCarrier does with a signature.
type carrierMood string

const (
	carrierSettles carrierMood = "settles"
	carrierRefuses carrierMood = "refuses, and keeps the signature"
	carrierStalls  carrierMood = "fails, and keeps the signature"
	carrierMumbles carrierMood = "settles, and fails to say so"
	carrierPicks   carrierMood = "settles every other one"
)

// A moodyCarrier is a facilitator that lets its buyers down.
type moodyCarrier struct {
	w           *world
	server      *httptest.Server
	connections atomic.Int64
	// onSight is called with each signature, before anything is done with it.
	onSight func(facilitator.Authorization)

	mu   sync.Mutex
	mood carrierMood
	seen int
	kept []facilitator.Request
}

// viaMoodyCarrier makes one the wallet's only carrier.
func (w *world) viaMoodyCarrier(onSight func(facilitator.Authorization)) *moodyCarrier {
	c := &moodyCarrier{w: w, onSight: onSight, mood: carrierSettles}
	c.server = httptest.NewUnstartedServer(c)
	c.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		c.connections.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	c.server.Start()
	w.t.Cleanup(c.server.Close)
	must(w.t, config.Set(w.home.Dir, "facilitatorUrl", c.server.URL))
	return c
}

// drain waits out the requests that a killed buyer left behind. Connections are
// accepted in order, so once one more is served, they have all been counted.
func (c *moodyCarrier) drain() {
	last, err := http.NewRequestWithContext(c.w.t.Context(), http.MethodGet, c.server.URL+"/supported", nil)
	must(c.w.t, err)
	last.Close = true
	served, err := c.server.Client().Do(last)
	must(c.w.t, err)
	must(c.w.t, served.Body.Close())
	eventually(c.w.t, "the carrier is idle", func() bool { return c.connections.Load() == 0 })
}

func (c *moodyCarrier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var req facilitator.Request
	if r.URL.Path != "/settle" || json.Unmarshal(body, &req) != nil {
		r.Body = io.NopCloser(bytes.NewReader(body))
		c.w.FacilitatorMux.ServeHTTP(w, r)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen++; c.onSight != nil {
		c.onSight(req.Payment.Payload.Authorization)
	}
	switch {
	case c.mood == carrierSettles || (c.mood == carrierPicks && c.seen%2 == 0):
		answer.JSON(w, http.StatusOK, c.w.Facilitator.Settle(context.Background(), req))
	case c.mood == carrierRefuses:
		c.kept = append(c.kept, req)
		answer.JSON(w, http.StatusOK, req.Outcome("", facilitator.WouldRevert))
	case c.mood == carrierMumbles:
		c.w.Facilitator.Settle(context.Background(), req)
		w.WriteHeader(http.StatusBadGateway)
	default:
		c.kept = append(c.kept, req)
		w.WriteHeader(http.StatusBadGateway)
	}
}

func (c *moodyCarrier) become(mood carrierMood) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mood = mood
}

// settleKept spends every signature that it has kept, if the chain still lets it.
func (c *moodyCarrier) settleKept() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, req := range c.kept {
		c.w.Facilitator.Settle(context.Background(), req)
	}
	c.kept = nil
}

// handed counts the signatures that it has had.
func (c *moodyCarrier) handed() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seen
}
