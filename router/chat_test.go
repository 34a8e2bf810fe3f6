package router_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/wallet"
)

func TestAModelUsesToolsStreamedOrNot(t *testing.T) {
	w := newWorld(t).linked()
	results := map[string]string{"call_search": `[{"ref":"tide"}]`, "call_inspect": `{}`, "call_pay": `<r>{"high":"14:05"}</r>`}
	for _, stream := range []io.Writer{nil, io.Discard} {
		r := router.ChatRequest{Stream: stream, Messages: []router.Message{{Role: router.RoleUser, Content: "When is high tide?"}}}
		for _, name := range []string{"call_search", "call_inspect", "call_pay", "finish"} {
			r.Tools = append(r.Tools, router.Tool{Name: name, Parameters: json.RawMessage(`{"type":"object"}`)})
		}
		for _, want := range []string{
			`call_search {"network":null,"query":"tide"}`, `call_inspect {"ref":"tide"}`, `call_pay {"body":null,"max_usd":0.05,"ref":"tide"}`,
			`finish {"answer":"[A scripted stand-in, not a language model.] I called tide and got: {\"high\":\"14:05\"}"}`,
		} {
			answer := w.ask(r)
			call := answer.ToolCalls[0]
			equal(t, "call", call.Function.Name+" "+call.Function.Arguments, want)
			equal(t, "content", answer.Content, nil)
			r.Messages = append(r.Messages, answer.Message(), router.Message{Role: router.RoleTool, ToolCallID: call.ID, Content: results[call.Function.Name]})
		}
	}
	equal(t, "compute spent", w.Router.Owner(hosted.Owner).ComputeSpent, 8*inference.DefaultCost)
}

func TestAnUnlinkedAccountBorrowsAKeyAndPaysItsOwnWay(t *testing.T) {
	w := newWorld(t).linked()
	member := w.addAccount("member")
	w.Client = router.New(w.wallet.As(wallet.Caller{Confine: "member"}))
	w.refused(link.CodeNotLinked)

	r := hello()
	r.Lender = w.main.Address
	w.ask(r)
	w.withoutCompute(0).refilling()
	equal(t, "buyer", w.ask(r).TopUp.Wallet, "member")
	equal(t, "the member spent", w.spent(member), chain.Dollar)
	equal(t, "the lender spent", w.spent(w.main), 0)
}

func TestATopUpIsUnderTheRunsBudget(t *testing.T) {
	w := newWorld(t).linked().withoutCompute(0)
	w.refused(router.CodeExhausted)

	w.refilling().Client = w.inRun("poor", 99*chain.Cent)
	w.refused(router.CodeTopUpRefused)
	equal(t, "spent", w.spent(w.main), 0)

	w.Client = w.inRun("rich", chain.Dollar)
	entry, _, err := w.wallet.Entry(w.ask(hello()).TopUp.Receipt)
	must(t, err)
	equal(t, "run", entry.Origin.Run, "rich")
	equal(t, "kind", entry.Kind, receipts.RouterPurchase)
	equal(t, "spent", w.spent(w.main), chain.Dollar)
}

func TestAServerThatChargesIsPaidOncePerRequestID(t *testing.T) {
	w := newWorld(t)
	w.set("routerUrl", w.Sell(&seller.Seller{Price: chain.Cent, Upfront: true, Handler: w.Router.ServeOpen}).URL)
	w.Client = w.inRun("run", chain.Cent)

	for _, replayed := range []bool{false, true} {
		var text strings.Builder
		r := hello()
		r.RequestID, r.Stream = "step-1", &text
		answer := w.ask(r)
		equal(t, "replayed", answer.Replayed, replayed)
		equal(t, "streamed", text.String(), "[A scripted stand-in, not a language model.] You said: Hello")
		equal(t, "content", answer.Text(), text.String())
	}
	w.refused(receipts.CodeBudget)
	equal(t, "spent", w.spent(w.main), chain.Cent)
}

func TestUsableSaysWhatIsInTheWay(t *testing.T) {
	w := newWorld(t)
	usable := func(model string) error { _, err := w.Usable(t.Context(), router.Source{}, model); return err }
	equal(t, "next", fails(t, usable(""), link.CodeNotLinked).Next, "vapi login --account main")
	w.linked()
	must(t, usable(""))
	fails(t, usable("absent"), router.CodeNoModel)
	w.withoutCompute(0)
	fails(t, usable(""), router.CodeExhausted)

	w.set("routerUrl", w.ModelURL)
	w.Router.Script("llama:latest", inference.Shopper)
	must(t, usable("llama"))
	fails(t, usable("absent"), router.CodeNoModel)
	w.set("routerUrl", w.Sell(&seller.Seller{Price: chain.Cent}).URL)
	must(t, usable("unlisted"))
	equal(t, "chats", w.Router.Chats(), 0)
	equal(t, "spent", w.spent(w.main), 0)
}
