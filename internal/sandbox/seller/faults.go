package seller

import (
	"net/http"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/crypto"

	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/reply"
)

// Drop is a hook that closes the connection without a reply.
func Drop(*Sale) bool { panic(http.ErrAbortHandler) }

// Truncate is a hook that begins a 200 and closes the connection in mid-body.
func Truncate(sale *Sale) bool {
	sale.W.Header().Set("Content-Length", "1000")
	_, _ = sale.W.Write([]byte(`{"cut":`))
	_ = http.NewResponseController(sale.W).Flush()
	return Drop(sale)
}

// Fail returns a hook that answers with a status and an error message.
func Fail(status int, message string) Hook {
	return func(sale *Sale) bool {
		reply.JSON(sale.W, status, Object{"error": message})
		return true
	}
}

// Redirect returns a hook that answers 307.
func Redirect(location string) Hook {
	return func(sale *Sale) bool {
		http.Redirect(sale.W, sale.R, location, http.StatusTemporaryRedirect)
		return true
	}
}

// Delay returns a hook that holds each sale for d.
func Delay(d time.Duration) Hook {
	return func(sale *Sale) bool {
		select {
		case <-time.After(d):
			return false
		case <-sale.R.Context().Done():
			return true
		}
	}
}

// Once returns a hook that runs h only the first time that each signature is sent.
func Once(h Hook) Hook {
	return func(sale *Sale) bool { return sale.Attempt == 1 && h(sale) }
}

// ClaimSuccess is a Settle hook that settles nothing and reports a made-up transaction.
func ClaimSuccess(sale *Sale) facilitator.Settlement {
	return sale.Request.Outcome(crypto.Keccak256Hash(sale.Signature).Hex(), "")
}

// PendingFor returns a Settle hook that reports settlement_pending and lands after d.
func PendingFor(d time.Duration) func(*Sale) facilitator.Settlement {
	return func(sale *Sale) facilitator.Settlement {
		gate := NewGate()
		time.AfterFunc(d, gate.Open)
		return gate.Pending(sale)
	}
}

// A Gate keeps sales waiting until it is opened, and then stays open.
type Gate struct {
	reached, opened chan struct{}
	reach, open     sync.Once
}

// NewGate returns a closed gate.
func NewGate() *Gate { return &Gate{reached: make(chan struct{}), opened: make(chan struct{})} }

// Open lets every sale through.
func (g *Gate) Open() { g.open.Do(func() { close(g.opened) }) }

// Reached is closed once a sale has come to the gate.
func (g *Gate) Reached() <-chan struct{} { return g.reached }

func (g *Gate) arrive() { g.reach.Do(func() { close(g.reached) }) }

// Hold is a hook that waits for the gate. If the buyer leaves first, the sale ends there.
func (g *Gate) Hold(sale *Sale) bool {
	g.arrive()
	select {
	case <-g.opened:
		return false
	case <-sale.R.Context().Done():
		return true
	}
}

// Pending is a Settle hook that reports settlement_pending, with the hash of a
// transaction that lands soon after the gate opens.
func (g *Gate) Pending(sale *Sale) facilitator.Settlement {
	defer g.arrive()
	return sale.Seller.Facilitator.SettleLater(sale.R.Context(), sale.Request, g.opened)
}
