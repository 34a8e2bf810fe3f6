package wallet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// CodeFacilitatorRefused is a transfer that the facilitator would not settle.
const CodeFacilitatorRefused fault.Code = "facilitator_refused"

const maxFacilitatorReply = 1 << 20

// A facilitatorCarrier has the x402 facilitator of the settings settle a
// transfer, as if its recipient were a seller.
type facilitatorCarrier struct {
	*Wallet
	network chain.Network

	asked   bool
	base    *url.URL
	version int // of the protocol
	err     error
}

func (f *facilitatorCarrier) declines(ctx context.Context, _ receipts.Leg) error {
	if !f.asked {
		f.asked, f.err = true, f.greet(ctx)
	}
	return f.err
}

// greet asks what the facilitator supports, so that nothing is signed for one
// that is down or serves other networks.
func (f *facilitatorCarrier) greet(ctx context.Context) error {
	cfg, err := f.Settings()
	if err != nil || cfg.FacilitatorURL == "" {
		return cmp.Or(err, errAbsent)
	}
	if f.base, err = netguard.ParseEndpoint(cfg.FacilitatorURL); err != nil {
		return err
	}
	type kind struct {
		Version         int `json:"x402Version"`
		Scheme, Network string
	}
	var supported struct{ Kinds []kind }
	ctx, cancel := context.WithTimeout(ctx, chainPatience)
	defer cancel()
	status, body, err := f.request(ctx, "supported", nil)
	if err != nil {
		return fmt.Errorf("The facilitator at %s cannot be reached: %w", f.base.Host, err)
	}
	if status != http.StatusOK || json.Unmarshal(body, &supported) != nil {
		return fmt.Errorf("The facilitator at %s answered %d with no list of what it supports", f.base.Host, status)
	}
	for _, wanted := range []kind{{2, "exact", f.network.CAIP2()}, {2, "exact", "eip155:*"}, {1, "exact", f.network.Name}} {
		if slices.Contains(supported.Kinds, wanted) {
			f.version = wanted.Version
			return nil
		}
	}
	return fmt.Errorf("The facilitator at %s does not serve %s", f.base.Host, f.network.Title)
}

func (f *facilitatorCarrier) carry(ctx context.Context, parcels []*parcel) {
	together(parcels, func(_ int, p *parcel) { f.settle(ctx, p) })
}

func (f *facilitatorCarrier) settle(ctx context.Context, p *parcel) {
	ctx, cancel := context.WithTimeout(ctx, carryPatience)
	defer cancel()
	status, body, err := f.request(ctx, "settle", f.order(p))
	crash.Point("transfer-after-send")
	if err != nil {
		p.unsure(fmt.Sprintf("The facilitator gave no answer: %v.", err))
		return
	}
	var outcome struct {
		Success                  *bool
		ErrorReason, Transaction string
	}
	_ = json.Unmarshal(body, &outcome) // what cannot be read says nothing
	var transaction chain.Hash
	if transaction.UnmarshalText([]byte(outcome.Transaction)) != nil {
		transaction = chain.Hash{}
	}
	p.reply.Status = status
	answer := fmt.Sprintf("The facilitator answered %d (%s).", status, cmp.Or(outcome.ErrorReason, "no reason given"))
	switch class := x402.ReadRefusal(status, nil, body).Class; {
	case outcome.Success != nil && *outcome.Success, transaction != chain.Hash{}:
		p.taken(transaction, minedPatience)
	case class == x402.ClassProbablyPaid, status >= http.StatusInternalServerError,
		outcome.Success == nil && status < http.StatusBadRequest:
		p.unsure(answer)
	default:
		p.refuse(CodeFacilitatorRefused, answer)
	}
}

// order is the body of /settle.
func (f *facilitatorCarrier) order(p *parcel) map[string]any {
	terms := map[string]any{
		"scheme": "exact", "asset": p.Asset, "payTo": p.PayTo, "maxTimeoutSeconds": int(x402.MaxValidity.Seconds()),
		"extra": map[string]string{"name": f.network.DomainName, "version": f.network.DomainVersion},
	}
	payment := map[string]any{
		"x402Version": f.version,
		"payload":     map[string]any{"signature": p.signature(), "authorization": p.authorization()},
	}
	if f.version == 1 {
		terms["network"], terms["maxAmountRequired"] = f.network.Name, p.Amount
		terms["resource"], terms["description"], terms["mimeType"] = "urn:vapi:transfer", "A transfer", "application/json"
		payment["scheme"], payment["network"] = "exact", f.network.Name
	} else {
		terms["network"], terms["amount"] = p.Network, p.Amount
		payment["accepted"] = terms
	}
	return map[string]any{"x402Version": f.version, "paymentPayload": payment, "paymentRequirements": terms}
}

// request posts the message or, with none, gets the path.
func (f *facilitatorCarrier) request(ctx context.Context, path string, message map[string]any) (status int, body []byte, _ error) {
	method, content := http.MethodGet, io.Reader(nil)
	if message != nil {
		encoded, err := json.Marshal(message)
		if err != nil {
			return 0, nil, err
		}
		method, content = http.MethodPost, bytes.NewReader(encoded)
	}
	req, err := http.NewRequestWithContext(ctx, method, f.base.JoinPath(path).String(), content)
	if err != nil {
		return 0, nil, netguard.Cause(err)
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := f.own.Do(req)
	if err != nil {
		return 0, nil, netguard.Cause(err)
	}
	defer resp.Body.Close()
	body, err = netguard.ReadAll(resp.Body, maxFacilitatorReply, "its reply")
	return resp.StatusCode, body, err
}
