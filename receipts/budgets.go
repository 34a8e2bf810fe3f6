package receipts

import (
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// The refusals of a budget.
const (
	CodeBudget      fault.Code = "budget_exceeded"
	CodeBudgetEnded fault.Code = "budget_ended"
)

var (
	tallies = store.Table[chain.Amount]("tallies")
	budgets = store.Table[Budget]("budgets")
)

// A Budget limits a token, a run or a draw on a treasury. It nests inside the
// account's caps and is charged in the same transaction.
type Budget struct {
	// Owner names it in a sentence, such as "the token ci".
	Owner string `json:"owner"`
	// Limit is the most that may be spent. With nil, the budget only counts.
	Limit *chain.Amount `json:"limit,omitempty"`
	// Daily starts the count afresh at 00:00 UTC.
	Daily bool `json:"daily,omitempty"`
	// Until, if set, is when it ends.
	Until time.Time `json:"until,omitzero"`
	// Next is the command that a refusal suggests.
	Next string `json:"next,omitempty"`
}

// PutBudget makes or changes a budget. What was spent under its id stays spent.
func PutBudget(tx *store.Tx, id string, b Budget) { budgets.Put(tx, id, b) }

// EndBudget refuses every later reservation under the budget.
func EndBudget(tx *store.Tx, id string) { budgets.Delete(tx, id) }

// GetBudget returns a budget and what counts against it at this time.
func GetBudget(tx *store.Tx, id string, now time.Time) (b Budget, spent chain.Amount, ok bool) {
	b, ok = budgets.Get(tx, id)
	spent, _ = tallies.Get(tx, b.tally(id, now))
	return b, spent, ok
}

// Spent returns what counts against an account's per-day cap on now's UTC day.
func Spent(tx *store.Tx, account chain.Address, now time.Time) chain.Amount {
	spent, _ := tallies.Get(tx, dayTally(account, now))
	return spent
}

func (v *verdict) applyBudget(tx *store.Tx, id string, amount chain.Amount, now time.Time) {
	b, spent, ok := GetBudget(tx, id, now)
	switch {
	case !ok:
		v.refusal = fault.New(CodeBudgetEnded, "The token or run that asked for this has been ended. Nothing was paid.")
	case !b.Until.IsZero() && !now.Before(b.Until):
		v.refusal = fault.New(CodeBudgetEnded, "The time of %s ran out at %s. Nothing was paid.", b.Owner, clock.ISO(b.Until)).WithNext("%s", b.Next)
	case b.Limit != nil && spent+amount > *b.Limit:
		v.full = amount <= *b.Limit
		v.refusal = overLimit(CodeBudget, amount, *b.Limit, "%s would take %s past its budget of %s: %s is spent or still open.",
			amount, b.Owner, *b.Limit, spent).With("spentUsd", spent.USD()).With("budget", id).WithNext("%s", b.Next)
	default:
		v.charges = append(v.charges, b.tally(id, now))
	}
}

// A tally's key starts with its day, so that today's all sit together.
func dayTally(account chain.Address, now time.Time) string {
	return clock.Day(now) + "/" + account.String()
}

func (b Budget) tally(id string, now time.Time) string {
	if b.Daily {
		return clock.Day(now) + "/" + id
	}
	return id
}

func charge(tx *store.Tx, keys []string, amount chain.Amount) {
	for _, key := range keys {
		spent, _ := tallies.Get(tx, key)
		tallies.Put(tx, key, max(spent+amount, 0))
	}
}
