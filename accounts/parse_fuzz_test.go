package accounts

import (
	"net/url"
	"strings"
	"testing"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/safetext"
)

// A stored entry is safe to print, names itself, and lets in no stranger.
func FuzzAllowList(f *testing.F) {
	for _, seed := range []string{"api.example.com", "*.example.com", "https://API.example.com:8443/v1?x", "[::1]:80", "0x9858EfFD232B4033E47d90003D41EC34EcaEda94", "*"} {
		f.Add(seed)
	}
	stranger := &url.URL{Scheme: "https", Host: "unrelated.never-listed"}
	f.Fuzz(func(t *testing.T, typed string) {
		entry, err := ParseAllowed(typed)
		if err != nil {
			return
		}
		if again, err := ParseAllowed(entry); err != nil || again != entry || entry != safetext.Line(entry) {
			t.Fatalf("%q is stored as %q, which is read as %q: %v", typed, entry, again, err)
		}
		if list := (AllowList{entry}); list.Widens(list) || list.Allows(stranger, chain.Address{1, 2, 3}) && !strings.Contains(entry, "never-listed") {
			t.Fatalf("%q allows too much", entry)
		}
	})
}

// Names and labels are stored in one form, which is safe to print.
func FuzzNames(f *testing.F) {
	for _, seed := range []string{"Scout", " a-1 ", "Day job", "\x1b[2J"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		for _, parse := range []func(string) (string, error){ParseName, ParseLabel} {
			stored, err := parse(typed)
			if again, errAgain := parse(stored); err == nil && (errAgain != nil || again != stored || stored != safetext.Text(stored)) {
				t.Fatalf("%q is stored as %q, which is read as %q: %v", typed, stored, again, errAgain)
			}
		}
	})
}
