package fault

import (
	"fmt"
	"testing"
)

func TestAMessageIsShownAsASentence(t *testing.T) {
	clause := New(InvalidInput, "the network %s is switched off", "arc")
	for want, err := range map[string]error{
		"The network arc is switched off.":             clause,
		"main: the network arc is switched off.":       fmt.Errorf("main: %w", clause),
		"Not sent: the network arc is switched off.":   New(InvalidInput, "Not sent: %w", clause),
		"main is paused.":                              New(InvalidInput, "%s is paused.", "main"),
		"keys.json is damaged.":                        New(InvalidInput, "keys.json is damaged"),
		"vapi cannot answer.":                          New(InvalidInput, "vapi cannot answer"),
		"Did you mean pay?":                            New(InvalidInput, "Did you mean pay?"),
		"Approve the code at https://example.com/link": New(InvalidInput, "approve the code at %s", "https://example.com/link"),
	} {
		if got := From(err).Sentence(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
