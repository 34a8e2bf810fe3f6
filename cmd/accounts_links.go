package cmd

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/vapi/vapi/wallet"
)

const siblingsPatience = 8 * time.Second

// describeLinks says nothing unless an account has a link, or a code for one.
func (a *app) describeLinks(w io.Writer, list []wallet.AccountStatus) {
	var rows [][2]string
	for _, account := range list {
		text := string(account.Link)
		switch pending := account.PendingLink; {
		case pending != nil:
			text = "waits for the owner to approve " + pending.UserCode + " at " + pending.VerificationURIComplete
		case account.Link == wallet.LinkNone:
			continue
		case account.Owner != nil && *account.OwnerConfirmed:
			text += ", owner " + account.Owner.String()
		case account.Owner != nil:
			text += ", unconfirmed owner " + account.Owner.String()
		}
		rows = append(rows, [2]string{account.Name, text})
	}
	listHeading(w, "Links", len(rows), len(rows))
	labelled(w, a.out, rows)
}

// printWithSiblings prints the accounts whether or not the service answers.
func (a *app) printWithSiblings(ctx context.Context, list []wallet.AccountStatus, describeAccounts func(io.Writer)) error {
	ctx, cancel := context.WithTimeout(ctx, siblingsPatience)
	defer cancel()
	family, err := a.wallet.Siblings(ctx, "")
	result := struct {
		Accounts []wallet.AccountStatus `json:"accounts"`
		Siblings []wallet.Sibling       `json:"siblings"`
		Error    string                 `json:"siblingsError,omitempty"`
	}{Accounts: list, Siblings: append([]wallet.Sibling{}, family.Siblings...)}
	if err != nil {
		result.Error = err.Error()
	}
	return a.print(result, func(w io.Writer) {
		describeAccounts(w)
		fmt.Fprintln(w)
		elsewhere := slices.DeleteFunc(family.Siblings, func(s wallet.Sibling) bool { return s.OnThisDevice })
		switch {
		case err != nil:
			fmt.Fprintln(w, wrap("The owner's other agents could not be listed. "+result.Error, a.out))
		case family.Note != "":
			fmt.Fprintln(w, wrap(family.Note, a.out))
		case len(elsewhere) == 0:
			fmt.Fprintln(w, "The owner has no agent on another device.")
		default:
			describeSiblings(w, elsewhere)
		}
	})
}

func describeSiblings(w io.Writer, siblings []wallet.Sibling) {
	rows := [][]string{{"ELSEWHERE", "ADDRESS", "LINK", "DEVICE"}}
	for _, s := range siblings {
		row := []string{s.Name, s.Address.String(), s.Status}
		if s.Device != nil {
			row = append(row, *s.Device)
		}
		rows = append(rows, row)
	}
	table(w, rows...)
}
