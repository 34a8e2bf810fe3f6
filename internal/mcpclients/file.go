package mcpclients

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
)

// Claude Code keeps its history in its config file, which can grow large.
const maxFileBytes = 64 << 20

type table = map[string]any

// A syntax reads a config file, and changes one value in it without touching
// the rest of its text.
type syntax interface {
	decode(text []byte) (table, error)
	// set makes text agree with values at path.
	set(text []byte, values table, path []string) ([]byte, error)
}

// A file is a client's config file, which need not exist.
type file struct {
	syntax
	path    string
	text    []byte
	values  table
	existed bool
	changed bool
}

func readFile(path string) (*file, error) {
	f := &file{path: path, syntax: jsonc{}}
	if filepath.Ext(path) == ".toml" {
		f.syntax = tomlSyntax{}
	}
	source, err := os.Open(path)
	if f.existed = err == nil; f.existed {
		defer source.Close()
		f.text, err = netguard.ReadAll(bom.NewReader(source), maxFileBytes, "the file")
	}
	if err == nil || os.IsNotExist(err) {
		f.values, err = f.decode(f.text)
	}
	if err != nil {
		return nil, f.invalid(err)
	}
	return f, nil
}

func (f *file) invalid(err error) error {
	return fault.New(CodeInvalidConfig, "%s cannot be used: %w. Nothing was changed; correct the file and try again.", f.path, err)
}

// put stores a string or a list of strings at path.
func (f *file) put(value any, path ...string) error {
	holder, last := f.values, len(path)-1
	for i, key := range path[:last] {
		if holder[key] == nil {
			holder[key] = table{}
		}
		inner, ok := holder[key].(table)
		if !ok {
			return f.invalid(fmt.Errorf("%s does not hold names and values", strings.Join(path[:i+1], ".")))
		}
		holder = inner
	}
	if reflect.DeepEqual(holder[path[last]], value) {
		return nil
	}
	holder[path[last]], f.changed = value, true
	var err error
	if f.text, err = f.set(f.text, f.values, path); err != nil {
		return f.invalid(err)
	}
	return nil
}

// verify checks that the edited text says what was meant, and nothing else.
func (f *file) verify() error {
	if !f.changed {
		return nil
	}
	if values, err := f.decode(f.text); err != nil || !reflect.DeepEqual(values, f.values) {
		return f.invalid(errors.New("its layout cannot be edited safely"))
	}
	return nil
}

// save replaces the file in one step. It keeps its mode, and a new one is 0600.
func (f *file) save() error {
	if !f.changed {
		return nil
	}
	path, err := behindLinks(f.path)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		err = atomic.WriteFile(path, bytes.NewReader(f.text))
	}
	if err != nil {
		return fault.New(CodeWriteFailed, "%s cannot be written, so it is unchanged: %w.", f.path, err)
	}
	return nil
}

// behindLinks returns the file that path leads to, even one not yet made.
// Opening path has ruled out a loop.
func behindLinks(path string) (string, error) {
	for {
		target, notLink := os.Readlink(path)
		if notLink != nil {
			return path, nil
		}
		dir, err := filepath.EvalSymlinks(filepath.Dir(path))
		if err != nil {
			return "", err
		}
		if path = target; !filepath.IsAbs(target) {
			path = filepath.Join(dir, target)
		}
	}
}

// at returns the value at path, or nil.
func at(value any, path ...string) any {
	for _, key := range path {
		holder, _ := value.(table)
		value = holder[key]
	}
	return value
}

func newlineOf(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// endLine ends the last line of text, if it has one that is open.
func endLine(text []byte) []byte {
	if len(text) == 0 || text[len(text)-1] == '\n' {
		return text
	}
	return append(bytes.Clone(text), newlineOf(text)...)
}
