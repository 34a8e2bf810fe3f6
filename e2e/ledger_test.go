package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

// flaky settles, drops its first reply to each signature, and serves a resend.
func (w *world) flaky() *seller.Seller {
	return w.Sell(&seller.Seller{Price: cent, AfterSettle: seller.Once(seller.Drop), ServeResend: true})
}

// hoarder takes each signature, fails, and never settles.
func (w *world) hoarder() *seller.Seller {
	return w.Sell(&seller.Seller{Price: 10 * cent, BeforeSettle: seller.Fail(http.StatusInternalServerError, "broken"), MaxTimeoutSeconds: 60})
}

func (w *world) storedResponses() int {
	files, _ := filepath.Glob(filepath.Join(w.home.Dir, "responses", "[0-9a-f]*"))
	return len(files)
}

func TestSixteenProcessesRaceForTenPayments(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: 10 * cent})
	codes := w.race(16, func(int) []string { return []string{"pay", s.URL} })
	equal(t, "outcomes", fmt.Sprint(codes), "map[:10 per_day_cap_exceeded:6]")
	equal(t, "signatures", s.Signatures(), 10)
	equal(t, "spent", w.spent(), 100*cent)
}

func TestAKillInFlightSignsNothingNew(t *testing.T) {
	w := newWorld(t)
	gate := seller.NewGate()
	s := w.Sell(&seller.Seller{Price: cent, AfterSettle: seller.Once(gate.Hold), ServeResend: true})
	p := w.start("pay", s.URL, "-d", `{"a":1,"b":[2.0]}`)
	<-gate.Reached()
	must(t, p.Process.Kill())
	p.wait()
	w.json("pay", s.URL, "-X", "POST", "-d", `{ "b": [2], "a": 1 }`).ok().has("repeated", "true")
	w.paidOnce(s)
}

func TestAKillAtAnyPointPaysOnce(t *testing.T) {
	for _, point := range []string{"pay-after-sign", "store-before-commit:1", "pay-after-reserve", "pay-after-send", "pay-before-receipt", "store-before-commit:2"} {
		t.Run(point, func(t *testing.T) {
			w := newWorld(t)
			s := w.Sell(&seller.Seller{Price: cent, ServeResend: true})
			if killed := w.with("VAPI_CRASH_AT="+point).vapi("pay", s.URL); killed.exit == 0 {
				killed.fatalf("it never reached the crash point")
			}
			w.json("pay", s.URL).ok()
			w.paidOnce(s)
			w.json("accounts").has("0.spentTodayUsd", "0.01")
		})
	}
}

func TestAnInterruptRecordsItsOutcome(t *testing.T) {
	w := newWorld(t)
	gate := seller.NewGate()
	s := w.Sell(&seller.Seller{Price: cent, AfterSettle: seller.Once(gate.Hold), ServeResend: true})
	p := w.start("pay", s.URL, "--json")
	<-gate.Reached()
	must(t, p.Process.Signal(os.Interrupt))
	receipt := p.wait().exits(3).get("receipt")
	w.json("pay", s.URL).ok().has("receipt", receipt)
	w.paidOnce(s)
}

func TestSuccessIsTwoRequestsAndNoRPCCall(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, PaymentID: true})
	for range 2 {
		w.json("pay", s.URL).ok()
	}
	equal(t, "requests", s.Requests(), 4)
	equal(t, "RPC requests", w.Chain.RPCRequests(), 0)
	equal(t, "spent", w.spent(), 2*cent)
	equal(t, "stored responses", w.storedResponses(), 0)

	identifier := w.json("receipts").get("receipts.0.paymentId")
	w.json("pay", "--resume", identifier).ok().has("state", "settled").has("paymentId", identifier)
}

func TestOnlyTheChainGivesMoneyBack(t *testing.T) {
	w := newWorld(t)
	hoarder, honest := w.hoarder(), w.Sell(&seller.Seller{Price: 10 * cent, MaxTimeoutSeconds: 600})
	w.vapi("accounts", "caps", "main", "--per-day", "0.10").ok()
	receipt := w.json("pay", hoarder.URL).fails("settlement_unknown", 3).get("receipt")
	w.json("pay", honest.URL).fails("per_day_cap_exceeded", 1).has("next", "vapi accounts caps main --per-day 0.20")

	// Neither our own clock nor a chain just past the deadline releases it.
	w.with("VAPI_CLOCK_OFFSET=5m").json("pay", "--resume", receipt).ok().has("state", "pending")
	must(t, w.Chain.AdvanceTime(61*time.Second))
	w.json("pay", "--resume", receipt).ok().has("state", "pending")

	must(t, w.Chain.AdvanceTime(30*time.Second))
	w.Chain.SetRPCMode(evm.RPCFailing)
	w.json("pay", "--resume", receipt).exits(3).has("receipt", receipt)
	w.json("pay", "--resume").exits(3).has("receipts.0.state", "pending")
	w.json("pay", honest.URL).fails("per_day_cap_exceeded", 1)

	w.Chain.SetRPCMode(evm.RPCUp)
	w.json("pay", honest.URL).ok()
	w.json("receipts").has("receipts.0.state", "expired")
	w.json("pay", "--resume").ok().has("receipts.length", "0")
}

