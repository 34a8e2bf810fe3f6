package openapi

import (
	"bytes"
	"encoding/json"
	"testing"
)

// A document compiles to the same tools every time, and they can be stored.
func FuzzCompile(f *testing.F) {
	f.Add([]byte(`{"openapi":"3.1.0","servers":[{"url":"https://a.example"}],"paths":{"/x/{id}":{"get":{"operationId":"x","parameters":[{"name":"id","in":"path","required":true,"schema":{"$ref":"#/components/schemas/a"}}]}}},"components":{"schemas":{"a":{"type":"string","enum":["b"]}}}}`))
	f.Add([]byte("openapi: 3.0.0\nservers: [{url: 'https://a.example'}]\npaths:\n  /x: &x\n    get: {parameters: [{name: q, in: query, schema: {type: array, items: {allOf: [{type: integer}]}}}]}\n  /y: *x\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var stored [2][]byte
		for i := range stored {
			compiled, _, err := Compile(data, Choice{Name: "a"}, nil)
			if err != nil {
				continue
			}
			if stored[i], err = json.Marshal(compiled.Tools); err != nil {
				t.Fatalf("%q cannot be stored: %v", data, err)
			}
		}
		if !bytes.Equal(stored[0], stored[1]) {
			t.Fatalf("%q gives %s, and then %s", data, stored[0], stored[1])
		}
	})
}
