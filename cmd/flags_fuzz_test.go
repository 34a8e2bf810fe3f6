package cmd

import (
	"strings"
	"testing"
	"time"

	"github.com/vapi/vapi/wallet"
)

// A flag's value is within its bounds, or is refused.
func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{"30", "1.5m", "NaN", "30d", "2099-01-31", "lead=2, helper=$0.50,", "0.10/1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		before := time.Now()
		if d, err := parseTimeout(typed); err == nil && (d < time.Second || d > wallet.MaxTimeout) {
			t.Fatalf("%q is a timeout of %s", typed, d)
		}
		if when, err := parseExpiry(typed); err == nil && when.Before(before) {
			t.Fatalf("%q expires at %s", typed, when)
		}
		if targets, err := parseTargets(typed); err == nil && len(targets) != strings.Count(typed, "=") {
			t.Fatalf("%q gives the targets %v", typed, targets)
		}
		if caps, err := parseCapsPair(typed); err == nil && (min(caps.PerCallAtomic, caps.PerDayAtomic) < 0 || strings.Count(typed, "/") != 1) {
			t.Fatalf("%q gives the caps %+v", typed, caps)
		}
	})
}