func TestTheChainCorrectsASellersWord(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, Settle: seller.ClaimSuccess})
	receipt := w.json("pay", s.URL).ok().get("receipt")
	must(t, w.Chain.AdvanceTime(3*time.Minute))
	w.json("pay", "--resume", receipt).ok().has("state", "expired").has("transaction", "")
	w.json("accounts").has("0.spentTodayUsd", "0.00")
}

func TestAChargeAndItsReleaseBelongToOneDay(t *testing.T) {
	w := newWorld(t)
	midnight := time.Now().UTC().Truncate(24 * time.Hour).Add(24 * time.Hour)
	at := func(d time.Duration) *world {
		return w.with("VAPI_CLOCK_OFFSET=" + time.Until(midnight.Add(d)).String())
	}
	honest := w.Sell(&seller.Seller{Price: cent})
	receipt := w.with("VAPI_CLOCK_OFFSET=-24h").json("pay", w.hoarder().URL).get("receipt")
	at(time.Hour).json("pay", honest.URL).ok()
	at(time.Hour).json("pay", "--resume", receipt).ok().has("state", "expired")
	at(time.Hour).json("accounts").has("0.spentTodayUsd", "0.01")
	at(25*time.Hour).json("accounts").has("0.spentTodayUsd", "0.00")
	w.with("VAPI_CLOCK_OFFSET=-24h").json("accounts").has("0.spentTodayUsd", "0.00")
}

func TestTheGuardEnds(t *testing.T) {
	for name, again := range map[string]func(w *world, url string) *result{
		"with --again":  func(w *world, url string) *result { return w.json("pay", url, "--again") },
		"after an hour": func(w *world, url string) *result { return w.with("VAPI_CLOCK_OFFSET=61m").json("pay", url) },
		"on expiry": func(w *world, url string) *result {
			must(w.t, w.Chain.AdvanceTime(3*time.Minute))
			return w.with("VAPI_CLOCK_OFFSET=3m").json("pay", url)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			s := w.Sell(&seller.Seller{Price: cent, BeforeSettle: func(sale *seller.Sale) bool {
				return sale.Header == sale.Seller.Payments()[0].Header && seller.Drop(sale)
			}})
			first := w.json("pay", s.URL).exits(3).get("receipt")
			w.with("VAPI_CLOCK_OFFSET=59m").json("pay", s.URL).exits(3).has("receipt", first)
			w.json("pay", s.URL, "--dry-run").ok().has("dryRun.repeats", first)
			again(w, s.URL).ok().has("previousReceipt", first)
			w.with("VAPI_CLOCK_OFFSET=3m").json("pay", s.URL).ok().has("previousReceipt", "")
			equal(t, "signatures", s.Signatures(), 3)
		})
	}
}

func TestWhatMakesTwoRequestsTheSame(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, AfterSettle: seller.Drop})
	w.json("pay", s.URL+"?a=1&b=2", "-d", `{"n":1}`).exits(3)
	for _, same := range [][]string{
		{s.URL + "?b=2&a=1#top", "-d", `{"n": 1.0}`},
		{s.URL + "?a=1&b=2", "-d", `{"n":1}`, "-H", "X-Retry: 2", "--max", "1", "--request-id", "new"},
	} {
		w.json(append([]string{"pay"}, same...)...).fails("paid_not_delivered", 1)
	}
	for _, other := range [][]string{
		{s.URL + "?a=1&b=3", "-d", `{"n":1}`},
		{s.URL + "?a=1&b=2", "-d", `{"n":"1"}`},
		{s.URL + "?a=1&b=2", "-d", `{"n":1}`, "-X", "PUT"},
	} {
		w.json(append([]string{"pay"}, other...)...).exits(3)
	}
	equal(t, "signatures", s.Signatures(), 4)
}

func TestIdenticalCallsThatAllWaitAreSeparatePurchases(t *testing.T) {
	w := newWorld(t)
	gate := seller.NewGate()
	s := w.Sell(&seller.Seller{Price: cent, BeforeSettle: gate.Hold})
	first := w.start("pay", s.URL)
	<-gate.Reached()
	second := w.start("pay", s.URL)
	eventually(t, "both have signed", func() bool { return s.Signatures() == 2 })
	gate.Open()
	first.wait().ok()
	second.wait().ok()
	equal(t, "spent", w.spent(), 2*cent)
}

