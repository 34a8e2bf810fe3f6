// Package admin is what only a person at the command line may do to a wallet:
// create it, loosen its limits and change its settings. Nothing that serves an
// agent imports it.
package admin

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
)

// CodePasswordRequired is a password that there is no way to ask for.
const CodePasswordRequired fault.Code = "password_required"

// EventRefused is the audit event of an act that was refused for want of a person.
const EventRefused = "admin.refused"

// A Terminal is how the person is reached.
type Terminal struct {
	// In and Out say whether standard input and output are terminals.
	In, Out bool
	// Password asks for a secret, without echo. It is called only if In is set.
	Password func(prompt string) (string, error)
}

// An Admin acts for the person at a terminal. It is not for concurrent use.
type Admin struct {
	w    *wallet.Wallet
	term Terminal

	// opened is the password vault, once the person has shown its password.
	opened *secrets.Vault
}

// New returns an Admin for w. Each act checks for itself that a person asks.
func New(w *wallet.Wallet, term Terminal) *Admin { return &Admin{w: w, term: term} }

// AgentMarker returns the environment variable that says an agent runs this
// process, or "" if none does.
func AgentMarker() string {
	for _, name := range []string{"VAPI_NO_SECRETS", "CLAUDECODE", "CLAUDE_CODE", "CURSOR_AGENT", "CODEX_SANDBOX", "OPENAI_CODEX", "AGENT"} {
		if strings.TrimSpace(os.Getenv(name)) != "" {
			return name
		}
	}
	return ""
}

// Authorize returns nil if a person is asking: no agent marker is set, and
// they give a password vault's password or sit at a keyring vault's terminal.
// A session is not enough, since agents use it. Act completes "Only a person
// can …". A refusal goes in the audit trail.
func (a *Admin) Authorize(act string) error {
	return a.refused(audit.Event{}, act, a.authorize(act))
}

// authorizeFor is [Admin.Authorize] for an act on one account, in whose trail a refusal then shows.
func (a *Admin) authorizeFor(account accounts.Account, act string) error {
	return a.refused(account.Event("", ""), act, a.authorize(act))
}

// refused audits why, if it is an error, and returns it. It makes no database
// in a folder that is not yet a home.
func (a *Admin) refused(about audit.Event, act string, why error) error {
	if why == nil {
		return nil
	}
	if _, err := os.Stat(filepath.Join(a.w.Home(), store.FileName)); err == nil || a.w.Vault().Exists() {
		about.Name, about.Code, about.Detail = EventRefused, fault.From(why).Code, act
		_ = audit.Note(a.w.DB(), a.stamp(about)) // refused either way
	}
	return why
}

func (a *Admin) authorize(act string) error {
	refuse := func(why string) error {
		return fault.New(wallet.CodePersonRequired, "Only a person can %s, and %s. Nothing was changed.", act, why)
	}
	if marker := AgentMarker(); marker != "" {
		return refuse(marker + " says that an agent runs this command. Run it in a terminal of your own")
	}
	if a.opened != nil {
		return nil
	}
	status, err := a.w.Vault().Status()
	switch {
	case err != nil || !status.Exists:
		return err
	case !status.Protected && !a.term.In:
		return refuse("standard input is not a terminal")
	case !status.Protected:
		return nil
	}
	password, err := vault.EnvPassword()
	if err == nil && password == "" {
		if !a.term.In {
			return refuse("that takes the vault's password: a session is not enough. Use a terminal, or set " + vault.PasswordVariable)
		}
		password, err = a.term.Password("Vault password: ")
	}
	if err == nil {
		a.opened, err = secrets.Open(a.w.Home(), password)
	}
	return err
}

// stamp notes where an event came from.
func (a *Admin) stamp(e audit.Event) audit.Event {
	e.TTY, e.AgentMarker = a.term.In, AgentMarker()
	return e
}

// Record adds what a person did to the audit trail, in the transaction that does it.
func (a *Admin) Record(tx *store.Tx, e audit.Event) { audit.Record(tx, a.stamp(e)) }

// note audits an act that changes nothing else in the database.
func (a *Admin) note(event, detail string) error {
	return audit.Note(a.w.DB(), a.stamp(audit.Event{Name: event, Detail: detail}))
}
