package wallet

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/internal/version"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/vault"
)

const (
	// statusPatience is shared by all the reads of one status, so that it is
	// on the screen within two seconds whatever hangs.
	statusPatience = 1500 * time.Millisecond
	// maxListed bounds each list of a status. Its count says if there are more.
	maxListed = 20
)

// A Status is how the wallet stands, as far as the caller may see it.
type Status struct {
	Version  string          `json:"version"`
	Home     string          `json:"home"`
	Registry string          `json:"registry"`
	Vault    vault.Status    `json:"vault"`
	Accounts []AccountStatus `json:"accounts"`
	// Owner is that of the caller's own account, or else of the first that has one.
	Owner *StatusOwner `json:"owner,omitempty"`
	// OpenEntries are the latest payments that may or may not have gone through.
	OpenEntries []OpenEntry `json:"openEntries"`
	OpenCount   int         `json:"openCount"`
	// Approvals are the latest payments that wait for a person.
	Approvals     []Approval `json:"approvals"`
	ApprovalCount int        `json:"approvalCount"`
	// UnfinishedMovements stand in the way of others on their accounts.
	UnfinishedMovements []UnfinishedMovement `json:"unfinishedMovements"`
	// SweepDue means that the chain answered, and [Wallet.SweepCeilings] has work.
	SweepDue bool `json:"-"`
	// Warnings say what could not be read.
	Warnings []string `json:"warnings,omitempty"`
	// Next are commands for a person to run, the most pressing first.
	Next []string `json:"next"`
}

// An OpenEntry is a signed payment on which the chain has not had its last word.
type OpenEntry struct {
	Receipt string `json:"receipt"`
	Wallet  string `json:"wallet"`
	Outlay
	// ValidBeforeAt is when the money can no longer be taken.
	ValidBeforeAt string `json:"validBeforeAt"`
}

// An Outlay is what a payment is for, and who gets how much.
type Outlay struct {
	Kind        receipts.Kind `json:"kind"`
	AmountUSD   chain.USD     `json:"amountUsd"`
	PayTo       chain.Address `json:"payTo,omitzero"` // zero for a plan with several recipients
	Network     string        `json:"network"`
	Method      string        `json:"method,omitempty"`
	ResourceURL string        `json:"resourceUrl,omitempty"`
}

// Payee says who gets the money.
func (o Outlay) Payee() string { return receipts.Terms{PayTo: o.PayTo}.Payee() }

func outlayOf(t receipts.Terms) Outlay {
	return Outlay{t.Kind, chain.USD(t.Amount), t.PayTo, t.Network, t.Method, t.URL}
}

// A survey is what a status learns outside the database.
type survey struct {
	accounts []accounts.Account
	balances [][]Balance
	links    []LinkState
	vault    vault.Status
	vaultErr error
}

// Status reports on the wallet, after asking the chain about its open entries.
// It needs no vault and asks for no password. What does not answer in time is left out.
func (w *Wallet) Status(ctx context.Context) (Status, error) {
	cfg, err := w.Settings()
	if err != nil {
		return Status{}, err
	}
	found, err := w.survey(ctx)
	if err != nil {
		return Status{}, err
	}
	s := Status{Version: version.String(), Home: w.dir, Registry: cfg.RegistryURL, Vault: found.vault, Warnings: found.warnings()}
	// The database is read last, so that the room includes what has just expired.
	return store.Read(w.db, func(tx *store.Tx) (Status, error) {
		s.Accounts = standings(tx, found.accounts, found.balances, found.links)
		open := w.openEntries(tx)
		s.OpenEntries, s.OpenCount = []OpenEntry{}, len(open)
		for _, e := range latest(open) {
			payer, _ := accounts.At(tx, e.Payer)
			s.OpenEntries = append(s.OpenEntries, OpenEntry{e.ID, payer.Name, outlayOf(e.Terms), clock.ISO(e.Expiry())})
		}
		waiting := slices.DeleteFunc(w.approvals(tx), func(a Approval) bool { return a.Granted })
		s.Approvals, s.ApprovalCount = latest(waiting), len(waiting)
		s.UnfinishedMovements, s.SweepDue = w.UnfinishedMovements(tx), sweepDue(tx, found.accounts, found.balances)
		own, _ := w.AccountIn(tx, "") // with none, there is no advice about it
		s.Owner = statusOwner(tx, append([]accounts.Account{own}, found.accounts...))
		s.Next = s.nextSteps(own.Address)
		return s, nil
	})
}

