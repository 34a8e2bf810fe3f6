package router

import (
	"context"
	"fmt"
	"net/http"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/link"
)

// chat spends the day's Compute first, since what is left of that is lost at
// midnight, and then the prepaid balance.
func (m member) chat(ctx context.Context, r ChatRequest, body []byte) (*Answer, error) {
	answer, err := m.chatWith(ctx, link.ComputeKey, r, body)
	if !fault.Is(err, CodeExhausted) {
		return answer, err
	}
	usage, err := m.usage(ctx)
	if err != nil {
		// There may be a balance, and only the key can tell.
		if answer, err = m.chatWith(ctx, link.BalanceKey, r, body); fault.Is(err, CodeExhausted) {
			err = m.exhausted(nil)
		}
		return answer, err
	}

	usage, bought, notBought := m.refill(ctx, usage, r.RequestID)
	// A purchase that usage does not show yet may be spendable already.
	if usage.remaining() <= 0 && bought == nil && !fault.Is(notBought, CodeTopUpPending) {
		if notBought != nil {
			return nil, notBought
		}
		return nil, m.exhausted(&usage)
	}
	answer, err = m.chatWith(ctx, link.BalanceKey, r, body)
	switch {
	case err == nil:
		if answer.TopUp = bought; notBought != nil {
			answer.TopUpError = fault.From(notBought)
		}
		return answer, nil
	case fault.Is(err, CodeExhausted) && notBought != nil:
		return nil, notBought
	case fault.Is(err, CodeExhausted):
		err = m.exhausted(&usage)
	}
	if bought != nil {
		err = fault.From(fmt.Errorf("%w %s of balance was bought first, and stays the owner's.", err, bought.AmountUSD)).WithReceipt(bought.Receipt)
	}
	return nil, err
}

// chatWith asks with one of the link's keys. A key that is refused is fetched
// anew, once, if the link still stands.
func (m member) chatWith(ctx context.Context, kind link.KeyKind, r ChatRequest, body []byte) (*Answer, error) {
	for retried := false; ; retried = true {
		host, err := m.inferenceHost(ctx, kind)
		if err != nil {
			return nil, err
		}
		answer, err := patiently(ctx, func() (*Answer, error) {
			resp, err := m.send(ctx, host, http.MethodPost, "/chat/completions", body)
			if err != nil {
				return nil, err
			}
			defer resp.Body.Close()
			return host.read(resp.StatusCode, resp.Header, resp.Body, r)
		})
		if !fault.Is(err, CodeKeyRefused) {
			return answer, err
		}
		if err := m.w.Links().SetRouterKey(ctx, m.link.Address, kind, "", ""); err != nil {
			return nil, err
		}
		if _, gone := m.usage(ctx); fault.Is(gone, link.CodeRevoked) {
			return nil, gone
		}
		if retried {
			return nil, fault.From(fmt.Errorf("%w Only a new link replaces a key.", err)).WithNext("vapi login --account %s", m.linkName())
		}
	}
}

// manage calls one of the link's own routes at the service.
func (m member) manage(ctx context.Context, method, route string, into any) error {
	reply, err := m.w.Links().Do(ctx, m.link.Address, link.Call{Method: method, Path: "/api/agents/self" + route, UnderPrefix: true})
	if err != nil {
		return err
	}
	if reply.Status == http.StatusForbidden && !m.link.Allows(link.ScopeRouter) {
		return fault.New(link.CodeService, "The link of %s was made without the right to use the Router.", m.linkName()).
			WithNext("vapi login --account %s", m.linkName())
	}
	return reply.Decode(into)
}

// linkName names the account that holds the link, as a command takes it.
func (m member) linkName() string {
	if m.link.Address == m.account.Address {
		return safetext.Quote(m.account.Name)
	}
	return m.link.Address.String()
}

// exhausted explains that neither key has money left. Usage is nil if it could not be read.
func (m member) exhausted(usage *Usage) error {
	name := m.linkName()
	if usage == nil {
		return fault.New(CodeExhausted, "The Router allowance of %s is used up.", name).WithNext("vapi router usage --account %s", name)
	}
	resets := "Compute resets at " + usage.Compute.ResetsAt
	failure := fault.New(CodeExhausted, "The Router allowance of %s is used up, and its owner has no balance. %s.", name, resets).
		WithNext("vapi router buy 1 --account %s", name)
	if usage.remaining() > 0 || usage.Compute.Allowance <= 0 {
		failure = fault.New(CodeExhausted, "The Router allowance of %s, %s a day for each key, is used up. %s. More balance does not raise it; only the owner can.",
			name, usage.Compute.Allowance, resets).WithNext("vapi router usage --account %s", name)
	}
	return failure.With("resetsAt", usage.Compute.ResetsAt)
}
