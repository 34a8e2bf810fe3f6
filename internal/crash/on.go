//go:build crashpoints

package crash

import (
	"cmp"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

var visits atomic.Int64

// Point kills the process, with no chance to clean up, if VAPI_CRASH_AT names
// this visit to this place.
func Point(name string) {
	target, nth, _ := strings.Cut(os.Getenv("VAPI_CRASH_AT"), ":")
	if target != name || strconv.FormatInt(visits.Add(1), 10) != cmp.Or(nth, "1") {
		return
	}
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Kill()
	}
	if err != nil {
		panic(err)
	}
	time.Sleep(time.Minute) // run nothing past the point while the signal is on its way
}
