package swarm

import (
	"context"
	"slices"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// A Standing is where a swarm's money is, by the chain.
type Standing struct {
	Swarm         string                      `json:"swarm"`
	Network       string                      `json:"network"`
	Strategy      Strategy                    `json:"strategy"`
	Treasury      Holding                     `json:"treasury"`
	Members       []MemberStanding            `json:"members"`
	TotalUSD      chain.USD                   `json:"totalUsd"`
	OpenMovements []wallet.UnfinishedMovement `json:"openMovements"`
	Runs          []Occupation                `json:"runs"`
}

// A Holding is what one of a swarm's accounts has.
type Holding struct {
	Seat
	Linked        bool         `json:"linked"`
	Paused        bool         `json:"paused,omitempty"`
	BalanceAtomic chain.Amount `json:"balanceAtomic"`
	BalanceUSD    chain.USD    `json:"balanceUsd"`
	// LeftTodayUSD is the room under its per-day cap.
	LeftTodayUSD chain.USD `json:"leftTodayUsd"`
}

// A MemberStanding adds what has passed between a member and the treasury.
type MemberStanding struct {
	Holding
	Role           string     `json:"role"`
	Weight         int        `json:"weight"`
	TargetUSD      chain.USD  `json:"targetUsd"`
	CeilingUSD     *chain.USD `json:"ceilingUsd"`
	Profile        bool       `json:"profile"`
	AllocatedInUSD chain.USD  `json:"allocatedInUsd"`
	SweptOutUSD    chain.USD  `json:"sweptOutUsd"`
	// NetUSD is what it has earned less what it has spent.
	NetUSD chain.USD `json:"netUsd"`
}

// An Occupation is a run that holds a member.
type Occupation struct {
	RunID  string   `json:"runId"`
	Member string   `json:"member"`
	State  RunState `json:"state"`
}

// Standing reads the swarm's balances from the chain.
func (s Swarm) Standing(ctx context.Context, w *wallet.Wallet) (Standing, error) {
	network, err := w.TransferNetwork(s.Network)
	if err != nil {
		return Standing{}, err
	}
	funds, err := w.Funds(ctx, network, s.Addresses()...)
	if err != nil {
		return Standing{}, err
	}
	allocated, swept, err := s.flows(w.Ledger())
	if err != nil {
		return Standing{}, err
	}
	return store.Read(w.DB(), func(tx *store.Tx) (Standing, error) {
		st := Standing{Swarm: s.Name, Network: s.Network, Strategy: s.Policy.Strategy, Members: []MemberStanding{}, Runs: []Occupation{}}
		holding := func(seat Seat) Holding {
			f := funds[seat.Address]
			st.TotalUSD += chain.USD(f.Balance)
			return Holding{seat, link.Stands(tx, seat.Address), f.Paused, f.Balance, chain.USD(f.Balance), chain.USD(f.RoomToday)}
		}
		st.Treasury = holding(s.Treasury)
		for _, m := range s.Members {
			h, in, out := holding(m.Seat), allocated[m.Address], swept[m.Address]
			profile, profiled := ProfileOf(tx, m.Address)
			h.Paused = h.Paused || profile.Paused
			st.Members = append(st.Members, MemberStanding{h, m.Role, m.Weight, chain.USD(m.Target), (*chain.USD)(m.Ceiling), profiled, in, out, h.BalanceUSD - in + out})
			if run, held := Holder(w, tx, m.Address); held {
				st.Runs = append(st.Runs, Occupation{run.ID, m.Account, run.State})
			}
		}
		open := receipts.OpenMovementsOf(tx, s.Addresses()...)
		st.OpenMovements = slices.DeleteFunc(w.UnfinishedMovements(tx), func(u wallet.UnfinishedMovement) bool {
			return !slices.ContainsFunc(open, func(m receipts.Movement) bool { return m.ID == u.ID })
		})
		return st, nil
	})
}

// flows sums what each member has been sent by the treasury, and has sent back.
// Ceiling sweeps are filed under the swarm too.
func (s Swarm) flows(ledger *receipts.Ledger) (allocated, swept map[chain.Address]chain.USD, _ error) {
	allocated, swept = map[chain.Address]chain.USD{}, map[chain.Address]chain.USD{}
	for m, err := range ledger.Movements(s.Name) {
		if err != nil {
			return nil, nil, err
		}
		if m.Time.Before(s.CreatedAt) { // a dissolved swarm of the same name
			break
		}
		for _, leg := range m.Legs {
			switch {
			case !leg.Sent() || m.Network != s.Network:
			case leg.From == s.Treasury.Address:
				allocated[leg.To] += chain.USD(leg.Amount)
			case leg.To == s.Treasury.Address:
				swept[leg.From] += chain.USD(leg.Amount)
			}
		}
	}
	return allocated, swept, nil
}
