package e2e

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

// These are the faults that x402 buyers meet in the field.

// paidOnce checks, at the seller and on the chain, that one signature moved its price.
func (w *world) paidOnce(s *seller.Seller) {
	w.t.Helper()
	equal(w.t, "signatures", s.Signatures(), 1)
	equal(w.t, "spent", w.spent(), s.Price)
}

// refusedUnsigned checks that the seller got no signature and the ledger no entry.
func (w *world) refusedUnsigned(s *seller.Seller) {
	w.t.Helper()
	equal(w.t, "signatures", s.Signatures(), 0)
	w.json("receipts").ok().has("receipts.length", "0")
}

func solanaOffer() seller.Object {
	return seller.Object{"scheme": "exact", "network": "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp", "amount": "2500", "maxTimeoutSeconds": 60,
		"asset": "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v", "payTo": "11111111111111111111111111111111"}
}

// variant returns a copy of an offer with some fields replaced.
func variant(offer, changes seller.Object) seller.Object {
	changed := maps.Clone(offer)
	maps.Copy(changed, changes)
	return changed
}

func TestF01LostResponseIsResentNotRepaid(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: 2500, AfterSettle: seller.Once(seller.Drop), ServeResend: true})
	lost := w.json("pay", s.URL).fails("settlement_unknown", 3)
	equal(t, "payments sent", len(s.Payments()), 1)
	w.json("pay", s.URL).ok().has("receipt", lost.get("receipt")).has("body.method", "GET")
	equal(t, "the header sent again", s.Payments()[1].Header, s.Payments()[0].Header)
	w.paidOnce(s)
}

func TestF01PaidAndNotServedSaysSo(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: 2500, AfterSettle: seller.Drop})
	w.json("pay", s.URL).fails("settlement_unknown", 3)
	w.json("pay", s.URL).fails("paid_not_delivered", 1).
		has("transaction", w.Chain.Transfers()[0].Tx.Hex()).has("status", "402").says("nonce_already_used")
	w.paidOnce(s)
}

func TestF02A402AfterPaymentIsNoNewBill(t *testing.T) {
	for _, v1 := range []bool{false, true} {
		t.Run(fmt.Sprint("v1=", v1), func(t *testing.T) {
			w := newWorld(t)
			gate := seller.NewGate()
			s := w.Sell(&seller.Seller{Price: cent, V1: v1, Settle: gate.Pending})
			first := w.json("pay", s.URL).fails("settlement_unknown", 3).says("may have moved")
			w.json("pay", "--resume", first.get("receipt")).ok().has("state", "pending")
			gate.Open()
			eventually(t, "the transfer lands", func() bool { return w.spent() == cent })
			w.json("pay", "--resume", first.get("receipt")).ok().has("state", "settled").has("transaction", w.Chain.Transfers()[0].Tx.Hex())
			w.paidOnce(s)
		})
	}
}

func TestF02AFailureInFreeTextIsUnknown(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, AfterSettle: seller.Fail(http.StatusPaymentRequired, "Settlement failed")})
	w.json("pay", s.URL).fails("settlement_unknown", 3).says("Settlement failed")
	w.paidOnce(s)
}

func TestF03NoSecondOfferWhileTheFirstIsOpen(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, BeforeSettle: seller.Fail(http.StatusBadGateway, "upstream"), Challenge: func(c *seller.Challenge) {
		c.Accepts = append(c.Accepts, solanaOffer(), variant(c.Accepts[0], seller.Object{"amount": "20000"}))
	}})
	for range 2 {
		w.json("pay", s.URL).fails("settlement_unknown", 3)
	}
	equal(t, "signatures", s.Signatures(), 1)
}

func TestF04TheRequestIsRepeatedExactly(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, Handler: func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(out, "%s|%s|%s|%s", r.Method, r.Header.Get("X-Trace"), r.Header.Get("Content-Type"), body)
	}})
	got := w.feeding("{ \"t\":  \"hi\" }\n").vapi("pay", s.URL, "-X", "put", "-H", "X-Trace: 7", "-d", "@-").ok()
	equal(t, "stdout", got.stdout, "PUT|7|application/json|{ \"t\":  \"hi\" }\n")
	w.paidOnce(s)
}

