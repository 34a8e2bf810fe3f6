package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A listed package is one that `go list` reports.
type listed struct {
	Dir, Root string
	Standard  bool
	Module    struct {
		Path, Version, Dir string
		Main               bool
	}
}

// notices gathers the licences of all that the target's programs link.
func (r *release) notices(t target) (member, error) {
	out, err := r.goTool(t, append([]string{"list", "-deps", "-json=Dir,Root,Standard,Module"}, mains...)...)
	if err != nil {
		return member{}, err
	}
	// A package may have terms of its own, so each folder up to its module's counts.
	roots, folders := map[string]string{}, map[string][]string{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			return member{}, err
		}
		title, root := p.Module.Path+" "+p.Module.Version, p.Module.Dir
		if p.Standard {
			title, root = "Go's standard library", p.Root
		} else if p.Module.Main {
			continue
		}
		roots[title] = root
		for dir := p.Dir; strings.HasPrefix(dir, root) && !slices.Contains(folders[title], dir); dir = filepath.Dir(dir) {
			folders[title] = append(folders[title], dir)
		}
	}

	titles := slices.Sorted(maps.Keys(roots))
	var text bytes.Buffer
	fmt.Fprintf(&text, "vapi and vapi-sandbox %s for %s contain code from:\n\n  %s\n", r.version, t, strings.Join(titles, "\n  "))
	for _, title := range titles {
		if err := quoteLicences(&text, title, roots[title], folders[title]); err != nil {
			return member{}, err
		}
	}
	return member{"THIRD_PARTY_NOTICES", text.Bytes(), plain}, nil
}

func quoteLicences(text *bytes.Buffer, title, root string, folders []string) error {
	before := text.Len()
	quote := func(path string, terms []byte) {
		fmt.Fprintf(text, "\n%s\n%s, %s\n%[1]s\n\n%[4]s", strings.Repeat("=", 80), title, filepath.ToSlash(path[len(root)+1:]), terms)
	}
	for _, dir := range slices.Sorted(slices.Values(folders)) {
		files, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, file := range files {
			if file.IsDir() || !isLicence(file.Name()) {
				continue
			}
			path := filepath.Join(dir, file.Name())
			terms, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			quote(path, terms)
		}
	}
	if text.Len() > before {
		return nil
	}
	// A module in a subfolder of its repository may state its terms only in its source.
	sources, _ := filepath.Glob(filepath.Join(folders[0], "*.go"))
	for _, path := range sources {
		source, _ := os.ReadFile(path)
		head, _, _ := bytes.Cut(source, []byte("\npackage "))
		if lower := bytes.ToLower(head); bytes.Contains(lower, []byte("copyright")) && bytes.Contains(lower, []byte("licen")) {
			quote(path, head)
			return nil
		}
	}
	return fmt.Errorf("%s states no licence in %s, so it cannot be shipped", title, root)
}

func isLicence(name string) bool {
	name = strings.ToUpper(name)
	return !strings.HasSuffix(name, ".GO") && slices.ContainsFunc([]string{"LICENSE", "LICENCE", "COPYING", "NOTICE", "PATENTS", "UNLICENSE"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
