package openapi

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/vapi/vapi/internal/plainjson"
	"github.com/vapi/vapi/internal/safetext"
)

// asJSON is the style of a parameter that has a media type.
const asJSON = "json"

// A style is how a value is written in a URL, a header or a form.
type style struct {
	Name    string `json:"name"`
	Explode bool   `json:"explode,omitempty"`
}

func styleOf(parameter object, in string) style {
	s := style{Name: cmp.Or(safetext.Excerpt(text(parameter["style"]), 20), "simple")}
	if in == inQuery && s.Name == "simple" {
		s.Name = "form"
	}
	s.Explode = parameter["explode"] == true || s.Name == "form" && parameter["explode"] != false
	return s
}

// escape leaves no character that could end a value, in a path or a query.
func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

// word writes a scalar bare, and anything else as JSON.
func word(v any) string {
	if s, ok := scalar(v); ok || v == nil {
		return s
	}
	return string(plainjson.Of(v))
}

// words lists a value's items, or its keys and values.
func (s style) words(v any, escape func(string) string) (words []string) {
	fields, isObject := v.(object)
	switch {
	case s.Name == asJSON:
		return []string{escape(string(plainjson.Of(v)))}
	case !isObject:
		for _, item := range listOf(v) {
			words = append(words, escape(word(item)))
		}
	}
	for _, key := range sortedKeys(fields) {
		if s.Explode {
			words = append(words, escape(key)+"="+escape(word(fields[key])))
		} else {
			words = append(words, escape(key), escape(word(fields[key])))
		}
	}
	return words
}

// pairs writes a value as the name=value pairs of a query or a form.
func (s style) pairs(name string, v any) (pairs []string) {
	if s.Name == "deepObject" {
		return deepPairs(name, v)
	}
	words := s.words(v, escape)
	if _, isObject := v.(object); len(words) == 0 || isObject && s.Explode {
		return words
	}
	if !s.Explode {
		words = []string{strings.Join(words, cmp.Or(map[string]string{"spaceDelimited": "%20", "pipeDelimited": "%7C"}[s.Name], ","))}
	}
	for _, word := range words {
		pairs = append(pairs, escape(name)+"="+word)
	}
	return pairs
}

func deepPairs(name string, v any) (pairs []string) {
	if value, ok := scalar(v); ok {
		return []string{escape(name) + "=" + escape(value)}
	}
	for _, key := range sortedKeys(as[object](v)) {
		pairs = append(pairs, deepPairs(name+"["+key+"]", as[object](v)[key])...)
	}
	for i, item := range as[[]any](v) {
		pairs = append(pairs, deepPairs(name+"["+strconv.Itoa(i)+"]", item)...)
	}
	return pairs
}

// segment writes a value for a path.
func (s style) segment(name string, v any) string {
	switch words := s.words(v, escape); {
	case s.Name == "matrix":
		return ";" + strings.Join(s.pairs(name, v), ";")
	case s.Name == "label" && s.Explode:
		return "." + strings.Join(words, ".")
	case s.Name == "label":
		return "." + strings.Join(words, ",")
	default:
		return strings.Join(words, ",")
	}
}

// climbs reports whether a path has a step that a server would resolve away.
func climbs(path string) bool {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ = strings.Cut(name, ";"); name == "." || name == ".." {
			return true
		}
	}
	return false
}
