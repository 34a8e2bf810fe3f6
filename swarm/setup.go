package swarm

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/wallet"
)

// CodeDifferentShape is a setup that contradicts the swarm of that name.
const CodeDifferentShape fault.Code = "swarm_exists_different_shape"

// A SetupRequest describes a swarm. What it leaves out is the default for a new
// swarm, and stays as it is in one that exists.
type SetupRequest struct {
	Name string
	// Agents is one lead and the rest helpers. Roles win over it.
	Agents   int
	Roles    []string
	Strategy Strategy
	// Targets are by role or, ahead of that, by member.
	Targets        map[string]chain.Amount
	Network, Model string
	TreasuryCaps   *wallet.SpendCaps
	// Fund is paid once by From, however often the setup is repeated.
	Fund   *chain.Amount
	From   string
	DryRun bool
	Enrolment
}

// An Enrolment says how accounts are taken into a swarm.
type Enrolment struct {
	// Caps are each member's. They get no more than their maker has, unless Raise gives it.
	Caps *wallet.SpendCaps
	// Link begins a link to the owner for each account. That is done anyway if the
	// maker is linked and only the hosted relay would carry the transfers.
	Link bool
	// Raise, if set, changes caps on a person's say. If it fails, the change comes
	// back as a command.
	Raise func(account string, change wallet.CapsChange) error
}

// Setup makes a swarm from the caller's account, and funds it. Repeating it
// does whatever is still missing. With no error the swarm exists, and the result
// says what else is needed.
func Setup(ctx context.Context, w *wallet.Wallet, r SetupRequest) (Readiness, error) {
	if err := r.tidy(); err != nil {
		return Readiness{}, err
	}
	var from accounts.Account
	s, exists, err := r.draft(w)
	if err == nil && r.From != "" {
		from, err = w.Account(r.From)
	}
	if err != nil {
		return Readiness{}, err
	}
	p := &preparation{teller: &teller{w: w, swarm: s}, Enrolment: r.Enrolment, dryRun: r.DryRun, existed: exists}
	if err := p.readFunding(r.Fund, from.Address); err != nil {
		return Readiness{}, err
	}
	if !r.DryRun {
		if p.swarm, err = r.establish(w, s, exists); err != nil {
			return Readiness{}, err
		}
		crash.Point("swarm-after-setup")
	}
	p.giveCaps(r.TreasuryCaps, p.swarm.Treasury)
	for _, m := range p.swarm.Members {
		p.giveCaps(r.Caps, m.Seat)
	}
	return p.finish(ctx)
}

// tidy checks all that can be checked without the wallet.
func (r *SetupRequest) tidy() (err error) {
	if r.Name, err = parseSwarmName(r.Name); err != nil {
		return err
	}
	if r.Agents < 0 || r.Agents > MaxAgents || len(r.Roles) > MaxAgents {
		return fault.Usage(CodeInvalid, "A swarm starts with 1 to %d agents.", MaxAgents)
	}
	if r.Roles = slices.Clone(r.Roles); len(r.Roles) == 0 && r.Agents > 0 {
		r.Roles = append([]string{RoleLead}, slices.Repeat([]string{RoleHelper}, r.Agents-1)...)
	}
	for i, role := range r.Roles {
		if r.Roles[i], err = parseRole(role); err != nil {
			return err
		}
	}
	r.Model, r.Strategy = strings.TrimSpace(r.Model), Strategy(fold(string(r.Strategy)))
	switch {
	case !slices.Contains([]Strategy{"", Targets, Even, Weights}, r.Strategy):
		return fault.Usage(CodeInvalid, "The strategies are %s, %s and %s.", Targets, Even, Weights)
	case r.Fund != nil && r.From == "":
		return fault.Usage(fault.InvalidInput, "Funding a swarm needs the account that pays.").WithNext("vapi accounts")
	case r.Fund == nil && r.From != "":
		return fault.Usage(fault.InvalidInput, "An account is named to pay, but no amount to fund the swarm with.")
	case r.Fund != nil:
		err = checkCents(*r.Fund)
	}
	return cmp.Or(err, checkCaps(r.Caps, r.TreasuryCaps), DefaultProfile(cmp.Or(r.Model, DefaultModel)).Check())
}

