package swarm

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/wallet"
)

// StatusReady is a swarm for which all that was asked has been done.
const StatusReady = "ready"

// The kinds of [Fix].
const (
	FixLink     = "link"
	FixCaps     = "caps"
	FixCarrier  = "carrier"
	FixModel    = "model"
	FixFunds    = "funds"
	FixApproval = "approval"
	FixMovement = "movement"
)

// A Fix is something that the swarm needs, and that takes a person.
type Fix struct {
	Kind    string `json:"kind"`
	Account string `json:"account,omitempty"`
	Message string `json:"message,omitempty"`
	Command string `json:"command,omitempty"`
	*wallet.OwnerCode
}

// Readiness is how far a swarm has been set up.
type Readiness struct {
	// Status is "ready", "incomplete" while a link or the funding waits for one of
	// Next, or "planned".
	Status  string `json:"status"`
	Message string `json:"message"`
	Next    []Fix  `json:"next"`
	// Members start with the treasury.
	Members []Enrolled `json:"members"`
	Fund    *Funded    `json:"fund,omitempty"`
	Swarm   Swarm      `json:"swarm"`

	err error
}

// Err is nil if all that was asked has been done, or would be.
func (r Readiness) Err() error { return r.err }

// Enrolled is how one of the accounts stands.
type Enrolled struct {
	Seat
	Role    string `json:"role"`
	Created bool   `json:"created"`
	// Capped is false while it lacks the caps that were asked for.
	Capped   bool `json:"capped"`
	Profiled bool `json:"profiled"`
	Linked   bool `json:"linked"`
}

// A preparation takes a swarm from existing to being ready for a run.
type preparation struct {
	*teller
	Enrolment
	dryRun, existed bool
	// added is the new member, if this is no setup.
	added string
	// funding is what is to be paid in, or was.
	funding *SetupFunding

	fixes    []Fix
	uncapped []string
	// hindrance is the first thing that keeps the swarm from being funded.
	hindrance error
	// unlinked is set if links were wanted and one is missing.
	unlinked error
}

// hinder records something that has to be put right before money goes in.
func (p *preparation) hinder(kind, account string, err error) {
	if err == nil {
		return
	}
	p.fixes = append(p.fixes, Fix{Kind: kind, Account: account, Message: err.Error(), Command: fault.From(err).Next})
	if p.hindrance == nil {
		p.hindrance = err
	}
}

// account returns a seat's account, or what a dry run would make of it.
func (p *preparation) account(seat Seat) accounts.Account {
	a, err := p.w.Account(seat.Address.String())
	if err == nil {
		return a
	}
	a.Name = seat.Account
	caps := p.swarm.Policy.TreasuryCaps
	if m, err := p.swarm.Member(seat.Account); err == nil {
		caps, a.Ceiling = p.swarm.Policy.MemberCaps, m.Ceiling
	}
	a.PerCall, a.PerDay = caps.PerCallAtomic, caps.PerDayAtomic
	return a
}

func (p *preparation) giveCaps(asked *wallet.SpendCaps, seat Seat) {
	if asked == nil {
		return
	}
	a, change := p.account(seat), changeTo(*asked)
	if (a.PerCall == asked.PerCallAtomic && a.PerDay == asked.PerDayAtomic) || (p.Raise != nil && !p.dryRun && p.Raise(a.Name, change) == nil) {
		return
	}
	p.uncapped = append(p.uncapped, a.Name)
	p.fixes = append(p.fixes, Fix{Kind: FixCaps, Account: a.Name, Command: change.Command(a.Name)})
}

func (p *preparation) finish(ctx context.Context) (Readiness, error) {
	p.checkCarrier(ctx)
	p.checkModel(ctx)
	r := Readiness{Status: StatusReady, err: p.unlinked}
	if p.funding != nil {
		r.Fund = p.fund(ctx)
		if r.Fund.err != nil {
			r.err = r.Fund.err
		}
	}
	_ = p.w.DB().View(func(tx *store.Tx) error { // what was done is reported either way
		if s, err := p.swarm.current(tx); err == nil && !p.dryRun {
			p.swarm = s
		}
		enrolled := func(seat Seat, role string) Enrolled {
			_, profiled := ProfileOf(tx, seat.Address)
			made := !seat.Address.IsZero()
			return Enrolled{seat, role, made, made && !slices.Contains(p.uncapped, seat.Account), profiled, link.Stands(tx, seat.Address)}
		}
		r.Members = []Enrolled{enrolled(p.swarm.Treasury, "treasury")}
		for _, m := range p.swarm.Members {
			r.Members = append(r.Members, enrolled(m.Seat, m.Role))
		}
		return nil
	})
	r.Swarm, r.Next, r.Message = p.swarm, append([]Fix{}, p.fixes...), p.summary(r)
	if p.dryRun {
		r.Status = StatusPlanned
	} else if r.err != nil {
		r.Status = StatusIncomplete
	}
	return r, nil
}

