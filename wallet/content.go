package wallet

import (
	"bytes"
	"encoding/json"
	"net/http"
	"unicode/utf8"

	"github.com/vapi/vapi/internal/plainjson"
)

// Content is a body, or a piece of one, as JSON can carry it.
type Content struct {
	// Body is the JSON value if the whole body is one, null if it is empty, and
	// otherwise a string: the text, or base64 if BodyEncoding says so.
	Body         json.RawMessage `json:"body"`
	BodyEncoding string          `json:"bodyEncoding,omitempty"`
	ContentType  string          `json:"contentType,omitempty"`
	// BodyBytes is the size of the whole body.
	BodyBytes int64 `json:"bodyBytes"`
	// Truncated means that the body goes on from NextOffset, and is stored
	// under ResponseID.
	Truncated  bool   `json:"truncated,omitempty"`
	NextOffset int64  `json:"nextOffset,omitempty"`
	ResponseID string `json:"responseId,omitempty"`
}

// contentOf shows a body, cut to limit bytes.
func contentOf(body []byte, header http.Header, limit int64) Content {
	c := pieceOf(body, header, limit)
	if !c.Truncated && c.BodyEncoding == "" && json.Valid(body) {
		c.Body = body
	}
	return c
}

// pieceOf shows bytes as a string, cut to limit without splitting a character.
func pieceOf(piece []byte, header http.Header, limit int64) Content {
	c := Content{ContentType: brief(header.Get("Content-Type")), BodyBytes: int64(len(piece)), Body: json.RawMessage("null")}
	if c.BodyBytes > limit {
		end := limit
		for end > 1 && end > limit-utf8.UTFMax && !utf8.RuneStart(piece[end]) {
			end--
		}
		piece, c.Truncated, c.NextOffset = piece[:end], true, end
	}
	switch {
	case len(piece) == 0:
	case utf8.Valid(piece) && !bytes.Contains(piece, []byte{0}):
		c.Body = plainjson.Of(string(piece))
	default:
		c.Body, c.BodyEncoding = plainjson.Of(piece), "base64"
	}
	return c
}
