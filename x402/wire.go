package x402

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/vapi/vapi/internal/plainjson"
)

// An object is a JSON object whose values are still raw. Seller JSON is never
// decoded into a struct: encoding/json would let "AMOUNT" stand in for "amount",
// and would lose the unknown keys that the seller expects back.
type object map[string]json.RawMessage

// asObject returns nil unless raw is a JSON object.
func asObject(raw json.RawMessage) object {
	var o object
	if len(raw) == 0 || json.Unmarshal(raw, &o) != nil {
		return nil
	}
	return o
}

// has reports whether key is present and not null.
func (o object) has(key string) bool {
	return o[key] != nil && string(o[key]) != "null"
}

// str returns the value of key if it is a string.
func (o object) str(key string) string {
	var s string
	if o[key] == nil || json.Unmarshal(o[key], &s) != nil {
		return ""
	}
	return s
}

// text returns a string's contents or the JSON of any other value, so that a
// value of the wrong type is judged and shown instead of passing for absent.
func (o object) text(key string) string {
	if o.has(key) && o[key][0] != '"' {
		return string(o[key])
	}
	return o.str(key)
}

// measure returns how deeply a JSON object or array nests and how many members
// it has, without allocating. Whether raw is valid is for the decoder to say.
func measure(raw []byte) (deepest, members int) {
	depth, quoted := 0, false
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		case c == ',' && depth == 1:
			members++
		}
	}
	if len(raw) > len("{}") {
		members++
	}
	return deepest, members
}

// repeatsKey reports whether the compact JSON that o came from gave a key twice.
// Parsers disagree on which of the two counts.
func (o object) repeatsKey(raw json.RawMessage) bool {
	_, members := measure(raw)
	return o != nil && members != len(o)
}

var errTooLarge = fmt.Errorf("is over the limit of %d MiB", MaxChallenge>>20)

// decodeDocument reads a whole JSON object from a seller, and also returns it
// in compact form. Its errors complete the sentence "The body …".
func decodeDocument(data []byte) (object, json.RawMessage, error) {
	if len(data) > MaxChallenge {
		return nil, nil, errTooLarge
	}
	if depth, _ := measure(data); depth > MaxNesting {
		return nil, nil, fmt.Errorf("nests deeper than the limit of %d levels", MaxNesting)
	}
	var compact bytes.Buffer
	if json.Compact(&compact, bytes.TrimPrefix(data, []byte("\uFEFF"))) != nil {
		return nil, nil, errors.New("is not JSON")
	}
	doc := asObject(compact.Bytes())
	if doc == nil {
		return nil, nil, errors.New("is not a JSON object")
	}
	return doc, compact.Bytes(), nil
}

// decodeHeader is decodeDocument for a header value. The protocol asks for
// padded standard base64; sellers also send it URL-safe, unpadded or not at all.
func decodeHeader(value string) (object, json.RawMessage, error) {
	if len(value) > MaxChallenge {
		return nil, nil, errTooLarge
	}
	value = strings.TrimSpace(value)
	if strings.HasPrefix(value, "{") {
		return decodeDocument([]byte(value))
	}
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(value, "-_") {
		encoding = base64.RawURLEncoding
	}
	data, err := encoding.DecodeString(strings.TrimRight(value, "="))
	if err != nil {
		return nil, nil, errors.New("is neither base64 nor JSON")
	}
	return decodeDocument(data)
}

// encodeHeader returns v as JSON in padded standard base64, the only form that
// every seller reads.
func encodeHeader(v any) (string, error) {
	data, err := plainjson.Marshal(v)
	if err != nil {
		return "", err
	}
	value := base64.StdEncoding.EncodeToString(data)
	if len(value) > MaxHeader {
		return "", unsupported("answering it would take a header over the limit of %d KiB", MaxHeader>>10)
	}
	return value, nil
}

const (
	digits        = "0123456789"
	alphanumerics = digits + "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)
