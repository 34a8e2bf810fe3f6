package registry

import (
	"net/http"
	"sync/atomic"
)

// A Switch lets a test break a service and count what it is asked.
type Switch struct {
	outage   atomic.Pointer[http.HandlerFunc]
	requests atomic.Int64
}

// Break answers every request with this handler. Nil ends the outage.
func (s *Switch) Break(outage http.HandlerFunc) { s.outage.Store(&outage) }

// Requests is how many requests have come.
func (s *Switch) Requests() int { return int(s.requests.Load()) }

func (s *Switch) guard(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if outage := s.outage.Load(); outage != nil && *outage != nil {
			(*outage)(w, r)
			return
		}
		serve(w, r)
	}
}

// Answer is an outage that gives this status and body.
func Answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}
}

// Hang is an outage that never answers.
func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
