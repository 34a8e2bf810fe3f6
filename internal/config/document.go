package config

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
)

const (
	fileName     = "config.toml"
	version      = 1
	maxFileBytes = 64 << 10
)

// A document is a settings file: its text, and its values by dotted key.
type document struct {
	path   string
	text   []byte
	values map[string]any
}

// readDocument reads a file that need not exist. Its values are not yet checked.
func readDocument(path string) (*document, error) {
	file, err := os.Open(path)
	if os.IsNotExist(err) {
		return parseDocument(path, nil)
	}
	if err != nil {
		return nil, fault.New(Invalid, "cannot read the settings: %w", err)
	}
	defer file.Close()
	text, err := netguard.ReadAll(bom.NewReader(file), maxFileBytes, path)
	if err != nil {
		return nil, fault.New(Invalid, "cannot read the settings: %w", err)
	}
	return parseDocument(path, text)
}

func parseDocument(path string, text []byte) (*document, error) {
	var tree map[string]any
	if err := toml.Unmarshal(text, &tree); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = syntax.Position()
		}
		return nil, invalidLine(path, line, err)
	}
	d := &document{path: path, text: text, values: map[string]any{}}
	if stated, present := tree["version"]; present {
		if n, _ := stated.(int64); n > version {
			return nil, fault.New(NewerVersion, "%s has version %d, and this vapi reads version %d; upgrade vapi", path, n, version)
		} else if n != version {
			return nil, d.errorAt("version", errors.New("expected version = 1"))
		}
		delete(tree, "version")
	}
	d.flatten(nil, tree)
	return d, nil
}

func (d *document) flatten(path []string, table map[string]any) {
	const deepestKey = 3 // networks.<name>.rpcUrl
	for name, value := range table {
		key := slices.Concat(path, []string{name})
		if inner, ok := value.(map[string]any); ok && len(key) < deepestKey {
			d.flatten(key, inner)
		} else {
			d.values[strings.Join(key, ".")] = value
		}
	}
}

// errorAt blames the line that sets key.
func (d *document) errorAt(key string, err error) *fault.Error {
	offset := 0
	for _, s := range d.statements() {
		if !s.header && (within(key, s.key) || within(s.key, key)) {
			offset = s.start
			break
		}
	}
	return invalidLine(d.path, 1+bytes.Count(d.text[:offset], []byte("\n")), err)
}

func invalidLine(path string, line int, err error) *fault.Error {
	return fault.New(Invalid, "%s, line %d: %s", path, line, safetext.Line(strings.TrimPrefix(err.Error(), "toml: ")))
}

// A statement is a table header or a "key = value" in the text.
type statement struct {
	header     bool
	table      string // the header in force, with a trailing dot
	key        string // in full
	start, end int
}

func (d *document) statements() []statement {
	var all []statement
	var parser unstable.Parser
	table := ""
	for parser.Reset(d.text); parser.NextExpression(); {
		node := parser.Expression()
		var parts []string
		var lastPart unstable.Range
		for it := node.Key(); it.Next(); {
			parts, lastPart = append(parts, string(it.Node().Data)), it.Node().Raw
		}
		s, span := statement{key: table + strings.Join(parts, ".")}, node.Raw
		if node.Kind != unstable.KeyValue {
			s, span = statement{key: strings.Join(parts, "."), header: true}, lastPart
			table = s.key + "."
		}
		s.table, s.start, s.end = table, int(span.Offset), int(span.Offset+span.Length)
		all = append(all, s)
	}
	return all
}

// within reports whether key is outer or lies under it.
func within(key, outer string) bool { return strings.HasPrefix(key+".", outer+".") }

// with returns the text with key set to a TOML value. Every other line, and so
// every comment, stays as it was.
func (d *document) with(key, value string) []byte {
	group := key[:strings.LastIndex(key, ".")+1] // "networks.base.", or "" for a general key
	assignment := func(table string) string { return strings.TrimPrefix(key, table) + " = " + value }
	var neighbour *statement
	for _, s := range d.statements() {
		if s.key == key && !s.header {
			return slices.Concat(d.text[:s.start], []byte(assignment(s.table)), d.text[s.end:])
		}
		if strings.HasPrefix(s.key+".", group) && strings.HasPrefix(group, s.table) {
			neighbour = &s
		}
	}
	switch {
	case neighbour != nil:
		return d.insert(d.nextLine(neighbour.end), assignment(neighbour.table))
	case group == "":
		return d.insert(0, assignment(""))
	}
	return d.insert(len(d.text), "", "["+strings.TrimSuffix(group, ".")+"]", assignment(group))
}

// without returns the text less the lines that set key or anything under it.
func (d *document) without(key string) []byte {
	text := slices.Clone(d.text)
	for _, s := range slices.Backward(d.statements()) {
		if within(s.key, key) {
			text = slices.Delete(text, bytes.LastIndexByte(d.text[:s.start], '\n')+1, d.nextLine(s.end))
		}
	}
	return text
}

func (d *document) nextLine(offset int) int {
	if i := bytes.IndexByte(d.text[offset:], '\n'); i >= 0 {
		return offset + i + 1
	}
	return len(d.text)
}

func (d *document) insert(offset int, lines ...string) []byte {
	newline := "\n"
	if bytes.Contains(d.text, []byte("\r\n")) {
		newline = "\r\n"
	}
	added := strings.Join(lines, newline) + newline
	if offset > 0 && d.text[offset-1] != '\n' {
		added = newline + added
	}
	return slices.Concat(d.text[:offset], []byte(added), d.text[offset:])
}
