package inference

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vapi/vapi/chain"
)

// DefaultModel is the model that every sandbox has. It follows [Shopper].
const DefaultModel = "sandbox/scripted"

// A Script is a model: a function from a conversation to its next turn. It may
// be called from several goroutines at once, and may block.
type Script func(Conversation) Turn

// A Conversation is what a model is asked.
type Conversation struct {
	Model    string
	Messages []Message
	// Tools are the names of the tools on offer.
	Tools []string
	// Gone is closed when the caller stops waiting.
	Gone <-chan struct{}
}

// A Message is one turn of a conversation.
type Message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	Name       string     `json:"name"`
	ToolCalls  []ToolCall `json:"tool_calls"`
	ToolCallID string     `json:"tool_call_id"`
}

// A ToolCall is a model's request to run a tool. One with no ID is given one.
type ToolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// A Turn is what a model says.
type Turn struct {
	Text  string
	Calls []ToolCall
	// Cost is charged to the key, in place of [DefaultCost].
	Cost chain.Amount
	// Fault, if it has a status, is sent in place of an answer.
	Fault Fault
}

// Say returns a turn of text alone.
func Say(format string, args ...any) Turn { return Turn{Text: fmt.Sprintf(format, args...)} }

// Call returns a turn that calls one tool. Arguments that are a string are sent
// as they are, and any others as JSON.
func Call(tool string, arguments any) Turn { return Turn{}.And(tool, arguments) }

// And adds a tool call to the turn, as [Call] makes it.
func (t Turn) And(tool string, arguments any) Turn {
	text, isText := arguments.(string)
	if !isText {
		data, err := json.Marshal(arguments)
		if err != nil {
			panic(err)
		}
		text = string(data)
	}
	var call ToolCall
	call.Function.Name, call.Function.Arguments = tool, text
	t.Calls = append(slices.Clone(t.Calls), call)
	return t
}

// Steps returns a script that takes these turns in order, and then keeps to the last.
func Steps(turns ...Turn) Script {
	return func(c Conversation) Turn { return turns[min(c.Step(), len(turns)-1)] }
}

// Step counts the turns that the model has taken.
func (c Conversation) Step() (n int) {
	for _, m := range c.Messages {
		if m.Role == "assistant" {
			n++
		}
	}
	return n
}

// Said returns the latest message of a role, which is empty if there is none.
func (c Conversation) Said(role string) string {
	for _, m := range slices.Backward(c.Messages) {
		if m.Role == role {
			return m.Content
		}
	}
	return ""
}

// Results returns what each call of a tool has given, oldest first.
func (c Conversation) Results(tool string) (results []string) {
	called := map[string]string{}
	for _, m := range c.Messages {
		for _, call := range m.ToolCalls {
			called[call.ID] = call.Function.Name
		}
		if m.Role == "tool" && called[m.ToolCallID] == tool {
			results = append(results, m.Content)
		}
	}
	return results
}

// Offers reports whether the model may call a tool.
func (c Conversation) Offers(tool string) bool { return slices.Contains(c.Tools, tool) }

var refField = regexp.MustCompile(`"ref":\s*"([^"]+)"`)

// Shopper is a script that uses an agent's tools as a model might: it searches
// for what the task names, inspects the first API that it finds, pays for it and
// finishes with what it got. With no tools it repeats what it was told.
func Shopper(c Conversation) Turn {
	const preface = "[A scripted stand-in, not a language model.] "
	task := c.Said("user")
	searches, paid := c.Results("call_search"), c.Results("call_pay")
	found := refField.FindStringSubmatch(strings.Join(searches, "\n"))

	answer := fmt.Sprintf("You said: %.200s", task)
	switch {
	case c.Offers("call_search") && len(searches) == 0:
		return Call("call_search", object{"query": topic(task), "network": nil})
	case len(searches) > 0 && found == nil:
		answer = "I found no API for " + topic(task) + "."
	case found == nil:
	case c.Offers("call_inspect") && len(c.Results("call_inspect")) == 0:
		return Call("call_inspect", object{"ref": found[1]})
	case c.Offers("call_pay") && len(paid) == 0:
		return Call("call_pay", object{"ref": found[1], "body": nil, "max_usd": 0.05})
	case len(paid) == 0:
		answer = "I found " + found[1] + ", and have no way to pay for it."
	default:
		answer = fmt.Sprintf("I called %s and got: %.300s", found[1], gist(paid[0]))
	}
	if c.Offers("finish") {
		return Call("finish", object{"answer": preface + answer})
	}
	return Turn{Text: preface + answer}
}

// topic picks, of what the sandbox's sellers have, the thing that a task names.
func topic(task string) string {
	for _, ware := range []string{"weather", "tide", "job", "image"} {
		if strings.Contains(strings.ToLower(task), ware) {
			return ware
		}
	}
	return "weather"
}

var jsonObject = regexp.MustCompile(`(?s)\{.*\}`)

// gist returns the JSON in a tool's result, without what it was wrapped in.
func gist(result string) string { return cmp.Or(jsonObject.FindString(result), result) }
