package router

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/link"
)

const (
	listPatience = 10 * time.Second
	maxList      = 8 << 20
	maxModelID   = 200
)

// Models returns the ids of the models on offer, which are safe to print. Not
// all need be chat models.
func (c Client) Models(ctx context.Context) ([]string, error) {
	cfg, err := c.w.Settings()
	if err != nil {
		return nil, err
	}
	if cfg.RouterURL != "" {
		return c.ownModels(ctx, cfg.RouterURL)
	}
	return c.hostedModels(ctx, cfg.RegistryURL)
}

func (c Client) hostedModels(ctx context.Context, apiBase string) ([]string, error) {
	reply, err := c.w.Links().Send(ctx, apiBase, link.Call{Method: http.MethodGet, Path: "/api/router/models", UnderPrefix: true})
	if err != nil {
		return nil, err
	}
	var list struct {
		Models []json.RawMessage `json:"models"`
	}
	if err := reply.Decode(&list); err != nil {
		return nil, err
	}
	return modelIDs(list.Models), nil
}

func (c Client) ownModels(ctx context.Context, routerURL string) ([]string, error) {
	s, err := c.own(routerURL)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	resp, err := c.send(ctx, s, http.MethodGet, "/models", nil)
	if err != nil {
		return nil, fault.From(err).WithNext("vapi config get routerUrl")
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, askForKey(s.refusal(resp.StatusCode, resp.Header, resp.Body))
	}
	var list struct {
		Data []json.RawMessage `json:"data"`
	}
	body, err := netguard.ReadAll(resp.Body, maxList, "the list")
	if err != nil || json.Unmarshal([]byte(safetext.Redact(string(body), s.secrets...)), &list) != nil {
		return nil, fault.New(CodeFailed, "%s answered with something other than a list of models.", s.name()).WithNext("vapi config get routerUrl")
	}
	return modelIDs(list.Data), nil
}

// modelIDs drops a row that is malformed, or whose id could not be typed.
func modelIDs(rows []json.RawMessage) []string {
	ids := []string{}
	for _, row := range rows {
		var model struct {
			ID string `json:"id"`
		}
		if json.Unmarshal(row, &model) == nil && model.ID != "" && model.ID == safetext.Brief(model.ID, maxModelID) {
			ids = append(ids, model.ID)
		}
	}
	return ids
}

// Usable returns the id of the model that [Client.Chat] would ask, or the error
// that says what stands in the way and how to put it right. An empty model is
// the setting routerModel. It spends nothing.
func (c Client) Usable(ctx context.Context, s Source, model string) (string, error) {
	cfg, err := c.w.Settings()
	if err != nil {
		return "", err
	}
	var ids []string
	if cfg.RouterURL == "" {
		ids, err = c.usableHosted(ctx, s)
	} else if ids, err = c.ownModels(ctx, cfg.RouterURL); err != nil && keepsNoList(err) {
		return modelOr(model, cfg.RouterModel)
	}
	if err != nil {
		return "", err
	}
	if model, err = modelOr(model, cfg.RouterModel); err != nil {
		return "", err
	}
	// Ollama lists a model with the tag that a request may leave out.
	if slices.Contains(ids, model) || slices.Contains(ids, model+":latest") {
		return model, nil
	}
	offered := "It has none."
	if len(ids) > 0 {
		offered = fmt.Sprintf("It has: %s.", safetext.Clip(strings.Join(ids, ", "), 300))
	}
	return "", fault.New(CodeNoModel, "The model server has no model %.200q. %s", model, offered).WithNext("vapi router models")
}

// keepsNoList reports whether a server is there, and does not list its models for free.
func keepsNoList(err error) bool {
	status := fault.From(err).Details["status"]
	return status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusPaymentRequired
}

func (c Client) usableHosted(ctx context.Context, s Source) ([]string, error) {
	m, err := c.chatter(ctx, s)
	if err != nil {
		return nil, err
	}
	usage, err := m.usage(ctx)
	if err != nil {
		return nil, err
	}
	_, refills, err := m.refillRule()
	if err != nil {
		return nil, err
	}
	if usage.Compute.Allowance <= 0 || (usage.Compute.Remaining <= 0 && usage.remaining() <= 0 && !refills) {
		return nil, m.exhausted(&usage)
	}
	return c.hostedModels(ctx, m.link.APIBase)
}
