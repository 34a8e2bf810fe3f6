package gateway

import (
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
)

// CodeBusy is a request for which there is no room just now.
const CodeBusy fault.Code = "too_many_requests"

// What may be under way at once. One token may have half, so that it cannot
// shut the others out.
const (
	maxRequests = 1024
	maxHeld     = 256 << 20 // bytes of request bodies
)

type usage struct{ requests, bytes int }

func (u usage) plus(more usage) usage { return usage{u.requests + more.requests, u.bytes + more.bytes} }

// A load is what the requests under way are using.
type load struct {
	mu      sync.Mutex
	total   usage
	byToken map[string]usage
}

// A share is one request's part of the load.
type share struct {
	load  *load
	token string
	held  usage
}

func (s *share) take(more usage) error {
	l := s.load
	l.mu.Lock()
	defer l.mu.Unlock()
	total, own := l.total.plus(more), l.byToken[s.token].plus(more)
	if max(total.requests, 2*own.requests) > maxRequests || max(total.bytes, 2*own.bytes) > maxHeld {
		return fault.New(CodeBusy, "The gateway is busy: it takes %d requests and %d MiB of bodies at once, and half that from one token. Nothing was done; try again.",
			maxRequests, maxHeld>>20)
	}
	if l.byToken == nil {
		l.byToken = map[string]usage{}
	}
	l.total, l.byToken[s.token], s.held = total, own, s.held.plus(more)
	return nil
}

func (s *share) release() {
	_ = s.take(usage{-s.held.requests, -s.held.bytes}) // less always fits
}

// A meter adds what is read to a share. A length that is only claimed takes no room.
type meter struct {
	io.Reader
	share *share
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if full := m.share.take(usage{bytes: n}); full != nil {
		return n, full
	}
	return n, err
}

func (v *visit) readBody(limit int64) ([]byte, error) {
	tooLarge := func() error {
		return fault.Usage(netguard.TooLarge, "A request body may have at most %d MiB here. Nothing was done.", limit>>20)
	}
	if v.request.ContentLength > limit {
		return nil, tooLarge()
	}
	body, err := io.ReadAll(meter{http.MaxBytesReader(v.ResponseWriter, v.request.Body, limit), v.share})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	}
	if err != nil && !fault.Is(err, CodeBusy) {
		err = fault.Usage(fault.InvalidInput, "The request's body broke off, or took over %.0f seconds. Nothing was done.", readPatience.Seconds())
	}
	return body, err
}
