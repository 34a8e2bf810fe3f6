package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// CodeFundedAlready is a setup that names another amount or source than the one that was paid.
const CodeFundedAlready fault.Code = "swarm_already_funded"

// counts reports whether the movement has sent something, or still may. One that
// came to nothing is as if it had never been planned.
func counts(tx *store.Tx, id string) bool {
	m, _ := receipts.GetMovement(tx, id)
	return m.Open() || slices.ContainsFunc(m.Legs, receipts.Leg.Sent)
}

// recordedFunding returns the stored funding, less what came to nothing.
func (s Swarm) recordedFunding(tx *store.Tx) *SetupFunding {
	if s.SetupFunding == nil || !counts(tx, s.SetupFunding.MovementID) {
		return nil
	}
	f := *s.SetupFunding
	if !counts(tx, f.SpreadID) {
		f.SpreadID = ""
	}
	return &f
}

// readFunding sets what the setup is to pay in: what it once began to, or else
// what is asked for now.
func (p *preparation) readFunding(amount *chain.Amount, from chain.Address) error {
	return p.w.DB().View(func(tx *store.Tx) error {
		s := p.swarm
		if stored, err := s.current(tx); err == nil {
			s = stored
		}
		switch p.funding = s.recordedFunding(tx); {
		case amount == nil:
		case p.funding == nil:
			p.funding = &SetupFunding{AmountUSD: chain.USD(*amount), From: from}
		case p.funding.AmountUSD.Amount() != *amount || p.funding.From != from:
			return fault.New(CodeFundedAlready, "Setup funds a swarm once, and %s had %s from %s. Nothing more was sent.", s.Name, p.funding.AmountUSD, accounts.NameOf(tx, p.funding.From)).
				WithNext("vapi swarm fund %s %s --from %s", s.Name, amount.Fixed(), accounts.NameOf(tx, from))
		}
		return nil
	})
}

// fund pays the treasury and spreads the money, unless either has been done.
func (p *preparation) fund(ctx context.Context) *Funded {
	for {
		f, fixes, hindrance := p.funded(p.funding.AmountUSD.Amount()), p.fixes, p.hindrance
		err := p.tryFunding(ctx, &f)
		if err == nil {
			return &f
		}
		// A setup that ran beside this one may have done the step, and used up its money.
		known := *p.funding
		if unread := p.readFunding(new(known.AmountUSD.Amount()), known.From); unread != nil {
			err, p.funding = unread, &known
		} else if (p.funding.MovementID != "" && known.MovementID == "") || (p.funding.SpreadID != "" && known.SpreadID == "") {
			p.fixes, p.hindrance = fixes, hindrance
			continue
		}
		if !errors.Is(err, p.hindrance) {
			kind := FixMovement
			if fault.Is(err, receipts.CodeApprovalRequired) {
				kind = FixApproval
			}
			p.hinder(kind, "", err)
		}
		planned := f.Message
		f.Earlier = p.older
		switch f.fail(StatusIncomplete, err); {
		case p.dryRun && p.funding.MovementID == "":
			f.Status, f.Message = StatusPlanned, planned+" First see to what comes next."
			return &f
		case f.Fund != nil && f.Fund.Complete:
			f.Message = fmt.Sprintf("Its treasury has had the %s, but the members have yet to get all their shares.", f.AmountUSD)
		case f.Fund != nil || p.funding.MovementID != "":
			f.Message = fmt.Sprintf("The %s is not known to have reached its treasury.", f.AmountUSD)
		default:
			f.Message = fmt.Sprintf("The %s was not sent.", f.AmountUSD)
		}
		f.Message += " See to what comes next, and then repeat this: it funds only once."
		return &f
	}
}

func (p *preparation) tryFunding(ctx context.Context, f *Funded) error {
	s, funding, amount := p.swarm, *p.funding, p.funding.AmountUSD.Amount()
	if funding.MovementID == "" {
		if err := p.checkRoom(ctx, f); err != nil || p.dryRun {
			return err
		}
	}
	paid, err := p.once(ctx, funding.MovementID, func() (Movement, error) {
		return p.payIn(ctx, funding.From, amount, wallet.MoveRequest{Inputs: []string{"setup"}, Also: func(tx *store.Tx, m receipts.Movement) error {
			_, err := s.edit(tx, func(s *Swarm) error {
				if s.recordedFunding(tx) != nil {
					return errOvertaken
				}
				s.SetupFunding = &SetupFunding{AmountUSD: funding.AmountUSD, From: funding.From, MovementID: m.ID}
				return nil
			})
			return err
		}})
	})
	if err != nil {
		return err
	}
	if f.Fund, p.funding.MovementID = &paid, paid.ID; paid.Err() != nil {
		return paid.Err()
	}
	crash.Point("swarm-after-funding")

	spread, err := p.spreadFunding(ctx)
	if err != nil {
		return err
	}
	if spread.Movement != nil {
		p.funding.SpreadID = spread.Movement.ID
	}
	f.Policy, f.Blocked, f.Skipped = &spread, spread.Blocked, spread.Skipped
	f.Upshot = Upshot{Status: StatusSent, Earlier: p.older, Next: spread.Next,
		Message: fmt.Sprintf("Its treasury got %s from %s. %s", funding.AmountUSD, paid.From, spread.Message)}
	if paid.Resumed && spread.Status == StatusResumed {
		f.Status, f.Message = StatusResumed, fmt.Sprintf("It has been funded once, with %s from %s.", funding.AmountUSD, paid.From)
	}
	return spread.Err()
}

