package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/vapi/vapi/internal/fault"
)

const (
	formatVersion = 1
	extension     = ".jsonl"
)

// A Shelf is the folder of a home's APIs. Each is one file of three lines, so
// that it changes all at once and a listing reads only its start: the format's
// version, the [API], and what calls need.
type Shelf string

// ShelfIn returns a home's shelf, which need not exist.
func ShelfIn(home string) Shelf { return Shelf(filepath.Join(home, "apis")) }

type format struct {
	Version int `json:"version"`
}

func (s Shelf) path(name string) string { return filepath.Join(string(s), name+extension) }

// Has reports whether there is an API of this name, readable or not.
func (s Shelf) Has(name string) bool {
	_, err := os.Stat(s.path(name))
	return err == nil && CheckName(name) == nil
}

// List returns the APIs that can be read, by name, and why any other cannot.
func (s Shelf) List() (apis []API, problems []error) {
	files, err := os.ReadDir(string(s))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		problems = append(problems, fault.New(Unreadable, "The APIs cannot be listed: %w.", err))
	}
	for _, file := range files {
		name, ours := strings.CutSuffix(file.Name(), extension)
		if !ours || CheckName(name) != nil {
			continue
		}
		if api, err := s.Get(name); err != nil {
			problems = append(problems, err)
		} else {
			apis = append(apis, api)
		}
	}
	return apis, problems
}

// Get returns one API.
func (s Shelf) Get(name string) (api API, err error) {
	err = s.read(name, &api)
	api.Name = name
	return api, err
}

// Open returns an API that can be called.
func (s Shelf) Open(name string) (*Compiled, error) {
	c := &Compiled{library: &library{decoded: map[string]*schema{}}}
	err := s.read(name, &c.API, &[]any{&c.contracts, &c.library.stored})
	c.Name = name
	return c, err
}

func (s Shelf) read(name string, lines ...any) error {
	if !s.Has(name) {
		return fault.Usage(NotFound, "No API has that name. Nothing was done.").WithNext("vapi apis list")
	}
	file, err := os.Open(s.path(name))
	if err != nil {
		return fault.New(Unreadable, "The API %s cannot be read: %w.", name, err)
	}
	defer file.Close()
	var stored format
	decoder := json.NewDecoder(file)
	if err = decoder.Decode(&stored); stored.Version > formatVersion {
		return fault.New(Unreadable, "The API %s was added by a newer vapi. Upgrade to use it.", name).With("version", stored.Version)
	}
	for _, line := range lines {
		err = errors.Join(err, decoder.Decode(line))
	}
	if err != nil || stored.Version != formatVersion {
		return fault.New(Unreadable, "%s is damaged. Remove the API, and add it again.", s.path(name)).WithNext("vapi apis remove %s", name)
	}
	return nil
}

// CheckVersion refuses an API that a newer vapi stored, which must not be changed.
func (s Shelf) CheckVersion(name string) error {
	if err := s.read(name); err != nil && fault.From(err).Details["version"] != nil {
		return err
	}
	return nil
}

// Put stores an API, in place of any of the same name.
func (s Shelf) Put(c *Compiled) error {
	lines := [][]byte{encode(format{formatVersion}), encode(c.API), encode([]any{c.contracts, c.library.decoded})}
	err := os.MkdirAll(string(s), 0o700)
	if err == nil {
		err = atomic.WriteFile(s.path(c.Name), bytes.NewReader(slices.Concat(bytes.Join(lines, []byte("\n")), []byte("\n"))))
	}
	if err != nil {
		return fault.New(Unreadable, "The API %s cannot be stored: %w.", c.Name, err)
	}
	return nil
}

// Remove takes an API off the shelf, even a damaged one.
func (s Shelf) Remove(name string) error {
	if !s.Has(name) || s.CheckVersion(name) != nil {
		return s.read(name)
	}
	return os.Remove(s.path(name))
}