// survey makes every slow read at once, under one deadline.
func (w *Wallet) survey(ctx context.Context) (found survey, _ error) {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	networks, err := w.Networks()
	if err != nil {
		return found, err
	}
	w.flights.catchUp()
	var open []receipts.Entry
	err = w.db.View(func(tx *store.Tx) error {
		found.accounts, open = w.Visible(tx), w.openEntries(tx)
		return nil
	})
	if err != nil {
		return found, err
	}
	var reads sync.WaitGroup
	reads.Go(func() { found.vault, found.vaultErr = w.vault.Status() })
	reads.Go(func() { found.balances = w.Balances(ctx, networks, found.accounts...) })
	reads.Go(func() { found.links = w.glanceAtLinks(ctx, found.accounts) })
	reads.Go(func() { w.reconcile(ctx, open) })
	reads.Wait()
	return found, nil
}

func (found survey) warnings() (warnings []string) {
	if found.vaultErr != nil {
		warnings = append(warnings, "The vault cannot be used: "+found.vaultErr.Error())
	}
	if len(found.accounts) == 0 {
		return warnings
	}
	if !found.vault.Exists {
		warnings = append(warnings, "This home has accounts but no keys.json, so nothing can be signed.")
	}
	for _, b := range found.balances[0] {
		if b.Error != "" {
			warnings = append(warnings, b.Name+" could not be read, so its balances are left out and its open payments stay counted.")
		}
	}
	return warnings
}

// openEntries returns those that the caller may see, oldest first.
func (w *Wallet) openEntries(tx *store.Tx) []receipts.Entry {
	return slices.DeleteFunc(receipts.OpenEntries(tx, chain.Address{}), func(e receipts.Entry) bool {
		return !w.seesOutlay(tx, e.Payer, e.Origin)
	})
}

// seesOutlay reports whether the caller may know of a payment. One token may
// not know of another's.
func (w *Wallet) seesOutlay(tx *store.Tx, payer chain.Address, origin receipts.Origin) bool {
	a, _ := accounts.At(tx, payer)
	mine := w.caller.Origin.Token
	return w.Sees(tx, a) && (mine == "" || mine == origin.Token)
}

func latest[T any](list []T) []T { return list[max(len(list)-maxListed, 0):] }

// nextSteps lists what stands between the caller's own account and a payment.
func (s Status) nextSteps(own chain.Address) []string {
	next := []string{}
	suggest := func(when bool, command string) {
		if when {
			next = append(next, command)
		}
	}
	suggest(len(s.Warnings) > 0, "vapi doctor")
	suggest(len(s.Accounts) == 0, "vapi init")
	suggest(s.Vault.Store != "" && !s.Vault.Unlocked, "vapi vault unlock")
	if s.ApprovalCount == 1 {
		next = append(next, "vapi approve "+s.Approvals[0].ID)
	}
	suggest(s.ApprovalCount > 1, "vapi approve")
	for _, m := range latest(s.UnfinishedMovements) {
		next = append(next, m.Next)
	}
	suggest(s.OpenCount > 0, "vapi pay --resume")
	for _, a := range s.Accounts {
		if zero := chain.Amount(0).Fixed(); a.Address == own {
			suggest(a.Paused, "vapi accounts resume "+a.Name)
			suggest(a.TotalUSDC == zero, "vapi fund --account "+a.Name)
			suggest(a.RoomTodayUSD == zero, "vapi accounts caps "+a.Name+" --per-day <usd>")
		}
	}
	for _, a := range s.Accounts {
		suggest(a.Link == LinkRevoked, "vapi login --account "+a.Name)
		suggest(a.Owner != nil && !*a.OwnerConfirmed, confirmCommand(a.Name))
	}
	suggest(len(next) == 0, "vapi pay <url>")
	return next
}
