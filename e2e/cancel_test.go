package e2e

import (
	"context"
	"testing"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/wallet"
)

// open returns the world's wallet as a long-running program holds it.
func (w *world) open() *wallet.Wallet {
	opened, err := wallet.Open(wallet.Options{Home: w.home.Dir, Account: "main", Prompt: func() (string, error) { return password, nil }})
	must(w.t, err)
	w.t.Cleanup(func() { opened.Close(w.t.Context()) })
	return opened
}

// abandon starts a payment, and cancels it once the seller has it.
func abandon(t *testing.T, server *wallet.Wallet, url string, gate *seller.Gate) (receipt string) {
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-gate.Reached(); cancel() }()
	_, err := server.Pay(ctx, wallet.Request{URL: url})
	equal(t, "code", fault.From(err).Code, wallet.CodeStillRunning)
	return fault.From(err).Receipt
}

func TestRepeatsJoinACallThatIsStillRunning(t *testing.T) {
	w := newWorld(t)
	gate := seller.NewGate()
	s := w.Sell(&seller.Seller{Price: cent, AfterSettle: gate.Hold})
	server := w.open()
	receipt := abandon(t, server, s.URL, gate)

	// A repeat that gives up too has still signed and sent nothing.
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := server.Pay(impatient, wallet.Request{URL: s.URL})
	equal(t, "receipt", fault.From(err).Receipt, receipt)

	other := w.start("pay", s.URL, "--json")
	gate.Open()
	other.wait().ok().has("receipt", receipt).has("replayed", "true").has("body.method", "GET")
	equal(t, "payments sent", len(s.Payments()), 1)
	w.paidOnce(s)
}

func TestACancelledCallIsCollectedByItsReceipt(t *testing.T) {
	w := newWorld(t)
	gate := seller.NewGate()
	s := w.Sell(&seller.Seller{Price: cent, AfterSettle: gate.Hold})
	server := w.open()
	receipt := abandon(t, server, s.URL, gate)
	gate.Open()
	server.Close(t.Context())

	w.json("receipts").has("receipts.0.state", "paid").has("receipts.0.delivered", "false")
	w.json("pay", "--resume", receipt).ok().has("state", "settled").has("body.method", "GET")
	w.json("pay", s.URL).ok().has("replayed", "")
	equal(t, "spent", w.spent(), 2*cent)
}
