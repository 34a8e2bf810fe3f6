package keyfile

import (
	"strings"
	"testing"

	"github.com/vapi/vapi/internal/fault"
)

// Whoever alters the header can also redo the checksum, but not the AEAD's tag.
func TestHeaderIsAuthenticated(t *testing.T) {
	t.Parallel()
	opened, err := Create(t.TempDir(), Contents{Phrase: "words"}, Protection{Password: "password", Cost: MinCost}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, forge := range map[string]func(*header){
		"id":       func(h *header) { h.ID = strings.Repeat("00", idSize) },
		"password": func(h *header) { h.Wrap = nil },
	} {
		forged := *opened.File
		forge(&forged.doc.header)
		forged.doc.Checksum = forged.doc.checksum()
		if _, err := forged.Decrypt(opened.key); !fault.Is(err, Altered) {
			t.Errorf("a forged %s gave %v", name, err)
		}
	}
}