func (p *preparation) spreadFunding(ctx context.Context) (spread Spread, _ error) {
	if id := p.funding.SpreadID; id != "" {
		m, err := p.once(ctx, id, nil)
		spread = Spread{Blocked: []Blocked{}, Skipped: []Unserved{}}
		p.describeSpread(&spread, m, "")
		return spread, err
	}
	r := wallet.MoveRequest{Reason: "spread", Again: true, DryRun: p.dryRun, Inputs: []string{p.swarm.CreatedAt.String()}}
	r.Also = func(tx *store.Tx, m receipts.Movement) error {
		_, err := p.swarm.edit(tx, func(s *Swarm) error {
			if recorded := s.recordedFunding(tx); recorded == nil || recorded.SpreadID != "" {
				return errOvertaken
			}
			s.SetupFunding.SpreadID = m.ID
			return nil
		})
		return err
	}
	return p.spread(ctx, p.swarm.Policy.Strategy, p.funding.AmountUSD.Amount(), r)
}

// once carries on the movement with this id or, with none, begins it.
func (p *preparation) once(ctx context.Context, id string, begin func() (Movement, error)) (Movement, error) {
	if id == "" {
		return begin()
	}
	saved, err := p.w.Ledger().Movement(id)
	if err != nil {
		return Movement{}, err
	}
	if saved.Open() && !p.dryRun {
		return asMovement(p.w.ResumeMovement(ctx, id, nil))
	}
	return store.Read(p.w.DB(), func(tx *store.Tx) (Movement, error) {
		m := wallet.MovementOf(tx, saved)
		m.Replayed = true
		return movementOf(m), nil
	})
}

// checkRoom looks for all that would leave the money short of the members, and
// returns the first hindrance. In a dry run it fills in the plan.
func (p *preparation) checkRoom(ctx context.Context, f *Funded) error {
	s, amount := p.swarm, p.funding.AmountUSD.Amount()
	network, err := p.w.TransferNetwork(s.Network)
	if err != nil {
		return err
	}
	existing := slices.DeleteFunc(append(s.Addresses(), p.funding.From), chain.Address.IsZero)
	funds, err := p.w.Funds(ctx, network, existing...)
	if err != nil {
		return err
	}
	fundsOf := func(seat Seat) wallet.Funds {
		if held, read := funds[seat.Address]; read {
			return held
		}
		a := p.account(seat)
		return wallet.Funds{Account: a, RoomToday: a.PerDay}
	}
	source, treasury, members := funds[p.funding.From], fundsOf(s.Treasury), make([]holder, len(s.Members))
	treasury.Balance += amount
	for i, m := range s.Members {
		members[i] = holder{m, fundsOf(m.Seat)}
	}

	if amount > source.Spendable() {
		p.hinder(FixFunds, source.Name, fault.New(wallet.CodeInsufficientBalance, "%s can spend %s on %s, which is less than %s.", source.Name, source.Spendable(), network.Title, amount).
			WithNext("vapi fund --account %s", source.Name))
	}
	if raise := s.Policy.Strategy.capsNeeded(treasury, members, amount); raise != (wallet.CapsChange{}) {
		p.hinder(FixCaps, treasury.Name, overCaps(treasury, raise, "would keep members from their shares."))
	}
	// With nothing else in the way, the ledger asks a person to allow just this payment.
	if raise := roomFor(source, amount, amount); raise != (wallet.CapsChange{}) && (p.hindrance != nil || p.dryRun) {
		p.hinder(FixCaps, source.Name, overCaps(source, raise, "leave no room for %s. Raise them, or leave them and approve this one payment when asked.", amount))
	}
	if p.dryRun {
		planned, err := s.Policy.Strategy.plan(treasury, members, amount)
		var shares chain.Amount
		for _, leg := range planned.legs {
			if leg.Purpose == receipts.Send {
				shares += leg.Amount
			}
		}
		f.Blocked = append(f.Blocked, planned.blocked...)
		f.Upshot = Upshot{Status: StatusPlanned, Message: fmt.Sprintf("%s would pay %s to the treasury, and members would get %s.", source.Name, amount, shares)}
		return cmp.Or(err, p.hindrance)
	}
	return p.hindrance
}

func overCaps(payer wallet.Funds, raise wallet.CapsChange, format string, args ...any) error {
	code := receipts.CodePerDayCap
	if raise.PerCall != nil {
		code = receipts.CodePerCallCap
	}
	return fault.New(code, "The caps of %s (%s a call, %s left today) %s", payer.Name, payer.PerCall, payer.RoomToday, fmt.Sprintf(format, args...)).
		WithNext("%s", raise.Command(payer.Name))
}
