package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/vapi/vapi/internal/sandbox/seller"
)

// A gateway that recorded a delivery before ending its response could be killed
// between the two. The client would see a broken response, and its retry would pay again.
func TestAResponseIsWholeBeforeItsDeliveryIsRecorded(t *testing.T) {
	for name, buy := range map[string]func(holder, string){
		"pay": func(h holder, url string) { h.pay(url).bought() },
		"mcp": func(h holder, url string) {
			h.do(http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"call.pay","arguments":{"url":"`+url+`"}}}`,
				"Content-Type: application/json", "Accept: application/json, text/event-stream").exits(http.StatusOK).says("receipt")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			ledger := flock.New(filepath.Join(w.home.Dir, "state.db.lock"))
			defer ledger.Close()
			s := w.Sell(&seller.Seller{Price: cent, AfterSettle: func(*seller.Sale) bool { return ledger.Lock() != nil }})
			buy(w.serve().token("ci"), s.URL) // while nothing can be recorded
			must(t, ledger.Unlock())
			eventually(t, "the delivery is recorded", func() bool { return w.json("receipts").ok().get("receipts.0.delivered") == "true" })
		})
	}
}
