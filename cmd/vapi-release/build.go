package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const versionVariable = "github.com/vapi/vapi/internal/version.release"

var mains = []string{"./cmd/vapi", "./cmd/vapi-sandbox"}

// A target is a platform, by Go's names.
type target struct{ os, arch string }

var allTargets = []target{
	{"linux", "amd64"}, {"linux", "arm64"},
	{"darwin", "amd64"}, {"darwin", "arm64"},
	{"windows", "amd64"}, {"windows", "arm64"},
}

func (t target) String() string { return t.os + "/" + t.arch }

func (t target) archiveExtension() string {
	if t.os == "windows" {
		return ".zip"
	}
	return ".tar.gz"
}

func chooseTargets(named string, local bool) (chosen []target, _ error) {
	if local {
		return []target{{runtime.GOOS, runtime.GOARCH}}, nil
	}
	if named == "" {
		return allTargets, nil
	}
	for name := range strings.SplitSeq(named, ",") {
		goos, goarch, _ := strings.Cut(strings.TrimSpace(name), "/")
		if t := (target{goos, goarch}); !slices.Contains(allTargets, t) {
			return nil, fmt.Errorf("%q is none of %v", name, allTargets)
		} else if !slices.Contains(chosen, t) {
			chosen = append(chosen, t)
		}
	}
	return chosen, nil
}

// goTool runs go for a target, and returns what it printed.
func (r *release) goTool(t target, args ...string) ([]byte, error) {
	c := exec.Command("go", args...)
	c.Env, c.Stderr = append(os.Environ(), "GOOS="+t.os, "GOARCH="+t.arch), os.Stderr
	if !r.local {
		c.Env = append(c.Env, "CGO_ENABLED=0")
	}
	out, err := c.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s for %s: %w", args[0], t, err)
	}
	return out, nil
}

func (r *release) compile(t target, dir string) error {
	args := []string{"build", "-ldflags=-s -w -X " + versionVariable + "=" + r.version, "-o", dir}
	if !r.local {
		args = append(args, "-trimpath")
	}
	_, err := r.goTool(t, append(args, mains...)...)
	return err
}

func (r *release) programs(t target) (programs []member, _ error) {
	dir, err := os.MkdirTemp("", "vapi-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := r.compile(t, dir); err != nil {
		return nil, err
	}
	built, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, file := range built {
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		programs = append(programs, member{file.Name(), data, executable})
	}
	return programs, nil
}
