package swarm

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/wallet"
)

// An AddRequest asks for one more member. Its target and weight are by default its role's.
type AddRequest struct {
	Name, Role string
	Target     *chain.Amount
	Weight     int
	Enrolment
}

// Add makes a member, which holds nothing until the next rebalance.
func Add(ctx context.Context, w *wallet.Wallet, r AddRequest) (_ Readiness, err error) {
	if r.Role, err = parseRole(r.Role); err != nil {
		return Readiness{}, err
	}
	if r.Weight < 0 || r.Weight > maxWeight {
		return Readiness{}, fault.Usage(CodeInvalid, "A weight is from 1 to %d.", maxWeight)
	}
	t, err := tellerFor(w, r.Name)
	if err = cmp.Or(err, checkCaps(r.Caps)); err != nil {
		return Readiness{}, err
	}
	m, err := t.add(r)
	for range MaxMembers {
		if !fault.Is(err, CodeElsewhere) { // another call took the same name
			break
		}
		m, err = t.add(r)
	}
	if err != nil {
		return Readiness{}, err
	}
	p := &preparation{teller: t, Enrolment: r.Enrolment, added: m.Account}
	p.giveCaps(r.Caps, m.Seat)
	return p.finish(ctx)
}

func (t *teller) add(r AddRequest) (Member, error) {
	m, err := store.Read(t.w.DB(), func(tx *store.Tx) (Member, error) {
		s, err := t.swarm.current(tx)
		return s.nextMember(tx, r.Role), cmp.Or(err, s.checkRoom())
	})
	if err == nil {
		err = t.swarm.makeAccounts(t.w, &m.Seat)
	}
	if err != nil {
		return m, err
	}
	m.Target, m.Weight = *cmp.Or(r.Target, &m.Target), cmp.Or(r.Weight, m.Weight)
	joined, err := store.Write(t.w.DB(), func(tx *store.Tx) (Swarm, error) {
		return t.swarm.edit(tx, func(s *Swarm) error {
			full := s.checkRoom()
			s.Members = append(s.Members, m)
			return cmp.Or(full, s.seatMember(tx, m, lesser(s.Policy.MemberCaps, r.Caps)))
		})
	})
	if err == nil {
		t.swarm = joined
	}
	return m, err
}

func (s Swarm) checkRoom() error {
	if len(s.Members) >= MaxMembers {
		return fault.New(CodeInvalid, "A swarm has at most %d members.", MaxMembers)
	}
	return nil
}

// nextMember counts on from the role's highest number. It passes over accounts
// that exist, except one that an earlier try made and never seated.
func (s Swarm) nextMember(tx *store.Tx, role string) Member {
	highest := 0
	for _, m := range s.Members {
		if number, ok := strings.CutPrefix(m.Account, s.Name+"-"+role+"-"); ok && len(number) < 6 {
			n, _ := strconv.Atoi(number) // a member may have been renamed
			highest = max(highest, n)
		}
	}
	for n := highest + 1; ; n++ {
		m := s.newMember(role, n)
		if i := slices.IndexFunc(s.Members, func(other Member) bool { return other.Role == role }); i >= 0 {
			m.Target = s.Members[i].Target
		}
		_, exists := accounts.Lookup(tx, m.Account)
		if c, _ := claims.Get(tx, m.Account); !exists || (!c.Joined && s.checkClaimable(tx, m.Account) == nil) {
			return m
		}
	}
}
