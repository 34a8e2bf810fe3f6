package mcp

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/vapi/vapi/internal/fault"
)

// Each line gives messages that can be written on one line, or an error, and
// never costs the line after it.
func FuzzLines(f *testing.F) {
	f.Add([]byte("\ufeff{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\r\n\n[{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"result\":{}}]\n[]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		const ping = `{"jsonrpc":"2.0","id":7,"method":"ping"}`
		var last string
		for line, err := range lines(bytes.NewReader(append(bytes.Clone(data), "\n"+ping...))) {
			if err != nil {
				continue
			}
			last = string(line)
			messages, _, err := decodeLine(line)
			if (err == nil) == (len(messages) == 0) {
				t.Fatalf("%q gives %d messages and %v", line, len(messages), err)
			}
			for _, message := range messages {
				if written, err := encodeMessage(message); err != nil || !json.Valid(written) || bytes.ContainsRune(written, '\n') {
					t.Fatalf("%q is written as %q: %v", line, written, err)
				}
			}
		}
		if last != ping {
			t.Fatalf("the line after %q is read as %q", data, last)
		}
	})
}

// Arguments are within their stated bounds, or are refused as bad input.
func FuzzArguments(f *testing.F) {
	f.Add(`{"name":"n","mode":"LEAD","count":"7","pack":5,"flag":"true","usd":1e-5,"ceiling":"off","weights":{"a":1},"turns":"[{\"role\":\"user\"}]"}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		text, err := decoded(Spends, arguments)
		if err != nil {
			if !fault.Is(err, fault.InvalidInput) {
				t.Fatalf("%q: %v", arguments, err)
			}
			return
		}
		var in struct {
			Name, Mode  string
			Count, Pack int
			Turns       []struct{ Role string }
		}
		if json.Unmarshal([]byte(text), &in) != nil || in.Name == "" || len([]rune(in.Name)) > 8 || in.Count < 0 || in.Count > 50 ||
			in.Pack != 0 && in.Pack != 1 && in.Pack != 5 || in.Mode != "" && in.Mode != "lead" && in.Mode != "each" || len(in.Turns) > 2 {
			t.Fatalf("%q is read as %s", arguments, text)
		}
	})
}
