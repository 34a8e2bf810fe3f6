// Command vapi-release builds the release archives, the npm packages and their
// checksums. It runs at the root of a checkout, and needs only Go.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A release is what all of its files have in common.
type release struct {
	manifest  manifest
	version   string
	out       string
	local     bool
	checksums []string
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "vapi-release:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var r release
	flag.StringVar(&r.out, "out", "dist", "write to this `folder`")
	flag.StringVar(&r.version, "version", "", "stamp this `version` (default: that of package.json)")
	flag.BoolVar(&r.local, "local", false, "build only for this machine, with go's default flags and so from its cache")
	named := flag.String("targets", "", "build only for these `platforms`, such as linux/amd64,darwin/arm64")
	bare := flag.Bool("bare", false, "write only the programs, as -local builds them")
	flag.Parse()
	if r.local = r.local || *bare; flag.NArg() > 0 || (r.local && *named != "") {
		return errors.New("it takes no arguments, and no -targets with -local or -bare; see -help")
	}

	if r.manifest, err = readManifest(); err != nil {
		return fmt.Errorf("run it at the root of the checkout: %w", err)
	}
	if r.version = strings.TrimPrefix(r.version, "v"); r.version == "" {
		r.version, _ = r.manifest["version"].(string)
	}
	if !regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`).MatchString(r.version) {
		return fmt.Errorf("%q is not a version such as 1.2.3 or 1.2.3-rc.1", r.version)
	}
	targets, err := chooseTargets(*named, r.local)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	if *bare {
		return r.compile(targets[0], r.out)
	}
	return r.publish(targets)
}

func (r *release) publish(targets []target) error {
	legal, err := load("LICENSE", "NOTICE")
	if err != nil {
		return err
	}
	guides, err := load("README.md", "skills/vapi/SKILL.md")
	if err != nil {
		return err
	}
	for _, t := range targets {
		programs, err := r.programs(t)
		if err != nil {
			return err
		}
		notices, err := r.notices(t)
		if err != nil {
			return err
		}
		terms := slices.Concat(legal, []member{notices})
		folder := fmt.Sprintf("vapi_%s_%s_%s", r.version, t.os, t.arch)
		if err := r.write(folder+t.archiveExtension(), under(folder, programs, terms, guides)); err != nil {
			return err
		}
		if err := r.writePackage(r.platformManifest(t), under("bin", programs), terms); err != nil {
			return err
		}
	}
	launchers, err := load("npm/launch.js", "npm/vapi.js", "npm/vapi-sandbox.js")
	if err != nil {
		return err
	}
	if err := r.writePackage(r.launcherManifest(), launchers, legal, guides); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.out, "checksums.txt"), []byte(strings.Join(r.checksums, "")), 0o644)
}

// write saves one archive, and notes its checksum as sha256sum would.
func (r *release) write(name string, members []member) error {
	pack := packTar
	if filepath.Ext(name) == ".zip" {
		pack = packZip
	}
	archive, err := pack(members)
	if err != nil {
		return err
	}
	r.checksums = append(r.checksums, fmt.Sprintf("%x  %s\n", sha256.Sum256(archive), name))
	path := filepath.Join(r.out, name)
	fmt.Println(path)
	return os.WriteFile(path, archive, 0o644)
}
