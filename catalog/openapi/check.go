package openapi

import (
	"cmp"
	"encoding/json"
	"math"
	"regexp"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/vapi/vapi/internal/safetext"
)

const (
	// maxChecks bounds the work on one call. Branches within branches can double it at each level.
	maxChecks = 500_000
	// maxOpen bounds how many schemas may lead on to each other.
	maxOpen = 2000
)

// A checker walks a value and its schema together. The validator, which does
// the rules at each step, would by itself quote the value, not say where it is,
// and take any time over recursive branches.
type checker struct {
	*library
	limits []Limit
	// met has the field of each limit that was given where the schema takes it.
	met    []string
	checks int
	open   map[visit]bool
	// exhausted says that the bounds were reached, so that no verdict holds.
	exhausted bool
}

type visit struct {
	schema *schema
	depth  int
}

func (c *checker) check(s *schema, v any, at place) *flaw {
	here := visit{s, len(at)}
	c.checks++
	c.exhausted = c.exhausted || c.checks > maxChecks || len(c.open) > maxOpen
	if s == nil || c.open[here] || c.exhausted || v == nil && s.Nullable {
		return nil
	}
	c.open[here] = true
	defer delete(c.open, here)

	met := len(c.met)
	f := c.checkValue(s, v, at)
	if fields, ok := v.(object); ok && f == nil {
		f = c.checkFields(s, fields, at)
	}
	for i, items := 0, as[[]any](v); i < len(items) && f == nil; i++ {
		item := s.Items
		if i < len(s.Prefix) {
			item = s.Prefix[i]
		}
		f = c.check(item, items[i], at.item(i))
	}
	for _, also := range append([]*schema{c.target(s)}, s.AllOf...) {
		if f == nil && also != nil {
			f = c.check(also, v, at)
		}
	}
	if f == nil && s.Not != nil && c.check(s.Not, v, at) == nil {
		f = &flaw{at: at, complaint: "is of a form that the API rules out", astray: true}
	}
	if f == nil {
		f = c.checkBranches(s.AnyOf, v, at)
	}
	if f != nil {
		c.met = c.met[:met]
	}
	return f
}

func (c *checker) checkValue(s *schema, v any, at place) *flaw {
	if n, ok := v.(json.Number); ok {
		v, _ = n.Float64() // the validator would take it for a string
	}
	switch kind := kindOf(v); {
	case s.Never:
		return &flaw{at: at, complaint: "is not allowed"}
	case s.Types != nil && !slices.Contains(s.Types, kind) && (kind != "integer" || !slices.Contains(s.Types, "number")),
		s.Enum != nil && !slices.ContainsFunc(s.Enum, func(e any) bool { return jsonschema.Equal(e, v) }):
		return &flaw{at: at, want: []*schema{s}, astray: true}
	case s.Rules == nil:
		return nil
	}
	if s.rules == nil {
		var rules jsonschema.Schema
		if json.Unmarshal(s.Rules, &rules) == nil {
			s.rules, _ = rules.Resolve(nil) // nil refuses the value
		}
	}
	if s.rules == nil || s.rules.Validate(v) != nil {
		return &flaw{at: at, complaint: "must keep to " + safetext.Excerpt(string(s.Rules), 300)}
	}
	return nil
}

func (c *checker) checkFields(s *schema, fields object, at place) *flaw {
	c.checks += len(s.Properties) + len(fields)
	declared := sortedKeys(s.Properties)
	// A field with one value tells a branch from its neighbours, so it goes first.
	for _, name := range declared {
		tag := s.Properties[name]
		if v, given := fields[name]; len(tag.Enum) == 1 && (given || slices.Contains(s.Required, name)) && (!given || c.check(tag, v, at.field(name, true)) != nil) {
			return &flaw{at: at.field(name, true), want: []*schema{tag}, missing: !given, astray: true}
		}
	}
	for _, name := range s.Required {
		if _, given := fields[name]; !given {
			return &flaw{at: at.field(name, true), want: []*schema{s.Properties[name]}, missing: true}
		}
	}
	if f := c.checkLimited(declared, fields, at); f != nil {
		return f
	}
	for _, name := range sortedKeys(fields) {
		property, known := s.Properties[name]
		for pattern, matching := range s.Patterns {
			c.checks += 100
			if matches, _ := regexp.MatchString(pattern, name); matches && property == nil {
				property = matching
			}
		}
		if property == nil && s.Additional != nil && s.Additional.Never {
			return &flaw{at: at, complaint: "takes no fields but " + cmp.Or(safetext.Excerpt(some(declared, 60), 1500), "none")}
		}
		if f := c.check(cmp.Or(property, s.Additional), fields[name], at.field(name, known)); f != nil || c.exhausted {
			if f != nil && len(f.at) == len(at)+1 {
				f.astray = false
			}
			return f
		}
	}
	return nil
}

// checkBranches reports the flaw of the branch that the value came closest to.
func (c *checker) checkBranches(branches []*schema, v any, at place) (closest *flaw) {
	rank := func(f *flaw) int {
		if f.astray {
			return 2 * len(f.at)
		}
		return 2*len(f.at) + 1
	}
	for _, branch := range branches {
		switch f := c.check(branch, v, at); {
		case f == nil:
			return nil
		case closest == nil || rank(f) > rank(closest):
			closest = f
		case f.astray && closest.astray && f.at.equal(closest.at):
			closest.want = unique(append(closest.want, f.want...))
		}
	}
	return closest
}

func kindOf(v any) string {
	switch v := v.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case object:
		return "object"
	case []any:
		return "array"
	case float64:
		if v == math.Trunc(v) && !math.IsInf(v, 0) {
			return "integer"
		}
		return "number"
	}
	return "null"
}
