package sandbox

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/vapi/vapi/internal/sandbox/reply"
)

type supportServices struct {
	// Support is the registry's inbox of problem reports.
	Support *Support
}

// Support takes reports, and keeps them for a test to read.
type Support struct {
	mu      sync.Mutex
	reports []string
}

func (b *Sandbox) mountSupport() error {
	b.Support = new(Support)
	b.RegistryMux.Handle("POST /api/support/reports", b.Support)
	return nil
}

// Reports returns the body of each report that was accepted.
func (s *Support) Reports() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.reports)
}

// ServeHTTP refuses any key that the hosted service is not known to take.
func (s *Support) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var report struct {
		Message, ClientVersion, Node string
		OS                           struct{ Platform, Release, Arch string }
		ReceiptIDs                   []string
		ReceiptAddresses             []struct{ ReceiptID, Payer, PayTo string }
	}
	var body strings.Builder
	decoder := json.NewDecoder(io.TeeReader(http.MaxBytesReader(w, r.Body, 1<<20), &body))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&report) != nil || report.Message == "" || report.ReceiptIDs == nil || len(report.ReceiptIDs) > 5 {
		reply.JSON(w, http.StatusBadRequest, map[string]string{"error": "invalid_request"})
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reports = append(s.reports, body.String())
	w.WriteHeader(http.StatusAccepted)
}
