package cmd

import (
	"cmp"
	"io"
	"strings"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet/admin"
)

// approved runs an operation that spends. If that has to wait for a person and
// one is at the terminal, it asks them and runs the operation again.
func approved[T any](a *app, spend func() (T, error)) (T, error) {
	for {
		result, err := spend()
		if !fault.Is(err, receipts.CodeApprovalRequired) || !a.inTerminal || admin.AgentMarker() != "" {
			return result, err
		}
		id, _ := fault.From(err).Details["approval"].(string)
		if yes, askErr := a.askApproval(id); askErr != nil || !yes {
			return result, cmp.Or(askErr, err)
		}
	}
}

// askApproval shows the terms, and grants them if the person agrees.
func (a *app) askApproval(id string) (bool, error) {
	var terms strings.Builder
	err := a.wallet.DB().View(func(tx *store.Tx) error {
		approval, err := a.wallet.Ledger().Approval(tx, id)
		payer, _ := accounts.At(tx, approval.Payer)
		describeApproval(&terms, approval, payer.Name)
		return err
	})
	if err != nil {
		return false, err
	}
	if yes, err := a.confirm(terms.String() + "Approve this once?"); !yes {
		return false, err
	}
	_, err = a.admin.Approve(id)
	return err == nil, err
}

func describeApproval(w io.Writer, approval receipts.Approval, payer string) {
	rows := [][]string{
		{"Amount", approval.Amount.String()},
		{"From", payer},
		{"To", approval.PayTo.String() + " on " + approval.Network},
	}
	if approval.URL != "" {
		rows = append(rows, []string{"For", approval.Method + " " + safetext.Clip(approval.URL, 300)})
	}
	table(w, append(rows, []string{"Why ask", approval.Reason})...)
}
