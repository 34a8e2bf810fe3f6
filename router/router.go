// Package router gets chat completions for an account: from the hosted Router
// with the keys of the account's link or, if the setting routerUrl is set, from
// any OpenAI-compatible server. It also reads usage and buys Router balance.
//
// Whatever it pays for goes through the caller's view of the wallet, and so is
// under that caller's caps and budgets. No result or error holds a key.
package router

import (
	"cmp"
	"context"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/wallet"
)

// Codes of what goes wrong with a model.
const (
	// CodeExhausted means that no key has money left to spend today.
	CodeExhausted fault.Code = "router_allowance_exhausted"
	// CodeTopUpRefused is an automatic purchase of balance that one of the
	// caller's budgets has no room for. One over a cap is approval_required.
	CodeTopUpRefused fault.Code = "router_top_up_refused"
	// CodeTopUpPending is a balance that is empty while an earlier purchase has
	// yet to show in it.
	CodeTopUpPending fault.Code = "router_top_up_pending"
	CodeRateLimited  fault.Code = "router_rate_limited"
	CodeKeyRefused   fault.Code = "router_key_refused"
	// CodeNoModel is a model that was not named, or that the server lacks.
	CodeNoModel fault.Code = "unknown_model"
	// CodeFailed is any other fault of the server or of the model behind it.
	CodeFailed fault.Code = "router_error"
)

// A Client is one caller's way to a model. It keeps nothing in memory, and is
// safe for concurrent use.
type Client struct{ w *wallet.Wallet }

// New returns a client that acts as w's caller.
func New(w *wallet.Wallet) Client { return Client{w} }

// A Source says on whose account a model is used.
type Source struct {
	// Account pays for whatever has to be paid. By default it is the caller's own.
	Account string
	// Lender, if set, is the account whose Router keys are used while Account
	// has no link. The caller vouches for it: it may lie outside the view.
	Lender chain.Address
}

// A member is an account and the link whose keys it uses.
type member struct {
	Client
	account accounts.Account
	link    link.Link
}

func (c Client) member(ctx context.Context, s Source) (member, error) {
	account, err := c.w.Account(s.Account)
	if err != nil {
		return member{}, err
	}
	l, err := c.w.Links().Link(ctx, account.Address)
	if fault.Is(err, link.CodeNotLinked) && !s.Lender.IsZero() {
		l, err = c.w.Links().Link(ctx, s.Lender)
	}
	return member{c, account, l}, err
}

// chatter is [Client.member] for a caller who could do with any model.
func (c Client) chatter(ctx context.Context, s Source) (member, error) {
	m, err := c.member(ctx, s)
	if fault.Is(err, link.CodeNotLinked) {
		err = fault.New(link.CodeNotLinked, "%w The hosted Router needs a link; for a server of your own, run `vapi config set routerUrl <url>`.", err).
			WithNext("%s", fault.From(err).Next)
	}
	return m, err
}

// modelOr returns the model that was named, or else the one in the settings.
func modelOr(named, setting string) (string, error) {
	if model := cmp.Or(named, setting); model != "" {
		return model, nil
	}
	return "", fault.Usage(CodeNoModel, "No model was named. Name one, or set a default with `vapi config set routerModel <id>`.").
		WithNext("vapi router models")
}
