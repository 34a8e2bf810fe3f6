package wallet_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
)

// A client pays for whatever answers 402, within the account's limits.
func Example() {
	options, market, done := practice() // for your own wallet, use wallet.Options{}
	defer done()

	w, err := wallet.Open(options)
	check(err)
	defer w.Close(context.Background())
	resp, err := w.HTTPClient().Get(market + "/weather")
	check(err)
	defer resp.Body.Close()

	_, err = io.Copy(os.Stdout, resp.Body)
	check(err)
	fmt.Println("paid", resp.Header.Get(wallet.HeaderAmount))
	// Output:
	// {"celsius":21,"city":"Lisbon","sky":"clear"}
	// paid 0.01
}

// A refusal has a stable code.
func ExampleTransport() {
	options, market, done := practice()
	defer done()
	w, err := wallet.Open(options)
	check(err)
	defer w.Close(context.Background())

	client := &http.Client{Transport: &wallet.Transport{Wallet: w, MaxPrice: new(chain.Cent / 2)}}
	resp, err := client.Get(market + "/weather")
	if failure, ok := errors.AsType[*wallet.Error](err); ok {
		fmt.Println(failure.Code)
		return
	}
	defer resp.Body.Close()
	// Output: max_price_exceeded
}

// This seller takes the money and loses its answer. Asking again pays nothing more.
func ExampleOutcome() {
	options, market, done := practice()
	defer done()
	w, err := wallet.Open(options)
	check(err)
	defer w.Close(context.Background())

	resp, err := w.HTTPClient().Get(market + "/flaky")
	lost, ok := errors.AsType[*wallet.Error](err)
	if ok && lost.Code == wallet.CodeUnknown {
		resp, err = w.HTTPClient().Get(market + "/flaky")
	}
	check(err)
	defer resp.Body.Close()

	summary, err := wallet.Outcome(resp)
	check(err)
	fmt.Println(resp.Status, "with the first payment:", summary.Receipt == lost.Receipt)
	// Output: 200 OK with the first payment: true
}

// practice makes a funded wallet on a chain of its own, and returns the URL of
// that chain's sellers.
func practice() (_ wallet.Options, market string, done func()) {
	const password = "a password for practice"
	box, err := sandbox.Start()
	check(err)
	home, err := os.MkdirTemp("", "vapi-example")
	check(err)
	check(box.WriteConfig(home))
	_, err = secrets.Create(home, secrets.NewPhrase(), secrets.Options{Password: password, CheapKDF: true})
	check(err)

	options := wallet.Options{Home: home, Account: "main", Prompt: func() (string, error) { return password, nil }}
	w, err := wallet.Open(options)
	check(err)
	defer w.Close(context.Background())
	account, err := w.AddAccount(wallet.NewAccount{Name: "main"})
	check(err)
	check(box.Chain.Fund(context.Background(), common.Address(account.Address), chain.Dollar))
	return options, box.MarketURL, func() { box.Close(); _ = os.RemoveAll(home) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