func TestF05APaymentFollowsNoRedirect(t *testing.T) {
	w := newWorld(t)
	var reached atomic.Int64
	elsewhere, err := w.Listen(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	must(t, err)
	s := w.Sell(&seller.Seller{Price: cent, AfterSettle: seller.Redirect(elsewhere + "/x")})
	w.json("pay", s.URL).fails("settlement_unknown", 3).has("location", elsewhere+"/x")
	equal(t, "requests to the other origin", reached.Load(), 0)
}

func TestF05APaymentGoesStraightToTheFinalURL(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, AfterSettle: seller.Once(seller.Drop), ServeResend: true,
		Handler: func(out http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(out, "%s[%s]", r.Method, r.Header.Get("Authorization"))
		}})
	var reached atomic.Int64
	front, err := w.Listen(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		reached.Add(1)
		http.Redirect(out, r, s.URL, http.StatusSeeOther)
	}))
	must(t, err)
	args := []string{"pay", front, "-d", "{}", "-H", "Authorization: Bearer for-the-front-only"}

	w.vapi("config", "set", "allowPrivateNetwork", "false").ok()
	w.json(args...).fails("private_address", 1)
	w.vapi("config", "set", "allowPrivateNetwork", "true").ok()
	w.json(args...).fails("settlement_unknown", 3)
	w.json(args...).ok().has("body", "GET[]").has("resourceUrl", s.URL)
	equal(t, "requests to the front", reached.Load(), 2)
	w.paidOnce(s)
}

func TestF06EveryHeaderEncodingIsRead(t *testing.T) {
	for name, encode := range map[string]func([]byte) string{
		"url-safe": base64.URLEncoding.EncodeToString,
		"unpadded": base64.RawStdEncoding.EncodeToString,
		"both":     base64.RawURLEncoding.EncodeToString,
		"bare":     func(b []byte) string { return string(b) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			s := w.Sell(&seller.Seller{Price: cent, Description: "???>>>~~~?", WriteChallenge: seller.InHeader(encode),
				WriteResult: func(h http.Header, result []byte) { h.Set("Payment-Response", encode(result)) }})
			w.json("pay", s.URL).ok().has("payment.settlement.success", "true")
			_, err := base64.StdEncoding.Strict().DecodeString(s.Payments()[0].Header)
			must(t, err)
			w.paidOnce(s)
		})
	}
}

func TestF07AChallengeInHeaderOrBodyIsPaidAlike(t *testing.T) {
	w := newWorld(t)
	for _, s := range []*seller.Seller{w.Sell(&seller.Seller{Price: 2500}), w.Sell(&seller.Seller{Price: 2500, WriteChallenge: seller.InBody})} {
		w.json("pay", s.URL, "--dry-run").ok().has("dryRun.quote.amountUsd", "0.0025")
		equal(t, "signatures after a dry run", s.Signatures(), 0)
		w.json("pay", s.URL).ok().has("payment.amountAtomic", "2500")
		equal(t, "header", strings.ToUpper(s.Payments()[0].Name), "PAYMENT-SIGNATURE")
	}
	equal(t, "spent", w.spent(), 5000)
}

func TestF08EachOfferIsJudgedAlone(t *testing.T) {
	w := newWorld(t)
	voucher := seller.Object{"scheme": "voucher", "network": "acme:1"}
	none := w.Sell(&seller.Seller{Price: cent, Challenge: func(c *seller.Challenge) { c.Accepts = []seller.Object{voucher, solanaOffer()} }})
	w.json("pay", none.URL).fails("unsupported_challenge", 1).
		has("skipped.0.reason", "unsupported_scheme").has("skipped.1.reason", "solana_unsupported")
	w.refusedUnsigned(none)

	one := w.Sell(&seller.Seller{Price: cent, Challenge: func(c *seller.Challenge) {
		c.Accepts = []seller.Object{voucher, variant(c.Accepts[0], seller.Object{"amount": "20000"}), c.Accepts[0]}
	}})
	w.json("pay", one.URL).ok()
	w.paidOnce(one)
}

func TestF09F10TheChallengeIsEchoedAsItCame(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, Description: "Marée 潮 ₮", Challenge: func(c *seller.Challenge) {
		c.Resource["serviceName"] = "Tides"
		c.Extensions = seller.Object{"bazaar": seller.Object{"info": seller.Object{"input": nil, "n": json.Number("12345678901234567890")}}}
		c.Accepts[0]["extra"].(seller.Object)["tier"] = 7
		c.Accepts[0]["payTo"] = strings.ToLower(fmt.Sprint(c.Accepts[0]["payTo"]))
	}})
	w.json("pay", s.URL).ok()
	sent, err := base64.StdEncoding.DecodeString(s.Payments()[0].Header)
	must(t, err)
	for path, want := range map[string]string{
		"resource.serviceName": "Tides", "resource.description": "Marée 潮 ₮", "accepted.extra.tier": "7",
		"accepted.payTo": strings.ToLower(s.PayTo.Hex()), "extensions.bazaar.info.input": "null",
		"extensions.bazaar.info.n": "12345678901234567890", "extensions.builder-code.info.s.0": "vapi",
	} {
		got, err := field(string(sent), path)
		must(t, err)
		equal(t, path, got, want)
	}
	w.paidOnce(s)
}

