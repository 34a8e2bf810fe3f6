package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// How leaving and dissolving end.
const (
	StatusLeft      = "left"
	StatusKept      = "kept"
	StatusDissolved = "dissolved"
)

// Why an account cannot leave its swarm yet.
const (
	CodeOpenEntries     fault.Code = "open_payments"
	CodeNoReturnAddress fault.Code = "no_return_address"
	CodeChanging        fault.Code = "swarm_locked"
)

// maxRounds bounds how often balances are read again while money keeps moving.
const maxRounds = 10

// errOvertaken means that another call changed the swarm first.
var errOvertaken = fault.New(CodeChanging, "Another call changed the swarm first. Try again.")

// A Left is what came of a member's leaving.
type Left struct {
	Upshot
	Member   string    `json:"member"`
	Movement *Movement `json:"movement,omitempty"`
}

// Leave sweeps all that a member holds to the treasury, and only then takes it
// out of the swarm. Its account, key and profile stay.
func Leave(ctx context.Context, w *wallet.Wallet, name, member string, dryRun bool) (Left, error) {
	t, err := tellerFor(w, name)
	if err != nil {
		return Left{}, err
	}
	m, err := t.swarm.Member(member)
	if err != nil {
		return Left{}, err
	}
	r := retirement{teller: t, member: m.Address, dryRun: dryRun}
	if err = r.run(ctx); err != nil && len(r.sweeps) == 0 {
		return Left{}, err
	}
	left := Left{Upshot: Upshot{Status: StatusLeft}, Member: m.Account}
	if n := len(r.sweeps); n > 0 {
		left.Movement, t.older = &r.sweeps[n-1], append(t.older, r.sweeps[:n-1]...)
	}
	left.Earlier = t.older
	switch returned := r.swept(m.Address); {
	case dryRun && err != nil:
		left.Upshot = t.upshot(*left.Movement, "")
	case dryRun:
		left.Status, left.Message = StatusPlanned, fmt.Sprintf("Nothing was changed. %s would return %s to the treasury, and leave.", m.Account, returned)
	case err != nil:
		left.fail(StatusKept, fmt.Errorf("%s stays a member for now, having returned %s. %w", m.Account, returned, err))
	default:
		left.Message = fmt.Sprintf("%s returned %s to the treasury and left. Its account and key are kept.", m.Account, returned)
	}
	return left, nil
}

// A Dissolved is what came of dissolving a swarm.
type Dissolved struct {
	Upshot
	Movements []Movement `json:"movements"`
	// To is where the money goes home to: an account's name, or the owner's address.
	To          string    `json:"to,omitempty"`
	ReturnedUSD chain.USD `json:"returnedUsd"`
}

// Dissolve sweeps the members to the treasury, and that to its confirmed owner or
// else its funder. It forgets the swarm once nothing is left, not even dust.
// Accounts, keys and profiles stay.
func Dissolve(ctx context.Context, w *wallet.Wallet, name string, dryRun bool) (Dissolved, error) {
	t, err := tellerFor(w, name)
	if err != nil {
		return Dissolved{}, err
	}
	r := retirement{teller: t, dryRun: dryRun}
	if err = r.run(ctx); err != nil && len(r.sweeps) == 0 {
		return Dissolved{}, err
	}
	d := Dissolved{Upshot: Upshot{Status: StatusDissolved, Earlier: t.older}, Movements: append([]Movement{}, r.sweeps...),
		To: r.homeName, ReturnedUSD: r.swept(t.swarm.Treasury.Address)}
	outcome := "nothing is left in it"
	if d.ReturnedUSD > 0 {
		outcome = fmt.Sprintf("%s is back with %s", d.ReturnedUSD, d.To)
	}
	switch {
	case dryRun && err != nil:
		d.fail(StatusPlanned, fault.New(fault.From(err).Code, "Nothing was signed, and it would not go through: %w", err).WithNext("%s", fault.From(err).Next))
	case dryRun && d.ReturnedUSD > 0:
		d.Status, d.Message = StatusPlanned, fmt.Sprintf("Nothing was changed. This would return %s to %s, and dissolve %s.", d.ReturnedUSD, d.To, t.swarm.Name)
	case dryRun:
		d.Status, d.Message = StatusPlanned, fmt.Sprintf("Nothing was changed. %s holds nothing, and would be dissolved.", t.swarm.Name)
	case err != nil:
		d.fail(StatusIncomplete, fmt.Errorf("%s is kept for now, having returned %s. %w", t.swarm.Name, d.ReturnedUSD, err))
	default:
		d.Message = fmt.Sprintf("Dissolved %s: %s. Its accounts and keys are kept.", t.swarm.Name, outcome)
	}
	return d, nil
}

