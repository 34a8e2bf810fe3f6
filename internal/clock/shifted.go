//go:build crashpoints

package clock

import (
	"os"
	"time"
)

// offset lets a test run the real binary an hour on, or just before midnight.
func offset() time.Duration {
	shift, _ := time.ParseDuration(os.Getenv("VAPI_CLOCK_OFFSET"))
	return shift
}