// draft returns the swarm as the request would have it, and stores nothing.
func (r SetupRequest) draft(w *wallet.Wallet) (s Swarm, exists bool, _ error) {
	cfg, err := w.Settings()
	if err != nil {
		return s, false, err
	}
	network, err := w.TransferNetwork(r.Network)
	if err != nil {
		return s, false, err
	}
	err = w.DB().View(func(tx *store.Tx) (err error) {
		if s, exists = Get(tx, r.Name); exists {
			return r.checkShape(tx, w, s, network.CAIP2())
		}
		s, err = r.blueprint(tx, w, network.CAIP2())
		return err
	})
	if err != nil {
		return s, exists, err
	}
	// A swarm that could not be funded for want of a model takes one that has been set since.
	if s.Model == DefaultModel && s.SetupFunding == nil {
		s.Model = cmp.Or(cfg.RouterModel, s.Model)
	}
	s.Model = cmp.Or(r.Model, s.Model)
	if r.Fund != nil && s.Policy.Strategy == Even && s.SetupFunding == nil && len(s.Members) > 0 {
		_, err = wallet.EvenShares(*r.Fund, len(s.Members))
	}
	return s, exists, cmp.Or(err, s.retarget(r.Targets))
}

func (r SetupRequest) blueprint(tx *store.Tx, w *wallet.Wallet, network string) (Swarm, error) {
	maker, err := w.AccountIn(tx, "")
	if err != nil {
		return Swarm{}, err
	}
	s := Swarm{Name: r.Name, Network: network, CreatedAt: clock.Now(), Maker: maker.Address, Roles: r.Roles, Model: DefaultModel,
		Treasury: Seat{Account: r.Name + "-treasury"}}
	if len(s.Roles) == 0 {
		s.Roles = []string{RoleLead, RoleHelper}
	}
	inherited := maker.Inherit()
	s.Policy.Strategy = cmp.Or(r.Strategy, Targets)
	s.Policy.TreasuryCaps = lesser(wallet.SpendCaps{PerCallAtomic: treasuryPerCall, PerDayAtomic: treasuryPerDay}, r.TreasuryCaps)
	s.Policy.MemberCaps = lesser(wallet.SpendCaps{PerCallAtomic: inherited.PerCall, PerDayAtomic: inherited.PerDay}, r.Caps)
	counts := map[string]int{}
	for _, role := range s.Roles {
		counts[role]++
		s.Members = append(s.Members, s.newMember(role, counts[role]))
	}
	for _, seat := range s.seats() {
		err = cmp.Or(err, s.checkClaimable(tx, seat.Account))
	}
	return s, err
}

func (s *Swarm) seats() []*Seat {
	seats := []*Seat{&s.Treasury}
	for i := range s.Members {
		seats = append(seats, &s.Members[i].Seat)
	}
	return seats
}

func (r SetupRequest) checkShape(tx *store.Tx, w *wallet.Wallet, s Swarm, network string) error {
	if !s.seenBy(tx, w) {
		return fault.New(CodeNameTaken, "That name is in use. Choose another.")
	}
	if (len(r.Roles) > 0 && !slices.Equal(r.Roles, s.Roles)) || (r.Network != "" && network != s.Network) || cmp.Or(r.Strategy, s.Policy.Strategy) != s.Policy.Strategy {
		return fault.New(CodeDifferentShape, "The swarm %s was set up with the roles %s, on %s and with the strategy %s. Nothing was changed. Add or remove members, or choose another name.",
			s.Name, strings.Join(s.Roles, ","), s.Network, s.Policy.Strategy).WithNext("vapi swarm status %s", s.Name)
	}
	return nil
}

// establish stores the draft. A new swarm appears whole, in one commit, once all
// its accounts are made.
func (r SetupRequest) establish(w *wallet.Wallet, draft Swarm, exists bool) (Swarm, error) {
	var unmade error
	if !exists {
		unmade = draft.makeAccounts(w, draft.seats()...)
	}
	return store.Write(w.DB(), func(tx *store.Tx) (Swarm, error) {
		if stored, ok := Get(tx, r.Name); ok && !exists { // a call like this one was quicker
			if err := r.checkShape(tx, w, stored, draft.Network); err != nil {
				return stored, err
			}
			return stored.edit(tx, func(s *Swarm) error { return r.amend(tx, s, draft.Model) })
		}
		if unmade != nil {
			return draft, unmade
		}
		if exists {
			return draft.edit(tx, func(s *Swarm) error { return r.amend(tx, s, draft.Model) })
		}
		err := draft.seatTreasury(tx)
		for _, m := range draft.Members {
			err = cmp.Or(err, draft.seatMember(tx, m, draft.Policy.MemberCaps))
		}
		swarms.Put(tx, draft.Name, draft)
		return draft, err
	})
}

// amend gives a swarm the request's targets and model. A member whose model was
// chosen for it alone keeps that.
func (r SetupRequest) amend(tx *store.Tx, s *Swarm, model string) error {
	for _, m := range s.Members {
		if profile, ok := ProfileOf(tx, m.Address); ok && profile.Model == s.Model {
			profile.Model = model
			if err := PutProfile(tx, m.Address, profile); err != nil {
				return err
			}
		}
	}
	s.Model = model
	return s.retarget(r.Targets)
}
