package mcp

import (
	"encoding/json"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/plainjson"
	"github.com/vapi/vapi/wallet"
)

// An answer is the result of tools/call. The SDK's own type gets its
// resultType only from the SDK's registry of tools.
type answer struct {
	sdk.ResultBase
	Type       string          `json:"resultType,omitempty"`
	Content    []block         `json:"content,omitempty"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	IsError    bool            `json:"isError,omitempty"`

	InputRequests sdk.InputRequestMap `json:"inputRequests,omitempty"`
	RequestState  string              `json:"requestState,omitempty"`
}

type block struct {
	Type      string `json:"type"`
	Text      string `json:"text,omitempty"`
	Data      []byte `json:"data,omitempty"`
	MediaType string `json:"mimeType,omitempty"`
}

// notes are what the server adds to an operation's result. They are fields,
// since some clients show the model nothing but the structure.
type notes struct {
	Deprecated string `json:"deprecated,omitempty"`
	ReadOn     string `json:"readOn,omitempty"`
	Collect    string `json:"collect,omitempty"`
}

// succeeded gives the same JSON as text and as structure.
func succeeded(value any, n notes, picture *wallet.Picture) *answer {
	object, err := plainjson.Marshal(value)
	if err != nil {
		return failed(fault.New(fault.Internal, "The result cannot be written as JSON: %w.", err), n)
	}
	if n != (notes{}) {
		front, _ := plainjson.Marshal(n) // strings always encode
		if len(object) > len("{}") {
			front = slices.Concat(front[:len(front)-1], []byte(","), object[1:])
		}
		object = front
	}
	a := &answer{Structured: object, Content: []block{{Type: "text", Text: string(object)}}}
	if picture != nil {
		a.Content = append(a.Content, block{Type: "image", Data: picture.Data, MediaType: picture.MediaType})
	}
	return a
}

func failed(err error, n notes) *answer {
	failure := fault.From(err)
	if body, ok := failure.Details["body"].(json.RawMessage); ok {
		failure.Details["body"] = shallow(body)
	}
	a := succeeded(failure, n, nil)
	a.IsError = true
	return a
}
