package agent

import (
	"strings"
	"testing"
)

func TestScrubbing(t *testing.T) {
	t.Parallel()
	const phrase = "legal winner thank year wave sausage worth useful legal winner thank yellow"
	hex := strings.Repeat("4f", 32)
	s := scrubber{values: []string{"hunter2hunter2"}}
	for text, want := range map[string]string{
		"the password is hunter2hunter2.":                    "the password is [redacted].",
		"Authorization: Bearer eyJhbGciOi9.payload.sig":      "Authorization: Bearer [redacted]",
		`{"key":"vapi_sk_abcdefghijklmnopqrstuvwx"}`:         `{"key":"[redacted]"}`,
		"use sk-proj-0123456789abcdefghij now":               "use [redacted] now",
		`{"privateKey": "0x` + hex + `"}`:                    `{"privateKey": "[redacted]"}`,
		"my private key is " + hex:                           "my private key is [redacted]",
		"the words are " + strings.ToUpper(phrase) + ", ok":  "the words are [redacted], ok",
		`"1. ` + strings.ReplaceAll(phrase, " ", `\n`) + `"`: `"1. [redacted]"`,
	} {
		if got := s.clean(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	for _, text := range []string{
		`{"transaction":"0x` + hex + `"}`, "an accessible token of the bearer responsibilities", "task-force-meeting-notes-2024-final",
		`{"publicKey":"0x` + hex + `"}`, strings.Repeat(`{"name":"apple","price":1},`, 20), strings.Repeat("all ", 11),
	} {
		if got := s.clean(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}
