package mcp

import (
	"context"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/router"
)

func routerTools() []Tool {
	return []Tool{{
		Name: "router.models", Title: "List models", Description: "List the model ids for router.chat.",
		Effect: Reads,
		Handler: Handle(func(ctx context.Context, c *Call, _ struct{}) (map[string][]string, error) {
			ids, err := router.New(c.Wallet).Models(ctx)
			return map[string][]string{"models": ids}, err
		}),
	}, {
		Name: "router.usage", Title: "Router usage", Description: "Get the model allowance and prepaid balance.",
		Effect: Reads, Handler: Handle(routerUsage),
	}, {
		Name: "router.chat", Title: "Ask a model", Description: "Ask a language model. It may cost money.",
		Effect: Spends, OpenWorld: true, Handler: Handle(routerChat),
	}, {
		Name: "router.buy", Title: "Buy Router balance", Description: "Buy prepaid model balance. Repeating a failed call does not pay twice.",
		Effect: Spends, Output: Fields{"receipt": "string"}, Handler: Handle(routerBuy),
	}}
}

type usageResult struct {
	router.Usage
	// Stake is nil if it could not be read.
	Stake *router.Stake `json:"stake"`
}

func routerUsage(ctx context.Context, c *Call, in InWallet) (result usageResult, err error) {
	client, source := router.New(c.Wallet), router.Source{Account: in.Wallet}
	if result.Usage, err = client.Usage(ctx, source); err != nil {
		return result, err
	}
	if stake, err := client.Stake(ctx, source); err == nil {
		result.Stake = &stake
	}
	return result, nil
}

type chatInput struct {
	Model    string `arg:"model" range:",200"`
	Messages []struct {
		Role    string `arg:"role,required" enum:"system,user,assistant"`
		Content string `arg:"content,required"`
	} `arg:"messages,required" range:"1,50"`
	MaxTokens int `arg:"max_tokens" range:"1,4096"`
	InWallet
	RequestID string `arg:"requestId"`
}

func routerChat(ctx context.Context, c *Call, in chatInput) (*router.Answer, error) {
	r := router.ChatRequest{Source: router.Source{Account: in.Wallet}, Model: in.Model, MaxTokens: in.MaxTokens, RequestID: in.RequestID}
	for _, m := range in.Messages {
		r.Messages = append(r.Messages, router.Message{Role: m.Role, Content: m.Content})
	}
	answer, err := router.New(c.Wallet).Chat(ctx, r)
	if err == nil {
		c.Deliver(answer)
	}
	return answer, err
}

type buyInput struct {
	USD chain.Amount `arg:"usd,required" enum:"1,5,20,50"`
	InWallet
	RequestID string `arg:"requestId"`
}

func routerBuy(ctx context.Context, c *Call, in buyInput) (*router.Purchase, error) {
	bought, err := router.New(c.Wallet).Buy(ctx, router.BuyRequest{Source: router.Source{Account: in.Wallet}, Tier: in.USD, RequestID: in.RequestID})
	if err == nil {
		c.Deliver(bought)
	}
	return bought, err
}
