package wallet

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/receipts"
)

// The verdicts of a [Verification].
const (
	VerdictAgrees     = "agrees"
	VerdictDiffers    = "differs"
	VerdictIncomplete = "incomplete" // no difference in as much as could be checked
)

// A VerifyRequest asks for a period of the ledger to be held against the chain.
type VerifyRequest struct {
	// Account is one to check alone. By default all that the caller may see are.
	Account string
	// Dates are the last 30 days if none is set.
	Dates receipts.Dates
	// Progress, if set, is told how many of a network's blocks have been read.
	Progress func(network string, read, of uint64)
}

// A Verification is where the ledger and the chain differ.
type Verification struct {
	Verdict string `json:"verdict"`
	// Wallet is nil when all accounts were checked.
	Wallet   *string  `json:"wallet"`
	Range    string   `json:"range"`
	Since    string   `json:"since,omitempty"`
	Until    string   `json:"until,omitempty"`
	Networks []string `json:"networks"`

	// Receipts is how many the period has, and Confirmed how many of them the
	// chain has had the last word on.
	Receipts  int `json:"receipts"`
	Confirmed int `json:"confirmed"`
	// Transfers is how many the chain shows out of the accounts.
	Transfers int `json:"transfers"`

	// NeverSettled were paid by their seller's word, and have expired unused.
	NeverSettled []receipts.Receipt `json:"neverSettled"`
	// Unexplained left an account, and no receipt stands for them.
	Unexplained []Unexplained `json:"unexplained"`
	// Resolved were open, and are now known to be paid or expired.
	Resolved []receipts.Receipt `json:"resolved"`
	// Pending have not been spent, and still can be.
	Pending []receipts.Receipt `json:"pending"`
	// Unchecked is what the chain could not be asked about.
	Unchecked []Unchecked `json:"unchecked"`
}

// Unexplained is a transfer that the ledger does not know.
type Unexplained struct {
	Wallet      string        `json:"wallet"`
	From        chain.Address `json:"from"`
	To          chain.Address `json:"to"`
	AmountUSD   chain.USD     `json:"amountUsd"`
	Network     string        `json:"network"`
	Block       uint64        `json:"block"`
	Timestamp   string        `json:"timestamp,omitempty"`
	Transaction chain.Hash    `json:"transaction"`
	Nonce       chain.Hash    `json:"nonce,omitzero"`
	ExplorerURL string        `json:"explorerUrl,omitempty"`
}

// Unchecked is some receipts, some blocks or, with neither, all the period's
// blocks on a network.
type Unchecked struct {
	Network  string `json:"network"`
	Receipts int    `json:"receipts,omitempty"`
	// Blocks are the first and the last.
	Blocks []uint64 `json:"blocks,omitempty"`
	Error  string   `json:"error"`
	Next   string   `json:"next,omitempty"`
}

// Verify holds the ledger against the chain, both ways, and corrects the ledger
// by what the chain shows. It signs and sends nothing.
func (w *Wallet) Verify(ctx context.Context, r VerifyRequest) (Verification, error) {
	if r.Dates == (receipts.Dates{}) {
		r.Dates.Range = "30d"
	}
	period, err := r.Dates.Period(clock.Now())
	if err != nil {
		return Verification{}, err
	}
	st, err := w.Statement(Selection{Account: r.Account, AllAccounts: r.Account == "", Since: period.Since, Until: period.Until})
	if err == nil && len(st.Names) == 0 {
		_, err = w.Account("") // says that there is none
	}
	if err != nil {
		return Verification{}, err
	}
	v := &verifier{Wallet: w, statement: st, period: period, progress: r.Progress, result: Verification{
		Range: period.Name, Networks: []string{}, Unexplained: []Unexplained{}, Unchecked: []Unchecked{},
		NeverSettled: []receipts.Receipt{}, Resolved: []receipts.Receipt{}, Pending: []receipts.Receipt{},
	}}
	if st.Account != nil {
		v.result.Wallet = &st.Account.Name
	}
	v.result.Since, v.result.Until = period.Bounds()
	if err := v.run(ctx); err != nil {
		return Verification{}, err
	}
	return v.verdict(), nil
}

// A verifier is one run of [Wallet.Verify].
type verifier struct {
	*Wallet
	statement *Statement
	period    receipts.Period
	progress  func(network string, read, of uint64)
	result    Verification
}

func (v *verifier) run(ctx context.Context) error {
	enabled, err := v.Networks()
	if err != nil {
		return err
	}
	byNetwork := map[string]*claims{}
	for _, network := range enabled {
		byNetwork[network.CAIP2()] = newClaims()
	}
	for e, err := range v.statement.Entries() {
		if err != nil {
			return err
		}
		if byNetwork[e.Network] == nil {
			byNetwork[e.Network] = newClaims()
		}
		byNetwork[e.Network].add(e)
		v.result.Receipts++
		if e.Confirmed {
			v.file(e.State, e)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byNetwork)) {
		name := id
		if network, ok := v.statement.networks.Find(id); ok {
			name = network.Name
			if err := v.readTransfers(ctx, network, byNetwork[id]); err != nil {
				return err
			}
		} else {
			v.unchecked(Unchecked{Network: id}, fault.New(chain.UnsupportedNetwork, "the network is no longer in the settings"))
		}
		if err := v.askAboutRest(ctx, name, byNetwork[id]); err != nil {
			return err
		}
		v.result.Networks = append(v.result.Networks, name)
	}
	return nil
}

// file puts an entry that the chain has spoken on in its place in the result.
func (v *verifier) file(was receipts.State, e receipts.Entry) {
	if !e.Confirmed {
		v.result.Pending = append(v.result.Pending, v.statement.Receipt(e))
		return
	}
	v.result.Confirmed++
	switch claimed := was == receipts.Paid || (e.Kind != receipts.Transfer && e.Reply.ClaimsPayment()); {
	case e.State == receipts.Expired && claimed:
		v.result.NeverSettled = append(v.result.NeverSettled, v.statement.Receipt(e))
	case was == receipts.Open:
		v.result.Resolved = append(v.result.Resolved, v.statement.Receipt(e))
	}
}

func (v *verifier) unchecked(u Unchecked, cause error) {
	u.Error, u.Next = cause.Error(), fault.From(cause).Next
	v.result.Unchecked = append(v.result.Unchecked, u)
}

func (v *verifier) verdict() Verification {
	r := v.result
	for _, list := range [][]receipts.Receipt{r.NeverSettled, r.Resolved, r.Pending} {
		slices.SortFunc(list, func(a, b receipts.Receipt) int { return strings.Compare(a.ID, b.ID) })
	}
	switch {
	case len(r.NeverSettled)+len(r.Unexplained) > 0:
		r.Verdict = VerdictDiffers
	case len(r.Unchecked) > 0:
		r.Verdict = VerdictIncomplete
	default:
		r.Verdict = VerdictAgrees
	}
	return r
}
