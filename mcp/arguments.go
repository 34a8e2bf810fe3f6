package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

// badArgument names a field and never its value, which may be a pasted secret.
func badArgument(field, format string, args ...any) error {
	return fault.Usage(fault.InvalidInput, "%s Nothing was done.", fmt.Sprintf(format, args...)).With("field", field)
}

func (p *param) refuse(path string) error {
	path = cmp.Or(path, "arguments")
	return badArgument(path, "`%s` must be %s.", path, p.allowed())
}

// decode checks raw and stores it in v. Some clients send every value as a
// string, so a string that holds the right JSON will do.
func (p *param) decode(raw json.RawMessage, v reflect.Value, path string, strict bool) error {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	text, quoted := unquote(raw)
	switch p.kind {
	case kindAny:
		v.SetBytes(raw)
		return nil
	case kindList:
		return p.decodeList([]byte(text), v, path, strict)
	case kindMap, kindObject:
		var given map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &given) != nil {
			return p.refuse(path)
		}
		if p.kind == kindMap {
			return p.decodeMap(given, v, path, strict)
		}
		return p.decodeObject(given, v, path, strict)
	default:
		value, ok := p.scalar(text, quoted)
		if !ok {
			return p.refuse(path)
		}
		v.Set(reflect.ValueOf(value).Convert(v.Type()))
		return nil
	}
}

// unquote returns what a JSON string holds, or any other value as it is written.
func unquote(raw json.RawMessage) (text string, quoted bool) {
	if len(raw) > 0 && raw[0] == '"' && json.Unmarshal(raw, &text) == nil {
		return text, true
	}
	return string(raw), false
}

func (p *param) scalar(text string, quoted bool) (value any, ok bool) {
	switch p.kind {
	case kindString:
		if i := slices.IndexFunc(p.enum, func(e string) bool { return strings.EqualFold(e, strings.TrimSpace(text)) }); i >= 0 {
			return p.enum[i], true
		}
		return text, quoted && p.enum == nil && p.within(float64(utf8.RuneCountInString(text)))
	case kindBool:
		return text == "true", text == "true" || text == "false"
	case kindAddress:
		address, err := chain.ParseAddress(text)
		return address, err == nil
	case kindUSD, kindLimit:
		if n, err := strconv.ParseFloat(text, 64); err == nil && !quoted && strings.ContainsAny(text, "eE") {
			text = strconv.FormatFloat(n, 'f', -1, 64)
		}
		limit, err := wallet.ParseLimit(text)
		if err != nil || limit.Amount == nil {
			return limit, err == nil && p.kind == kindLimit
		}
		dollars, _ := strconv.ParseFloat(limit.Amount.USD(), 64) // only to compare with the bounds
		if p.kind == kindLimit {
			return limit, p.admits(dollars)
		}
		return *limit.Amount, p.admits(dollars)
	default:
		const exact = 1 << 53
		n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		return n, err == nil && math.Abs(n) <= exact && p.admits(n) && (p.kind == kindNumber || n == math.Trunc(n))
	}
}

func (p *param) admits(n float64) bool {
	return p.within(n) && (p.enum == nil || slices.Contains(p.enum, strconv.FormatFloat(n, 'f', -1, 64)))
}

func (p *param) within(n float64) bool {
	return (p.least == nil || n >= *p.least) && (p.most == nil || n <= *p.most)
}

func (p *param) decodeList(raw []byte, v reflect.Value, path string, strict bool) error {
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) != nil || !p.within(float64(len(items))) {
		return p.refuse(path)
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := p.item.decode(item, v.Index(i), fmt.Sprintf("%s[%d]", path, i), strict); err != nil {
			return err
		}
	}
	return nil
}

func (p *param) decodeMap(given map[string]json.RawMessage, v reflect.Value, path string, strict bool) error {
	v.Set(reflect.MakeMap(v.Type()))
	for key, raw := range given {
		item := reflect.New(v.Type().Elem()).Elem()
		if err := p.item.decode(raw, item, path+".*", strict); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key), item)
	}
	return nil
}

// accountWords are what tools call an account. One is taken for another, so
// that a slip does not select the default account.
var accountWords = []string{"wallet", "account", "name"}

// keyFor returns the key under which given holds one of p's fields.
func (p *param) keyFor(field string, given map[string]json.RawMessage) string {
	if field != "wallet" && field != "account" || !blank(given[field]) {
		return field
	}
	for _, word := range accountWords {
		if !blank(given[word]) && !slices.Contains(p.fieldNames(), word) {
			delete(given, field)
			return word
		}
	}
	return field
}

// blank reports whether a string was left out. Models fill in null or "" for that.
func blank(raw json.RawMessage) bool {
	return raw == nil || string(raw) == "null" || string(raw) == `""`
}

func (p *param) fieldNames() []string {
	names := make([]string, len(p.fields))
	for i, field := range p.fields {
		names[i] = field.name
	}
	return names
}

func (p *param) decodeObject(given map[string]json.RawMessage, v reflect.Value, path string, strict bool) error {
	if path != "" {
		path += "."
	}
	for _, field := range p.fields {
		name := p.keyFor(field.name, given)
		raw := given[name]
		delete(given, name)
		switch absent := blank(raw) && (field.kind == kindString || string(raw) != `""`); {
		case absent && field.required:
			return badArgument(path+field.name, "`%s` is required: %s.", path+field.name, field.allowed())
		case absent:
		default:
			if err := field.decode(raw, v.FieldByIndex(field.index), path+field.name, strict); err != nil {
				return err
			}
		}
	}
	if !strict || len(given) == 0 {
		return nil
	}
	unknown := path + plainName(slices.Min(slices.Collect(maps.Keys(given))))
	return badArgument(unknown, "`%s` is not an argument of this tool, which takes %s.", unknown, cmp.Or(strings.Join(p.fieldNames(), ", "), "none"))
}

// plainName returns a name that the caller made up, if it could be nothing else.
func plainName(name string) string {
	const longest = 24
	if len(name) > longest || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz_.") != "" {
		return "…"
	}
	return name
}