// A retirement empties accounts and takes them out of their swarm: one member
// or, with none, all of them.
type retirement struct {
	*teller
	member chain.Address
	dryRun bool

	sweeps   []Movement
	homeName string
}

func (r *retirement) whole() bool { return r.member.IsZero() }

func (r *retirement) leavers() []chain.Address {
	if r.whole() {
		return r.swarm.Addresses()
	}
	return []chain.Address{r.member}
}

// swept is what an account has sent home in this call, or would.
func (r *retirement) swept(account chain.Address) (total chain.USD) {
	for _, m := range slices.Concat(r.older, r.sweeps) {
		for _, leg := range m.Legs {
			if leg.FromAddress == account && leg.Purpose == receipts.Sweep && (leg.Status == wallet.Sent || leg.Status == wallet.Planned) {
				total += leg.AmountUSD
			}
		}
	}
	return total
}

// run sweeps until the chain shows nothing left, and lets the accounts go if the
// swarm has not changed since it did.
func (r *retirement) run(ctx context.Context) error {
	if _, err := r.w.ResumeAll(ctx); err != nil { // so that only what is really open is waited for
		return err
	}
	for range maxRounds {
		switch done, err := r.round(ctx); {
		case done || fault.Is(err, CodeNotFound): // a call beside this one has dissolved it
			return nil
		case err != nil && !errors.Is(err, errOvertaken):
			return err
		}
	}
	return fault.New(CodeChanging, "Money keeps moving in the swarm %s. Try again once it is quiet.", r.swarm.Name).WithNext("vapi swarm status %s", r.swarm.Name)
}

func (r *retirement) round(ctx context.Context) (done bool, _ error) {
	if err := r.reload(); err != nil {
		return false, err
	}
	reason, stranded := "dissolve", false
	if !r.whole() {
		if reason = "leave"; !r.swarm.Has(r.member) {
			return true, nil
		}
	}
	m, err := r.move(ctx, wallet.MoveRequest{
		Reason: reason, Accounts: append(r.leavers(), r.swarm.Treasury.Address), Again: true, DryRun: r.dryRun,
		Plan: func(funds map[chain.Address]wallet.Funds) (legs []receipts.Leg, err error) {
			legs, stranded, err = r.plan(ctx, funds)
			return legs, err
		},
		Also: func(tx *store.Tx, _ receipts.Movement) error { return r.checkFree(tx) },
	})
	if err != nil {
		return false, err
	}
	if len(m.Legs) > 0 {
		r.sweeps = append(r.sweeps, m)
	}
	switch {
	case m.Err() != nil:
		return false, m.Err()
	case stranded:
		return false, fault.New(CodeNoReturnAddress, "The treasury's money came from outside this wallet, and it has no confirmed owner, so a person has to say where it goes. Sweep it, and dissolve again.").
			WithNext("vapi sweep <address> --account %s", r.swarm.Treasury.Account)
	case r.dryRun || len(m.Legs) > 0:
		return r.dryRun, nil
	}
	crash.Point("swarm-before-release")
	err = r.w.DB().Update(r.release)
	return err == nil, err
}

