package openapi

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/plainjson"
	"github.com/vapi/vapi/internal/store"
)

const (
	formatVersion = 1
	extension     = ".jsonl"
)

// A Shelf is the folder of a home's APIs. Each is one file, so that it changes
// all at once. Its lines are the format, the [API], the contracts, and then each
// schema of the library, so a listing reads only the start, and a call decodes
// only what it touches.
type Shelf string

// ShelfIn returns a home's shelf, which need not exist.
func ShelfIn(home string) Shelf { return Shelf(filepath.Join(home, "apis")) }

type format struct {
	Version int `json:"version"`
	// Schemas counts the library's lines, which shows a file that was cut short.
	Schemas int `json:"schemas"`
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
	err = s.read(name, nil, &api)
	api.Name = name
	return api, err
}

// Open returns an API that can be called.
func (s Shelf) Open(name string) (*Compiled, error) {
	c := &Compiled{library: &library{stored: map[string]json.RawMessage{}, decoded: map[string]*schema{}}}
	err := s.read(name, c.library, &c.API, &c.contracts)
	c.Name = name
	return c, err
}

// read decodes the lines after the format, and the rest into l unless that is nil.
func (s Shelf) read(name string, l *library, lines ...any) error {
	if !s.Has(name) {
		return fault.Usage(NotFound, "No API has that name. Nothing was done.").WithNext("vapi apis list")
	}
	file, err := os.Open(s.path(name))
	if err != nil {
		return fault.New(Unreadable, "The API %s cannot be read: %w.", name, err)
	}
	defer file.Close()
	var stored format
	reader := bufio.NewReaderSize(file, 32<<10)
	next := func() []byte {
		line, _ := reader.ReadBytes('\n') // what is missing does not decode
		return line
	}
	if err = json.Unmarshal(next(), &stored); stored.Version > formatVersion {
		return fault.New(store.CodeTooNew, "The API %s was added by a newer vapi. Upgrade to use it.", name).With("version", stored.Version)
	}
	for _, line := range lines {
		err = errors.Join(err, json.Unmarshal(next(), line))
	}
	for i := 0; i < stored.Schemas && l != nil && err == nil; i++ {
		// A line is ["ref",<tab>schema], and JSON has no other tab.
		var ref string
		start, rest, _ := bytes.Cut(next(), []byte(",\t"))
		body, whole := bytes.CutSuffix(rest, []byte("]\n"))
		if err = json.Unmarshal(bytes.TrimPrefix(start, []byte("[")), &ref); !whole {
			err = io.ErrUnexpectedEOF
		}
		l.stored[ref] = body
	}
	if err != nil || stored.Version != formatVersion {
		return fault.New(Unreadable, "%s is damaged. Remove the API, and add it again.", s.path(name)).WithNext("vapi apis remove %s", name)
	}
	return nil
}

// CheckVersion refuses an API that a newer vapi stored, which must not be changed.
func (s Shelf) CheckVersion(name string) error {
	if err := s.read(name, nil); fault.Is(err, store.CodeTooNew) {
		return err
	}
	return nil
}

// Put stores an API that has just been compiled, in place of any of the same name.
func (s Shelf) Put(c *Compiled) error {
	var file bytes.Buffer
	fmt.Fprintf(&file, "%s\n%s\n%s\n", plainjson.Of(format{formatVersion, len(c.library.decoded)}), plainjson.Of(c.API), plainjson.Of(c.contracts))
	for _, ref := range sortedKeys(c.library.decoded) {
		fmt.Fprintf(&file, "[%s,\t%s]\n", plainjson.Of(ref), plainjson.Of(c.library.decoded[ref]))
	}
	err := os.MkdirAll(string(s), 0o700)
	if err == nil {
		err = atomic.WriteFile(s.path(c.Name), &file)
	}
	if err != nil {
		return fault.New(Unreadable, "The API %s cannot be stored: %w.", c.Name, err)
	}
	return nil
}

// Remove takes an API off the shelf, even a damaged one.
func (s Shelf) Remove(name string) error {
	if !s.Has(name) || s.CheckVersion(name) != nil {
		return s.read(name, nil)
	}
	return os.Remove(s.path(name))
}