func (p *preparation) summary(r Readiness) string {
	s, members := p.swarm, "1 member"
	if len(s.Members) != 1 {
		members = fmt.Sprint(len(s.Members), " members")
	}
	message := fmt.Sprintf("The swarm %s has a treasury and %s.", s.Name, members)
	switch {
	case p.added != "":
		message = fmt.Sprintf("%s has joined %s. It holds nothing until the next rebalance.", p.added, s.Name)
	case p.dryRun && !p.existed:
		message = fmt.Sprintf("Nothing was made. The swarm %s would have a treasury and %s.", s.Name, members)
	}
	if r.Fund != nil {
		message += " " + r.Fund.Message
	}
	if len(p.uncapped) > 0 {
		message += " Only a person can set the caps that were asked for."
	}
	return message
}

// checkCarrier makes sure that the swarm's transfers could go out. The hosted
// relay carries them only between linked accounts, so it may begin the links.
func (p *preparation) checkCarrier(ctx context.Context) {
	s := p.swarm
	check := func() error {
		if s.Treasury.Address.IsZero() {
			return p.w.CheckCarrier(ctx, s.Network, s.Maker, s.Maker)
		}
		to := s.Treasury.Address
		if missing := p.withoutLink(s.Addresses()[1:]...); len(missing) > 0 {
			to = missing[0]
		}
		err := p.w.CheckCarrier(ctx, s.Network, s.Treasury.Address, to)
		if err == nil && p.funding != nil {
			err = p.w.CheckCarrier(ctx, s.Network, p.funding.From, s.Treasury.Address)
		}
		return err
	}
	err := check()
	if !p.dryRun && (p.Link || (fault.Is(err, wallet.CodeNoCarrier) && len(p.withoutLink(s.Maker)) == 0)) {
		p.beginLinks(ctx)
		if err = check(); err != nil && p.unlinked != nil {
			p.hindrance = p.unlinked // the links are the fix
			return
		}
	}
	p.hinder(FixCarrier, "", err)
}

func (p *preparation) withoutLink(of ...chain.Address) []chain.Address {
	missing := slices.Clone(of)
	_ = p.w.DB().View(func(tx *store.Tx) error { // what cannot be read counts as unlinked
		missing = slices.DeleteFunc(missing, func(account chain.Address) bool { return link.Stands(tx, account) })
		return nil
	})
	return missing
}

// beginLinks asks for a code for each account that has no link. A code that is
// pending is given again, and one that was approved is collected.
func (p *preparation) beginLinks(ctx context.Context) {
	missing := p.withoutLink(p.swarm.Addresses()...)
	fixes := make([]Fix, len(missing))
	var wg sync.WaitGroup
	for i, address := range missing {
		wg.Go(func() {
			a := p.account(Seat{Address: address})
			begun := p.w.LinkOffspring(ctx, a, true, nil)
			fixes[i] = Fix{Kind: FixLink, Account: a.Name, Message: begun.LinkError, OwnerCode: begun.Link}
			if begun.Link == nil {
				fixes[i].Command = "vapi login --account " + a.Name
			}
		})
	}
	wg.Wait()
	for _, address := range p.withoutLink(missing...) {
		p.fixes = append(p.fixes, fixes[slices.Index(missing, address)])
		p.unlinked = fault.New(link.CodeNotLinked, "The owner has yet to approve the links of the swarm's accounts.")
	}
}

// checkModel asks whether the first member could run. While it has no link of
// its own, it uses its maker's.
func (p *preparation) checkModel(ctx context.Context) {
	s := p.swarm
	if len(s.Members) == 0 {
		return
	}
	source, model := router.Source{Account: s.Maker.String()}, s.Model
	if first := s.Members[0].Address; !first.IsZero() {
		source = router.Source{Account: first.String(), Lender: s.Maker}
		_ = p.w.DB().View(func(tx *store.Tx) error { // the swarm's own model will do
			if profile, ok := ProfileOf(tx, first); ok && !p.dryRun {
				model = profile.Model
			}
			return nil
		})
	}
	_, err := router.New(p.w).Usable(ctx, source, model)
	switch {
	case err == nil || (fault.Is(err, link.CodeNotLinked) && p.unlinked != nil):
		if err != nil && p.hindrance == nil {
			p.hindrance = p.unlinked
		}
	case fault.Is(err, link.CodeNotLinked):
		p.hinder(FixModel, "", fault.New(link.CodeNotLinked, "The members have no model. Name a server of your own, or use the hosted Router by linking their maker (vapi login --account %s).",
			p.account(Seat{Address: s.Maker}).Name).WithNext("vapi config set routerUrl <url>"))
	case fault.Is(err, router.CodeNoModel):
		p.hinder(FixModel, "", fault.From(err).WithNext("vapi swarm create %s --model <id>", s.Name))
	default:
		p.hinder(FixModel, "", err)
	}
}
