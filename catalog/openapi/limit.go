package openapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/fault"
)

// A Limit is the only values that a field may have, wherever it stands in a
// request. A call that could have the field must, since a server would fill in
// a value of its own. With no values the field may not be given at all.
type Limit struct {
	// Field is a name, or the last steps of a path, such as customer.number.
	Field  string   `json:"field"`
	Values []string `json:"values"`
}

// ParseLimits reads limits written as field=value,value. Those on one field add up.
func ParseLimits(written []string) (limits []Limit, err error) {
	for _, text := range written {
		field, values, ok := strings.Cut(text, "=")
		if field = strings.TrimSpace(field); !ok || len(steps(field)) == 0 || field != line(field, 200) {
			return nil, fault.Usage(fault.InvalidInput, "Write --allow as <field>=<values>, with commas between the values.")
		}
		i := slices.IndexFunc(limits, func(l Limit) bool { return slices.Equal(steps(l.Field), steps(field)) })
		if i < 0 {
			i, limits = len(limits), append(limits, Limit{Field: field, Values: []string{}})
		}
		for value := range strings.SplitSeq(values, ",") {
			if value = strings.TrimSpace(value); value != "" {
				limits[i].Values = append(limits[i].Values, value)
			}
		}
	}
	return limits, nil
}

func (l Limit) rule(most int) string {
	if len(l.Values) == 0 {
		return fmt.Sprintf("`%s` may not be given.", l.Field)
	}
	return fmt.Sprintf("`%s` must be given, as one of: %s.", l.Field, some(l.Values, most))
}

// folded is equal for names that some server would take for each other.
func folded(name string) string {
	return strings.ToLower(strings.ToUpper(strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r <= ' ' {
			return -1
		}
		return r
	}, name)))
}

// steps splits a key as servers split a.b and a[0][b]. A plural counts as its
// singular, since a batch is the usual way round a limit on one.
func steps(key string) (names []string) {
	for name := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		if name = folded(name); strings.Trim(name, "0123456789*") != "" {
			names = append(names, strings.TrimSuffix(name, "s"))
		}
	}
	return names
}

func hasFolded(fields object, name string) bool {
	for key := range fields {
		if slices.Equal(steps(key), steps(name)) {
			return true
		}
	}
	return false
}

// covers reports whether the value at a place is the limit's field, or in it.
func (l Limit) covers(at place) bool {
	var path []string
	for _, s := range at {
		path = append(path, steps(s.key)...)
	}
	field := steps(l.Field)
	// The request's parts come first, and are no fields by themselves.
	for end := max(len(field), 2); end <= len(path); end++ {
		if slices.Equal(path[end-len(field):end], field) {
			return true
		}
	}
	return false
}

// check counts the values of the field under v, and finds any that is not allowed.
func (l Limit) check(v any, at place) (count int, allowed bool) {
	fields, items := as[object](v), as[[]any](v)
	if len(fields)+len(items) == 0 {
		if !l.covers(at) {
			return 0, true
		}
		value, ok := scalar(v)
		return 1, ok && slices.Contains(l.Values, value)
	}
	allowed = true
	add := func(n int, ok bool) { count, allowed = count+n, allowed && ok }
	for key, field := range fields {
		add(l.check(field, append(at, step{key: key})))
	}
	for _, item := range items {
		add(l.check(item, at))
	}
	return count, allowed
}

// takes reports whether a request with this schema can have a field.
func (l *library) takes(request *schema, field []string) (found bool) {
	_ = l.each(request, func(s *schema) error { // it returns no error
		found = found || (s != request || len(field) > 1) && l.leads(s, field)
		return nil
	})
	return found
}

// leads reports whether a path starts at one of s's own properties.
func (l *library) leads(s *schema, path []string) (found bool) {
	for name, property := range s.Properties {
		names := steps(name)
		switch shared := min(len(names), len(path)); {
		case shared == 0 || !slices.Equal(names[len(names)-shared:], path[:shared]):
		case shared == len(path):
			return true
		default:
			reach(property, func(s *schema) []*schema {
				found = found || l.leads(s, path[shared:])
				return slices.Concat([]*schema{l.target(s), s.Items}, s.Prefix, s.AllOf, s.AnyOf)
			})
		}
	}
	return found
}
