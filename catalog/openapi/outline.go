package openapi

import (
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/plainjson"
	"github.com/vapi/vapi/internal/safetext"
)

const (
	// toolBytes is what a tool's name, description and schema may take of a
	// list, on average. With what MCP adds, 25 tools stay under 30 KB.
	toolBytes = 900
	// fewTools get as much room as that many.
	fewTools = 12
	// maxOutline is the most properties that one tool's schema describes.
	maxOutline = 400
	// maxArrays ends the outline of an array that holds itself.
	maxArrays = 5
)

// An outline is the part of JSON Schema that every client understands: one
// type for each property, and no references or unions.
type outline struct {
	Type        string              `json:"type"`
	Description string              `json:"description,omitempty"`
	Enum        []string            `json:"enum,omitempty"`
	Items       *outline            `json:"items,omitempty"`
	Properties  map[string]*outline `json:"properties,omitzero"`
	Required    []string            `json:"required,omitempty"`
}

// paymentArguments are what every tool takes beside the operation's own.
func paymentArguments() map[string]*outline {
	return map[string]*outline{
		"wallet":      {Type: "string", Description: "Account that pays"},
		"maxPriceUsd": {Type: "number"},
		"requestId":   {Type: "string", Description: "Paid at most once, ever"},
		"again":       {Type: "boolean", Description: "Pay anew for an undelivered call"},
	}
}

// IsPaymentArgument reports whether an argument is the wallet's. No operation
// has one of the same name.
func IsPaymentArgument(name string) bool { return paymentArguments()[name] != nil }

// A detail is how much an outline tells.
type detail struct {
	// depth is the levels of nested objects, words the length of a description,
	// values that of an enum, and optional the arguments beyond those required.
	depth, words, values, optional int
}

// advertise gives each tool the most detail that the list has room for, taking
// it from the largest first.
func (c *Compiled) advertise() {
	const all = maxOutline
	details := []detail{{3, 160, 40, all}, {2, 80, 20, all}, {1, 60, 12, all}, {1, 0, 12, all}, {0, 0, 8, all}, {0, 0, 0, all}, {0, 0, 0, 16}, {0, 0, 0, 8}, {}}
	levels := make([]int, len(c.Tools))
	size := func(t Tool) int { return len(c.Name+t.Name) + len(plainjson.Of(t.Description)) + len(t.InputSchema) }
	for i := range c.Tools {
		c.Tools[i].InputSchema = plainjson.Of(c.outlineTool(c.Tools[i], details[0]))
	}
	// Whole arguments go only once no tool has anything else to give.
	for _, last := range []int{5, len(details) - 1} {
		for {
			total, largest := 0, -1
			for i, t := range c.Tools {
				if total += size(t); levels[i] < last && (largest < 0 || size(t) > size(c.Tools[largest])) {
					largest = i
				}
			}
			if largest < 0 || total <= max(len(c.Tools), fewTools)*toolBytes {
				break
			}
			levels[largest]++
			c.Tools[largest].InputSchema = plainjson.Of(c.outlineTool(c.Tools[largest], details[levels[largest]]))
		}
	}
}

type outliner struct {
	*library
	detail
	room int
}

func (c *Compiled) outlineTool(tool Tool, d detail) *outline {
	o, terms := &outliner{c.library, d, maxOutline}, c.contracts[tool.Name]
	root := &outline{Type: "object", Properties: paymentArguments()}
	for _, payment := range root.Properties {
		if tool.Price == "" {
			payment.Description = ""
		}
	}
	for _, arg := range terms.Arguments {
		s, required := terms.schemaOf(c.library, arg)
		if required {
			root.Required = append(root.Required, arg.Name)
		} else if d.optional--; d.optional < 0 {
			root.Description = "It takes more arguments: give an unknown one to have them listed."
			continue
		}
		depth := d.depth
		if arg.Field == "" && d.optional > 0 {
			depth++
		}
		root.Properties[arg.Name] = o.outline(s, depth, 0)
	}
	return root
}

func (o *outliner) outline(s *schema, depth, arrays int) *outline {
	sum := o.shape(s)
	out := &outline{Type: "string", Enum: o.enum(sum)}
	if sum.types != nil {
		out.Type = sum.types[0]
	}
	if o.words > 0 && sum.description != "" {
		out.Description = quoted(sum.description, o.words)
	}
	if o.values > 0 && slices.Contains([]string{"date", "date-time", "time", "email", "uri", "uuid"}, sum.format) {
		out.Description = strings.TrimSpace(sum.format + " " + out.Description)
	}
	o.room--
	switch {
	case out.Type == "array" && arrays == maxArrays:
		out.Items = &outline{Type: "object"}
	case out.Type == "array":
		out.Items = o.outline(&schema{AnyOf: sum.items}, depth, arrays+1)
	case out.Type == "object" && depth > 0 && len(sum.properties) > 0 && len(sum.properties) <= o.room:
		out.Properties = map[string]*outline{}
		for _, name := range slices.DeleteFunc(sortedKeys(sum.properties), func(name string) bool { return !isPlain(name) }) {
			out.Properties[name] = o.outline(&schema{AnyOf: sum.properties[name]}, depth-1, 0)
			if slices.Contains(sum.required, name) {
				out.Required = append(out.Required, name)
			}
		}
	}
	return out
}

// enum has only short, visible words, since they cannot be quoted or cleaned.
func (o *outliner) enum(sum *shape) (words []string) {
	for _, v := range sum.enum {
		word, ok := v.(string)
		if v != nil && (!ok || word == "" || word != safetext.Excerpt(word, 48) || strings.Count(word, " ") > 2) {
			return nil
		} else if ok {
			words = append(words, word)
		}
	}
	if words = unique(words); len(words) > o.values || sum.types != nil && sum.types[0] != "string" {
		return nil
	}
	return words
}
