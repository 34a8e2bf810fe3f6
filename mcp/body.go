package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/plainjson"
	"github.com/vapi/vapi/wallet"
)

const (
	// Preview is the most of a body that one result holds.
	Preview = 16 << 10
	// MaxImage, once in base64, is under the megabyte that Claude Desktop takes.
	MaxImage = 700 << 10
	// maxDepth is under the 128 levels at which a client written in Rust gives up.
	maxDepth = 100
)

// Collect reads a response for the call's result, and delivers it with that.
// An image goes as an image, and a long body with the way to read on. The
// response's request must have had [Preview] as its preview.
func (c *Call) Collect(resp *wallet.Response) (wallet.Result, error) {
	c.Deliver(resp)
	result, err := resp.Collect()
	if err != nil {
		return result, err
	}
	c.picture = c.Wallet.Picture(&result, MaxImage)
	result.Body = shallow(result.Body)
	c.noteRest(result.Content)
	return result, nil
}

// noteRest says how to get the part of a body that content leaves out.
func (c *Call) noteRest(content wallet.Content) {
	switch {
	case !content.Truncated:
	case c.server.offers(getReceiptName):
		c.readOn = fmt.Sprintf("The body goes on. Call %s with id %s and offset %d; that costs nothing.",
			c.spell(getReceiptName), content.ResponseID, content.NextOffset)
	default:
		c.readOn = "The body goes on, but reading on needs the receipts toolset."
	}
}

// howToCollect is the agent's way to do what `vapi pay --resume` does.
func (c *Call) howToCollect(failure *fault.Error) string {
	if failure.Receipt == "" || !strings.HasPrefix(failure.Next, "vapi pay --resume") || !c.server.offers(getReceiptName) {
		return ""
	}
	return fmt.Sprintf("Call %s with id %s for the payment's state and any stored response; that costs nothing.", c.spell(getReceiptName), failure.Receipt)
}

func (c *Call) spell(tool string) string {
	return c.server.namesFor(c.request.ClientInfo()).spell(tool)
}

// shallow returns a seller's JSON as a string if it nests so deep that a client
// would drop the answer, and with it what was paid for.
func shallow(body json.RawMessage) json.RawMessage {
	if bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) <= maxDepth {
		return body
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	for depth := 0; depth <= maxDepth; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return body
		case token == json.Delim('[') || token == json.Delim('{'):
			depth++
		case token == json.Delim(']') || token == json.Delim('}'):
			depth--
		}
	}
	text, _ := plainjson.Marshal(string(body)) // strings always encode
	return text
}
