package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/internal/safetext"
)

// How much of a stranger's text is kept, in characters.
const (
	maxLabel       = 80
	maxTitle       = 160
	maxSummary     = 300
	maxDescription = 1000
	maxID          = 2048
)

// Limits on a schema or an example, past which it is cut down.
const (
	maxSchemaBytes = 8 << 10
	maxSchemaDepth = 24
)

// An object is decoded JSON. A field of the wrong type reads as absent, so that
// it cannot take the rest of its row with it.
type object map[string]any

func asObject(v any) object {
	o, _ := v.(map[string]any)
	return o
}

func (o object) object(path ...string) object {
	for _, key := range path {
		o = asObject(o[key])
	}
	return o
}

func (o object) list(key string) []any {
	list, _ := o[key].([]any)
	return list
}

// first returns the start of a list.
func (o object) first(key string, most int) []any {
	list := o.list(key)
	return list[:min(len(list), most)]
}

// text returns a string, or a number as it was written.
func (o object) text(key string) string { return asText(o[key]) }

func asText(v any) string {
	if number, ok := v.(json.Number); ok {
		return number.String()
	}
	s, _ := v.(string)
	return strings.TrimSpace(s)
}

func (o object) line(key string, limit int) string { return safetext.Excerpt(o.text(key), limit) }

// labels returns the first few strings of a list.
func (o object) labels(key string, most int) (labels []string) {
	for _, v := range o.first(key, most) {
		if label := safetext.Excerpt(asText(v), maxLabel); label != "" {
			labels = append(labels, label)
		}
	}
	return labels
}

// exact reports whether s can be shown as it is. An id or a URL cannot be
// cleaned, since it would then name something else.
func exact(s string) bool { return s != "" && s == safetext.Excerpt(s, maxID) }

// decode reads one JSON value, with or without a byte order mark.
func decode(data []byte) (v any, err error) {
	data = bom.Strip(data)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("it is not JSON (line %d: %w)", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if err != nil {
		return nil, errors.New("it is empty or cut short")
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("it goes on after its JSON ends")
	}
	return v, nil
}

// typed decodes v into a struct of ours, or returns nil if it does not fit.
func typed[T any](v any) *T {
	var t *T
	if json.Unmarshal(bounded(v), &t) != nil {
		return nil
	}
	return t
}

// bounded returns v with its text cleaned, or nil if it is too large to pass on.
func bounded(v any) json.RawMessage {
	budget := maxSchemaBytes
	data, err := json.Marshal(clean(v, maxSchemaDepth, &budget))
	if v == nil || err != nil || budget < 0 || len(data) > maxSchemaBytes {
		return nil
	}
	return data
}

// clean copies v until the budget runs out.
func clean(v any, depth int, budget *int) any {
	if *budget--; depth == 0 || *budget < 0 {
		*budget = -1
		return nil
	}
	switch v := v.(type) {
	case string:
		return safetext.Text(safetext.Clip(v, maxDescription))
	case []any:
		items := make([]any, len(v))
		for i := range v {
			items[i] = clean(v[i], depth-1, budget)
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for key, value := range v {
			fields[safetext.Excerpt(key, maxTitle)] = clean(value, depth-1, budget)
		}
		return fields
	}
	return v
}

// schema is [bounded] for a JSON Schema. One that is too large keeps its
// outline: the top-level names and types, or failing that what is required.
func schema(v any) json.RawMessage {
	s := asObject(v)
	if whole := bounded(v); whole != nil || s == nil {
		return whole
	}
	outline := s.only("type", "required")
	properties := map[string]any{}
	for name, property := range s.object("properties") {
		properties[name] = asObject(property).only("type")
	}
	outline["properties"] = properties
	if data := bounded(outline); data != nil {
		return data
	}
	return bounded(s.only("type", "required"))
}

func (o object) only(keys ...string) map[string]any {
	kept := map[string]any{}
	for _, key := range keys {
		if value, ok := o[key]; ok {
			kept[key] = value
		}
	}
	return kept
}
