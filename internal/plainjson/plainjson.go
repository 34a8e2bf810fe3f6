// Package plainjson writes JSON that no web page will hold, and so leaves <, >
// and & as they are: a URL stays one that can be read and pasted.
package plainjson

import (
	"bytes"
	"encoding/json"
	"io"
)

// NewEncoder is [json.NewEncoder] without the escapes.
func NewEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// Marshal is [json.Marshal] without the escapes.
func Marshal(v any) (json.RawMessage, error) {
	var b bytes.Buffer
	err := NewEncoder(&b).Encode(v)
	return bytes.TrimSpace(b.Bytes()), err
}

// Of is [Marshal] for a value that always encodes, such as a string or what was
// decoded from JSON.
func Of(v any) json.RawMessage {
	data, _ := Marshal(v)
	return data
}
