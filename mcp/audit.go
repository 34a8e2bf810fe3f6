package mcp

import (
	"slices"

	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

// EventRefused is the audit event of a call that asked for more than its agent may do.
const EventRefused = "tool.refused"

// recordRefusal tells the person that an agent tried to leave its bounds. The
// ledger records what a spending limit refuses.
func (c *Call) recordRefusal(failure *fault.Error) {
	if !slices.Contains([]fault.Code{wallet.CodePersonRequired, wallet.CodeConfined, wallet.CodeScope}, failure.Code) || !c.Wallet.Vault().Exists() {
		return
	}
	event := audit.Event{Name: EventRefused, Detail: c.tool.Name + ": " + failure.Error()}
	if own, err := c.Wallet.Account(""); err == nil {
		event = own.Event(event.Name, event.Detail)
	}
	event.Code = failure.Code
	_ = audit.Note(c.Wallet.DB(), event) // refused either way
}
