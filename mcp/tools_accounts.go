package mcp

import (
	"context"
	"fmt"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

func accountTools() []Tool {
	return []Tool{{
		Name: "accounts.add", Title: "Add an account",
		Description: "Make an empty account, with at most the default caps and your own. An existing name is returned unchanged.",
		Effect:      Changes, Idempotent: true, OpenWorld: true, Output: Fields{"account": "string", "address": "string", "created": "boolean"},
		Handler: Handle(addAccount),
	}, {
		Name: "accounts.caps", Title: "Lower limits",
		Description: "Lower an account's limits. Only a person can raise them again. A balance over the ceiling is swept to the owner.",
		Effect:      Restricts, Idempotent: true, Output: Fields{"account": "string", "caps": "object"},
		Handler: Handle(lowerCaps),
	}}
}

type capsInput struct {
	PerCall *chain.Amount `arg:"perCallUsd"`
	PerDay  *chain.Amount `arg:"perDayUsd"`
}

type accountResult struct {
	Account string        `json:"account"`
	Address chain.Address `json:"address"`
	Caps    wallet.Caps   `json:"caps"`
	Message string        `json:"message"`
}

type addInput struct {
	Name            string        `arg:"name,required"`
	Caps            capsInput     `arg:"caps"`
	RouterAllowance *chain.Amount `arg:"routerAllowanceUsd" range:"0.01,"`
	Link            *bool         `arg:"link" help:"Begin a link to the owner. Default true"`
}

type addResult struct {
	accountResult
	Created bool `json:"created"`
	wallet.OffspringLink
	Next string `json:"next,omitempty"`
}

func addAccount(ctx context.Context, c *Call, in addInput) (addResult, error) {
	a, err := c.Wallet.AddOffspring(in.Name, in.Caps.PerCall, in.Caps.PerDay)
	if err != nil {
		return addResult{}, err
	}
	message := fmt.Sprintf("%s exists already, and is unchanged.", a.Name)
	if a.Created {
		message = fmt.Sprintf("Made %s. It may spend %s a call and %s a day, once it is funded.", a.Name, a.PerCall, a.PerDay)
	}
	if a.Next != "" {
		message += " Only a person can give it higher caps, with the command in next."
	}
	linking := c.Wallet.LinkOffspring(ctx, a.Account, a.Created && (in.Link == nil || *in.Link), in.RouterAllowance)
	if linking.Link != nil || linking.LinkError != "" {
		message += " It is not linked to an owner yet, and needs no link to pay."
	}
	return addResult{accountResult{a.Name, a.Address, wallet.CapsOf(a.Policy), message}, a.Created, linking, a.Next}, nil
}

type lowerInput struct {
	Name string `arg:"name,required"`
	capsInput
	Ceiling *wallet.Limit `arg:"ceilingUsd"`
}

func lowerCaps(_ context.Context, c *Call, in lowerInput) (accountResult, error) {
	change := wallet.CapsChange{PerCall: in.PerCall, PerDay: in.PerDay, Ceiling: in.Ceiling}
	if change == (wallet.CapsChange{}) {
		return accountResult{}, badArgument("perCallUsd", "Give at least one of `perCallUsd`, `perDayUsd` and `ceilingUsd`.")
	}
	a, err := c.Wallet.Account(in.Name)
	if err != nil {
		return accountResult{}, err
	}
	if in.PerDay == nil && in.PerCall != nil && *in.PerCall > a.PerDay {
		change.PerDay = in.PerCall // so that the command in the refusal works
	}
	command := change.Command(a.Name)
	if a, err = c.Wallet.Tighten(a.Name, change.Apply); fault.Is(err, wallet.CodePersonRequired) {
		err = fault.From(err).WithNext("%s", command)
	}
	return accountResult{a.Name, a.Address, wallet.CapsOf(a.Policy), fmt.Sprintf("%s may spend %s a call and %s a day.", a.Name, a.PerCall, a.PerDay)}, err
}
