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
	if r.Entry.Kind != Transfer {
		recordRefusal(tx, a, refusal)
		return
	}
	event := a.Event(eventTransferRefused, refusal.Error())
	event.Code = refusal.Code
	audit.Record(tx, event)
}
