package inference

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/sandbox/reply"
)

// A Fault is how a chat request is answered, in place of by its model.
type Fault struct {
	// Status 0 drops the connection.
	Status int
	Header http.Header
	Body   string
}

// The errors that the inference host gives.
var (
	BudgetExceeded = failure(http.StatusTooManyRequests, "budget_exceeded", "Budget has been exceeded")
	KeyRevoked     = failure(http.StatusUnauthorized, "auth_error", "Invalid key")
	UpstreamFailed = failure(http.StatusBadGateway, "upstream_error", "The provider failed")
)

// RateLimited is the error that asks for a wait of so many seconds.
func RateLimited(seconds int) Fault {
	f := failure(http.StatusTooManyRequests, "rate_limit_error", "Rate limit reached")
	f.Header.Set("Retry-After", fmt.Sprint(seconds))
	return f
}

func failure(status int, kind, message string) Fault {
	return Fault{status, http.Header{"Content-Type": {"application/json"}}, encode(object{"error": object{"type": kind, "message": message}})}
}

func (f Fault) serve(w http.ResponseWriter) {
	if f.Status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), f.Header)
	w.WriteHeader(f.Status)
	_, _ = io.WriteString(w, f.Body)
}

func encode(v any) string {
	data, _ := json.Marshal(v) // only plain values come here
	return string(data)
}

// ServeOpen serves the models with no key, budget or rate limit, under any
// path. As a seller's Handler it is a server that charges by x402.
func (r *Router) ServeOpen(w http.ResponseWriter, req *http.Request) {
	switch {
	case req.Method == http.MethodGet && strings.HasSuffix(req.URL.Path, "/v1/models"):
		r.serveList(w, req)
	case req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/v1/chat/completions"):
		r.complete(w, req, func(Turn, int) {})
	default:
		failure(http.StatusNotFound, "not_found", "No such route").serve(w)
	}
}

func (r *Router) serveList(w http.ResponseWriter, _ *http.Request) {
	reply.JSON(w, http.StatusOK, object{"object": "list", "data": r.modelRows()})
}

func (r *Router) modelRows() (rows []object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(r.scripts)) {
		rows = append(rows, object{"id": id, "object": "model", "owned_by": "a script, not a language model"})
	}
	return rows
}

// A request has the fields that the service documents, and may have no others.
type request struct {
	Model    string    `json:"model"`
	Messages []Message `json:"messages"`
	Tools    []struct {
		Type     string `json:"type"`
		Function struct {
			Name        string `json:"name"`
			Description string `json:"description"`
			Parameters  object `json:"parameters"`
		} `json:"function"`
	} `json:"tools"`
	ToolChoice  any     `json:"tool_choice"`
	MaxTokens   int     `json:"max_tokens"`
	Temperature float64 `json:"temperature"`
	Stream      bool    `json:"stream"`
}

var errUnanswered = errors.New("each tool call must be followed by one tool message with its id")

func (q request) conversation() (Conversation, error) {
	c := Conversation{Model: q.Model, Messages: q.Messages}
	for _, tool := range q.Tools {
		const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
		name := tool.Function.Name
		if tool.Type != "function" || name == "" || len(name) > 64 || strings.Trim(name, allowed) != "" {
			return c, fmt.Errorf("%q is not the name of a function", name)
		}
		c.Tools = append(c.Tools, name)
	}
	var open []string
	for _, m := range q.Messages {
		switch i := slices.Index(open, m.ToolCallID); {
		case m.Role == "tool" && i >= 0:
			open = slices.Delete(open, i, i+1)
		case m.Role == "tool" || len(open) > 0:
			return c, errUnanswered
		case !slices.Contains([]string{"system", "user", "assistant"}, m.Role):
			return c, fmt.Errorf("%q is not a role", m.Role)
		}
		for _, call := range m.ToolCalls {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return c, errUnanswered
	}
	if len(q.Messages) == 0 {
		return c, errors.New("there are no messages")
	}
	return c, nil
}

// complete answers a chat request, and first tells charge what it took.
func (r *Router) complete(w http.ResponseWriter, req *http.Request, charge func(t Turn, tokens int)) {
	body, _ := io.ReadAll(req.Body) // a short one fails to decode
	decoder := json.NewDecoder(strings.NewReader(string(body)))
	decoder.DisallowUnknownFields()
	var q request
	undecoded := decoder.Decode(&q)
	c, invalid := q.conversation()
	script, injected := r.next(q.Model)
	switch err := cmp.Or(undecoded, invalid); {
	case injected != nil:
		injected.serve(w)
		return
	case err != nil:
		failure(http.StatusBadRequest, "invalid_request_error", err.Error()).serve(w)
		return
	case script == nil:
		failure(http.StatusBadRequest, "invalid_request_error", "Invalid model name: "+q.Model).serve(w)
		return
	}

	c.Gone = req.Context().Done()
	t := script(c)
	if t.Fault.Status != 0 {
		t.Fault.serve(w)
		return
	}
	t.Calls = slices.Clone(t.Calls)
	for i, call := range t.Calls {
		t.Calls[i].ID, t.Calls[i].Type = cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", c.Step(), i)), "function"
	}
	finish, words := "stop", strings.SplitAfter(t.Text, " ") // a word stands for a token
	if len(t.Calls) > 0 {
		finish = "tool_calls"
	}
	if q.MaxTokens > 0 && len(words) > q.MaxTokens {
		finish, words = "length", words[:q.MaxTokens]
	}
	prompt := len(body) / 4
	charge(t, prompt+len(words))
	if q.Stream {
		stream(w, q.Model, words, t.Calls, finish)
		return
	}

	message := object{"role": "assistant", "content": strings.Join(words, "")}
	if len(t.Calls) > 0 {
		if message["tool_calls"] = t.Calls; t.Text == "" {
			message["content"] = nil
		}
	}
	reply.JSON(w, http.StatusOK, object{
		"object": "chat.completion", "model": q.Model, "choices": []object{{"index": 0, "message": message, "finish_reason": finish}},
		"usage": object{"prompt_tokens": prompt, "completion_tokens": len(words), "total_tokens": prompt + len(words)},
	})
}

// stream sends text a word at a time, and each tool call in three pieces.
func stream(w http.ResponseWriter, model string, words []string, calls []ToolCall, finish string) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(delta object, finish any) {
		chunk := object{"object": "chat.completion.chunk", "model": model, "choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", encode(chunk))
		_ = http.NewResponseController(w).Flush()
	}
	send(object{"role": "assistant"}, nil)
	for _, word := range words {
		send(object{"content": word}, nil)
	}
	for i, call := range calls {
		send(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": call.Type, "function": object{"name": call.Function.Name, "arguments": ""}}}}, nil)
		arguments := []rune(call.Function.Arguments)
		for _, half := range [][]rune{arguments[:len(arguments)/2], arguments[len(arguments)/2:]} {
			send(object{"tool_calls": []object{{"index": i, "function": object{"arguments": string(half)}}}}, nil)
		}
	}
	send(object{}, finish)
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}
