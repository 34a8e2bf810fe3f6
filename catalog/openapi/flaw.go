package openapi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/vapi/vapi/internal/plainjson"
	"github.com/vapi/vapi/internal/safetext"
)

// A place leads to a value.
type place []step

type step struct {
	key string
	// names are the key's steps, as a [Limit] compares them.
	names []string
	// shown is the step in a message. A key that the caller made up is not repeated.
	shown string
}

func (p place) field(key string, declared bool) place {
	if !declared {
		return append(slices.Clip(p), step{key, steps(key), ".*"})
	}
	return append(slices.Clip(p), step{key, steps(key), "." + safetext.Excerpt(key, 64)})
}

func (p place) item(i int) place {
	return append(slices.Clip(p), step{shown: "[" + strconv.Itoa(i) + "]"})
}

func (p place) equal(q place) bool {
	return slices.EqualFunc(p, q, func(a, b step) bool { return a.shown == b.shown })
}

// A flaw is why a value does not fit.
type flaw struct {
	at place
	// want has what the value may be, unless complaint says something else.
	want      []*schema
	missing   bool
	complaint string
	limit     *Limit
	// astray says that the value is probably not meant for this branch at all.
	astray bool
}

// wanted lists a schema's values, or else its types.
func (l *library) wanted(s *schema) (want []string) {
	sum := l.shape(s)
	for _, v := range sum.enum[:min(len(sum.enum), 200)] {
		if word, ok := v.(string); ok && !isPlain(word) {
			want = append(want, quoted(word, 64))
		} else {
			want = append(want, safetext.Excerpt(string(plainjson.Of(v)), 80))
		}
	}
	for i := 0; i < len(sum.types) && sum.enum == nil; i++ {
		want = append(want, kinds()[sum.types[i]])
	}
	return want
}

// explain completes a sentence that starts with the field's name.
func (l *library) explain(f *flaw) string {
	var want []string
	for _, s := range f.want {
		want = append(want, l.wanted(s)...)
	}
	want = unique(want)
	allowed := strings.Join(want, " or ")
	if len(want) > 2 {
		allowed = "one of " + some(want, 60)
	}
	switch {
	case f.complaint != "":
		return f.complaint
	case f.missing:
		return strings.TrimSuffix("is required: "+allowed, ": ")
	}
	return "must be " + cmp.Or(allowed, "null")
}

func unique[T comparable](items []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		again := seen[item]
		seen[item] = true
		return again
	})
}
