package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"image"
	"image/png"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/mcp"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

func TestMCPARepeatIsNotANewPurchase(t *testing.T) {
	t.Parallel()
	signal := func(sig os.Signal) func(*mcpSession, context.CancelFunc, *seller.Gate) {
		return func(s *mcpSession, _ context.CancelFunc, _ *seller.Gate) {
			if runtime.GOOS == "windows" && sig != os.Kill {
				s.t.Skip("Windows cannot send this signal")
			}
			must(s.t, s.server.Process.Signal(sig))
			s.end()
		}
	}
	for name, c := range map[string]struct {
		interrupt func(*mcpSession, context.CancelFunc, *seller.Gate)
		// stored is "true" if the first call gets to finish.
		stored string
	}{
		"killed":     {signal(os.Kill), ""},
		"terminated": {signal(syscall.SIGTERM), ""},
		"cancelled": {func(s *mcpSession, cancel context.CancelFunc, gate *seller.Gate) {
			cancel()
			eventually(s.t, "the server has heard", s.abandoned)
			gate.Open()
		}, "true"},
		"the client went away": {func(s *mcpSession, _ context.CancelFunc, gate *seller.Gate) {
			must(s.t, s.output.Close())
			gate.Open()
			s.end().ok()
		}, "true"},
	} {
		t.Run(name, func(t *testing.T) {
			w, gate := newWorld(t), seller.NewGate()
			slow := w.Sell(&seller.Seller{Price: cent, AfterSettle: gate.Hold, ServeResend: true})
			first, in := w.mcp(), arguments{"url": slow.URL}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			defer gate.Open()
			first.begin(ctx, "call.pay", in)
			<-gate.Reached()
			c.interrupt(first, cancel, gate)
			gate.Open()

			s := w.mcp()
			s.call("call.pay", in).ok().has("repeated", "true").has("replayed", c.stored)
			equal(t, "signatures", slow.Signatures(), 1)
			equal(t, "spent", w.spent(), cent)
			s.call("call.pay", in).ok().has("repeated", "")
			equal(t, "spent once it was delivered", w.spent(), 2*cent)
		})
	}
}

