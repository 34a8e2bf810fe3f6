package mcp

import (
	"context"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

func swarmTools() []Tool {
	return []Tool{{
		Name: "swarm.setup", Title: "Set up",
		Description: "Make and fund a treasury and agents. Repeat once next is done.",
		Effect:      Spends, Idempotent: true, Handler: Handle(setUpSwarm),
	}, {
		Name: "swarm.add", Title: "Add member", Description: "Add a member.",
		Effect: Changes, Handler: Handle(addMember),
	}, {
		Name: "swarm.leave", Title: "Drop member", Description: "Sweep and drop a member.",
		Effect: Spends, Idempotent: true, Handler: Handle(leaveSwarm),
	}, {
		Name: "swarm.fund", Title: "Fund", Description: "Pay into the treasury.",
		Effect: Spends, Handler: Handle(fundSwarm),
	}, {
		Name: "swarm.rebalance", Title: "Rebalance", Description: "Bring members to target.",
		Effect: Spends, Idempotent: true, Handler: Handle(rebalanceSwarm),
	}, {
		Name: "swarm.status", Title: "Status", Description: "Members and balances.",
		Effect: Reads, Handler: Handle(swarmStatus),
	}, {
		Name: "swarm.dissolve", Title: "Dissolve", Description: "End it, and return its money.",
		Effect: Spends, Idempotent: true, Handler: Handle(dissolveSwarm),
	}}
}

type swarmName struct {
	Name string `arg:"name,required"`
}

type swarmCaps struct {
	PerCall chain.Amount `arg:"perCallUsd,required"`
	PerDay  chain.Amount `arg:"perDayUsd,required"`
}

func (c *swarmCaps) spendCaps() *wallet.SpendCaps {
	if c == nil {
		return nil
	}
	return &wallet.SpendCaps{PerCallAtomic: c.PerCall, PerDayAtomic: c.PerDay}
}

type swarmSetupInput struct {
	swarmName
	Agents       int                     `arg:"agents" range:"1,20"`
	Roles        []string                `arg:"roles"`
	Strategy     string                  `arg:"strategy" enum:"targets,even,weights"`
	Targets      map[string]chain.Amount `arg:"targetsUsd" help:"By role"`
	Caps         *swarmCaps              `arg:"caps"`
	TreasuryCaps *swarmCaps              `arg:"treasuryCaps"`
	Network      string                  `arg:"network"`
	Model        string                  `arg:"model"`
	Fund         *chain.Amount           `arg:"fundUsd"`
	From         string                  `arg:"from"`
}

func setUpSwarm(ctx context.Context, c *Call, in swarmSetupInput) (swarm.Readiness, error) {
	return swarm.Setup(ctx, c.Wallet, swarm.SetupRequest{
		Name: in.Name, Agents: in.Agents, Roles: in.Roles, Strategy: swarm.Strategy(in.Strategy), Targets: in.Targets,
		Network: in.Network, Model: in.Model, TreasuryCaps: in.TreasuryCaps.spendCaps(), Fund: in.Fund, From: in.From,
		Enrolment: swarm.Enrolment{Caps: in.Caps.spendCaps()},
	})
}

type swarmAddInput struct {
	swarmName
	Role   string        `arg:"role,required"`
	Target *chain.Amount `arg:"targetUsd"`
	Weight int           `arg:"weight" range:"1,"`
}

func addMember(ctx context.Context, c *Call, in swarmAddInput) (swarm.Readiness, error) {
	return swarm.Add(ctx, c.Wallet, swarm.AddRequest{Name: in.Name, Role: in.Role, Target: in.Target, Weight: in.Weight})
}

type swarmLeaveInput struct {
	swarmName
	Member string `arg:"member,required"`
}

func leaveSwarm(ctx context.Context, c *Call, in swarmLeaveInput) (swarm.Left, error) {
	return swarm.Leave(ctx, c.Wallet, in.Name, in.Member, false)
}

type swarmFundInput struct {
	swarmName
	Amount    chain.Amount `arg:"amountUsd,required"`
	From      string       `arg:"from"`
	RequestID string       `arg:"requestId"`
}

func fundSwarm(ctx context.Context, c *Call, in swarmFundInput) (swarm.Funded, error) {
	funded, err := swarm.Fund(ctx, c.Wallet, swarm.FundRequest{Name: in.Name, Amount: in.Amount, From: in.From, RequestID: in.RequestID})
	if err == nil {
		c.Deliver(funded)
	}
	return funded, err
}

type swarmRebalanceInput struct {
	swarmName
	Targets map[string]chain.Amount `arg:"targetsUsd" help:"By role or member"`
}

func rebalanceSwarm(ctx context.Context, c *Call, in swarmRebalanceInput) (swarm.Spread, error) {
	return swarm.Rebalance(ctx, c.Wallet, swarm.RebalanceRequest{Name: in.Name, Targets: in.Targets})
}

func swarmStatus(ctx context.Context, c *Call, in swarmName) (swarm.Standing, error) {
	s, err := swarm.Find(c.Wallet, in.Name)
	if err != nil {
		return swarm.Standing{}, err
	}
	return s.Standing(ctx, c.Wallet)
}

func dissolveSwarm(ctx context.Context, c *Call, in swarmName) (swarm.Dissolved, error) {
	return swarm.Dissolve(ctx, c.Wallet, in.Name, false)
}
