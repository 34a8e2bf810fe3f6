// Package version names this build.
package version

import (
	"runtime/debug"
	"strings"
	"sync"
)

// release is set by the linker when release archives are built.
var release string

// String returns the release's version, the module's for `go install`, or "dev".
var String = sync.OnceValue(func() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "dev"
})

// UserAgent is how requests name this program.
func UserAgent() string { return "vapi/" + String() }
