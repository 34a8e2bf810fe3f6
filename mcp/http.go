package mcp

import (
	"context"
	"net/http"
	"strconv"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// ServeHTTP answers one request of stateless Streamable HTTP. It asks no
// person for approval. Authentication, and checking Host and Origin, are for
// whoever calls it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.overHTTP.Store(true)
	reply := &httpReply{ResponseWriter: w, request: r}
	defer func() { reply.settle(reply.written && !reply.failed) }()
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.sdk },
		&sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true})
	handler.ServeHTTP(reply, r.WithContext(context.WithValue(r.Context(), courierKey{}, reply)))
}

// An httpReply notes whether its body went out to a client that was still there.
type httpReply struct {
	http.ResponseWriter
	outbox
	request         *http.Request
	written, failed bool
}

func (h *httpReply) outboxFor(*sdk.CallToolRequest) *outbox { return &h.outbox }

func (h *httpReply) Write(body []byte) (int, error) {
	gone := h.request.Context().Err() != nil
	// The SDK writes an answer in one piece. With its length it is whole for the
	// client now, and not only after its delivery has been recorded.
	h.Header().Set("Content-Length", strconv.Itoa(len(body)))
	n, err := h.ResponseWriter.Write(body)
	if err == nil {
		err = http.NewResponseController(h.ResponseWriter).Flush()
	}
	h.written, h.failed = true, h.failed || gone || err != nil
	return n, err
}

func (h *httpReply) Unwrap() http.ResponseWriter { return h.ResponseWriter }
