package admin

import (
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
)

// The refusals to show a secret, besides the want of a person.
const (
	CodeNameMismatch fault.Code = "name_mismatch"
	CodeNotDerived   fault.Code = "account_imported"
)

// An Ask puts a question to the person, and returns the line that they type.
type Ask func(prompt string) (string, error)

// RevealPhrase returns the recovery phrase of a derived account.
func (a *Admin) RevealPhrase(account accounts.Account, ask Ask) (secrets.Phrase, error) {
	const act = "see the recovery phrase"
	if account.Imported {
		return secrets.Phrase{}, a.refuseReveal(account, act, fault.New(CodeNotDerived,
			"%s was imported, so the recovery phrase does not bring it back. Save its key with `vapi export-key`, or the whole wallet in a file.",
			account.Name).WithNext("vapi backup --file <path>"))
	}
	v, err := a.reveal(account, act, "export.phrase", ask)
	if err != nil {
		return secrets.Phrase{}, err
	}
	return v.Phrase(), nil
}

// RevealKey returns an account's private key.
func (a *Admin) RevealKey(account accounts.Account, ask Ask) (secrets.PrivateKey, error) {
	v, err := a.reveal(account, "see a private key", "export.key", ask)
	if err != nil {
		return secrets.PrivateKey{}, err
	}
	return v.PrivateKey(wallet.KeyOf(account))
}

// reveal opens the vault for a person who is at a terminal and types the
// account's name. The audit trail has the export before they have the secret.
func (a *Admin) reveal(account accounts.Account, act, event string, ask Ask) (*secrets.Vault, error) {
	if AgentMarker() == "" && (!a.term.In || !a.term.Out) {
		stream := "input"
		if a.term.In {
			stream = "output"
		}
		return nil, a.refuseReveal(account, act, fault.New(wallet.CodePersonRequired,
			"Only a person can %s, and standard %s is not a terminal. Run it in a terminal of your own.", act, stream))
	}
	if err := a.authorizeFor(account, act); err != nil {
		return nil, err
	}
	v, err := a.keys()
	if err != nil {
		return nil, err
	}
	typed, err := ask("Anyone who sees this can spend the money. Type " + account.Name + " to show it: ")
	if err == nil && !strings.EqualFold(typed, account.Name) {
		err = fault.New(CodeNameMismatch, "That is not the account's name. Nothing was shown.")
	}
	if err != nil {
		return nil, a.refuseReveal(account, act, err)
	}
	return v, audit.Note(a.w.DB(), a.stamp(account.Event(event, "")))
}

func (a *Admin) refuseReveal(account accounts.Account, act string, why error) error {
	return a.refused(account.Event("", ""), act, why)
}
