package e2e

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

func init() {
	// router-models sets $MODELS to a server that needs no link. It adds the model
	// "rude", which writes to the terminal, and takes away the owner's Compute if asked.
	scriptCommands["router-models"] = func(ts *testscript.TestScript, _ bool, args []string) {
		box := sandboxOf(ts)
		ts.Setenv("MODELS", box.ModelURL)
		box.Router.Script("rude", inference.Steps(inference.Say("plain\x1b]0;title\a \u202etext")))
		if len(args) > 0 && args[0] == "no-compute" {
			box.Router.EditOwner(hosted.Owner, func(o *inference.Owner) { o.Compute = 0 })
		}
	}
}

// buyer links main, and lets it spend both of its dollars on balance.
func (w *world) buyer() *world {
	w.link("main")
	w.json("accounts", "caps", "main", "--per-call", "1", "--per-day", "2").ok()
	w.json("config", "set", "routerModel", inference.DefaultModel).ok()
	return w
}

var _ = mcpTour("router", func(s *mcpSession) {
	s.buyer()
	s.call("router.models", nil).ok().has("models.0", inference.DefaultModel)
	s.call("router.chat", arguments{"model": inference.DefaultModel, "max_tokens": 3, "messages": []arguments{{"role": "user", "content": "Hi"}}}).ok().
		has("content", "[A scripted stand-in, ").has("usage.completion_tokens", "3")
	s.call("router.buy", arguments{"usd": 5}).fails("approval_required", 1)
	s.call("router.buy", arguments{"usd": 2}).fails("invalid_request", 2)
	receipt := s.call("router.buy", arguments{"usd": 1, "requestId": "first"}).ok().has("amountUsd", "1").get("receipt")
	s.call("router.buy", arguments{"usd": 1, "requestId": "first"}).ok().has("receipt", receipt).has("replayed", "true")
	s.call("router.usage", nil).ok().has("compute.spentTodayUsd", "0.001").has("stake.computeTodayUsd", "4")
	equal(s.t, "spent", s.spent(), chain.Dollar)
	s.keptItsSecrets(s.Router.Keys(s.home.Address)...)
})

func TestRouterBuyKilledAtAnyPointBuysOnce(t *testing.T) {
	t.Parallel()
	for _, point := range []string{"pay-after-sign", "pay-after-reserve", "pay-after-send", "pay-before-receipt"} {
		t.Run(point, func(t *testing.T) {
			w := newWorld(t).buyer()
			if killed := w.with("VAPI_CRASH_AT="+point).json("router", "buy", "1"); killed.exit == 0 {
				killed.fatalf("it did not crash")
			}
			// The service refuses a signature that it has settled, so only the chain can say.
			if repeat := w.json("router", "buy", "1"); repeat.exit != 0 {
				repeat.fails("paid_not_delivered", 1).has("next", "vapi router usage --account main")
			}
			equal(t, "spent", w.spent(), chain.Dollar)
			w.json("router", "usage").ok().has("balance.purchasedUsd", "1")
		})
	}
}

func TestRouterAutoBuysOnceAcrossProcessesWhileUsageLags(t *testing.T) {
	t.Parallel()
	for name, afterSettle := range map[string]seller.Hook{"answered": nil, "answer lost": seller.Drop} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).buyer()
			w.Router.Tiers["1"].AfterSettle = afterSettle
			w.Router.EditOwner(hosted.Owner, func(o *inference.Owner) { o.Compute, o.Shown = 0, &inference.Owner{} })
			w.json("router", "buy", "--auto", "1").ok()

			var chats []*process
			for _, requestID := range strings.Fields("a b c d e f") {
				chats = append(chats, w.start("router", "chat", "Hi", "--json", "--request-id", requestID))
			}
			unknown := 0
			for _, chat := range chats {
				if r := chat.wait(); r.exit != 0 {
					r.fails("settlement_unknown", 3)
					unknown++
				}
			}
			equal(t, "a chat lost the purchase's answer", unknown == 1, afterSettle != nil)
			equal(t, "signatures", w.Router.Tiers["1"].Signatures(), 1)
			equal(t, "spent", w.spent(), chain.Dollar)
		})
	}
}

func TestRouterAutoKilledAfterPayingDoesNotBuyAgain(t *testing.T) {
	w := newWorld(t).buyer()
	w.Router.EditOwner(hosted.Owner, func(o *inference.Owner) { o.Compute, o.Shown = 0, &inference.Owner{} })
	w.json("router", "buy", "--auto", "1").ok()
	w.with("VAPI_CRASH_AT=pay-after-send").json("router", "chat", "Hi")
	equal(t, "spent", w.spent(), chain.Dollar)
	w.with("VAPI_CLOCK_OFFSET=2h").json("router", "chat", "Hi").ok().has("topUpError.code", "router_top_up_pending")
	equal(t, "signatures", w.Router.Tiers["1"].Signatures(), 1)
}

