package wallet

import (
	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// AskConsent returns an approval that [Wallet.Consent] could grant, or says why
// it could not.
func (w *Wallet) AskConsent(id string) (Approval, error) {
	return store.Read(w.db, func(tx *store.Tx) (Approval, error) {
		a, err := w.consentable(tx, id)
		return ApprovalOf(tx, a), err
	})
}

// Consent records a yes that a person gave in the agent's own app, named by
// client. That proves less than the terminal does, so it grants only a payment
// within the caps.
func (w *Wallet) Consent(id, client string) error {
	return w.db.Update(func(tx *store.Tx) error {
		a, err := w.consentable(tx, id)
		if err != nil {
			return err
		}
		payer, _ := accounts.At(tx, a.Payer)
		audit.Record(tx, payer.Event("approval.consent", a.Amount.String()+" to "+a.PayTo.String()+" "+a.URL+" in "+brief(client)))
		_, err = w.ledger.Grant(tx, id)
		return err
	})
}

func (w *Wallet) consentable(tx *store.Tx, id string) (receipts.Approval, error) {
	a, err := w.ledger.Approval(tx, id)
	if err == nil && (a.OverCap || w.caller.Origin.Token != "" || !w.seesOutlay(tx, a.Payer, a.Origin)) {
		return receipts.Approval{}, fault.New(CodePersonRequired, "Only a person at the command line can approve this. Nothing was paid.").
			WithNext("vapi approve %s", a.ID)
	}
	return a, err
}
