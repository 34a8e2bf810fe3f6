package router

import (
	"encoding/json"

	"github.com/vapi/vapi/wallet"
)

// The roles of a message.
const (
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
)

// A Message is one turn of a conversation, in OpenAI's form.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Name    string `json:"name,omitempty"`
	// ToolCalls are an assistant's, and ToolCallID is the one that a tool's
	// message answers.
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

// A ToolCall is a model's request to run a tool. Some servers leave ID empty.
type ToolCall struct {
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Function FunctionCall `json:"function"`
}

// A FunctionCall names a tool. Its Arguments are meant to be JSON, and are
// whatever the model wrote.
type FunctionCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// A Tool is a function that the model may call.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Parameters is the JSON Schema of its arguments.
	Parameters json.RawMessage `json:"parameters,omitempty"`
}

// Tokens count what a completion took.
type Tokens struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
}

// An Answer is a model's turn. Its text is the model's, and is not safe to print.
//
// It may have been paid for, so it has to be closed. Call [Answer.Delivered]
// first, once it has reached whoever asked or has been journalled. Otherwise the
// same request gets it again without paying again.
type Answer struct {
	Model string `json:"model"`
	// Content may be nil beside tool calls.
	Content      *string    `json:"content"`
	ToolCalls    []ToolCall `json:"tool_calls,omitempty"`
	FinishReason string     `json:"finish_reason,omitempty"`
	Usage        *Tokens    `json:"usage,omitempty"`

	// Wallet, Payment and Receipt are set if the server at routerUrl charged for it.
	Wallet  string          `json:"wallet,omitempty"`
	Payment *wallet.Payment `json:"payment,omitempty"`
	Receipt string          `json:"receipt,omitempty"`
	// Replayed marks an answer that an earlier call paid for.
	Replayed bool `json:"replayed,omitempty"`
	// TopUp is balance that was bought on the way, and TopUpError why none was
	// although it is running low.
	TopUp      *Purchase     `json:"topUp,omitempty"`
	TopUpError *wallet.Error `json:"topUpError,omitempty"`

	delivery
}

// Text returns the content, which is empty if there is none.
func (a *Answer) Text() string {
	if a.Content == nil {
		return ""
	}
	return *a.Content
}

// Message returns the answer as the conversation's next message.
func (a *Answer) Message() Message {
	return Message{Role: RoleAssistant, Content: a.Text(), ToolCalls: a.ToolCalls}
}

// A delivery tells the wallet whether a result reached its caller.
type delivery struct{ response *wallet.Response }

// Delivered records that the caller has the result, and closes it. The next
// identical request is a new purchase.
func (d delivery) Delivered() error {
	if d.response == nil {
		return nil
	}
	return d.response.Delivered()
}

// Close releases the result. After Delivered it does nothing.
func (d delivery) Close() error {
	if d.response == nil {
		return nil
	}
	return d.response.Close()
}
