package openapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/vapi/vapi/internal/plainjson"
)

// A schema is JSON Schema with the differences between OpenAPI's versions, and
// the usual slips of the programs that write them, ironed out.
type schema struct {
	// Ref names a further schema, in the library.
	Ref      string   `json:"ref,omitempty"`
	Types    []string `json:"types,omitempty"`
	Nullable bool     `json:"nullable,omitempty"`
	Enum     []any    `json:"enum,omitempty"`
	// Rules are the keywords that need no other schema, such as maxLength.
	Rules json.RawMessage `json:"rules,omitempty"`

	Properties map[string]*schema `json:"properties,omitempty"`
	Required   []string           `json:"required,omitempty"`
	Patterns   map[string]*schema `json:"patterns,omitempty"`
	Additional *schema            `json:"additional,omitempty"`
	Prefix     []*schema          `json:"prefix,omitempty"`
	Items      *schema            `json:"items,omitempty"`

	AllOf []*schema `json:"allOf,omitempty"`
	// AnyOf stands for oneOf too, whose branches overlap in most documents.
	AnyOf []*schema `json:"anyOf,omitempty"`
	Not   *schema   `json:"not,omitempty"`
	// Never is the schema false.
	Never bool `json:"never,omitempty"`

	// These are for advertising, and are not stored.
	description, format string

	rules *jsonschema.Resolved
}

func newObject() *schema { return &schema{Types: []string{"object"}, Properties: map[string]*schema{}} }

func (s *schema) add(name string, property *schema, required bool) {
	if s.Properties[name] = property; required {
		s.Required = append(s.Required, name)
	}
}

// A schemaReader reads schemas out of a document. It writes no reference out,
// so that recursion costs nothing.
type schemaReader struct {
	document
	library *library
	room    budget
}

func newSchemaReader(d document) *schemaReader {
	return &schemaReader{d, &library{decoded: map[string]*schema{}}, maxExpanded}
}

// resolve reads into the library all that s refers to, however indirectly.
func (r *schemaReader) resolve(s *schema) error {
	return r.library.each(s, func(s *schema) error {
		if s.Ref == "" || r.library.decoded[s.Ref] != nil {
			return nil
		}
		v, err := r.lookup(s.Ref)
		if err == nil {
			r.library.decoded[s.Ref] = r.read(v)
		}
		return errors.Join(err, r.room.spend(0))
	})
}

func (r *schemaReader) read(v any) *schema {
	o := as[object](v)
	s := &schema{Ref: text(o["$ref"]), Never: v == false, Nullable: o["nullable"] == true, Rules: rulesOf(o),
		description: as[string](o["description"]), format: as[string](o["format"])}
	if r.room.spend(4*valueCost+len(s.Ref)+len(s.Rules)) != nil {
		return s
	}
	for _, name := range listOf(o["type"]) {
		if kinds()[text(name)] != "" && !slices.Contains(s.Types, text(name)) {
			s.Types = append(s.Types, text(name))
		}
	}
	r.readFields(s, o)
	s.Prefix, s.Items = r.readAll(o["prefixItems"]), r.readOptional(o["items"])
	s.AllOf, s.AnyOf, s.Not = r.readAll(o["allOf"]), r.readAll(o["anyOf"]), r.readOptional(o["not"])
	if oneOf := r.readAll(o["oneOf"]); oneOf != nil {
		s.AllOf = append(s.AllOf, &schema{AnyOf: oneOf})
	}
	if condition := r.readOptional(o["if"]); condition != nil {
		then, otherwise := r.read(o["then"]), r.read(o["else"])
		s.AllOf = append(s.AllOf, &schema{AnyOf: []*schema{{AllOf: []*schema{condition, then}}, {Not: condition, AllOf: []*schema{otherwise}}}})
	}
	r.readEnum(s, o)
	return s
}

func (r *schemaReader) readOptional(v any) *schema {
	if _, isBool := v.(bool); !isBool && as[object](v) == nil {
		return nil
	}
	return r.read(v)
}

func (r *schemaReader) readAll(v any) (all []*schema) {
	for _, item := range as[[]any](v) {
		all = append(all, r.read(item))
	}
	return all
}

