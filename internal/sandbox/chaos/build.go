package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A cut replaces one piece of a source file.
type cut struct{ file, old, new string }

// safeguards are the cuts that take each one out. They reach the compiler as an
// overlay, so that the product has no switch for them.
var safeguards = map[string][]cut{
	// An amount counts once it is paid, and not from when it is signed.
	"reservation": {
		{"receipts/ledger.go", "case old.State == Expired && e.State != Expired:", "case old.State != Paid && e.State == Paid:"},
		{"receipts/ledger.go", "case old.State != Expired && e.State == Expired:", "case old.State == Paid && e.State == Expired:"},
	},
	// Without a request id, every call is a new purchase.
	"guard": {{"receipts/guard.go", "range l.abandoned(tx, p)", "range []Entry{}"}},
	// A request id is never stored.
	"request-ids": {{"receipts/guard.go", "requests.Put(tx, Hash(p.Scope, p.RequestID), id)", "_ = id"}},
}

func moduleRoot(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("find the source of vapi, in which this has to run: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// build makes a vapi with crash points in dir, without the named safeguard.
func build(ctx context.Context, root, dir, without string) (string, error) {
	program := filepath.Join(dir, "vapi.exe") // a name that every system runs
	args := []string{"build", "-tags=crashpoints", "-ldflags=-w", "-o", program}
	if without != "" {
		overlay, err := writeOverlay(root, dir, without)
		if err != nil {
			return "", err
		}
		args = append(args, "-overlay", overlay)
	}
	compiler := exec.CommandContext(ctx, "go", append(args, "./cmd/vapi")...)
	compiler.Dir = root
	if out, err := compiler.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return program, nil
}

func writeOverlay(root, dir, without string) (string, error) {
	cuts, ok := safeguards[without]
	if !ok {
		return "", fmt.Errorf("no safeguard is called %q", without)
	}
	replace := map[string]string{}
	for _, c := range cuts {
		original, edited := filepath.Join(root, c.file), filepath.Join(dir, filepath.Base(c.file))
		from := original
		if replace[original] != "" {
			from = edited
		}
		source, err := os.ReadFile(from)
		if err != nil {
			return "", err
		}
		if n := strings.Count(string(source), c.old); n != 1 {
			return "", fmt.Errorf("%s holds %q %d times, and should once", c.file, c.old, n)
		}
		if err := os.WriteFile(edited, []byte(strings.Replace(string(source), c.old, c.new, 1)), 0o600); err != nil {
			return "", err
		}
		replace[original] = edited
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, overlay, 0o600)
}

// crashPoints reads the names from the source, so that a new one is either
// tried or reported as missed.
func crashPoints(root string) (names []string, _ error) {
	call := regexp.MustCompile(`crash\.Point\("([^"]+)"\)`)
	source := os.DirFS(root)
	err := fs.WalkDir(source, ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.Name() == "node_modules", d.Name() == ".git" && d.IsDir():
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go"):
			return nil
		}
		text, err := fs.ReadFile(source, path)
		for _, match := range call.FindAllSubmatch(text, -1) {
			names = append(names, string(match[1]))
		}
		return err
	})
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}
