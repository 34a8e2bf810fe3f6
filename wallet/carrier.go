package wallet

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// CodeNoCarrier means that nobody would put a transfer on the chain.
const CodeNoCarrier fault.Code = "no_carrier"

const (
	// carryPatience bounds one request to a carrier.
	carryPatience = 30 * time.Second
	// minedPatience is how long the chain may take to show what a carrier says
	// is mined, and pooledPatience what has only been broadcast.
	minedPatience  = 10 * time.Second
	pooledPatience = time.Minute
	// maxAtOnce bounds the requests that one carrier has from us at a time.
	maxAtOnce = 64
)

// errAbsent is a carrier that is not set up, which needs no explaining.
var errAbsent = errors.New("wallet: no such carrier")

// A carrier puts signed authorizations on the chain and pays their gas. It can
// change neither amount nor recipient, and its word is never taken for the
// outcome. So one signature may go to several carriers, and is spent once.
type carrier interface {
	// declines says why it would not take the leg, or is nil if it would.
	declines(ctx context.Context, leg receipts.Leg) error
	// carry hands the parcels over, and tells each what was answered.
	carry(ctx context.Context, parcels []*parcel)
}

// carriers are the ways onto one network, in the order in which they are tried.
// They remember what they look up, so they serve one operation.
type carriers struct {
	*Wallet
	network chain.Network
	relay   *relayCarrier
	all     []carrier
}

// carriersFor returns the carriers of these legs, and asks none of them anything yet.
func (w *Wallet) carriersFor(network chain.Network, legs []receipts.Leg) *carriers {
	relay := &relayCarrier{w, network, map[familyKey]familyAnswer{}}
	return &carriers{w, network, relay, []carrier{
		relay, &facilitatorCarrier{Wallet: w, network: network}, &gasCarrier{Wallet: w, network: network, legs: legs},
	}}
}

// CheckCarrier returns nil if a transfer between these accounts could be made
// on the network, or on the first enabled one for no name. Otherwise the error
// is [CodeNoCarrier], and lists the ways to get a carrier.
func (w *Wallet) CheckCarrier(ctx context.Context, network string, from, to chain.Address) error {
	n, err := w.TransferNetwork(network)
	if err != nil {
		return err
	}
	leg := receipts.Leg{From: from, To: to, Amount: chain.Cent, Purpose: receipts.Send}
	return w.carriersFor(n, []receipts.Leg{leg}).require(ctx, leg)
}

// TransferNetwork returns the enabled network with this name or, for no name, the first.
func (w *Wallet) TransferNetwork(name string) (chain.Network, error) {
	cfg, err := w.Settings()
	if err != nil {
		return chain.Network{}, err
	}
	if name != "" {
		return chain.Select(cfg, name)
	}
	enabled, err := chain.Enabled(cfg)
	if err != nil {
		return chain.Network{}, err
	}
	if len(enabled) == 0 {
		return chain.Select(cfg, "base") // says how to switch it on
	}
	return enabled[0], nil
}

// require returns nil if each leg has a carrier.
func (c *carriers) require(ctx context.Context, legs ...receipts.Leg) error {
	for _, leg := range legs {
		reasons, declined := c.declined(ctx, leg)
		if !declined {
			continue
		}
		payer, _ := store.Read(c.db, func(tx *store.Tx) (string, error) { return accounts.NameOf(tx, leg.From), nil })
		return fault.New(CodeNoCarrier, "Nobody would pay the gas for a transfer from %s on %s, so nothing was signed.%s Any one of these will do: "+
			"link the accounts to use the hosted relay (vapi login --account %[1]s); name an x402 facilitator (vapi config set facilitatorUrl <url>); "+
			"or send a little of the network's gas coin to an account, such as %[4]s.", payer, c.network.Title, reasons, leg.From).
			WithNext("vapi config set facilitatorUrl <url>")
	}
	return nil
}

// declined reports whether no carrier takes the leg. Each of the reasons is a
// sentence that starts with a space.
func (c *carriers) declined(ctx context.Context, leg receipts.Leg) (reasons string, _ bool) {
	for _, carrier := range c.all {
		switch err := carrier.declines(ctx, leg); {
		case err == nil:
			return "", false
		case !errors.Is(err, errAbsent):
			reasons += " " + strings.TrimSuffix(err.Error(), ".") + "."
		}
	}
	return reasons, true
}

