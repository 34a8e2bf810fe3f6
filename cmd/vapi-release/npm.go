package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

// A manifest is a package.json.
type manifest map[string]any

func readManifest() (m manifest, _ error) {
	text, err := os.ReadFile("package.json")
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	return m, err
}

// node returns Node.js's names for the platform.
func (t target) node() (platform, arch string) {
	names := map[string]string{"windows": "win32", "amd64": "x64"}
	return cmp.Or(names[t.os], t.os), cmp.Or(names[t.arch], t.arch)
}

func (r *release) platformManifest(t target) manifest {
	platform, arch := t.node()
	return manifest{
		"name":        fmt.Sprintf("%s-%s-%s", r.manifest["name"], platform, arch),
		"version":     r.version,
		"description": fmt.Sprintf("The programs of %s for %s.", r.manifest["name"], t),
		"license":     r.manifest["license"],
		"os":          []string{platform},
		"cpu":         []string{arch},
		// Yarn must put the programs on the disk to run them.
		"preferUnplugged": true,
	}
}

// launcherManifest depends on no platform's package, since npm would fetch a
// missing one from the public registry, from whoever had taken its name there.
// The launcher checks that the one beside it has its version.
func (r *release) launcherManifest() manifest {
	m := manifest{"version": r.version}
	for _, field := range []string{"name", "description", "license", "type", "bin", "engines"} {
		m[field] = r.manifest[field]
	}
	return m
}

// writePackage saves what `npm pack` would.
func (r *release) writePackage(m manifest, groups ...[]member) error {
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	first := []member{{"package.json", append(text, '\n'), plain}}
	return r.write(fmt.Sprintf("%s-%s.tgz", m["name"], r.version), under("package", first, slices.Concat(groups...)))
}
