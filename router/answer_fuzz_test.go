package router

import (
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

// A stream gives the same answer however it is split, shows what it returns,
// and never shows the key.
func FuzzEvents(f *testing.F) {
	const key = "sk-0123456789"
	f.Add("data: {\"choices\":[{\"delta\":{\"content\":\"sk-0123\"}}]}\r\n\r\n: ping\n\ndata: {\"choices\":[{\"delta\":{\"content\":\"456789\"}}]}\n\ndata: [DONE]\n\n")
	f.Add("data: {\"choices\":[{\"delta\":{\"tool_calls\":[{\"index\":0,\"id\":\"a\",\"function\":{\"name\":\"f\",\"arguments\":\"{\"}}]},\ndata: \"finish_reason\":\"stop\"}]}")
	f.Add("data: {\"error\":{\"message\":\"sk-0123456789\"}}\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		var shown strings.Builder
		read := func(body io.Reader) (*Answer, error) {
			shown.Reset()
			return server{secrets: []string{key}}.read(http.StatusOK, http.Header{"Content-Type": {"text/event-stream"}}, body, ChatRequest{Stream: &shown})
		}
		split, _ := read(iotest.OneByteReader(strings.NewReader(stream)))
		whole, err := read(strings.NewReader(stream))
		switch {
		case !reflect.DeepEqual(whole, split):
			t.Fatalf("%q gives %+v whole and %+v split", stream, whole, split)
		case strings.Contains(shown.String(), key), err != nil && strings.Contains(err.Error(), key):
			t.Fatalf("%q shows the key", stream)
		case err == nil && whole.Content != nil && *whole.Content != shown.String():
			t.Fatalf("%q shows %q and returns %q", stream, shown.String(), *whole.Content)
		}
	})
}
