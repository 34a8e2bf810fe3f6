package mcp

import (
	"context"
	"slices"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vapi/vapi/wallet"
)

// A Delivery is something paid for that has to know whether it reached the
// client, as a [wallet.Response] does. Exactly one of its methods is called.
type Delivery interface {
	Delivered() error
	Close() error
}

// An outbox holds the deliveries of one answer until it has been written.
type outbox struct {
	mu      sync.Mutex
	held    []Delivery
	settled bool
	// delivered is what was held, once the answer has been written.
	delivered []Delivery
}

// A courier is a transport that can tell when an answer has been written.
type courier interface {
	outboxFor(*sdk.CallToolRequest) *outbox
}

type courierKey struct{}

func outboxOf(ctx context.Context, req *sdk.CallToolRequest) *outbox {
	if c, ok := ctx.Value(courierKey{}).(courier); ok {
		if o := c.outboxFor(req); o != nil {
			return o
		}
	}
	return &outbox{settled: true}
}

func (o *outbox) hold(deliveries []Delivery) {
	o.mu.Lock()
	late := o.settled
	if !late {
		o.held = append(o.held, deliveries...)
	}
	o.mu.Unlock()
	if late {
		settle(deliveries, false)
	}
}

func (o *outbox) endsARepeat() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.held, func(d Delivery) bool {
		resp, ok := d.(*wallet.Response)
		return !ok || resp.Repeated
	})
}

// settle says whether the answer was written. Only its first word counts.
func (o *outbox) settle(written bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	settle(o.held, written)
	if written && !o.settled {
		o.delivered = o.held
	}
	o.held, o.settled = nil, true
}

// withdraw says that the client has dropped the answer, written or not.
func (o *outbox) withdraw() {
	o.settle(false)
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, d := range o.delivered {
		if recallable, ok := d.(interface{ Recall() error }); ok {
			_ = recallable.Recall() // there is nobody to give an error to
		}
	}
	o.delivered = nil
}

// settle has nobody to give an error to. A delivery that goes unrecorded stays
// guarded, which is the safe side.
func settle(deliveries []Delivery, written bool) {
	for _, d := range deliveries {
		if written {
			_ = d.Delivered()
		} else {
			_ = d.Close()
		}
	}
}
