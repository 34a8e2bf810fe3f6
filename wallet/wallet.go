// Package wallet is what a vapi wallet does: pay, resume and report. The
// command line, the MCP server and any Go program call the same operations,
// under the same limits and on the same ledger.
//
// It is the only code that asks the vault for a payment signature. What only a
// person may do, such as raising a cap, is in package admin.
package wallet

import (
	"cmp"
	"context"
	"net/http"
	"os"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/vault"
)

// An Error is a failure with a stable code, and the receipt that it concerns.
// Find it with [errors.As].
type Error = fault.Error

// Options say which wallet to open. The zero value opens the one that the
// command line would.
type Options struct {
	// Home is the wallet's folder: by default VAPI_HOME, else ~/.vapi.
	Home string
	// Account is used where a call names none: by default VAPI_WALLET, else
	// the home's default account.
	Account string
	// Prompt asks for the password of a vault that would otherwise be locked.
	Prompt func() (string, error)
	// OnPendingLink, if set, is told of each code that the wallet polls for in
	// the background, so that another process can go on once this one has ended.
	OnPendingLink func()
}

// A Caller is who is using a wallet, and within what bounds.
type Caller struct {
	// Account, a name or address, is used where a call names none.
	Account string
	// Confine, a name or address, hides every account but that one and those
	// made from it.
	Confine string
	// Origin goes on each receipt. Repeats and request ids are told apart by
	// its token and run.
	Origin receipts.Origin
	// Budgets are charged on top of the account's caps.
	Budgets []string
	// ApproveAbove is an approval threshold on top of the account's.
	ApproveAbove *chain.Amount
}

// A Wallet is one caller's view of a home. It is safe for concurrent use, and
// any number of processes may use the home at once.
type Wallet struct {
	*home
	caller Caller
}

// A home is what all views of a wallet in this process share.
type home struct {
	dir      string
	settings *config.Watcher
	db       *store.DB
	ledger   *receipts.Ledger
	vault    *vault.Vault
	flights  flights
	sweeps   sweeps
	linkWork *linkWork

	// One client for each answer to "which addresses may this URL reach?".
	public, loopback, private, own *http.Client
}

// Open returns a wallet. It reads nothing until it is used, so the home need
// not exist yet and its vault may be locked. Close it when done.
func Open(opts Options) (*Wallet, error) {
	dir := opts.Home
	if dir == "" {
		var err error
		if dir, err = config.Home(); err != nil {
			return nil, err
		}
	}
	h := &home{
		dir:      dir,
		settings: config.Watch(dir),
		db:       store.Open(dir),
		vault:    vault.New(dir),
		linkWork: newLinkWork(opts.OnPendingLink),
		public:   netguard.New(netguard.Options{}),
		loopback: netguard.New(netguard.Options{AllowLoopback: true}),
		private:  netguard.New(netguard.Options{AllowPrivate: true}),
		own:      netguard.Own(),
	}
	h.ledger = receipts.NewLedger(dir, h.db)
	h.vault.Prompt = opts.Prompt
	return &Wallet{h, Caller{Account: cmp.Or(opts.Account, os.Getenv("VAPI_WALLET"))}}, nil
}

// Close waits for paid requests whose callers have gone, so that what they
// bought is stored. Once ctx ends it cuts them off, and records that instead.
// It waits likewise for ceiling sweeps, and for a link's poll in flight.
// It closes every view of the wallet.
func (w *Wallet) Close(ctx context.Context) {
	w.flights.land(ctx)
	w.sweeps.wait(ctx)
	w.linkWork.land(ctx)
	w.ledger.Close()
}

// As returns a view of the same wallet for another caller.
func (w *Wallet) As(c Caller) *Wallet { return &Wallet{w.home, c} }

// Caller returns whose view this is.
func (w *Wallet) Caller() Caller { return w.caller }

// Home returns the wallet's folder.
func (w *Wallet) Home() string { return w.dir }

// Settings returns the settings as they are now.
func (w *Wallet) Settings() (*config.Config, error) { return w.settings.Current() }

// DB returns the home's database, for packages that keep their own tables in it.
func (w *Wallet) DB() *store.DB { return w.db }

// Ledger returns the home's ledger.
func (w *Wallet) Ledger() *receipts.Ledger { return w.ledger }

// Vault returns the home's vault.
func (w *Wallet) Vault() *vault.Vault { return w.vault }

// A Reach says who chose a URL, and so which addresses it may lead to. The
// setting allowPrivateNetwork lifts every bound.
type Reach int

const (
	// ReachPublic is for a URL from an agent, a listing or a redirect.
	ReachPublic Reach = iota
	// ReachLoopback is for a URL that a person typed, which may name loopback.
	ReachLoopback
	// ReachAny is for an endpoint in the user's own settings.
	ReachAny
)

// Client returns the HTTP client for URLs of this reach. It follows no redirect.
func (w *Wallet) Client(cfg *config.Config, reach Reach) *http.Client {
	switch {
	case reach == ReachAny:
		return w.own
	case cfg.AllowPrivateNetwork:
		return w.private
	case reach == ReachLoopback:
		return w.loopback
	}
	return w.public
}

// Networks returns the networks that are switched on.
func (w *Wallet) Networks() (chain.Networks, error) { return w.networks(chain.Enabled) }

// allNetworks adds those that are off, where earlier payments may be open.
func (w *Wallet) allNetworks() (chain.Networks, error) { return w.networks(chain.All) }

func (w *Wallet) networks(list func(*config.Config) (chain.Networks, error)) (chain.Networks, error) {
	cfg, err := w.Settings()
	if err != nil {
		return nil, err
	}
	return list(cfg)
}

func (w *Wallet) rpc(network chain.Network) *chain.Client { return chain.Dial(network, w.own) }
