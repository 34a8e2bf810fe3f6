package facilitator

import (
	"encoding/json"
	"net/http"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/sandbox/reply"
)

const maxRequestBytes = 1 << 20

// Handler serves /supported, /verify and /settle.
func (f *Facilitator) Handler() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /supported", f.serveSupported)
	mux.HandleFunc("POST /verify", func(w http.ResponseWriter, r *http.Request) {
		if req, ok := decode(w, r, Verdict{Reason: BadPayload}); ok {
			reply.JSON(w, http.StatusOK, f.Verify(req))
		}
	})
	mux.HandleFunc("POST /settle", func(w http.ResponseWriter, r *http.Request) {
		if req, ok := decode(w, r, Settlement{Reason: BadPayload}); ok {
			reply.JSON(w, http.StatusOK, f.Settle(r.Context(), req))
		}
	})
	return mux
}

func decode(w http.ResponseWriter, r *http.Request, refusal any) (req Request, ok bool) {
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&req); err != nil {
		reply.JSON(w, http.StatusBadRequest, refusal)
		return req, false
	}
	return req, true
}

func (f *Facilitator) serveSupported(w http.ResponseWriter, _ *http.Request) {
	type kind struct {
		Version int    `json:"x402Version"`
		Scheme  string `json:"scheme"`
		Network string `json:"network"`
	}
	reply.JSON(w, http.StatusOK, map[string]any{
		"kinds":      []kind{{2, "exact", Network(2)}, {1, "exact", Network(1)}},
		"extensions": []string{},
		"signers":    map[string][]common.Address{"eip155:*": {f.Chain.Operator()}},
	})
}
