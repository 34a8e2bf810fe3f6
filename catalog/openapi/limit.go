package openapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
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
		if field = strings.TrimSpace(field); !ok || len(steps(field)) == 0 || field != safetext.Excerpt(field, 200) {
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

// names reports whether the last key of a place is the limit's field.
func (l Limit) names(at place) bool {
	field, last := steps(l.Field), at[len(at)-1].names
	var before []string
	for _, s := range slices.Backward(at[:len(at)-1]) {
		if len(before) < len(field) {
			before = slices.Concat(s.names[max(len(s.names)-len(field), 0):], before)
		}
	}
	path := slices.Concat(before, last)
	// The request's parts come first, and are no fields by themselves.
	for end := max(len(field), len(before)+1); end <= len(path) && len(at) > 1; end++ {
		if slices.Equal(path[end-len(field):end], field) {
			return true
		}
	}
	return false
}

// admits reports whether the field has an allowed value wherever it is under
// v, whether the schema knows of it there or not.
func (l Limit) admits(v any, at place) bool {
	for key, value := range as[object](v) {
		at := at.field(key, false)
		if named := l.names(at); named && !l.allows(value) || !named && !l.admits(value, at) {
			return false
		}
	}
	return !slices.ContainsFunc(as[[]any](v), func(item any) bool { return !l.admits(item, at) })
}

func (l Limit) allows(v any) bool {
	if items := as[[]any](v); len(items) > 0 {
		return !slices.ContainsFunc(items, func(item any) bool { return !l.allows(item) })
	}
	value, ok := scalar(v)
	return ok && slices.Contains(l.Values, value)
}

// checkLimited refuses an object that could have a limited field and lacks it.
// Only a key that the schema declares counts, since a server may ignore another.
func (c *checker) checkLimited(declared []string, fields object, at place) *flaw {
	for i, limit := range c.limits {
		var absent place
		found := false
		for _, name := range declared {
			switch here := at.field(name, true); {
			case len(limit.Values) == 0 || !limit.names(here):
			case fields[name] != nil:
				found = true
			default:
				absent = here
			}
		}
		if found {
			c.met = append(c.met, limit.Field)
		} else if absent != nil {
			return &flaw{at: absent, limit: &c.limits[i]}
		}
	}
	return nil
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