func TestMCPFinishesAPaymentAfterItsInputEnds(t *testing.T) {
	w, gate := newWorld(t), seller.NewGate()
	slow := w.Sell(&seller.Seller{Price: cent, AfterSettle: gate.Hold})
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"call.pay","arguments":{"url":"` + slow.URL + `"}}}`
	server := w.feeding(mcpHandshake + call).start("mcp")
	<-gate.Reached()
	gate.Open()
	server.wait().ok().says(`"status":200`)
	w.mcp().call("call.pay", arguments{"url": slow.URL}).ok().has("replayed", "true")
	equal(t, "spent", w.spent(), cent)
}

func TestMCPAKillBeforeTheAnswerIsNoDelivery(t *testing.T) {
	w := newWorld(t)
	sold := w.Sell(&seller.Seller{Price: cent, ServeResend: true})
	doomed, in := w.with("VAPI_CRASH_AT=mcp-before-answer").mcp(), arguments{"url": sold.URL}
	if _, err := doomed.client.CallTool(t.Context(), &sdk.CallToolParams{Name: "call.pay", Arguments: in}); err == nil {
		t.Fatal("the server answered")
	}
	w.mcp().call("call.pay", in).ok().has("repeated", "true")
	equal(t, "spent", w.spent(), cent)
}

func TestMCPCollectsByReceipt(t *testing.T) {
	w, gate := newWorld(t), seller.NewGate()
	slow := w.Sell(&seller.Seller{Price: cent, AfterSettle: gate.Hold})
	s, in := w.mcp(), arguments{"url": slow.URL}
	ctx, cancel := context.WithCancel(t.Context())
	s.begin(ctx, "call.pay", in)
	<-gate.Reached()
	cancel()
	eventually(t, "the server has heard", s.abandoned)
	id := arguments{"id": s.call("receipts.list", nil).get("receipts.0.id")}
	s.call("receipts.get", id).ok().has("state", "settled").has("running", "true").has("body", "")
	gate.Open()

	reader := w.mcp("--read-only")
	eventually(t, "the response is stored", func() bool { return reader.call("receipts.get", id).get("body.method") == "GET" })
	reader.end()
	s.call("receipts.list", nil).has("receipts.0.delivered", "false")
	s.call("receipts.get", id).ok().has("body.method", "GET")
	s.end()
	w.json("receipts").has("receipts.0.delivered", "true")
	equal(t, "spent", w.spent(), cent)

	lost := w.mcp().call("call.pay", arguments{"url": w.Seller("/lost").URL}).fails("settlement_unknown", 3)
	lost.says("receipts.get with id " + lost.get("receipt"))
}

// inProcess opens the world's wallet in the test itself.
func (w *world) inProcess() *wallet.Wallet {
	opened, err := wallet.Open(wallet.Options{Home: w.home.Dir, Account: "main", Prompt: func() (string, error) { return password, nil }})
	must(w.t, err)
	w.t.Cleanup(func() { opened.Close(w.t.Context()) })
	return opened
}

func (w *world) mcpOverHTTP(endpoint string) *mcpSession {
	w.t.Helper()
	client, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(w.t.Context(), &sdk.StreamableClientTransport{Endpoint: endpoint}, nil)
	must(w.t, err)
	w.t.Cleanup(func() { _ = client.Close() })
	return &mcpSession{world: w, client: client, called: map[string]bool{}}
}

func TestMCPASlowPaymentGoesOnAfterTheAnswer(t *testing.T) {
	w, gate := newWorld(t), seller.NewGate()
	slow := w.Sell(&seller.Seller{Price: cent, BeforeSettle: gate.Hold})
	endpoint, err := w.Listen(mcp.New(w.inProcess(), mcp.Options{Patience: time.Second}))
	must(t, err)
	s := w.mcpOverHTTP(endpoint)

	// On a busy machine the time may run out before anything is signed.
	var answer *result
	in := arguments{"url": slow.URL}
	eventually(t, "the payment has left", func() bool { answer = s.call("call.pay", in); return answer.get("receipt") != "" })
	answer.fails("still_running", 3).says("receipts.get with id " + answer.get("receipt"))
	gate.Open()
	eventually(t, "the repeat gets the response", func() bool { return s.call("call.pay", in).get("replayed") == "true" })
	equal(t, "spent", w.spent(), cent)
	s.call("wallet.use", arguments{"name": "main"}).fails("unknown_tool", 2)
}

func serving(contentType string, body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(body)
	}
}

func TestMCPPagesALongBody(t *testing.T) {
	w := newWorld(t)
	s, text := w.mcp(), strings.Repeat("naïve 潮 \"tide\"\n", 3000)
	for _, sold := range []*seller.Seller{{Price: cent}, {}} {
		sold.Handler = serving("text/plain", []byte(text))
		page := s.call("call.pay", arguments{"url": w.Sell(sold).URL}).ok().has("bodyBytes", strconv.Itoa(len(text))).says("receipts.get")
		whole := page.get("body")
		for page.get("truncated") == "true" {
			page = s.call("receipts.get", arguments{"id": page.get("responseId"), "offset": page.get("nextOffset")}).ok()
			whole += page.get("body")
		}
		equal(t, "the pages make the body", whole == text, true)
		equal(t, "spent", w.spent(), cent)
	}

	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	s.call("call.pay", arguments{"url": w.Sell(&seller.Seller{Price: cent, Handler: serving("application/json", []byte(deep))}).URL}).ok().has("body", deep)
}

func TestMCPShowsAnImage(t *testing.T) {
	w := newWorld(t)
	s := w.mcp()
	for side, shown := range map[int]bool{8: true, 400: true, 900: false} {
		noise := image.NewGray(image.Rect(0, 0, side, side))
		_, _ = rand.Read(noise.Pix)
		var file bytes.Buffer
		must(t, png.Encode(&file, noise))
		sold := w.Sell(&seller.Seller{Price: cent, Handler: serving("image/jpeg", file.Bytes())})

		answer := s.callRaw(&sdk.CallToolParams{Name: "call.pay", Arguments: arguments{"url": sold.URL}})
		picture, ok := answer.Content[len(answer.Content)-1].(*sdk.ImageContent)
		if ok != shown || (ok && (picture.MIMEType != "image/png" || !bytes.Equal(picture.Data, file.Bytes()))) {
			t.Errorf("an image of %d bytes: shown is %v, want %v and its true type", file.Len(), ok, shown)
		}
		s.call("receipts.get", arguments{"id": s.read("call.pay", answer).ok().get("responseId"), "offset": 0}).ok().
			has("bodyEncoding", "base64").has("bodyBytes", strconv.Itoa(file.Len()))
	}
}

// abandoned reports whether the ledger knows that the only payment's caller has gone.
func (s *mcpSession) abandoned() bool {
	for e, err := range receipts.NewLedger(s.home.Dir, store.Open(s.home.Dir)).Entries(receipts.Query{}) {
		must(s.t, err)
		return e.Abandoned
	}
	return false
}
