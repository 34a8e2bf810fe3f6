package router_test

import (
	"context"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
)

// A world is a sandbox of the test's own, and a wallet whose account "main"
// holds $10 and may spend $5 of it.
type world struct {
	t *testing.T
	*sandbox.Sandbox
	router.Client
	wallet *wallet.Wallet
	main   accounts.Account
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	box, err := sandbox.Start()
	must(t, err)
	t.Cleanup(box.Close)

	const password = "correct horse battery staple"
	home := t.TempDir()
	must(t, box.WriteConfig(home))
	_, err = secrets.Create(home, secrets.NewPhrase(), secrets.Options{Password: password, CheapKDF: true})
	must(t, err)
	opened, err := wallet.Open(wallet.Options{Home: home, Account: "main", Prompt: func() (string, error) { return password, nil }})
	must(t, err)
	t.Cleanup(func() { opened.Close(context.Background()) })

	w := &world{t: t, Sandbox: box, Client: router.New(opened), wallet: opened}
	w.main = w.addAccount("main")
	w.set("routerModel", inference.DefaultModel)
	return w
}

func (w *world) addAccount(name string) accounts.Account {
	a, err := w.wallet.AddAccount(wallet.NewAccount{Name: name})
	must(w.t, err)
	a.PerCall, a.PerDay, a.Ceiling = 5*chain.Dollar, 5*chain.Dollar, nil
	w.update(func(tx *store.Tx) { must(w.t, accounts.Save(tx, a)) })
	must(w.t, w.Chain.Fund(w.t.Context(), common.Address(a.Address), 10*chain.Dollar))
	return a
}

func (w *world) update(change func(*store.Tx)) {
	must(w.t, w.wallet.DB().Update(func(tx *store.Tx) error { change(tx); return nil }))
}

func (w *world) set(key, value string) { must(w.t, config.Set(w.wallet.Home(), key, value)) }

func (w *world) linked() *world {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	grant, err := w.wallet.BeginLink(ctx, w.main, wallet.LinkOptions{})
	must(w.t, err)
	must(w.t, w.Hosted.Approve(grant.UserCode, hosted.Approval{}))
	_, err = w.wallet.Links().Await(ctx, grant)
	must(w.t, err)
	return w
}

// withoutCompute leaves the owner only this much balance.
func (w *world) withoutCompute(balance chain.Amount) *world {
	w.Router.EditOwner(hosted.Owner, func(o *inference.Owner) { o.Compute, o.Purchased = 0, balance })
	return w
}

// refilling buys $1 whenever less than $0.10 is left.
func (w *world) refilling() *world {
	w.update(func(tx *store.Tx) {
		wallet.SetRefill(tx, w.main.Address, &wallet.Refill{Owner: chain.Address(hosted.Owner), Tier: chain.Dollar, Below: 10 * chain.Cent})
	})
	return w
}

// inRun returns the client of a run that has this budget.
func (w *world) inRun(run string, budget chain.Amount) router.Client {
	w.update(func(tx *store.Tx) { receipts.PutBudget(tx, run, receipts.Budget{Owner: "the run", Limit: &budget}) })
	return router.New(w.wallet.As(wallet.Caller{Origin: receipts.Origin{Run: run}, Budgets: []string{run}}))
}

func hello() router.ChatRequest {
	return router.ChatRequest{Messages: []router.Message{{Role: router.RoleUser, Content: "Hello"}}}
}

// ask expects an answer, and takes delivery of it.
func (w *world) ask(r router.ChatRequest) *router.Answer {
	w.t.Helper()
	answer, err := w.Chat(w.t.Context(), r)
	must(w.t, err)
	must(w.t, answer.Delivered())
	return answer
}

func (w *world) refused(code fault.Code) fault.Error {
	w.t.Helper()
	_, err := w.Chat(w.t.Context(), hello())
	return fails(w.t, err, code)
}

// spent is all that has left an account, by the chain.
func (w *world) spent(a accounts.Account) (total chain.Amount) {
	for _, transfer := range w.Chain.TransfersFrom(common.Address(a.Address)) {
		total += transfer.Amount
	}
	return total
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, code fault.Code) fault.Error {
	t.Helper()
	if !fault.Is(err, code) {
		t.Fatalf("got %v, want %s", err, code)
	}
	return *fault.From(err)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
