//go:build !crashpoints

package clock

import "time"

// A release has no way to move the clock: tomorrow's cap would be one
// environment variable away.
func offset() time.Duration { return 0 }