// plan sends everything home. Stranded means that the treasury is left with
// money that has nowhere to go.
func (r *retirement) plan(ctx context.Context, funds map[chain.Address]wallet.Funds) (legs []receipts.Leg, stranded bool, _ error) {
	network, err := r.w.TransferNetwork(r.swarm.Network)
	if err == nil {
		err = r.w.DB().View(r.checkSettled)
	}
	if err != nil {
		return nil, false, err
	}
	treasury := r.swarm.Treasury.Address
	pot := funds[treasury].Balance
	for _, account := range r.leavers() {
		if held := funds[account]; held.Open > 0 {
			return nil, false, fault.New(CodeOpenEntries, "%s has paid %s that the seller has yet to take, so its balance is not final. Try again in a few minutes.", held.Name, held.Open).
				WithNext("vapi receipts --account %s", held.Name)
		}
		if account != treasury {
			leg, err := r.w.LeaveGas(ctx, network, receipts.Leg{From: account, To: treasury, Amount: funds[account].Balance, Purpose: receipts.Sweep})
			if err != nil {
				return nil, false, err
			}
			legs, pot = append(legs, leg), pot+leg.Amount
		}
	}
	if !r.whole() {
		return legs, false, nil
	}
	home, err := r.home()
	if err != nil {
		return nil, false, err
	}
	leg, err := r.w.LeaveGas(ctx, network, receipts.Leg{From: treasury, To: home, Amount: pot, Purpose: receipts.Sweep, Phase: 1})
	if home.IsZero() {
		return legs, leg.Amount > 0, err
	}
	return append(legs, leg), false, err
}

// home is the treasury's return address, or zero if it has none.
func (r *retirement) home() (chain.Address, error) {
	if err := r.settleFunder(); err != nil {
		return chain.Address{}, err
	}
	return store.Read(r.w.DB(), func(tx *store.Tx) (chain.Address, error) {
		treasury, _ := accounts.At(tx, r.swarm.Treasury.Address)
		home, ok := wallet.ReturnAddress(tx, treasury)
		if ok {
			r.homeName = accounts.NameOf(tx, home)
		}
		return home, nil
	})
}

// checkSettled fails unless the balances read in this round are final.
func (r *retirement) checkSettled(tx *store.Tx) error {
	s, err := r.swarm.current(tx)
	if err == nil && (s.Revision != r.swarm.Revision || len(receipts.OpenMovementsOf(tx, r.leavers()...)) > 0) {
		err = errOvertaken
	}
	return cmp.Or(err, r.checkFree(tx))
}

// checkFree refuses while a run holds one of the accounts, or money may yet
// enter or leave one.
func (r *retirement) checkFree(tx *store.Tx) error {
	leavers := r.leavers()
	for _, account := range leavers {
		if err := CheckIdle(r.w, tx, account); err != nil {
			return err
		}
	}
	for _, e := range receipts.OpenEntries(tx, chain.Address{}) {
		if i := slices.IndexFunc(leavers, func(a chain.Address) bool { return a == e.Payer || a == e.PayTo }); i >= 0 {
			return fault.New(CodeOpenEntries, "%s has an open payment of %s, which may go through until %s. Try again once it has settled or expired.",
				accounts.NameOf(tx, leavers[i]), e.Amount, e.Expiry().Add(chain.ExpiryMargin).Format("15:04:05 MST")).WithReceipt(e.ID).WithNext("vapi pay --resume %s", e.ID)
		}
	}
	return nil
}

func (r *retirement) release(tx *store.Tx) error {
	_, err := r.swarm.edit(tx, func(s *Swarm) error {
		s.Members = slices.DeleteFunc(s.Members, func(m Member) bool { return m.Address == r.member })
		return r.checkSettled(tx)
	})
	if err != nil {
		return err
	}
	maker, _ := accounts.At(tx, r.swarm.Maker)
	for _, address := range r.leavers() {
		a, _ := accounts.At(tx, address)
		event := a.Event("swarm.leave", r.swarm.Name)
		if a.IsTreasury() {
			// It may pay sellers from now on, which a treasury's caps were never meant for.
			most := maker.Inherit()
			a.PerCall, a.PerDay, event.Name = min(a.PerCall, most.PerCall), min(a.PerDay, most.PerDay), "swarm.dissolve"
			if a.Ceiling == nil {
				a.Ceiling = most.Ceiling
			}
			swarms.Delete(tx, r.swarm.Name)
		}
		a.Swarm = accounts.Place{}
		audit.Record(tx, event)
		if err := accounts.Save(tx, a); err != nil {
			return err
		}
	}
	return nil
}
