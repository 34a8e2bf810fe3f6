package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/wallet"
)

// A schema is the part of JSON Schema that every client understands: one type
// for each property, and no references or unions.
type schema struct {
	Type        string             `json:"type"`
	Description string             `json:"description,omitempty"`
	Enum        []any              `json:"enum,omitempty"`
	Minimum     *float64           `json:"minimum,omitempty"`
	Maximum     *float64           `json:"maximum,omitempty"`
	MaxLength   *float64           `json:"maxLength,omitempty"`
	MaxItems    *float64           `json:"maxItems,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitzero"`
	Required    []string           `json:"required,omitempty"`
	Additional  any                `json:"additionalProperties,omitempty"`
}

// A kind is how a parameter is read.
type kind int

const (
	kindString kind = iota
	kindBool
	kindInteger
	kindNumber
	kindUSD
	kindLimit
	kindAddress
	kindAny
	kindList
	kindMap
	kindObject
)

var jsonTypes = [...]string{
	kindString: "string", kindBool: "boolean", kindInteger: "integer", kindNumber: "number", kindUSD: "number", kindLimit: "number",
	kindAddress: "string", kindAny: "string", kindList: "array", kindMap: "object", kindObject: "object",
}

// A param is what a field's type and tags say of an argument.
type param struct {
	kind        kind
	name, help  string
	required    bool
	least, most *float64
	enum        []string

	index  []int    // of the field in its struct
	item   *param   // of a list or map
	fields []*param // of an object
}

func paramOf(t reflect.Type, tag reflect.StructTag) *param {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	p := &param{kind: kindOf(t), help: tag.Get("help")}
	p.name, p.required = strings.CutSuffix(tag.Get("arg"), ",required")
	least, most, _ := strings.Cut(tag.Get("range"), ",")
	p.least, p.most = bound(least), bound(most)
	if values := tag.Get("enum"); values != "" {
		p.enum = strings.Split(values, ",")
	}
	switch p.kind {
	case kindList, kindMap:
		p.item = paramOf(t.Elem(), "")
		p.item.enum, p.enum = p.enum, nil
	case kindObject:
		for _, f := range reflect.VisibleFields(t) {
			if f.Tag.Get("arg") != "" {
				field := paramOf(f.Type, f.Tag)
				field.index = f.Index
				p.fields = append(p.fields, field)
			}
		}
	default:
	}
	return p
}

func bound(text string) *float64 {
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		return &n
	}
	return nil
}

func kindOf(t reflect.Type) kind {
	switch t {
	case reflect.TypeFor[chain.Amount]():
		return kindUSD
	case reflect.TypeFor[wallet.Limit]():
		return kindLimit
	case reflect.TypeFor[chain.Address]():
		return kindAddress
	case reflect.TypeFor[json.RawMessage]():
		return kindAny
	}
	switch t.Kind() {
	case reflect.String:
		return kindString
	case reflect.Bool:
		return kindBool
	case reflect.Int, reflect.Int64:
		return kindInteger
	case reflect.Float64:
		return kindNumber
	case reflect.Slice:
		return kindList
	case reflect.Map:
		return kindMap
	case reflect.Struct:
		return kindObject
	default:
		panic("mcp: a parameter cannot be a " + t.String())
	}
}

func (p *param) schema(strict bool) *schema {
	s := &schema{Type: jsonTypes[p.kind], Description: p.help}
	for _, value := range p.enum {
		if p.kind == kindString {
			s.Enum = append(s.Enum, value)
		} else {
			s.Enum = append(s.Enum, json.Number(value))
		}
	}
	switch p.kind {
	case kindString:
		s.MaxLength = p.most
	case kindList:
		s.Items, s.MaxItems = p.item.schema(strict), p.most
	case kindMap:
		s.Additional = p.item.schema(strict)
	case kindObject:
		s.Properties = map[string]*schema{}
		for _, field := range p.fields {
			s.Properties[field.name] = field.schema(strict)
			if field.required {
				s.Required = append(s.Required, field.name)
			}
		}
		if strict {
			s.Additional = false
		}
	default:
		s.Minimum, s.Maximum = p.least, p.most
	}
	return s
}

// allowed says what the argument may be.
func (p *param) allowed() string {
	if p.enum != nil {
		return "one of " + strings.Join(p.enum, ", ")
	}
	switch p.kind {
	case kindString:
		return "a string" + p.span(" of ", " characters")
	case kindBool:
		return "true or false"
	case kindInteger:
		return "a whole number" + p.span(", ", "")
	case kindNumber:
		return "a number" + p.span(", ", "")
	case kindUSD, kindLimit:
		return "dollars" + cmp.Or(p.span(", ", ""), ", 0 or more") + ", such as 0.05 (no comma, at most 6 decimals)"
	case kindAddress:
		return "an address: 0x and 40 hex digits, with a right checksum if in mixed case"
	case kindAny:
		return "JSON or text"
	case kindList:
		return "an array" + p.span(" of ", " items")
	default:
		return "an object"
	}
}

func (p *param) span(before, after string) string {
	number := func(n *float64) string { return strconv.FormatFloat(*n, 'f', -1, 64) }
	switch {
	case p.least != nil && p.most != nil:
		return fmt.Sprint(before, number(p.least), " to ", number(p.most), after)
	case p.least != nil:
		return before + "at least " + number(p.least) + after
	case p.most != nil:
		return before + "at most " + number(p.most) + after
	}
	return ""
}
