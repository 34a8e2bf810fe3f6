package config

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/pelletier/go-toml/v2"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/lockfile"
)

// Set stores a value, as typed, under a dotted key. A list is a JSON array or
// has commas between its items. Set works while other keys are wrong, so that
// they can be put right one at a time.
func Set(home, dotted, typed string) error {
	key, network, err := lookup(dotted)
	if err != nil {
		return err
	}
	value, err := key.check(network, typed)
	if err != nil {
		return err
	}
	if files, ok := value.([]string); ok && dotted == "catalogFiles" {
		for i := range files {
			if files[i], err = absolute(files[i], ""); err != nil {
				return fault.Usage(InvalidSetting, "%s: %w", dotted, err)
			}
		}
	}
	line, err := toml.Marshal(map[string]any{"value": value})
	if err != nil {
		return err
	}
	encoded := strings.TrimSpace(strings.TrimPrefix(string(line), "value ="))
	return edit(home, func(d *document) (*document, error) {
		edited, err := parseDocument(d.path, d.with(dotted, encoded))
		if err != nil {
			return nil, needsEditor(d, dotted)
		}
		return edited, nil
	})
}

// Check returns the error that [Set] would give for a value, and stores nothing.
func Check(dotted, typed string) error {
	key, network, err := lookup(dotted)
	if err == nil {
		_, err = key.check(network, typed)
	}
	return err
}

// Unset removes a key, or with "networks.<name>" all of a network's keys. It
// also removes a key that is in the file but is no setting.
func Unset(home, dotted string) error {
	return edit(home, func(d *document) (*document, error) {
		if !d.has(dotted) {
			_, _, err := lookup(dotted)
			return d, err
		}
		edited, err := parseDocument(d.path, d.without(dotted))
		if err != nil || edited.has(dotted) {
			return nil, needsEditor(d, dotted)
		}
		return edited, nil
	})
}

func (d *document) has(dotted string) bool {
	for key := range d.values {
		if within(key, dotted) {
			return true
		}
	}
	return false
}

func needsEditor(d *document, dotted string) error {
	return fault.New(Invalid, "%q is part of an inline table or another value; change it in %s with an editor", dotted, d.path)
}

// edit replaces the file with a changed one, while no other process can.
func edit(home string, change func(*document) (*document, error)) error {
	unlock, err := lockfile.Lock(context.Background(), filepath.Join(home, "config.lock"))
	if err != nil {
		return writeFailed(err)
	}
	defer unlock()

	d, err := readDocument(Path(home))
	if err != nil {
		return err
	}
	d.text = d.with("version", fmt.Sprint(version))
	if d, err = change(d); err != nil {
		return err
	}
	if len(d.text) > maxFileBytes {
		return writeFailed(fmt.Errorf("%s would be over the limit of %d bytes", d.path, maxFileBytes))
	}
	// A link into a folder of dotfiles stays a link.
	if target, err := filepath.EvalSymlinks(d.path); err == nil {
		d.path = target
	}
	// The new file is 0600, or takes the mode of the one that it replaces.
	if err := os.Chmod(d.path, 0o600); err != nil && !os.IsNotExist(err) {
		return writeFailed(err)
	}
	if err := atomic.WriteFile(d.path, bytes.NewReader(d.text)); err != nil {
		return writeFailed(err)
	}
	return nil
}

func writeFailed(err error) error {
	return fault.New(WriteFailed, "the settings were not changed: %w", err)
}