func TestF11AWrongDomainIsSkippedWithBothNames(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, Challenge: seller.Set("extra", seller.Object{"name": "USDC", "version": "2"})})
	w.json("pay", s.URL).fails("unsupported_challenge", 1).has("skipped.0.reason", "wrong_domain").says(`\"USDC\"`, `\"USD Coin\"`)
	w.refusedUnsigned(s)
}

func TestF12ClockSkew(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent})
	w.with("VAPI_CLOCK_OFFSET=90s").json("pay", s.URL).ok()
	w.with("VAPI_CLOCK_OFFSET=-10m").json("pay", s.URL+"?late").has("cause", "clock_skew").says("s behind the seller's")

	must(t, w.Chain.AdvanceTime(10*time.Minute))
	w.json("pay", s.URL+"?later").fails("payment_rejected", 1).has("cause", "clock_skew").says("s behind the chain's")
	equal(t, "spent", w.spent(), cent)
}

func TestF13OnlyKnownTokensArePaid(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, Challenge: seller.Set("asset", "0x"+strings.Repeat("12", 20))})
	w.json("pay", s.URL).fails("unsupported_challenge", 1).has("skipped.0.reason", "unknown_token")
	w.refusedUnsigned(s)
}

// race starts the same command n times at once, and counts how each ended.
func (w *world) race(n int, args func(i int) []string) map[string]int {
	var running []*process
	for i := range n {
		running = append(running, w.start(append(args(i), "--json")...))
	}
	codes := map[string]int{}
	for _, p := range running {
		codes[p.wait().get("code")]++
	}
	return codes
}

func TestF14ParallelCallsShareOneBudget(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: 2 * cent})
	w.vapi("accounts", "caps", "main", "--per-day", "0.05").ok()
	codes := w.race(4, func(int) []string { return []string{"pay", s.URL} })
	equal(t, "outcomes", fmt.Sprint(codes), "map[:2 per_day_cap_exceeded:2]")
	equal(t, "signatures", s.Signatures(), 2)
	equal(t, "spent", w.spent(), 4*cent)
}

func TestF15ALongTimeoutIsSignedShort(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, MaxTimeoutSeconds: 365 * 86400})
	w.json("pay", s.URL).ok()
	latest := time.Now().Unix() + 600
	payment := s.Payments()[0].JSON
	var validBefore int64
	_, err := fmt.Sscan(payment["payload"].(seller.Object)["authorization"].(seller.Object)["validBefore"].(string), &validBefore)
	if must(t, err); validBefore > latest {
		t.Errorf("signed until %d, past %d", validBefore, latest)
	}
	w.paidOnce(s) // the seller has checked that the offer came back unchanged
}

func TestF16Permit2IsSkipped(t *testing.T) {
	w := newWorld(t)
	permit2 := seller.Object{"amount": "1", "extra": seller.Object{"name": "USD Coin", "version": "2", "assetTransferMethod": "permit2"}}
	only := w.Sell(&seller.Seller{Price: cent, Challenge: func(c *seller.Challenge) { c.Accepts[0] = variant(c.Accepts[0], permit2) }})
	w.json("pay", only.URL).fails("unsupported_challenge", 1).has("skipped.0.reason", "permit2_unsupported")
	w.refusedUnsigned(only)

	both := w.Sell(&seller.Seller{Price: cent, Challenge: func(c *seller.Challenge) {
		c.Accepts = []seller.Object{variant(c.Accepts[0], permit2), c.Accepts[0]}
	}})
	w.json("pay", both.URL).ok()
	w.paidOnce(both)
}

func TestF17SolanaIsSkipped(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, Challenge: func(c *seller.Challenge) { c.Accepts[0] = solanaOffer() }})
	w.json("pay", s.URL).fails("unsupported_challenge", 1).has("skipped.0.reason", "solana_unsupported").says("Solana")
	w.refusedUnsigned(s)
}

func TestF18AStreamIsRecordedAtItsHeadersAndPassedOn(t *testing.T) {
	w := newWorld(t)
	rest := make(chan struct{})
	s := w.Sell(&seller.Seller{Price: cent, Upfront: true, MaxTimeoutSeconds: 300, Handler: func(out http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(out, "first")
		_ = http.NewResponseController(out).Flush()
		select {
		case <-rest:
			fmt.Fprintln(out, "second")
		case <-r.Context().Done():
		}
	}})
	c := w.command("pay", s.URL)
	stdout, err := c.StdoutPipe()
	must(t, errors.Join(err, c.Start()))
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	equal(t, "first line", lines.Text(), "first")
	eventually(t, "the receipt says paid", func() bool { return w.json("receipts").get("receipts.0.state") == "paid" })
	close(rest)
	lines.Scan()
	equal(t, "second line", lines.Text(), "second")
	must(t, c.Wait())
	w.json("receipts").has("receipts.0.delivered", "true")
}

