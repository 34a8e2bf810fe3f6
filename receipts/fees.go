package receipts

import (
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
)

// ChargeFee counts gas that an account pays in USDC against its per-day cap.
func ChargeFee(tx *store.Tx, account chain.Address, fee chain.Amount, now time.Time) {
	charge(tx, []string{dayTally(account, now)}, fee)
}
