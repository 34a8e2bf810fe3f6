package mcp

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Builtin returns the table of vapi's own tools, in the order they are listed.
func Builtin() []Tool {
	return slices.Concat(statusTools(), callTools(), walletTools(), accountTools(), receiptTools(),
		transferTools(), linkTools(), routerTools(), swarmTools(), runTools())
}

// A Tool is one row of the table.
type Tool struct {
	// Name is dotted. What stands before the dot is the tool's toolset.
	Name               string
	Title, Description string
	// Alias is a former name, which can be called and is not listed.
	Alias string

	Effect Effect
	// Idempotent says that a second call with the same arguments does no more.
	Idempotent bool
	// OpenWorld says that the tool deals with parties that the user did not set up.
	OpenWorld bool
	// Session says that the tool changes only the session, which HTTP does not have.
	Session bool

	// Output declares the result's main fields. An error has to fit it too, so
	// leave out any that can be null, and any that errors use for something else.
	Output Fields
	Handler
}

// An Effect is the most that a tool can do.
type Effect int

const (
	// Spends can move money.
	Spends Effect = iota
	// Restricts takes away what only a person can give back.
	Restricts
	// Changes adds to the wallet or the session, and destroys nothing.
	Changes
	// Collects reads, and records that a paid response has been handed over. A
	// read-only server keeps the tool and leaves out the record.
	Collects
	// Reads changes nothing.
	Reads
)

// Fields gives the JSON type of each field. An array's items are objects.
type Fields map[string]string

// A Handler is a tool's parameters and its work. Make one with [Handle] or [HandleRaw].
type Handler struct {
	schema func(strict bool) any
	run    func(context.Context, *Call) (any, error)
}

// Handle makes a handler of run, whose result must encode as a JSON object.
//
// In is a struct whose tags give both the input schema and the checks that
// come before run:
//
//	Limit int `arg:"limit" range:"1,50" help:"Default 10"`
//
// The arg tag is the name, then ",required" if it is. Range bounds a number,
// or the length of a string or slice. Enum lists the values, with commas.
//
// A field is a string, bool, integer, float64, [chain.Amount] (given in
// dollars), [chain.Address], [wallet.Limit], [json.RawMessage] (anything), or a
// struct, slice, map or pointer of these. A pointer stays nil unless given. An
// embedded struct lends its fields.
func Handle[In, Out any](run func(context.Context, *Call, In) (Out, error)) Handler {
	shape := sync.OnceValue(func() *param { return paramOf(reflect.TypeFor[In](), "") })
	return Handler{
		schema: func(strict bool) any { return shape().schema(strict) },
		run: func(ctx context.Context, c *Call) (any, error) {
			var in In
			if err := shape().decode(c.arguments, reflect.ValueOf(&in).Elem(), "", c.tool.strict()); err != nil {
				return nil, err
			}
			return run(ctx, c, in)
		},
	}
}

// HandleRaw makes a handler that lists schema as it is, and leaves checking the
// arguments to run.
func HandleRaw(schema json.RawMessage, run func(context.Context, *Call, json.RawMessage) (any, error)) Handler {
	return Handler{
		schema: func(bool) any { return schema },
		run:    func(ctx context.Context, c *Call) (any, error) { return run(ctx, c, c.arguments) },
	}
}

// Toolset returns the name of the group that t is switched on and off with.
func (t *Tool) Toolset() string {
	toolset, _, _ := strings.Cut(t.Name, ".")
	return toolset
}

// Toolsets returns the names of the toolsets that tools are in.
func Toolsets(tools []Tool) []string {
	names := make([]string, len(tools))
	for i := range tools {
		names[i] = tools[i].Toolset()
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// strict tools refuse an argument that they do not know, which may be a
// misspelt limit.
func (t *Tool) strict() bool { return t.Effect < Collects }

func (t *Tool) goesBy(name string) bool {
	return name == t.Name || (name == t.Alias && name != "") || (len(name) == len(t.Name) && name == Underscores.spell(t.Name))
}

// Definition returns t as tools/list gives it.
func (t *Tool) Definition() *sdk.Tool {
	hints := &sdk.ToolAnnotations{ReadOnlyHint: t.Effect == Reads, IdempotentHint: t.Idempotent || t.Effect >= Collects, OpenWorldHint: &t.OpenWorld}
	if t.Effect != Reads {
		hints.DestructiveHint = new(t.Effect <= Restricts)
	}
	output := &schema{Type: "object", Properties: map[string]*schema{}}
	for name, kind := range t.Output {
		output.Properties[name] = &schema{Type: kind}
		if kind == "array" {
			output.Properties[name].Items = &schema{Type: "object"}
		}
	}
	return &sdk.Tool{Name: t.Name, Title: t.Title, Description: t.Description, Annotations: hints,
		InputSchema: t.schema(t.strict()), OutputSchema: output}
}
