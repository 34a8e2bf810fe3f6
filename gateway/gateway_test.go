package gateway

import (
	"testing"

	"github.com/vapi/vapi/internal/fault"
)

func TestOneTokenHasHalfOfTheRoom(t *testing.T) {
	t.Parallel()
	for _, half := range []usage{{requests: maxRequests / 2}, {bytes: maxHeld / 2}} {
		var l load
		a, b, c := &share{load: &l, token: "a"}, &share{load: &l, token: "b"}, &share{load: &l, token: "c"}
		fits := func(s *share, more usage, want bool) {
			t.Helper()
			if err := s.take(more); (err == nil) != want || (err != nil && !fault.Is(err, CodeBusy)) {
				t.Fatalf("%s takes %v after %v: %v", s.token, more, l.byToken, err)
			}
		}
		fits(a, half, true)
		fits(a, usage{1, 1}, false)
		fits(b, half, true)
		fits(c, usage{1, 1}, false)
		a.release()
		fits(c, half, true)
	}
}

func TestDoneIsFoundWhereverTheStreamIsCut(t *testing.T) {
	t.Parallel()
	for stream, want := range map[string]bool{
		"data: 1\n\ndata: [DONE]\n\n":           true,
		"data: 1\r\n\r\ndata:[DONE]\r\n\r\n":    true,
		"data: 1\n\ndata: [DONE]\n":             false,
		"data: 1\n\ndata: say data: [DONE]\n\n": false,
	} {
		for cut := range len(stream) {
			var tail streamTail
			if tail.isDone([]byte(stream[:cut])) || tail.isDone([]byte(stream[cut:])) != want {
				t.Errorf("%q cut at %d: want %v, at its end alone", stream, cut, want)
			}
		}
	}
}
