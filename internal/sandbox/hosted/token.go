package hosted

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/internal/sandbox/reply"
)

func (s *Service) serveToken(w http.ResponseWriter, r *http.Request) {
	switch r.PostFormValue("grant_type") {
	case "urn:ietf:params:oauth:grant-type:device_code":
		s.servePoll(w, r)
	case "refresh_token":
		s.serveRefresh(w, r)
	default:
		refuse(w, http.StatusBadRequest, "invalid_request")
	}
}

func (s *Service) servePoll(w http.ResponseWriter, r *http.Request) {
	agent, tokens, refusal := s.collect(r.PostFormValue("device_code"), r.PostFormValue("client_id"))
	if refusal != "" {
		refuse(w, http.StatusBadRequest, refusal)
		return
	}
	tokens["owner_wallet"] = lower(agent.Owner)
	if slices.Contains(agent.Scopes, "router.use") {
		var key, baseURL string
		if s.IssueRouterKey != nil {
			key, baseURL = s.IssueRouterKey(agent)
		}
		if key == "" {
			tokens["router_key_error"] = "router_unavailable"
		} else {
			tokens["router_key"], tokens["router_base_url"] = key, baseURL
		}
	}
	reply.JSON(w, http.StatusOK, tokens)
}

// collect turns an approved grant into a link, once, and revokes the wallet's earlier link.
func (s *Service) collect(deviceCode, client string) (_ Agent, tokens object, refusal string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.grants, func(g *grant) bool { return g.deviceCode == deviceCode && !g.collected })
	if i < 0 {
		return Agent{}, nil, "invalid_grant"
	}
	g := s.grants[i]
	if refusal = g.poll(client); refusal != "" {
		return Agent{}, nil, refusal
	}
	if earlier := s.latest(g.Wallet); earlier != nil {
		earlier.Revoked = true
	}
	agent := g.Agent
	agent.ID, agent.LinkedAt, g.collected = len(s.agents)+1, time.Now(), true
	s.agents = append(s.agents, &agent)
	return agent, s.issue(&agent), ""
}

func (g *grant) poll(client string) (refusal string) {
	early := time.Since(g.polled) < g.interval
	g.polled = time.Now()
	switch {
	case client != clientID(g.Wallet):
		return "invalid_client"
	case g.denied:
		return "access_denied"
	case time.Now().After(g.expires):
		return "expired_token"
	case early:
		g.interval += 5 * time.Second
		return "slow_down"
	case g.undecided():
		return "authorization_pending"
	}
	return ""
}

func (s *Service) serveRefresh(w http.ResponseWriter, r *http.Request) {
	token := r.PostFormValue("refresh_token")
	s.mu.Lock()
	defer s.mu.Unlock()
	switch agent := s.refresh[token]; {
	case agent == nil || agent.Revoked:
		refuse(w, http.StatusBadRequest, "invalid_grant")
	case r.PostFormValue("client_id") != clientID(agent.Wallet):
		refuse(w, http.StatusBadRequest, "invalid_client")
	default:
		delete(s.refresh, token)
		reply.JSON(w, http.StatusOK, s.issue(agent))
	}
}

func (s *Service) issue(agent *Agent) object {
	access, refresh := "at_"+rand.Text(), "rt_"+rand.Text()
	s.access[access], s.refresh[refresh] = accessToken{agent, time.Now().Add(tokenLifetime)}, agent
	return object{
		"access_token": access, "refresh_token": refresh, "token_type": "Bearer",
		"expires_in": tokenLifetime.Seconds(), "scope": strings.Join(agent.Scopes, " "),
	}
}
