package mcpclients

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// jsonc is JSON that may have comments and trailing commas.
type jsonc struct{}

func parseJSON(text []byte) (hujson.Value, error) {
	if tooDeep(text) {
		return hujson.Value{}, errors.New("it is nested too deeply")
	}
	text = endLine(text)
	root, err := hujson.Parse(text)
	if err != nil {
		if empty, notEmpty := hujson.Parse(slices.Concat(text, []byte("{}"+newlineOf(text)))); notEmpty == nil && empty.StartOffset == len(text) {
			return empty, nil // it holds nothing, or only comments
		}
		// A bad literal may be a secret that lacks its quotes.
		cause := strings.SplitAfter(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal")[0]
		return root, errors.New(cause)
	}
	if root.Value.Kind() != '{' {
		return root, errors.New("it is not a JSON object")
	}
	return root, nil
}

// tooDeep bounds the parser's recursion. The bound is loose, since brackets in
// strings count too.
func tooDeep(text []byte) bool {
	depth := 0
	for _, c := range text {
		switch c {
		case '[', '{':
			if depth++; depth > 100_000 {
				return true
			}
		case ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return false
}

func (jsonc) decode(text []byte) (values table, err error) {
	root, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	root.Minimize()
	decoder := json.NewDecoder(bytes.NewReader(root.Pack()))
	decoder.UseNumber()
	err = decoder.Decode(&values)
	return values, err
}

func (jsonc) set(text []byte, values table, path []string) ([]byte, error) {
	root, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	node, margin, indent := &root, newlineOf(text), indentOf(root.Value.(*hujson.Object))
	for _, key := range path {
		object, ok := node.Value.(*hujson.Object)
		if !ok { // it is null
			object = &hujson.Object{}
			node.Value = object
		}
		node = member(object, key, margin, indent)
		margin += indent
	}
	switch value := at(values, path...).(type) {
	case string:
		node.Value = hujson.String(value)
	case []any:
		list := &hujson.Array{AfterExtra: commentsIn(node.Value)}
		for i, item := range value {
			list.Elements = append(list.Elements, hujson.Value{BeforeExtra: hujson.Extra(" ")[:min(i, 1)], Value: hujson.String(item.(string))})
		}
		node.Value = list
	}
	return root.Pack(), nil
}

func indentOf(root *hujson.Object) string {
	if len(root.Members) > 0 {
		before := string(root.Members[0].Name.BeforeExtra)
		if i := strings.LastIndexByte(before, '\n'); i >= 0 && strings.TrimSpace(before[i:]) == "" {
			return before[i+1:]
		}
	}
	return "  "
}

// member returns the value of key, which it adds as null if need be. Of two
// with one name, clients read the last. Margin starts a line at the object's level.
func member(object *hujson.Object, key, margin, indent string) *hujson.Value {
	for i, m := range slices.Backward(object.Members) {
		if m.Name.Value.(hujson.Literal).String() == key {
			return &object.Members[i].Value
		}
	}
	// Comments before the closing brace stay beside what they are about.
	comments := bytes.TrimRight(object.AfterExtra, " \t\r\n")
	added := hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: slices.Concat(comments, []byte(margin+indent)), Value: hujson.String(key)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: hujson.Literal("null")},
	}
	object.Members, object.AfterExtra = append(object.Members, added), hujson.Extra(margin)
	return &object.Members[len(object.Members)-1].Value
}

func commentsIn(value hujson.ValueTrimmed) (comments hujson.Extra) {
	list, ok := value.(*hujson.Array)
	if !ok {
		return nil
	}
	var gaps []hujson.Extra
	for _, item := range list.Elements {
		gaps = append(gaps, item.BeforeExtra, item.AfterExtra)
	}
	return slices.Concat(slices.DeleteFunc(append(gaps, list.AfterExtra), hujson.Extra.IsStandard)...)
}
