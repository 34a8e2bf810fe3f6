package safetext

import (
	"strings"
	"testing"
	"unicode"
)

// A stream is cleaned and redacted as the whole text would be, wherever it is split.
func FuzzText(f *testing.F) {
	f.Add("a\x1b[2Jb\u202e\r\n=1+1 0xsecret-0123456789", uint(20))
	f.Fuzz(func(t *testing.T, text string, at uint) {
		const secret = "secret-0123456789"
		if line := Line(text); strings.ContainsFunc(line, unicode.IsControl) || Line(line) != line {
			t.Fatalf("%q gives the line %q", text, line)
		}
		var shown, redacted strings.Builder
		screen, redactor := NewWriter(&shown), NewRedactor(&redacted, secret)
		at %= uint(len(text) + 1)
		for _, piece := range []string{text[:at], text[at:]} {
			_, _ = screen.Write([]byte(piece))
			_, _ = redactor.Write([]byte(piece))
		}
		_, _ = screen.Close(), redactor.Close()
		if strings.ContainsFunc(shown.String(), func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Fatalf("%q split at %d shows %q", text, at, shown.String())
		}
		if got := redacted.String(); got != Redact(text, secret) || strings.Contains(got, secret) {
			t.Fatalf("%q split at %d is redacted as %q", text, at, got)
		}
	})
}
