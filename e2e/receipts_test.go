package e2e

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/rpc"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/internal/store"
)

// exported returns the rows of a CSV export by column name.
func (w *world) exported(args ...string) (rows []map[string]string) {
	w.t.Helper()
	lines, err := csv.NewReader(strings.NewReader(w.vapi(append([]string{"receipts", "export", "--format", "csv"}, args...)...).ok().stdout)).ReadAll()
	must(w.t, err)
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, column := range lines[0] {
			row[column] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// behindRPC puts an endpoint that refuses some requests in front of the chain.
func (w *world) behindRPC(refuses func(request []byte) bool) {
	w.t.Helper()
	url, err := w.Listen(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if refuses(body) {
			fmt.Fprint(out, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"history is pruned"}}`)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		w.Chain.ServeHTTP(out, r)
	}))
	must(w.t, err)
	w.vapi("config", "set", "networks."+evm.Name+".rpcUrl", url).ok()
}

func TestAnExportAddsUpToWhatTheChainShowsAndRunsNoFormula(t *testing.T) {
	w := newWorld(t)
	w.vapi("pay", w.Sell(&seller.Seller{Price: 1}).URL, "--request-id", `=SUM(A1,"x")`).ok()
	w.vapi("pay", w.Sell(&seller.Seller{Price: 12_345}).URL).ok()
	w.vapi("pay", w.Sell(&seller.Seller{Price: cent, BeforeSettle: seller.Drop}).URL).exits(3)

	rows := w.exported()
	var spent chain.Amount
	for _, row := range rows {
		amount, err := chain.ParseUSD(row["spendUsd"])
		must(t, err)
		spent += amount
	}
	equal(t, "spent", spent, w.spent())
	equal(t, "the least amount", rows[0]["amountUsd"], "0.000001")
	equal(t, "a formula", rows[0]["requestId"], `'=SUM(A1,"x")`)
	equal(t, "the open entry", rows[2]["state"]+" "+rows[2]["openUsd"], "open 0.01")
	w.json("stats").ok().has("totals.spendUsd", spent.USD()).has("totals.openUsd", "0.01")

	must(t, w.Chain.AdvanceTime(10*time.Minute))
	w.json("receipts", "verify").ok().has("resolved.0.id", rows[2]["id"]).has("resolved.0.state", "expired").has("neverSettled.length", "0")
	w.json("stats").ok().has("totals.spendUsd", spent.USD()).has("totals.openUsd", "0")
}

func TestVerifyFindsWhatACopyOfTheKeySpent(t *testing.T) {
	w := newWorld(t)
	twin, home := *w, *w.home
	twin.home, home.Dir = &home, t.TempDir()
	must(t, os.CopyFS(home.Dir, os.DirFS(w.home.Dir)))

	shop := w.Sell(&seller.Seller{Price: cent})
	w.vapi("pay", shop.URL).ok()
	twin.vapi("pay", shop.URL).ok()
	theirs := twin.json("receipts").get("receipts.0.settlement.transaction")

	// A seller who names that transaction as its own does not explain it away.
	w.vapi("pay", w.Sell(&seller.Seller{Price: cent, PayTo: shop.PayTo, Settle: func(sale *seller.Sale) facilitator.Settlement {
		return sale.Request.Outcome(theirs, "")
	}}).URL).ok()

	equal(t, "spent", w.spent(), 2*cent)
	w.json("receipts", "verify").exits(1).has("transfers", "2").has("pending.length", "1").has("unexplained.length", "1").
		has("unexplained.0.transaction", theirs).has("unexplained.0.amountUsd", "0.01").has("unexplained.0.to", shop.PayTo.Hex())
	w.vapi("receipts", "verify").exits(1).says("with no receipt", theirs)
}

func TestVerifyFindsAPlainTransferOutOfARemovedAccount(t *testing.T) {
	w := newWorld(t)
	operator := w.Chain.Operator()
	must(t, store.Open(w.home.Dir).Update(func(tx *store.Tx) error {
		return accounts.Add(tx, accounts.Account{Name: "old", Address: chain.Address(operator), Imported: true, RemovedAt: time.Now()})
	}))
	must(t, w.Chain.Fund(t.Context(), operator, chain.Dollar))
	for _, amount := range []int64{0, 250_000} {
		_, err := w.Chain.Transact(t.Context(), slices.Concat(common.FromHex("0xa9059cbb"),
			common.LeftPadBytes([]byte{0xbe, 0xef}, 32), common.BigToHash(big.NewInt(amount)).Bytes()))
		must(t, err)
	}
	w.json("receipts", "verify").exits(1).has("unexplained.length", "1").has("unexplained.0.wallet", "old").has("unexplained.0.amountUsd", "0.25")
	w.json("receipts", "verify", "--account", "main").ok()
}

func TestAPaymentSignedBeforeThePeriodExplainsItsTransferInIt(t *testing.T) {
	w := newWorld(t)
	gate := seller.NewGate()
	paying := w.start("pay", w.Sell(&seller.Seller{Price: cent, MaxTimeoutSeconds: 300, BeforeSettle: gate.Hold}).URL)
	<-gate.Reached()
	since := time.Now().Add(time.Second).UTC().Format(time.RFC3339)
	must(t, w.Chain.AdvanceTime(30*time.Second))
	gate.Open()
	paying.wait().ok()
	w.json("receipts", "verify", "--since", since).ok().has("receipts", "0").has("transfers", "1")
}

func TestVerifyNamesTheBlocksThatItCouldNotRead(t *testing.T) {
	w := newWorld(t)
	w.vapi("pay", w.MarketURL+"/echo").ok()
	w.behindRPC(func(request []byte) bool { return bytes.Contains(request, []byte("eth_getLogs")) })
	w.json("receipts", "verify").exits(3).has("verdict", "incomplete").has("confirmed", "1").
		has("unchecked.length", "1").has("unchecked.0.blocks.length", "2").says("history is pruned")
}

// prunedNode has 10,001 blocks of two seconds, and no logs before block 5,500.
type prunedNode struct {
	head  time.Time
	pages atomic.Int64 // those served
}

func (*prunedNode) ChainId() hexutil.Uint64 { return evm.ChainID }

func (n *prunedNode) GetBlockByNumber(number rpc.BlockNumber, _ bool) map[string]hexutil.Uint64 {
	if number == rpc.LatestBlockNumber {
		number = 10_000
	}
	return map[string]hexutil.Uint64{"number": hexutil.Uint64(number), "timestamp": hexutil.Uint64(n.head.Unix() - 2*(10_000-number.Int64()))}
}

func (n *prunedNode) GetLogs(filter struct{ FromBlock hexutil.Uint64 }) ([]chain.Log, error) {
	if filter.FromBlock < 5500 {
		return nil, errors.New("history is pruned")
	}
	n.pages.Add(1)
	return []chain.Log{}, nil
}

func TestVerifyReadsAsFarBackAsANodeKeepsLogs(t *testing.T) {
	w := newWorld(t)
	node, server := &prunedNode{head: time.Now()}, rpc.NewServer()
	must(t, server.RegisterName("eth", node))
	url, err := w.Listen(server)
	must(t, err)
	w.vapi("config", "set", "networks."+evm.Name+".rpcUrl", url).ok()

	w.json("receipts", "verify").exits(3).has("unchecked.length", "1").has("unchecked.0.blocks", "[0,6000]")
	equal(t, "pages", node.pages.Load(), 4)
	w.json("receipts", "verify", "--range", "2h").ok()
}

func TestVerifyDoesNotAskAboutEachReceipt(t *testing.T) {
	w := newWorld(t)
	for range 3 {
		w.vapi("pay", w.MarketURL+"/echo").ok()
	}
	w.behindRPC(func(request []byte) bool { return bytes.Contains(request, []byte("eth_call")) })
	w.json("receipts", "verify").ok().has("confirmed", "3")
	for i, row := range w.exported() {
		equal(t, "transaction", row["transaction"], w.Chain.TransfersFrom(w.home.Address)[i].Tx.Hex())
	}
}

func TestAReportLeavesOnlyWhenSent(t *testing.T) {
	w := newWorld(t)
	id := w.json("pay", w.MarketURL+"/echo").ok().get("receipt")
	saved := w.json("report", "It hung.").ok().has("report.receiptIds.0", id).has("report.receiptAddresses", "")
	equal(t, "reports sent", len(w.Support.Reports()), 0)
	file, err := os.ReadFile(saved.get("path"))
	must(t, err)
	equal(t, "the file is JSON with no address", json.Valid(file) && !bytes.Contains(file, []byte("0x")), true)

	sent := w.json("report", "It hung.", "--send", "--include-addresses").ok().has("responseCode", "202")
	payer, err := field(w.Support.Reports()[0], "receiptAddresses.0.payer")
	must(t, err)
	equal(t, "payer", payer, w.home.Address.Hex())
	equal(t, "the public link has an address", strings.Contains(sent.get("issueUrl"), "0x"), false)

	w.with("VAPI_REGISTRY_URL="+w.FacilitatorURL).json("report", "It hung.", "--send").fails("report_not_sent", 1).says("HTTP 404", "saved at")
	w.json("report", strings.Repeat("é", 10_001)).fails("invalid_request", 2)
}

func TestACallThatWaitedForApprovalCountsOnce(t *testing.T) {
	w := newWorld(t)
	s := w.Sell(&seller.Seller{Price: 2 * cent})
	w.json("accounts", "caps", "main", "--approve-above", "0.01").ok()
	w.json("approve", w.json("pay", s.URL).fails("approval_required", 1).get("approval")).ok()
	w.json("pay", s.URL).ok()
	w.json("stats").ok().has("totals.calls", "1").has("totals.policyDeclines", "0")

	w.json("pay", s.URL, "--max", "0.01").fails("max_price_exceeded", 1)
	w.json("stats").ok().has("totals.calls", "2").has("totals.policyDeclines", "1")
}
