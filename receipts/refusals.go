package receipts

import (
	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// eventTransferRefused is apart from [EventRefused], which stats count as a declined call.
const eventTransferRefused = "transfer.refused"

func (r Reservation) auditRefusal(tx *store.Tx, a accounts.Account, refusal *fault.Error) {
	event := a.Event(EventRefused, refusal.Error())
	if r.Entry.Kind == Transfer {
		event.Name = eventTransferRefused
	}
	event.Code = refusal.Code
	audit.Record(tx, event)
}
