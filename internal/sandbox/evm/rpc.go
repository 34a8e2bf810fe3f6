package evm

import (
	"io"
	"net/http"
	"sync/atomic"

	"github.com/ethereum/go-ethereum/eth/filters"
	"github.com/ethereum/go-ethereum/rpc"
)

// An RPCMode is how the JSON-RPC endpoint treats requests.
type RPCMode int32

// The endpoint's modes. None of them stops the chain or the facilitator.
const (
	RPCUp      RPCMode = iota
	RPCFailing         // answers 503
	RPCHanging         // holds each request until its caller gives up
)

type endpoint struct {
	server   *rpc.Server
	mode     atomic.Int32
	requests atomic.Int64
}

// registerAPIs leaves out the admin and debug methods, which write files and dial peers.
func (c *Chain) registerAPIs() error {
	c.rpc.server = rpc.NewServer()
	logs := filters.NewFilterAPI(filters.NewFilterSystem(c.eth.APIBackend, filters.Config{}))
	for _, api := range append(c.eth.APIs(), rpc.API{Namespace: "eth", Service: logs}) {
		if api.Namespace != "eth" && api.Namespace != "net" {
			continue
		}
		if err := c.rpc.server.RegisterName(api.Namespace, api.Service); err != nil {
			return err
		}
	}
	return nil
}

// SetRPCMode breaks or mends the JSON-RPC endpoint.
func (c *Chain) SetRPCMode(mode RPCMode) { c.rpc.mode.Store(int32(mode)) }

// RPCRequests counts the HTTP requests to the endpoint. A batch is one, and
// the sandbox itself makes none.
func (c *Chain) RPCRequests() int { return int(c.rpc.requests.Load()) }

// ServeHTTP answers JSON-RPC calls and batches.
func (c *Chain) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.rpc.requests.Add(1)
	switch RPCMode(c.rpc.mode.Load()) {
	case RPCFailing:
		http.Error(w, "the sandbox RPC is switched off", http.StatusServiceUnavailable)
	case RPCHanging:
		// The server notices a caller who has left only once the body is read.
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-r.Context().Done():
		case <-c.closed:
		}
		panic(http.ErrAbortHandler)
	case RPCUp:
		if err := c.catchUp(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		c.rpc.server.ServeHTTP(w, r)
	}
}
