package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/vapi/vapi/wallet"
)

// lingerAfterDone is how long a seller has to end a stream after its last event.
const lingerAfterDone = 2 * time.Second

// Why a body was cut short.
var (
	errClientLeft  = errors.New("the client left")
	errSellerBroke = errors.New("the seller's body broke off")
)

// relay sends each piece of the response as it comes. With a nil error, all of
// them went to a client that was still there.
//
// OpenAI's SDKs hang up at the event [DONE], without waiting for the stream to
// end. They have it all, so relay calls done just before it sends that event.
func (v *visit) relay(resp *wallet.Response, done func()) error {
	copyForClient(v.Header(), resp)
	v.WriteHeader(resp.Status)
	if !v.send(nil) {
		return errClientLeft
	}
	events := strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	var tail streamTail
	whole := false
	for buffer := make([]byte, 32<<10); ; {
		n, err := resp.Body.Read(buffer)
		wasWhole := whole
		if whole = whole || (events && tail.isDone(buffer[:n])); whole && !wasWhole {
			done()
		}
		switch {
		case n > 0 && !v.send(buffer[:n]) && !wasWhole:
			return errClientLeft
		case err == nil:
		case whole || errors.Is(err, io.EOF):
			return nil
		case v.request.Context().Err() != nil:
			return errClientLeft
		default:
			return errSellerBroke
		}
	}
}

func (v *visit) send(piece []byte) bool {
	if v.request.Context().Err() != nil {
		return false
	}
	v.expectReader(writePatience)
	_, err := v.Write(piece)
	return err == nil && http.NewResponseController(v).Flush() == nil
}

// A streamTail is the last few bytes of a stream of server-sent events.
type streamTail []byte

// isDone adds a piece, and reports whether the stream now ends with [DONE].
func (t *streamTail) isDone(piece []byte) bool {
	const kept = 64
	*t = append(*t, piece[max(len(piece)-kept, 0):]...)
	*t = (*t)[max(len(*t)-kept, 0):]
	lines := bytes.ReplaceAll(*t, []byte("\r"), nil)
	return bytes.HasSuffix(lines, []byte("\ndata: [DONE]\n\n")) || bytes.HasSuffix(lines, []byte("\ndata:[DONE]\n\n"))
}
