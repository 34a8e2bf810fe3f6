// Package bom reads text as editors save it. A byte order mark is dropped, and
// UTF-16 behind one becomes UTF-8. Text without a mark is left as it is.
package bom

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns the text of r.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Strip returns the text of data.
func Strip(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what does not decode becomes U+FFFD
	return text
}