// readFields leaves out what only a response has.
func (r *schemaReader) readFields(s *schema, o object) {
	properties := as[object](o["properties"])
	readOnly := func(name string) bool {
		target, _ := r.follow(properties[name]) // resolve reports what cannot be followed
		return target["readOnly"] == true || as[object](properties[name])["readOnly"] == true
	}
	s.Properties, s.Patterns, s.Additional = map[string]*schema{}, map[string]*schema{}, r.readOptional(o["additionalProperties"])
	for name, property := range properties {
		if r.room.spend(len(name)) == nil && !readOnly(name) {
			s.Properties[name] = r.read(property)
		}
	}
	for _, name := range as[[]any](o["required"]) {
		if r.room.spend(len(text(name))) == nil && !readOnly(text(name)) {
			s.Required = append(s.Required, text(name))
		}
	}
	for written, property := range as[object](o["patternProperties"]) {
		if pattern := patternOf(written); pattern != "" {
			s.Patterns[pattern] = r.read(property)
		} else {
			s.Additional = nil
		}
	}
}

func (r *schemaReader) readEnum(s *schema, o object) {
	values := as[[]any](o["enum"])
	if constant, ok := o["const"]; ok {
		values = []any{constant}
	}
	if len(values) == 0 || r.room.spend(len(plainjson.Of(values))) != nil {
		return
	}
	_ = json.Unmarshal(plainjson.Of(values), &s.Enum) // with numbers as they are when read back
	switch _, ofScalars := scalar(values[0]); {
	case ofScalars && slices.Equal(s.Types, []string{"array"}): // meant for the items
		s.Items = cmp.Or(s.Items, &schema{})
		s.Items.Enum, s.Enum = s.Enum, nil
	case ofScalars && slices.Equal(s.Types, []string{"object"}): // a type that the generator did not know
		s.Types = nil
	}
}

func rulesOf(o object) json.RawMessage {
	rules := object{}
	for _, keyword := range []string{"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "multipleOf"} {
		// The validator divides floats, so that 0.07 is no multiple of 0.01.
		if n, err := as[json.Number](o[keyword]).Int64(); err == nil && n < 1<<31 && (n > 0 || n == 0 && keyword != "multipleOf") {
			rules[keyword] = n
		}
	}
	for bound, exclusive := range map[string]string{"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"} {
		if n, err := as[json.Number](o[bound]).Float64(); err == nil && o[exclusive] == true {
			rules[exclusive] = n
		} else if err == nil {
			rules[bound] = n
		}
		if n, err := as[json.Number](o[exclusive]).Float64(); err == nil {
			rules[exclusive] = n
		}
	}
	if pattern := patternOf(as[string](o["pattern"])); pattern != "" {
		rules["pattern"] = pattern
	}
	if o["uniqueItems"] == true {
		rules["uniqueItems"] = true
	}
	var dependent map[string][]string
	if v := o["dependentRequired"]; v != nil && json.Unmarshal(plainjson.Of(v), &dependent) == nil {
		rules["dependentRequired"] = dependent
	}
	if len(rules) == 0 {
		return nil
	}
	return plainjson.Of(rules)
}

// patternOf takes the slashes off a JavaScript literal. A pattern that Go
// cannot match is left to the server, and comes back empty.
func patternOf(written string) string {
	if end := strings.LastIndex(written, "/"); strings.HasPrefix(written, "/^") && end > 0 && strings.Trim(written[end+1:], "gimsu") == "" {
		flags := written[end+1:]
		if written = written[1:end]; strings.Contains(flags, "i") {
			written = "(?i)" + written
		}
	}
	if written == "" || len(written) > 1024 {
		return ""
	}
	if _, err := regexp.Compile(written); err != nil {
		return ""
	}
	return written
}

// kinds has JSON's types, as a sentence names them.
func kinds() map[string]string {
	return map[string]string{"string": "a string", "number": "a number", "integer": "a whole number", "boolean": "true or false",
		"object": "an object", "array": "an array", "null": "null"}
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }
