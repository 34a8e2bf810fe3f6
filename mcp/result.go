package mcp

import (
	"bytes"
	"encoding/json"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vapi/vapi/internal/fault"
)

// encode gives the same JSON as text and as structure, since each client shows
// the model only one of them. For that reason notes are fields too.
func encode(value any, failure error, notes map[string]string) *sdk.CallToolResult {
	if failure != nil {
		value = fault.From(failure)
	}
	object, err := marshal(value)
	if err != nil {
		return encode(nil, err, notes)
	}
	if len(notes) > 0 {
		front, _ := marshal(notes) // strings always encode
		if len(object) > len("{}") {
			front = slices.Concat(front[:len(front)-1], []byte(","), object[1:])
		}
		object = front
	}
	return &sdk.CallToolResult{IsError: failure != nil, StructuredContent: object, Content: []sdk.Content{&sdk.TextContent{Text: string(object)}}}
}

func marshal(value any) (json.RawMessage, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(b.Bytes()), err
}