// piece is the most that one authorization of the leg may move, if there is a limit.
func (c *carriers) piece(ctx context.Context, leg receipts.Leg) chain.Amount {
	if leg.Amount = min(leg.Amount, link.MaxRelay); c.relay.declines(ctx, leg) == nil {
		return link.MaxRelay
	}
	return 0
}

// consign signs a transfer and records it under every limit. The parcel must be ended.
func (c *carriers) consign(ctx context.Context, r receipts.Reservation) (*parcel, error) {
	started, e := time.Now(), &r.Entry
	payer, err := store.Read(c.db, func(tx *store.Tx) (accounts.Account, error) { return c.AccountIn(tx, e.Payer.String()) })
	if err != nil {
		return nil, err
	}
	auth := x402.NewAuthorization(e.Payer, e.PayTo, e.Amount, x402.MaxValidity, e.Time)
	signature, err := c.vault.Sign(KeyOf(payer), auth.Digest(c.network))
	if err != nil {
		return nil, err
	}
	if r.Signed.Signature, err = x402.EncodeSignature(signature); err != nil {
		return nil, err
	}
	e.Nonce, e.ValidBefore, e.Prepared.Sign = auth.Nonce, auth.ValidBefore, time.Since(started)
	answered := new(atomic.Bool)
	r.Owner, r.Waiting = confirmedOwner, func() bool { return answered.Load() || ctx.Err() == nil }
	if c.network.GasIsUSDC() {
		r.Also = r.NoteFeeLeave
	}
	crash.Point("transfer-after-sign")

	attempt, err := c.reserve(ctx, r)
	if err != nil {
		return nil, err
	}
	crash.Point("transfer-after-reserve")
	p := newParcel(attempt)
	p.answered = answered
	return p, nil
}

// dispatch sends all the parcels at once, each to one carrier after another
// until it is taken, and then waits for the chain.
func (c *carriers) dispatch(ctx context.Context, parcels ...*parcel) {
	started := time.Now()
	for _, carrier := range c.all {
		batch := slices.DeleteFunc(slices.Clone(parcels), func(p *parcel) bool {
			return p.patience > 0 || ctx.Err() != nil || carrier.declines(ctx, p.leg()) != nil
		})
		if len(batch) > 0 {
			carrier.carry(ctx, batch)
		}
	}
	for _, p := range parcels {
		if p.reply.Took = time.Since(started); p.reply.Error.Code == "" {
			reasons, _ := c.declined(ctx, p.leg())
			p.refuse(CodeNoCarrier, "No carrier took it this time."+reasons)
		}
		p.Entry = p.Hearing(p.reply)
	}
	c.confirm(ctx, parcels)
	crash.Point("transfer-before-receipt")
}

// confirm asks the chain about every parcel once, and about those that were
// taken for as long as their patience lasts.
func (c *carriers) confirm(ctx context.Context, parcels []*parcel) {
	started := time.Now()
	for pause := 50 * time.Millisecond; len(parcels) > 0; pause = min(2*pause, time.Second) {
		entries := make([]receipts.Entry, len(parcels))
		for i, p := range parcels {
			entries[i] = p.Entry
		}
		asking, cancel := context.WithTimeout(ctx, chainPatience)
		for i, f := range c.reconcile(asking, entries) {
			switch p := parcels[i]; {
			case f.State != receipts.Open:
				p.Entry = f.Entry
			case f.err != nil && refused(p.Entry): // a carrier's no is worth no more than its yes
				p.unsure(p.reply.Error.Message + " The chain could not be asked whether that is so.")
				p.Entry = p.Hearing(p.reply)
			}
		}
		cancel()
		parcels = slices.DeleteFunc(slices.Clone(parcels), func(p *parcel) bool {
			return p.State != receipts.Open || time.Since(started) >= p.patience
		})
		if len(parcels) > 0 && !clock.Sleep(ctx, pause) {
			return
		}
	}
}

// together does the work for each item, many at a time.
func together[T any](items []T, work func(int, T)) {
	var wg sync.WaitGroup
	turns := make(chan struct{}, maxAtOnce)
	for i, item := range items {
		turns <- struct{}{}
		wg.Go(func() {
			defer func() { <-turns }()
			work(i, item)
		})
	}
	wg.Wait()
}
