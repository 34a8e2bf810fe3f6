package wallet

import (
	"context"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/receipts"
)

// sweeps are the ceiling sweeps that this process has under way.
type sweeps struct{}

func (*sweeps) wait(context.Context) {}

// afterPayment runs once a seller has served a payment. It must not block.
func (*Wallet) afterPayment(accounts.Account, receipts.Entry) {}