func TestRouterChatPrintsTextBeforeTheAnswerEnds(t *testing.T) {
	w, seen := newWorld(t), make(chan struct{})
	server, err := w.Listen(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(rw, `data: {"choices":[{"delta":{"content":"first\n"}}]}`+"\n\n")
		_ = http.NewResponseController(rw).Flush()
		select {
		case <-seen:
			_, _ = io.WriteString(rw, `data: {"choices":[{"delta":{"content":"unread"}}]}`+"\n\ndata: [DONE]\n\n")
		case <-r.Context().Done():
		}
	}))
	must(t, err)
	w.json("config", "set", "routerUrl", server).ok()
	chat := w.command("router", "chat", "Hi", "--model", "m")
	out, err := chat.StdoutPipe()
	must(t, err)
	must(t, chat.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	equal(t, "line", line, "first\n")
	must(t, out.Close()) // as head does
	close(seen)
	must(t, chat.Wait())
}

func TestRouterURLThatChargesIsPaidUnderTheCaps(t *testing.T) {
	w := newWorld(t)
	use := func(s *seller.Seller) {
		s.Handler = w.Router.ServeOpen
		w.json("config", "set", "routerUrl", w.Sell(s).URL).ok()
	}
	chat := []string{"router", "chat", "Hi", "--model", inference.DefaultModel}
	use(&seller.Seller{Price: 11 * cent})
	w.json(chat...).fails("per_call_cap_exceeded", 1)

	use(&seller.Seller{Price: cent, Upfront: true})
	w.vapi(chat...).ok().says("You said: Hi", "Paid $0.01 from main")
	w.json(chat...).ok().has("payment.amountUsd", "0.01")
	equal(t, "spent", w.spent(), 2*cent)

	w.Router.Inject(inference.Fault{Status: 200, Body: "<html>"})
	receipt := w.json(chat...).fails("router_error", 1).says("$0.01 was paid").get("receipt")
	w.json(chat...).fails("router_error", 1).has("receipt", receipt)
	equal(t, "spent", w.spent(), 3*cent)

	use(&seller.Seller{Price: cent, AfterSettle: seller.Once(seller.Drop), ServeResend: true})
	w.vapi(chat...).exits(3)
	w.vapi(chat...).ok().says("You said: Hi", "not twice")
	equal(t, "spent", w.spent(), 4*cent)
}

func TestRouterURLsKeyGoesOnlyToItsOrigin(t *testing.T) {
	w := newWorld(t)
	const key = "sk-a-key-of-my-own"
	var heard atomic.Value
	elsewhere, err := w.Listen(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		heard.Store(r.Header.Get("Authorization"))
		w.Router.ServeOpen(rw, r)
	}))
	must(t, err)
	own, err := w.Listen(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch given := r.Header.Get("Authorization"); {
		case given != "Bearer "+key:
			rw.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/moved"):
			http.Redirect(rw, r, elsewhere+"/v1/chat/completions", http.StatusTemporaryRedirect)
		case strings.HasPrefix(r.URL.Path, "/mirror"):
			http.Error(rw, given, http.StatusBadRequest)
		default:
			w.Router.ServeOpen(rw, r)
		}
	}))
	must(t, err)
	chatAt := func(url string) *result {
		w.json("config", "set", "routerUrl", url).ok()
		return w.json("router", "chat", "Hi", "--model", inference.DefaultModel)
	}

	w.feeding(key).json("router", "key", "--set").fails("no_router_url", 1)
	chatAt(own).fails("router_key_refused", 1).has("next", "vapi router key --set")
	w.json("router", "key", "--set", key).fails("usage", 2).says("never goes on the command line")
	w.with("CLAUDECODE=1").feeding(key).json("router", "key", "--set").fails("person_required", 1)
	w.feeding("two words").json("router", "key", "--set").fails("invalid_request", 2)
	w.feeding("\ufeffBearer "+key+"\r\n").json("router", "key", "--set").ok().has("origin", own)
	chatAt(own + "/v1").ok()
	w.json("router", "models").ok().has("0", inference.DefaultModel)
	chatAt(own+"/mirror").fails("router_error", 1).says("Bearer [redacted]")
	for _, url := range []string{own + "/moved", elsewhere} {
		heard.Store("nothing")
		chatAt(url).ok()
		equal(t, "what another origin heard", heard.Load(), "")
	}
	chatAt(own).ok()
	w.json("router", "key", "--clear").ok().has("stored", "false")
	chatAt(own).fails("router_key_refused", 1)
}

func TestRouterKeyRotatesOnlyOnceItIsRevoked(t *testing.T) {
	w := newWorld(t)
	w.link("main")
	w.json("router", "key", "--rotate").fails("router_key_not_rotated", 1).has("next", "vapi login --account main")
	w.Router.RevokeKeys(w.home.Address)
	w.json("router", "key", "--rotate").ok().has("rotated", "true")
}
