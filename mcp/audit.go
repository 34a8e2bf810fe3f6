package mcp

import (
	"slices"

	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

// EventRefused is the audit event of a call that asked for more than its agent may do.
const EventRefused = "tool.refused"

func (c *Call) recordRefusal(failure *fault.Error) { RecordRefusal(c.Wallet, c.tool.Name, failure) }

// RecordRefusal tells the person if a failure is of an agent that tried to leave
// its bounds. The ledger records what a spending limit refuses.
func RecordRefusal(w *wallet.Wallet, act string, failure *fault.Error) {
	if !slices.Contains([]fault.Code{wallet.CodePersonRequired, wallet.CodeConfined, wallet.CodeScope}, failure.Code) || !w.Vault().Exists() {
		return
	}
	event := audit.Event{Name: EventRefused, Detail: act + ": " + failure.Error()}
	if own, err := w.Account(""); err == nil {
		event = own.Event(event.Name, event.Detail)
	}
	event.Code = failure.Code
	_ = audit.Note(w.DB(), event) // refused either way
}
