package openapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/plainjson"
)

// MaxArguments is the most bytes of JSON that one call takes.
const MaxArguments = 1 << 20

// A Request is a call that has been checked, ready to send.
type Request struct {
	// Tool is the name of the operation.
	Tool        string
	Method, URL string
	Header      http.Header
	Body        []byte
	// Key is nil if the operation takes none.
	Key *KeyPlace
}

// A call is an operation's arguments on their way into a request. What is sent
// is written from what was checked, so a key that was given twice goes once.
type call struct {
	*contract
	// parts has the path, query, header and body.
	parts object
}

// Request checks a JSON object of arguments against an operation's whole schema
// and the API's limits. No error repeats a value, which may be a pasted secret.
func (c *Compiled) Request(operation string, arguments json.RawMessage) (Request, error) {
	i := slices.IndexFunc(c.Tools, func(t Tool) bool { return t.Name == operation })
	if i < 0 {
		i = slices.IndexFunc(c.Tools, func(t Tool) bool { return t.goesBy(strings.TrimPrefix(operation, c.Name+".")) })
	}
	if i < 0 || c.contracts[c.Tools[i].Name] == nil {
		return Request{}, fault.Usage(NotFound, "That is not among the operations of %s that were chosen. Nothing was sent.", c.Name).
			WithNext("vapi apis list %s", c.Name)
	}
	tool := c.Tools[i]
	given, err := DecodeArguments(arguments)
	if err != nil {
		return Request{}, err
	}
	in := call{c.contracts[tool.Name], object{}}
	if err := in.sort(c.library, given); err != nil {
		return Request{}, err
	}
	if err := in.check(c, tool); err != nil {
		return Request{}, err
	}
	return in.request(tool)
}

// DecodeArguments reads a JSON object, with its numbers as they are written.
func DecodeArguments(data []byte) (map[string]any, error) {
	if len(data) > MaxArguments {
		return nil, refuse("arguments", "may have at most %d MiB", MaxArguments>>20)
	}
	if len(data) == 0 {
		return object{}, nil
	}
	v, err := decodeJSON(bom.Strip(data))
	if err != nil {
		return nil, refuse("arguments", "must be a JSON object, but %v", err)
	}
	if as[object](v) == nil {
		return nil, refuse("arguments", "must be a JSON object")
	}
	return as[object](v), nil
}

func refuse(field, format string, args ...any) *fault.Error {
	return fault.Usage(fault.InvalidInput, "`%s` %s. Nothing was sent.", field, fmt.Sprintf(format, args...)).With("field", field)
}

// sort puts each argument in its part of the request.
func (c call) sort(l *library, given object) error {
	var names []string
	for _, arg := range c.Arguments {
		names = append(names, arg.Name)
		if arg.Field != "" && c.parts[arg.In] == nil && slices.Contains(c.Schema.Required, arg.In) {
			c.parts[arg.In] = object{}
		}
		v, ok := given[arg.Name]
		if delete(given, arg.Name); !ok {
			continue
		}
		s, _ := c.schemaOf(l, arg)
		sum := l.shape(s)
		// Some clients send every value as a string, and models fill what they mean to leave out with null.
		if written, ok := v.(string); ok && sum.types != nil && !slices.Contains(sum.types, "string") {
			if meant, err := decodeJSON([]byte(written)); err == nil {
				v = meant
			}
		}
		switch {
		case v == nil && (arg.In != inBody || !sum.nullable):
		case arg.Field == "":
			c.parts[arg.In] = v
		case c.parts[arg.In] == nil:
			c.parts[arg.In] = object{arg.Field: v}
		default:
			as[object](c.parts[arg.In])[arg.Field] = v
		}
	}
	if len(given) > 0 {
		return refuse("arguments", "has one that this operation does not take. It takes %s", cmp.Or(strings.Join(names, ", "), "none of its own"))
	}
	return nil
}

