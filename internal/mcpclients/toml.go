package mcpclients

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

type tomlSyntax struct{}

func (tomlSyntax) decode(text []byte) (table, error) {
	values := table{}
	err := toml.Unmarshal(text, &values)
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := bad.Position()
		err = fmt.Errorf("line %d, column %d: %s", line, column, strings.TrimPrefix(bad.Error(), "toml: "))
	}
	return values, err
}

func (tomlSyntax) set(text []byte, values table, path []string) ([]byte, error) {
	text = endLine(text)
	newline, parent := newlineOf(text), path[:len(path)-1]
	// With no header or sibling to follow, the value starts a table at the end.
	offset, under, lead := len(text), parent, "["+dotted(parent)+"]"+newline
	if len(bytes.TrimSpace(text)) > 0 {
		lead = newline + lead
	}

	var header []string
	parser := unstable.Parser{KeepComments: true}
	for parser.Reset(text); parser.NextExpression(); {
		node := parser.Expression()
		if node.Kind == unstable.Comment {
			continue
		}
		key, end := keyOf(node)
		if node.Kind != unstable.KeyValue {
			header = key
		} else if key, end = slices.Concat(header, key), int(node.Raw.Offset+node.Raw.Length); startsWith(path, key) {
			// This line holds the value, perhaps in an inline table.
			line, err := assignment(key[len(header):], at(values, key...))
			lines := append(commentsUnder(node.Value()), line)
			return slices.Concat(text[:node.Raw.Offset], []byte(strings.Join(lines, newline)), text[end:]), err
		}
		if startsWith(key, parent) && startsWith(parent, header) {
			offset, under, lead = end+bytes.IndexByte(text[end:], '\n')+1, header, ""
		}
	}
	line, err := assignment(path[len(under):], at(values, path...))
	return slices.Concat(text[:offset], []byte(lead+line+newline), text[offset:]), errors.Join(err, parser.Error())
}

// keyOf returns the key of a header or an assignment, and where it ends.
func keyOf(node *unstable.Node) (key []string, end int) {
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		key, end = append(key, string(part.Data)), int(part.Raw.Offset+part.Raw.Length)
	}
	return key, end
}

func commentsUnder(node *unstable.Node) (comments []string) {
	if node.Kind == unstable.Comment {
		comments = append(comments, strings.TrimSpace(string(node.Data)))
	}
	for children := node.Children(); children.Next(); {
		comments = append(comments, commentsUnder(children.Node())...)
	}
	return comments
}

func startsWith(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

// assignment returns "key = value" on one line.
func assignment(key []string, value any) (string, error) {
	var line strings.Builder
	err := toml.NewEncoder(&line).SetTablesInline(true).Encode(table{"v": value})
	return dotted(key) + strings.TrimSpace(line.String())[len("v"):], err
}

func dotted(key []string) string {
	parts := make([]string, len(key))
	for i, part := range key {
		line, _ := toml.Marshal(table{part: 0}) // any string is a key, once quoted
		parts[i] = strings.TrimSuffix(string(line), " = 0\n")
	}
	return strings.Join(parts, ".")
}
