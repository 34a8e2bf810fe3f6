package registry

import (
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/vapi/vapi/internal/sandbox/reply"
)

// A Bazaar serves a facilitator's discovery routes. It is safe for concurrent use.
type Bazaar struct {
	Switch
	// NoSearch takes away /discovery/search, which not every Bazaar has.
	NoSearch atomic.Bool

	mu   sync.Mutex
	rows []json.RawMessage
}

// NewBazaar returns an empty Bazaar, served on mux.
func NewBazaar(mux *http.ServeMux) *Bazaar {
	z := &Bazaar{rows: []json.RawMessage{}}
	mux.Handle("GET /discovery/resources", z.guard(z.serveResources))
	mux.Handle("GET /discovery/search", z.guard(z.serveSearch))
	return z
}

// Add lists rows of any shape, after what is there.
func (z *Bazaar) Add(rows ...any) {
	z.mu.Lock()
	defer z.mu.Unlock()
	for _, row := range rows {
		data, err := json.Marshal(row)
		if err != nil {
			panic(err)
		}
		z.rows = append(z.rows, data)
	}
}

// matching returns the rows whose JSON has each filter's value and each word.
func (z *Bazaar) matching(q *request) []json.RawMessage {
	z.mu.Lock()
	all := z.rows
	z.mu.Unlock()
	if q.Has("type") && q.Get("type") != "http" {
		return all[:0]
	}
	words := q.Get("query") + " " + q.Get("payTo") + " " + q.Get("scheme") + " " + q.Get("network")
	if words == "   " {
		return all
	}
	found := []json.RawMessage{}
	for _, row := range all {
		if hasWords(string(row), words) {
			found = append(found, row)
		}
	}
	return found
}

func (z *Bazaar) serveResources(w http.ResponseWriter, r *http.Request) {
	q := &request{Values: r.URL.Query()}
	q.only("type", "payTo", "scheme", "network", "limit", "offset")
	limit, offset := q.number("limit", 1, 100, 20), q.number("offset", 0, math.MaxInt32, 0)
	if q.refused(w) {
		return
	}
	found := z.matching(q)
	reply.JSON(w, http.StatusOK, Object{
		"x402Version": 2, "items": window(found, offset, limit),
		"pagination": Object{"limit": limit, "offset": offset, "total": len(found)},
	})
}

func (z *Bazaar) serveSearch(w http.ResponseWriter, r *http.Request) {
	if z.NoSearch.Load() {
		http.NotFound(w, r)
		return
	}
	q := &request{Values: r.URL.Query()}
	q.only("query", "type", "payTo", "scheme", "network", "limit", "cursor")
	limit, offset := q.number("limit", 1, 100, 20), q.number("cursor", 0, math.MaxInt32, 0)
	if q.require(q.Get("query") != "", "query"); q.refused(w) {
		return
	}
	found, pagination := z.matching(q), Object{"limit": limit, "cursor": nil}
	if offset+limit < len(found) {
		pagination["cursor"] = strconv.Itoa(offset + limit)
	}
	reply.JSON(w, http.StatusOK, Object{"x402Version": 2, "resources": window(found, offset, limit), "pagination": pagination})
}
