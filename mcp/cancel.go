package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// CancelWith cancels the server's calls when wanted ends. It is for a server
// that is made for one HTTP request: the SDK lets a call go on as if its client
// were still waiting, and a repeat of it would then be a second purchase.
func (s *Server) CancelWith(wanted context.Context) {
	s.sdk.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(wanted, cancel)()
			return next(ctx, method, req)
		}
	})
}
