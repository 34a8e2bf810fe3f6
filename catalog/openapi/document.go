package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vapi/vapi/catalog"
	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/internal/safetext"
)

const (
	maxNesting = 128
	// maxExpanded bounds what aliases and references may multiply a document
	// to. A value counts as its text and valueCost.
	maxExpanded = 4 * catalog.MaxDocument
	valueCost   = 32
)

var (
	errTooDeep   = fmt.Errorf("it nests more than %d levels deep", maxNesting)
	errExpansion = errors.New("its aliases and references expand it to many times its size")
)

// An object is decoded JSON. A field of the wrong type reads as absent.
type object = map[string]any

func as[T any](v any) T {
	t, _ := v.(T)
	return t
}

// scalar returns a string, number or boolean as text.
func scalar(v any) (text string, ok bool) {
	switch v.(type) {
	case string, json.Number, bool:
		return fmt.Sprint(v), true
	}
	return "", false
}

func text(v any) string {
	s, _ := scalar(v)
	return strings.TrimSpace(s)
}

// A document is OpenAPI 3.
type document struct{ root object }

func parse(data []byte) (document, error) {
	data = bom.Strip(data)
	v, err := decodeJSON(data)
	if err != nil && !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		v, err = decodeYAML(data)
	}
	switch root := as[object](v); {
	case err != nil:
		return document{}, err
	case root["swagger"] != nil:
		return document{}, errors.New("it is Swagger 2; convert it to OpenAPI 3")
	case !strings.HasPrefix(text(root["openapi"])+".", "3."):
		return document{}, errors.New(`it does not say "openapi: 3.…", as an OpenAPI 3 document in JSON or YAML does`)
	default:
		return document{root}, nil
	}
}

func decodeJSON(data []byte) (v any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("it is not JSON at line %d", 1+bytes.Count(data[:syntax.Offset], []byte("\n")))
	}
	if _, end := decoder.Token(); err != nil || !errors.Is(end, io.EOF) {
		return nil, errors.New("its JSON is cut short, or goes on after its end")
	}
	if !within(v, maxNesting) {
		return nil, errTooDeep
	}
	return v, nil
}

func within(v any, levels int) bool {
	for _, field := range as[object](v) {
		if !within(field, levels-1) {
			return false
		}
	}
	for _, item := range as[[]any](v) {
		if !within(item, levels-1) {
			return false
		}
	}
	return levels >= 0
}

// decodeYAML gives the values that the same document in JSON would. The
// library's own would have dates, keys that are numbers and rounded prices.
func decodeYAML(data []byte) (any, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		return nil, fmt.Errorf("it is neither JSON nor YAML (%s)", safetext.Excerpt(err.Error(), 120))
	}
	room := budget(min(maxExpanded, 4<<20+4*valueCost*len(data)))
	return room.expand(&root, maxNesting)
}

// A budget is how many more bytes some work may make.
type budget int

func (b *budget) spend(n int) error {
	if *b -= budget(n + valueCost); *b < 0 {
		return errExpansion
	}
	return nil
}

func (b *budget) expand(n *yaml.Node, levels int) (any, error) {
	if levels < 0 {
		return nil, errTooDeep
	}
	if err := b.spend(len(n.Value)); err != nil {
		return nil, err
	}
	if n.Kind == yaml.AliasNode {
		return b.expand(n.Alias, levels-1)
	}
	items := make([]any, len(n.Content))
	for i, child := range n.Content {
		var err error
		if items[i], err = b.expand(child, levels-1); err != nil {
			return nil, err
		}
	}
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.DocumentNode:
		return items[0], nil
	case n.Kind == yaml.SequenceNode:
		return items, nil
	case n.Kind == yaml.MappingNode:
		return mapping(n, items), nil
	case tag == "!!null":
		return nil, nil
	case tag == "!!bool":
		return strings.EqualFold(n.Value, "true"), nil
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(n.Value)):
		return json.Number(n.Value), nil
	}
	return n.Value, nil
}

// mapping pairs up keys and values. Its own keys win over those merged with <<.
func mapping(n *yaml.Node, items []any) object {
	fields := object{}
	for i := 0; i < len(items); i += 2 {
		if n.Content[i].ShortTag() != "!!merge" {
			fields[text(items[i])] = items[i+1]
			continue
		}
		for _, merged := range listOf(items[i+1]) {
			for key, value := range as[object](merged) {
				if _, own := fields[key]; !own {
					fields[key] = value
				}
			}
		}
	}
	return fields
}

// listOf returns a list, or any other value as a list of one.
func listOf(v any) []any {
	if list, ok := v.([]any); ok || v == nil {
		return list
	}
	return []any{v}
}

// lookup returns what a reference within the document points to.
func (d document) lookup(ref string) (any, error) {
	pointer, local := strings.CutPrefix(ref, "#/")
	if !local {
		return nil, fmt.Errorf("it refers to %s, outside the document, which is never read; bundle the document into one file", quoted(ref, 80))
	}
	if plain, err := url.PathUnescape(pointer); err == nil {
		pointer = plain
	}
	var v any = d.root
	for key := range strings.SplitSeq(pointer, "/") {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(as[[]any](v)) {
			v = as[[]any](v)[i]
		} else if v = as[object](v)[strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~")]; v == nil {
			return nil, fmt.Errorf("it refers to %s, which the document lacks", quoted(ref, 80))
		}
	}
	return v, nil
}

// follow returns the object that v is or refers to.
func (d document) follow(v any) (_ object, err error) {
	for range 16 {
		ref := text(as[object](v)["$ref"])
		if ref == "" {
			return as[object](v), nil
		}
		if v, err = d.lookup(ref); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its references go round in a circle")
}
