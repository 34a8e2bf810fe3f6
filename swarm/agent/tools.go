package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/plainjson"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/swarm"
)

// A tool is something that a model may call.
type tool struct {
	name, description string
	// needs is the profile's tool or grant, if any.
	needs  string
	params []param
	// run returns the call's result. With an error the run halts, and the call
	// is made again if the run is resumed.
	run func(*turn, context.Context, arguments) (outcome, error)
}

// A param is required, as strict servers want. An optional one may be null.
type param struct {
	name, kind, description string
	optional                bool
}

// An outcome is a call's result.
type outcome struct {
	entry
	// paidFor is told whether the result was stored.
	paidFor interface {
		Delivered() error
		Close() error
	}
}

func tools() []tool {
	ref := param{name: "ref", kind: "string", description: "A ref from call_search"}
	endpoint := param{"endpoint", "string", "The endpoint's name, if the API has several", true}
	return []tool{
		{"call_search", "Search for paid APIs.", swarm.ToolSearch,
			[]param{{"query", "string", "A few words, or null to browse", true}, {"network", "string", "Keep to one network", true}}, (*turn).search},
		{"call_inspect", "Get an API's request contract and price, without paying.", swarm.ToolInspect,
			[]param{ref, endpoint}, (*turn).inspect},
		{"call_pay", "Call an API that a search found, and pay its price in USDC.", swarm.ToolPay,
			[]param{ref, endpoint, {"body", "string", "The request's body, as JSON text", true},
				{name: "max_usd", kind: "number", description: "The most to pay"}}, (*turn).pay},
		{"call_read", "GET a URL, without paying, at an origin that this run has paid.", swarm.GrantRead,
			[]param{{name: "url", kind: "string"}}, (*turn).read},
		{"swarm_allocate", "Move USDC from the treasury to your own account. It raises neither your budget nor your caps.", swarm.GrantAllocate,
			[]param{{name: "amount_usd", kind: "number", description: "Whole cents"}, {"reason", "string", "", true}}, (*turn).allocate},
		{"swarm_delegate", "Fund another member from the treasury, have it do a task, and get its answer.", swarm.GrantDelegate,
			[]param{{name: "member", kind: "string"}, {name: "task", kind: "string"},
				{name: "budget_usd", kind: "number", description: "Whole cents. What it leaves goes back"}}, (*turn).delegate},
		{"finish", "End the run with your answer.", "", []param{{name: "answer", kind: "string"}},
			func(_ *turn, _ context.Context, in arguments) (outcome, error) {
				return outcome{}, finished(in.text("answer"))
			}},
	}
}

func (tl tool) definition() router.Tool {
	properties, required := map[string]any{}, []string{}
	for _, p := range tl.params {
		property := map[string]any{"type": p.kind}
		if p.optional {
			property["type"] = []string{p.kind, "null"}
		}
		if p.description != "" {
			property["description"] = p.description
		}
		properties[p.name], required = property, append(required, p.name)
	}
	schema := encode(map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": false})
	return router.Tool{Name: tl.name, Description: tl.description, Parameters: json.RawMessage(schema)}
}

func (t *turn) offers(tl tool) bool {
	if tl.needs == swarm.GrantAllocate || tl.needs == swarm.GrantDelegate {
		return t.draws(tl.needs)
	}
	return tl.needs == "" || t.profile.Allows(tl.needs)
}

// draws reports whether the run may use the treasury in this way. Only a lead's
// has a draw, so delegation is one level deep.
func (t *turn) draws(grant string) bool { return t.run.Draw != nil && t.profile.Allows(grant) }

// call makes one call, and stores its result.
func (t *turn) call(ctx context.Context, c Call) error {
	t.tool = safetext.Brief(c.Name, 64)
	result, err := t.dispatch(ctx, c)
	if result.paidFor != nil {
		defer result.paidFor.Close()
	}
	if h, ok := errors.AsType[*halt](err); ok && h.approval != "" && !h.delegated {
		err = cmp.Or(t.write(entry{Event: Event{Kind: EventWaiting, Tool: t.tool, Text: h.Detail, Approval: h.approval}}), err)
	}
	if err != nil {
		return err
	}
	if ctx.Err() != nil && result.Status != callOK {
		return context.Cause(ctx) // which is why it failed
	}
	crash.Point("run-before-result")
	result.Tool = t.tool
	if err := t.write(result.entry); err != nil {
		return err
	}
	if result.paidFor != nil {
		_ = result.paidFor.Delivered() // the journal has it, and the payment stays counted either way
	}
	crash.Point("run-after-result")
	return nil
}

func (t *turn) dispatch(ctx context.Context, c Call) (outcome, error) {
	all := tools()
	i := slices.IndexFunc(all, func(tl tool) bool { return tl.name == c.Name })
	// A call that may have moved money is seen through, even if its grant has gone since.
	if i < 0 || (!t.offers(all[i]) && t.intent().Kind == "") {
		return declined("This run has no such tool."), nil
	}
	var in arguments
	if err := json.Unmarshal([]byte(c.Arguments), &in); err != nil {
		return badArguments("The arguments are not a JSON object."), nil
	}
	for _, p := range all[i].params {
		if !p.optional && strings.TrimSpace(in.text(p.name)) == "" {
			return badArguments("%s is missing.", p.name), nil
		}
		if p.kind == "number" {
			if _, err := chain.ParseUSD(in.text(p.name)); err != nil {
				return badArguments("%s: %v", p.name, err), nil
			}
		}
	}
	return all[i].run(t, ctx, in)
}

// arguments are a call's, as the model wrote them.
type arguments map[string]json.RawMessage

// text gives a string's contents, nothing for null, and any other value as JSON:
// models write numbers as strings, and JSON text as objects.
func (in arguments) text(name string) (text string) {
	if json.Unmarshal(in[name], &text) != nil {
		return string(in[name])
	}
	return text
}

func (in arguments) usd(name string) chain.Amount {
	amount, _ := chain.ParseUSD(in.text(name)) // dispatch has checked it
	return amount
}

// succeeded is a result that tells the model output, and a person the note.
func succeeded(output any, note string, args ...any) outcome {
	return resultOf(callOK, fmt.Sprintf(note, args...), output)
}

// declined is a call that a limit or a person refused. The run goes on.
func declined(reason string, args ...any) outcome {
	reason = fmt.Sprintf(reason, args...)
	return resultOf(callDeclined, reason, map[string]string{"status": callDeclined, "reason": reason})
}

func badArguments(reason string, args ...any) outcome {
	reason = fmt.Sprintf(reason, args...)
	return resultOf(callFailed, reason, map[string]string{"status": callFailed, "code": string(fault.InvalidInput), "reason": reason})
}

// failed tells the model only the code, unless its arguments were at fault. A
// message may speak of this machine, and of commands that are a person's to run.
func failed(err error) outcome {
	failure := fault.From(err)
	if failure.ExitCode == fault.ExitUsage {
		return badArguments("%s", failure.Error())
	}
	o := resultOf(callFailed, failure.Error(), map[string]string{"status": callFailed, "code": string(failure.Code)})
	o.Receipt = failure.Receipt
	return o
}

func resultOf(status, note string, output any) outcome {
	return outcome{entry: entry{Event: Event{Kind: EventResult, Status: status, Text: note, Output: encode(output)}}}
}

func encode(value any) string { return string(plainjson.Of(value)) }
