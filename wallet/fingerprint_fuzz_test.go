package wallet

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"
)

// A body is the same request however it is spaced, and keeps its value.
func FuzzSameBody(f *testing.F) {
	f.Add([]byte(`{"b":[1.0,1e3,12345678901234567890],"a":"\u00e9<"}`))
	f.Add([]byte("a=1&b=\xff"))
	f.Fuzz(func(t *testing.T, body []byte) {
		canonical := canonicalJSON(body)
		var spaced bytes.Buffer
		if json.Indent(&spaced, body, "", " ") != nil || !utf8.Valid(body) {
			if !bytes.Equal(canonical, body) {
				t.Fatalf("%q is not JSON, and becomes %q", body, canonical)
			}
			return
		}
		var before, after any
		_, _ = json.Unmarshal(body, &before), json.Unmarshal(canonical, &after) // a huge number is left out of both
		if !reflect.DeepEqual(before, after) || !bytes.Equal(canonicalJSON(spaced.Bytes()), canonical) || !bytes.Equal(canonicalJSON(canonical), canonical) {
			t.Fatalf("%q becomes %q", body, canonical)
		}
	})
}
