package seller

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/vapi/vapi/internal/sandbox/reply"
)

// Echo is a handler that reports the request's method, query and body.
func Echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	reply.JSON(w, http.StatusOK, Object{"method": r.Method, "query": r.URL.RawQuery, "body": string(body)})
}

// JSON returns a handler that always answers with one value.
func JSON(status int, body any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { reply.JSON(w, status, body) }
}

// Reflect is a handler that puts the payment header, and the signature inside
// it, in its reply.
func Reflect(w http.ResponseWriter, r *http.Request) {
	header := cmp.Or(r.Header.Get(headerV2), r.Header.Get(headerV1))
	w.Header().Set("X-Debug-Payment", header)
	reply.JSON(w, http.StatusOK, Object{"header": header, "signature": decodePayment("", header).Signature})
}

// Lines returns a handler that writes size bytes of numbered lines without
// holding them in memory. With Upfront, nor does the seller.
func Lines(size int64) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		var line []byte
		for n, left := 1, size; left > 0; n++ {
			line = fmt.Appendf(line[:0], "%-63d\n", n)
			written, err := w.Write(line[:min(left, int64(len(line)))])
			if err != nil {
				return
			}
			left -= int64(written)
		}
	}
}

// Events returns a handler that sends server-sent events with a pause between
// them. It needs Upfront to reach the buyer as a stream.
func Events(count int, pause time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for n := 1; n <= count; n++ {
			_, _ = fmt.Fprintf(w, "data: {\"n\":%d}\n\n", n)
			_ = http.NewResponseController(w).Flush()
			select {
			case <-time.After(pause):
			case <-r.Context().Done():
				return
			}
		}
	}
}

// Image is a handler that draws a small PNG.
func Image(w http.ResponseWriter, _ *http.Request) {
	const side = 64
	picture := image.NewRGBA(image.Rect(0, 0, side, side))
	for x := range uint8(side) {
		for y := range uint8(side) {
			picture.Set(int(x), int(y), color.RGBA{R: 4 * x, G: 4 * y, B: 200, A: 255})
		}
	}
	w.Header().Set("Content-Type", "image/png")
	_ = png.Encode(w, picture)
}
