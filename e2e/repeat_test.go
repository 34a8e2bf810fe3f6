package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/wallet"
)

func TestAResendIsHeldToTheRepeatsTerms(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: 9 * cent, BeforeSettle: seller.Once(seller.Fail(http.StatusServiceUnavailable, "busy"))})
	receipt := w.json("pay", s.URL, "--again").exits(3).says("without --again").get("receipt")
	w.json("pay", s.URL, "--max", "0.01").fails("max_price_exceeded", 1).has("receipt", receipt)
	w.json("pay", s.URL, "--expected-pay-to", "0x"+strings.Repeat("1", 40)).fails("unsupported_challenge", 1)
	w.vapi("accounts", "caps", "main", "--per-day", "0").ok()
	w.json("pay", s.URL).fails("per_call_cap_exceeded", 1).says("may still take the money")
	equal(t, "payments sent", len(s.Payments()), 1)

	w.vapi("accounts", "caps", "main", "--per-call", "0.10", "--per-day", "1").ok()
	w.json("pay", s.URL).ok()
	w.paidOnce(s)
}

func TestASignalEndsAStuckWrite(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, Upfront: true, Handler: seller.Lines(4 << 20), ServeResend: true})
	c := w.command("pay", s.URL)
	stdout, err := c.StdoutPipe()
	must(t, errors.Join(err, c.Start()))
	_, err = bufio.NewReader(stdout).ReadString('\n') // and no more
	must(t, errors.Join(err, c.Process.Signal(syscall.SIGTERM)))
	if c.Wait() == nil {
		t.Error("it claimed success")
	}
	equal(t, "bytes on the repeat", len(w.vapi("pay", s.URL).ok().stdout), 4<<20)
	w.paidOnce(s)
}

func TestWhereASellerPointsIsKept(t *testing.T) {
	w := newWorld(t)
	pointing := func(status int, location string) string {
		return w.Sell(&seller.Seller{Price: cent, Handler: func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Location", location)
			out.WriteHeader(status)
		}}).URL
	}
	job := pointing(http.StatusAccepted, "/jobs/7")
	w.json("pay", job).ok().has("location", w.MarketURL+"/jobs/7")
	w.vapi("pay", job).ok().says("Location: " + w.MarketURL + "/jobs/7")

	link := w.MarketURL + "/file?token=" + strings.Repeat("a", 500)
	download := pointing(http.StatusSeeOther, link)
	w.vapi("pay", download).exits(1).says(link)
	w.json("pay", download).fails("paid_not_delivered", 1).has("location", link)
}

func TestARepeatSignsInForWhatItBought(t *testing.T) {
	w := newWorld(t)
	s := &seller.Seller{Price: cent, AfterSettle: seller.Drop}
	s.SignIn = s.HasPaid
	w.Sell(s)
	receipt := w.json("pay", s.URL).exits(3).get("receipt")
	w.json("pay", s.URL).ok().has("outcome", "signed_in").has("receipt", receipt)
	w.json("receipts").has("receipts.0.delivered", "true")
	w.paidOnce(s)
}

func TestARepeatOfAFallbackNeedsNoProbe(t *testing.T) {
	w := newWorld(t)
	s := w.flaky()
	var gets atomic.Int64
	url, err := w.Listen(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			s.ServeHTTP(out, r)
		case gets.Add(1) == 1:
			out.WriteHeader(http.StatusMethodNotAllowed)
		default:
			out.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	must(t, err)
	w.json("pay", url).exits(3)
	w.json("pay", url).ok().has("body.method", "POST")
	w.paidOnce(s)
}

func TestWhatExpiredIsNeverCalledPaid(t *testing.T) {
	w := newWorld(t)
	liar, hoarder := w.Sell(&seller.Seller{Price: cent, Settle: seller.ClaimSuccess}), w.hoarder()
	w.json("pay", liar.URL, "--request-id", "r").ok()
	w.json("pay", hoarder.URL).exits(3)
	must(t, w.Chain.AdvanceTime(3*time.Minute))
	w.json("pay", hoarder.URL, "--dry-run").ok().has("dryRun.repeats", "").has("dryRun.quote.amountUsd", "0.1")
	w.json("pay", "--resume", "r").has("state", "expired")
	w.json("pay", liar.URL, "--request-id", "r").ok().has("payment.state", "expired").has("payment.confirmed", "false")
	w.vapi("pay", liar.URL, "--request-id", "r", "-H", "Cookie: another").exits(1).says("never took")
}

func TestAnUpgradeIsNoAnswer(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, AfterSettle: func(sale *seller.Sale) bool {
		conn, _, _ := http.NewResponseController(sale.W).Hijack()
		t.Cleanup(func() { conn.Close() })
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: silence\r\n\r\n")
		return true
	}})
	w.json("pay", s.URL).fails("settlement_unknown", 3).has("status", "101")
}

func TestPartOfAPaymentHeaderIsRedactedToo(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, Handler: func(out http.ResponseWriter, r *http.Request) {
		header := r.Header.Get("Payment-Signature")
		fmt.Fprint(out, header[:len(header)-4])
	}})
	w.vapi("pay", s.URL).ok().says("[redacted]")
}

func TestBodiesThatAreNotUTF8StayApart(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent})
	w.feeding("\"caf\xe9\"").json("pay", s.URL, "-d", "@-", "--request-id", "r").ok()
	w.feeding("\"caf\xe8\"").json("pay", s.URL, "-d", "@-", "--request-id", "r").fails("request_conflict", 1)
	w.json("pay", s.URL, "-d", "@-").fails("invalid_request", 2).says("is empty")
}

func TestARecalledDeliveryIsReplayed(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent})
	resp, err := w.open().Pay(t.Context(), wallet.Request{URL: s.URL, Preview: 1000})
	must(t, err)
	_, err = resp.Collect()
	must(t, errors.Join(err, resp.Delivered(), resp.Recall()))
	w.json("pay", s.URL).ok().has("replayed", "true").has("body.method", "GET")
	w.paidOnce(s)
}