func (c call) check(api *Compiled, tool Tool) error {
	for _, limit := range api.Allow {
		if !limit.admits(c.parts, nil) {
			return limit.refusal(api.Name, limit.Field)
		}
	}
	walk := &checker{library: api.library, limits: api.Allow, open: map[visit]bool{}}
	switch f := walk.check(c.Schema, c.parts, nil); {
	case walk.exhausted:
		return refuse("arguments", "would take too long to check against the API's schema; send less at a time")
	case f != nil && f.limit != nil:
		return f.limit.refusal(api.Name, c.name(f.at))
	case f != nil:
		return refuse(c.name(f.at), "%s", api.library.explain(f))
	}
	for _, limit := range api.Allow {
		if len(limit.Values) > 0 && slices.Contains(tool.Limited, limit.Field) && !slices.Contains(walk.met, limit.Field) {
			return limit.refusal(api.Name, limit.Field)
		}
	}
	return nil
}

func (l Limit) refusal(api, field string) error {
	return fault.New(NotAllowed, "A person has limited this API: %s Nothing was sent.", l.rule(60)).
		With("field", field).WithNext("vapi apis list %s", api)
}

// name returns a place as the caller knows it.
func (c call) name(at place) string {
	for _, arg := range c.Arguments {
		rest := at
		switch {
		case len(at) > 0 && at[0].key == arg.In && arg.Field == "":
			rest = at[1:]
		case len(at) > 1 && at[0].key == arg.In && at[1].key == arg.Field:
			rest = at[2:]
		}
		if len(rest) < len(at) {
			name := arg.Name
			for _, s := range rest {
				name += s.shown
			}
			return name
		}
	}
	return "arguments"
}

func (c call) request(tool Tool) (Request, error) {
	r := Request{Tool: tool.Name, Method: tool.Method, Key: c.Key, Header: http.Header{"Accept": {"application/json, */*;q=0.5"}}}
	segments, query := map[string]string{}, []string{}
	for _, arg := range c.Arguments {
		v, given := as[object](c.parts[arg.In])[arg.Field]
		switch {
		case !given:
		case arg.In == inPath:
			segments[arg.Field] = arg.Style.segment(arg.Field, v)
			if plain, _ := url.PathUnescape(segments[arg.Field]); strings.Trim(plain, "./\\ ") == "" || climbs(plain) {
				return r, refuse(arg.Name, "goes in the path, so it may not be empty, or have . or .. as a step")
			}
		case arg.In == inQuery:
			pairs := arg.Style.pairs(arg.Field, v)
			if c.poses(arg, pairs) {
				return r, refuse(arg.Name, "may not have a field with the name of another parameter")
			}
			query = append(query, pairs...)
		case arg.In == inHeader:
			value := strings.Join(arg.Style.words(v, strings.TrimSpace), ",")
			if strings.ContainsFunc(value, unicode.IsControl) {
				return r, refuse(arg.Name, "goes in a header, so it must be one line")
			}
			r.Header.Set(arg.Field, value)
		}
	}
	r.URL = strings.TrimSuffix(fill(c.URL, func(name string) string { return segments[name] })+"?"+strings.Join(query, "&"), "?")
	if body, given := c.parts[inBody]; given {
		r.Header.Set("Content-Type", c.BodyType)
		r.Body = c.encodeBody(body)
	}
	return r, nil
}

// poses reports whether an object that is spread over the query would stand in
// for another parameter, or for the key.
func (c call) poses(arg argument, pairs []string) bool {
	return slices.ContainsFunc(pairs, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name != escape(arg.Field) && (c.Key != nil && strings.EqualFold(name, c.Key.Name) ||
			slices.ContainsFunc(c.Arguments, func(other argument) bool { return other.In == inQuery && strings.EqualFold(name, escape(other.Field)) }))
	})
}

func (c call) encodeBody(body any) []byte {
	if c.BodyType != formType {
		return plainjson.Of(body)
	}
	var pairs []string
	for _, field := range sortedKeys(as[object](body)) {
		v := as[object](body)[field]
		s, stated := c.Encoding[field]
		if _, isObject := v.(object); !stated && isObject {
			s = style{Name: asJSON}
		} else if !stated {
			s = styleOf(nil, inQuery)
		}
		pairs = append(pairs, s.pairs(field, v)...)
	}
	return []byte(strings.Join(pairs, "&"))
}
