package router

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/wallet"
)

const (
	// rateLimitRetries is how often a request is tried again after a rate limit.
	rateLimitRetries = 3
	// rateLimitPatience is the longest that one request waits out rate limits.
	rateLimitPatience = time.Minute
)

// A ChatRequest asks a model for the next turn of a conversation.
type ChatRequest struct {
	Source
	// Model is by default the setting routerModel.
	Model    string
	Messages []Message
	Tools    []Tool
	// ToolChoice, MaxTokens and Temperature are left to the server unless set.
	ToolChoice  any
	MaxTokens   int
	Temperature *float64

	// Stream, if set, gets the model's text as it arrives.
	Stream io.Writer

	// RequestID and Again are as in a [wallet.Request], for any payment that
	// this causes.
	RequestID string
	Again     bool
}

// Chat returns the model's next turn, which the caller must close.
func (c Client) Chat(ctx context.Context, r ChatRequest) (*Answer, error) {
	cfg, err := c.w.Settings()
	if err != nil {
		return nil, err
	}
	if r.Model, err = modelOr(r.Model, cfg.RouterModel); err != nil {
		return nil, err
	}
	body, err := r.encode()
	if err != nil {
		return nil, err
	}
	if cfg.RouterURL != "" {
		return c.chatOwn(ctx, cfg.RouterURL, r, body)
	}
	m, err := c.chatter(ctx, r.Source)
	if err != nil {
		return nil, err
	}
	return m.chat(ctx, r, body)
}

func (r ChatRequest) encode() ([]byte, error) {
	unknownRole := func(m Message) bool {
		return !slices.Contains([]string{RoleSystem, RoleUser, RoleAssistant, RoleTool}, m.Role)
	}
	switch {
	case len(r.Messages) == 0 || slices.ContainsFunc(r.Messages, unknownRole):
		return nil, fault.Usage(fault.InvalidInput, "A chat needs one message or more, each with the role system, user, assistant or tool.")
	case r.MaxTokens < 0:
		return nil, fault.Usage(fault.InvalidInput, "The most tokens to write cannot be negative.")
	}
	type function struct {
		Type     string `json:"type"`
		Function Tool   `json:"function"`
	}
	var tools []function
	for _, tool := range r.Tools {
		tools = append(tools, function{"function", tool})
	}
	body, err := json.Marshal(struct {
		Model       string     `json:"model"`
		Messages    []Message  `json:"messages"`
		Tools       []function `json:"tools,omitempty"`
		ToolChoice  any        `json:"tool_choice,omitempty"`
		MaxTokens   int        `json:"max_tokens,omitempty"`
		Temperature *float64   `json:"temperature,omitempty"`
		Stream      bool       `json:"stream,omitempty"`
	}{r.Model, r.Messages, tools, r.ToolChoice, r.MaxTokens, r.Temperature, r.Stream != nil})
	if len(body) > wallet.MaxRequestBody {
		return nil, fault.Usage(netguard.TooLarge, "A conversation may have at most %d MiB.", wallet.MaxRequestBody>>20)
	}
	return body, err
}

// patiently makes a request again after a rate limit, for as long as the server's
// waits are short.
func patiently(ctx context.Context, request func() (*Answer, error)) (*Answer, error) {
	var waited time.Duration
	for retries := 0; ; retries++ {
		answer, err := request()
		limit, refused := errors.AsType[*refusal](err)
		if !refused || limit.code() != CodeRateLimited || retries == rateLimitRetries {
			return answer, err
		}
		wait := *cmp.Or(limit.retryAfter, new(time.Second<<retries))
		if waited += wait; waited > rateLimitPatience {
			return nil, err
		}
		if !clock.Sleep(ctx, wait) {
			return nil, err
		}
	}
}
