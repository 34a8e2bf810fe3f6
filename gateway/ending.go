package gateway

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// endings run work once the last byte of a response has been written, which
// net/http does only after the handler has returned. A delivery that was
// recorded sooner would, after a kill, leave the client with a broken response
// and a retry that pays again.
//
// The work comes before the connection's next request is read.
type endings struct {
	due sync.Map // net.Conn → func()
}

type endingKey struct{}

func (e *endings) watch(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, endingKey{}, func(work func()) { e.due.Store(conn, work) })
}

func (e *endings) changed(conn net.Conn, state http.ConnState) {
	if state != http.StateIdle && state != http.StateClosed {
		return
	}
	if work, ok := e.due.LoadAndDelete(conn); ok {
		work.(func())()
	}
}

func (v *visit) afterResponse(work func()) {
	v.request.Context().Value(endingKey{}).(func(func()))(work)
}