func TestAClosedPipeCountsAsDelivery(t *testing.T) {
	w := newWorld(t)
	s := w.Seller("/large")
	c := w.command("pay", s.URL)
	stdout, err := c.StdoutPipe()
	must(t, errors.Join(err, c.Start()))
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, errors.Join(err, stdout.Close(), c.Wait()))
	w.json("receipts").has("receipts.0.delivered", "true")
	equal(t, "stored responses", w.storedResponses(), 0)
}

func TestABodyThatIsCutShortIsNotDelivered(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, AfterSettle: seller.Once(seller.Truncate), ServeResend: true})
	w.json("pay", s.URL).fails("response_unreadable", 1)
	w.json("pay", s.URL).ok().has("body.method", "GET").has("replayed", "")
	w.paidOnce(s)
}

func TestARequestIDPaysOnceForGood(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent})
	args := []string{"pay", s.URL, "--request-id", "order-7", "-H", "X-Api-Key: alpha"}
	codes := w.race(6, func(int) []string { return args[:len(args):len(args)] })
	equal(t, "outcomes", fmt.Sprint(codes), "map[:6]")

	later := w.with("VAPI_CLOCK_OFFSET=9000h")
	later.json(append(args, "--again")...).ok().has("replayed", "true").has("body.method", "GET")
	later.json("pay", s.URL, "--request-id", "order-7", "-H", "X-Api-Key: beta").fails("already_paid", 1)
	later.json("pay", s.URL+"?other", "--request-id", "order-7").fails("request_conflict", 1)
	later.json("pay", "--resume", "order-7").ok().has("state", "settled").has("body.method", "GET")
	must(t, os.RemoveAll(filepath.Join(w.home.Dir, "responses")))
	later.json(args...).fails("already_paid", 1)
	w.paidOnce(s)
}

func TestARequestIDSignsAgainOnlyOnceExpired(t *testing.T) {
	w := newWorld(t)
	s := w.hoarder()
	w.json("pay", s.URL, "--request-id", "r", "--max", "0.01").fails("max_price_exceeded", 1) // binds nothing
	w.json("pay", s.URL+"?x", "--request-id", "r").exits(3)
	w.with("VAPI_CLOCK_OFFSET=2h").json("pay", s.URL+"?x", "--request-id", "r", "--again").exits(3)
	equal(t, "signatures while open", s.Signatures(), 1)
	must(t, w.Chain.AdvanceTime(2*time.Minute))
	w.with("VAPI_CLOCK_OFFSET=2m").json("pay", s.URL+"?x", "--request-id", "r").exits(3)
	equal(t, "signatures once expired", s.Signatures(), 2)
}

func TestABareURLFallsBackToPOST(t *testing.T) {
	w := newWorld(t)
	s := w.flaky()
	url, err := w.Listen(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			out.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		s.ServeHTTP(out, r)
	}))
	must(t, err)
	w.json("pay", url, "-X", "GET").exits(1).has("status", "405").has("payment", "null")
	w.json("pay", url, "--request-id", "r").exits(3)
	w.json("pay", url, "-X", "POST").ok().has("body.method", "POST")
	w.json("pay", url, "--request-id", "r").ok().has("replayed", "true")
	w.paidOnce(s)
}

func TestNothingThatIsShownOrStoredHoldsASecret(t *testing.T) {
	w := newWorld(t)
	const key, body = "sk-live-0123456789", "a private question"
	var shown strings.Builder
	var signatures []string
	for _, s := range []*seller.Seller{
		w.Sell(&seller.Seller{Price: cent, Handler: seller.Reflect}),
		w.Sell(&seller.Seller{Price: cent, BeforeSettle: func(sale *seller.Sale) bool {
			return seller.Fail(http.StatusBadRequest, fmt.Sprint(sale.R.Header.Get("Authorization"), " ", sale.Signature))(sale)
		}}),
	} {
		shown.WriteString(w.json("pay", s.URL, "-H", "Authorization: Bearer "+key, "-d", body).says("[redacted]").stdout)
		payment := s.Payments()[0]
		signatures = append(signatures, payment.Header, payment.Signature.String()[2:66])
	}
	shown.WriteString(w.json("receipts").stdout + w.json("pay", "--resume").stdout)
	for _, secret := range append(signatures, key) {
		if strings.Contains(shown.String(), secret) {
			t.Errorf("the output holds %.20s…", secret)
		}
	}
	must(t, filepath.WalkDir(w.home.Dir, func(path string, entry fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), key) || strings.Contains(string(data), body) {
			t.Errorf("%s holds the request", path)
		}
		if info, _ := entry.Info(); path != w.home.Dir && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}
