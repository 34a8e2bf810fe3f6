package mcpclients

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/vapi/vapi/internal/fault"
)

// A Program is a path that will still run this vapi tomorrow.
type Program struct {
	Path string
	// CopyOf is the running program, if that will not last and Path is a copy.
	CopyOf string
}

// ThisProgram finds a lasting path for the running program. One in a cache or
// a temporary folder gets a place in the wallet's home, for [Program.Keep] to fill.
func ThisProgram(home string) (Program, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return Program{}, fault.New(CodeWriteFailed, "vapi cannot find its own program, so nothing was changed: %w.", err)
	}
	if fleeting(self, home) {
		return Program{filepath.Join(home, "bin", filepath.Base(self)), self}, nil
	}
	// A package manager's link outlives the versioned folder that it leads to.
	if link, err := exec.LookPath("vapi"); err == nil && !fleeting(link, home) {
		if target, _ := filepath.EvalSymlinks(link); target == self && filepath.IsAbs(link) {
			return Program{Path: link}, nil
		}
	}
	return Program{Path: self}, nil
}

// fleeting reports whether the file at path is likely to be gone before home is.
func fleeting(path, home string) bool {
	const goCacheEntry = 64 + len("-d")
	for name := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(path)), "/") {
		if name == "_npx" || name == "dlx" || strings.HasPrefix(name, "bunx-") || strings.HasPrefix(name, "go-build") ||
			(len(name) == goCacheEntry && strings.HasSuffix(name, "-d")) {
			return true
		}
	}
	return temporary(path) && !temporary(home)
}

func temporary(path string) bool {
	for _, dir := range []string{os.TempDir(), "/tmp"} {
		resolved, _ := filepath.EvalSymlinks(dir)
		for _, root := range []string{dir, resolved} {
			if inside, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(inside) {
				return true
			}
		}
	}
	return false
}

// Keep makes the copy, if one is needed.
func (p Program) Keep() error {
	if p.CopyOf == "" {
		return nil
	}
	source, err := os.Open(p.CopyOf)
	if err == nil {
		defer source.Close()
		err = os.MkdirAll(filepath.Dir(p.Path), 0o700)
	}
	if err == nil {
		err = atomic.WriteFile(p.Path, source)
	}
	if err == nil {
		err = os.Chmod(p.Path, 0o700)
	}
	if err != nil {
		return fault.New(CodeWriteFailed, "vapi runs from a temporary folder and cannot copy itself to %s, so nothing was changed: %w.", p.Path, err)
	}
	return nil
}