func TestF18ATimeoutLeavesThePaymentOpen(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: cent, BeforeSettle: seller.NewGate().Hold})
	w.json("pay", s.URL, "--timeout", "2").fails("settlement_unknown", 3).says("no answer came within 2s")
	w.json("receipts").has("receipts.0.state", "open")
	w.json("accounts").has("0.spentTodayUsd", "0.01")
}

func TestF19TheContentIsHandedOverWhateverTheResult(t *testing.T) {
	encode := base64.StdEncoding.EncodeToString
	for name, tt := range map[string]struct {
		write       func(http.Header, []byte)
		transaction bool
	}{
		"lower case": {func(h http.Header, r []byte) { h["payment-response"] = []string{encode(r)} }, true},
		"v1 name":    {func(h http.Header, r []byte) { h.Set("X-PAYMENT-RESPONSE", encode(r)) }, true},
		"missing":    {func(http.Header, []byte) {}, false},
		"malformed":  {func(h http.Header, _ []byte) { h.Set("Payment-Response", "%%%") }, false},
		"lying":      {func(h http.Header, _ []byte) { h.Set("Payment-Response", `{"success":false,"amount":"1"}`) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			s := w.Sell(&seller.Seller{Price: cent, WriteResult: tt.write})
			paid := w.json("pay", s.URL).ok().has("body.method", "GET").has("payment.amountAtomic", "10000").has("payment.confirmed", "false")
			transaction := w.Chain.Transfers()[0].Tx.Hex()
			equal(t, "shows the transaction", paid.get("payment.transaction") == transaction, tt.transaction)
			w.json("pay", "--resume", paid.get("receipt")).ok().has("state", "settled").has("transaction", transaction)
		})
	}
}

func TestF20AJobIsCollectedBySigningIn(t *testing.T) {
	w := newWorld(t)
	jobs := w.Seller("/jobs")
	result := w.json("pay", jobs.URL, "-d", "{}").ok().has("status", "202").get("body.url")
	w.json("pay", result).ok().has("outcome", "signed_in").has("payment", "null").has("body.status", "done")
	w.newWallet(chain.Dollar).json("pay", result).exits(1)
	w.paidOnce(jobs)
}

func TestF20ASignInForAnotherOriginIsRefused(t *testing.T) {
	w := newWorld(t)
	var proofs atomic.Int64
	s := w.Sell(&seller.Seller{SignIn: func(common.Address) bool { proofs.Add(1); return true }, Challenge: func(c *seller.Challenge) {
		c.Extensions["sign-in-with-x"].(seller.Object)["info"].(seller.Object)["domain"] = "bank.example"
	}})
	w.json("pay", s.URL).fails("origin_mismatch", 1)
	equal(t, "proofs sent", proofs.Load(), 0)
}

func TestARefusalOfTheSignatureNamesTheDomain(t *testing.T) {
	w := newWorld(t)
	w.vapi("config", "set", "networks."+evm.Name+".eip712Name", "USDC").ok()
	s := w.Sell(&seller.Seller{Price: cent, Challenge: seller.Set("extra", seller.Object{"name": "USDC", "version": "2"})})
	w.json("pay", s.URL).fails("payment_rejected", 1).has("cause", "wrong_domain")
	equal(t, "spent", w.spent(), 0)
}

func TestTheFundedNetworkIsChosen(t *testing.T) {
	w := newWorld(t)
	empty, err := w.Listen(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var calls []seller.Object
		_ = json.NewDecoder(r.Body).Decode(&calls)
		for _, call := range calls {
			call["result"] = map[any]string{"eth_chainId": "0x2105", "eth_call": "0x" + strings.Repeat("0", 64)}[call["method"]]
		}
		_ = json.NewEncoder(out).Encode(calls)
	}))
	must(t, err)
	w.vapi("config", "set", "networks.base.rpcUrl", empty).ok()
	w.vapi("config", "set", "networks.base.enabled", "true").ok()
	s := w.Sell(&seller.Seller{Price: cent, Challenge: func(c *seller.Challenge) {
		c.Accepts = append(c.Accepts, variant(c.Accepts[0], seller.Object{"network": "eip155:8453", "amount": "1", "asset": chain.Known()[0].USDC.String()}))
	}})
	w.json("pay", s.URL, "--dry-run", "--network", "base").ok().has("dryRun.quote.network", "eip155:8453")
	w.json("pay", s.URL).ok().has("payment.network", evm.CAIP2)
	w.paidOnce(s)
}
