package openapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// maxEffort bounds the work on shapes, since any number of schemas may each
// refer to one with any number of branches.
const maxEffort = 5_000_000

// A library holds the schemas that others refer to. A stored one is decoded
// when it is first needed, so a call pays only for those that it touches.
type library struct {
	stored  map[string]json.RawMessage
	decoded map[string]*schema
	shapes  map[*schema]*shape
	effort  int
}

// spend counts a look at s. Once it returns false, shapes are incomplete.
func (l *library) spend(s *schema) bool {
	l.effort += 1 + len(s.Properties) + len(s.Required) + len(s.Enum) + len(s.Prefix) + len(s.AllOf) + len(s.AnyOf)
	return l.effort <= maxEffort
}

// target returns what s refers to, or nil.
func (l *library) target(s *schema) *schema {
	if s.Ref != "" && l.decoded[s.Ref] == nil && l.stored != nil {
		target := &schema{}
		if json.Unmarshal(l.stored[s.Ref], target) != nil {
			target = &schema{Never: true}
		}
		l.decoded[s.Ref] = target
	}
	return l.decoded[s.Ref]
}

// reach visits s, and once each whatever next leads to.
func reach(s *schema, next func(*schema) []*schema) {
	seen := map[*schema]bool{nil: true}
	for queue := []*schema{s}; len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; !seen[s] {
			seen[s] = true
			queue = append(queue, next(s)...)
		}
	}
}

// each visits every schema under s until one gives an error.
func (l *library) each(s *schema, visit func(*schema) error) (err error) {
	reach(s, func(s *schema) []*schema {
		if err == nil {
			err = visit(s)
		}
		under := slices.Concat(s.AllOf, s.AnyOf, s.Prefix, []*schema{l.target(s), s.Items, s.Additional, s.Not})
		return slices.AppendSeq(slices.AppendSeq(under, maps.Values(s.Properties)), maps.Values(s.Patterns))
	})
	return err
}

// A shape is what a schema's references and branches come to between them.
type shape struct {
	// types leaves out null, and is nil for a value of any type.
	types    []string
	nullable bool
	// enum is nil unless every branch has one.
	enum       []any
	properties map[string][]*schema
	// required has what no branch can do without.
	required []string
	// open says that the document invites properties beyond those it names.
	open  bool
	items []*schema

	description, format string
}

func (l *library) shape(s *schema) *shape {
	if known := l.shapes[s]; known != nil {
		return known
	}
	sum, free := &shape{properties: map[string][]*schema{}}, false
	reach(s, func(s *schema) []*schema {
		if !l.spend(s) {
			return nil
		}
		sum.take(s)
		free = free || s.Enum == nil && slices.ContainsFunc(s.Types, func(t string) bool { return t != "null" })
		return slices.Concat([]*schema{l.target(s)}, s.AllOf, s.AnyOf)
	})
	if free {
		sum.enum = nil
	}
	reach(s, func(s *schema) []*schema {
		if !l.spend(s) {
			return nil
		}
		sum.required = append(sum.required, s.Required...)
		sum.format = cmp.Or(sum.format, s.format)
		if s.Enum != nil {
			sum.enum = s.Enum
		}
		certain := append([]*schema{l.target(s)}, s.AllOf...)
		if branches := slices.DeleteFunc(slices.Clone(s.AnyOf), (*schema).isNull); len(branches) == 1 {
			certain = append(certain, branches[0])
		}
		return certain
	})
	if l.shapes == nil {
		l.shapes = map[*schema]*shape{}
	}
	l.shapes[s] = sum
	return sum
}

func (s *schema) isNull() bool { return slices.Equal(s.Types, []string{"null"}) }

func (sum *shape) take(s *schema) {
	types := s.Types
	switch {
	case types != nil:
	case len(s.Properties) > 0:
		types = []string{"object"}
	case s.Items != nil:
		types = []string{"array"}
	case s.Enum != nil:
		types = []string{kindOf(s.Enum[0])}
	}
	for _, t := range types {
		if t != "null" && !slices.Contains(sum.types, t) {
			sum.types = append(sum.types, t)
		}
	}
	sum.nullable = sum.nullable || s.Nullable || slices.Contains(types, "null")
	sum.open = sum.open || len(s.Patterns) > 0 || s.Additional != nil && !s.Additional.Never
	sum.enum, sum.items = append(sum.enum, s.Enum...), append(sum.items, s.Prefix...)
	if s.Items != nil {
		sum.items = append(sum.items, s.Items)
	}
	for name, property := range s.Properties {
		sum.properties[name] = append(sum.properties[name], property)
	}
	sum.description = cmp.Or(sum.description, s.description)
}
