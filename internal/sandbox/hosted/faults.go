package hosted

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
)

// A Fault is how a route answers one request, in place of its own way.
type Fault struct {
	// Status 0 drops the connection.
	Status int
	// Code makes the body {"error": Code}. Without one, Body is sent as it is.
	Code, Body string
	// After lets the route do its work first, so that only its answer is lost.
	After bool
	// Hold, if set, keeps the answer back until it is closed or the caller leaves.
	Hold <-chan struct{}
	// Slow, if set, is the whole fault: the route's own answer waits until it is closed.
	Slow <-chan struct{}
}

// Inject queues faults for a route's next requests, one each.
func (s *Service) Inject(route string, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[route] = append(s.faults[route], faults...)
}

// Requests counts the requests that a route has had.
func (s *Service) Requests(route string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[route]
}

// Handle adds a route whose requests are counted and can be given faults.
func (s *Service) Handle(route string, serve http.HandlerFunc) {
	s.mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		if fault, injected := s.nextFault(route); injected {
			fault.serve(w, r, serve)
		} else {
			serve(w, r)
		}
	})
}

func (s *Service) nextFault(route string) (Fault, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests[route]++
	queue := s.faults[route]
	if len(queue) == 0 {
		return Fault{}, false
	}
	s.faults[route] = queue[1:]
	return queue[0], true
}

func (f Fault) serve(w http.ResponseWriter, r *http.Request, route http.HandlerFunc) {
	if f.Slow != nil {
		answer := httptest.NewRecorder()
		route(answer, r)
		maps.Copy(w.Header(), answer.Header())
		f = Fault{Status: answer.Code, Body: answer.Body.String(), Hold: f.Slow}
	}
	if f.After {
		route(httptest.NewRecorder(), r)
	}
	if f.Hold != nil {
		_, _ = io.Copy(io.Discard, r.Body) // until then the server does not notice the caller leaving
		select {
		case <-f.Hold:
		case <-r.Context().Done():
		}
	}
	switch {
	case f.Status == 0:
		panic(http.ErrAbortHandler)
	case f.Code != "":
		refuse(w, f.Status, f.Code)
	default:
		w.WriteHeader(f.Status)
		_, _ = io.WriteString(w, f.Body)
	}
}
