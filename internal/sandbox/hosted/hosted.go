// Package hosted stands in for the hosted service's account links and its relay.
// It shares no code with the wallet's side, so that each checks the other.
package hosted

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/reply"
)

// The routes, as [Service.Inject] and [Service.Requests] name them.
const (
	Nonce     = "GET /api/auth/siwe-nonce"
	Authorize = "POST /oauth/device_authorization"
	Token     = "POST /oauth/token" //nolint:gosec // a route, not a credential
	Self      = "GET /api/agents/self"
	Unlink    = "DELETE /api/agents/self"
	Siblings  = "GET /api/agents/self/siblings"
	Relay     = "POST /api/agents/relay-transfer"
)

const (
	// PollInterval is short, so that nobody waits for a link.
	PollInterval = 50 * time.Millisecond

	grantLifetime = 20 * time.Minute
	tokenLifetime = time.Hour
	maxAgents     = 50
	maxBody       = 64 << 10
	isoTime       = "2006-01-02T15:04:05.000Z"
)

// Owner is who approves a link unless another owner is named.
var Owner = common.HexToAddress("0x1111111111111111111111111111111111111111")

type object = map[string]any

// An Agent is one link of a wallet to an owner.
type Agent struct {
	// ID tells this link from the same wallet's earlier and later ones.
	ID                 int
	Wallet, Owner      common.Address
	Label, Device      string
	Scopes             []string
	RouterAllowanceUSD float64
	LinkedAt           time.Time
	Revoked, Paused    bool
}

// A Service is safe for concurrent use.
type Service struct {
	// IssueRouterKey, if set before the first request, makes the Compute key that
	// comes with a link. An empty key means that the Router is unavailable.
	IssueRouterKey func(Agent) (key, baseURL string)

	mux     *http.ServeMux
	origin  string
	settler *facilitator.Facilitator

	mu       sync.Mutex
	nonces   map[string]bool
	grants   []*grant
	agents   []*Agent
	access   map[string]accessToken
	refresh  map[string]*Agent
	trusted  map[device]float64 // the Router allowance that needs no approval
	relayed  map[authorization]string
	faults   map[string][]Fault
	requests map[string]int
}

type accessToken struct {
	agent   *Agent
	expires time.Time
}

type device struct {
	owner common.Address
	name  string
}

// Mount serves the stand-in on mux, which answers at origin.
func Mount(mux *http.ServeMux, origin string, settler *facilitator.Facilitator) *Service {
	s := &Service{
		mux: mux, origin: origin, settler: settler,
		nonces: map[string]bool{}, access: map[string]accessToken{}, refresh: map[string]*Agent{}, trusted: map[device]float64{},
		relayed: map[authorization]string{}, faults: map[string][]Fault{}, requests: map[string]int{},
	}
	s.Handle(Nonce, s.serveNonce)
	s.Handle(Authorize, s.serveAuthorize)
	s.Handle(Token, s.serveToken)
	s.Handle(Self, s.Guard("", serveSelf))
	s.Handle(Unlink, s.Guard("", s.serveUnlink))
	s.Handle(Siblings, s.Guard("", s.serveSiblings))
	s.Handle(Relay, s.Guard("", s.serveRelay))
	s.Handle("GET /link", s.servePage)
	s.Handle("POST /link", s.serveDecision)
	return s
}

// Authenticate returns the agent whose live access token r bears.
func (s *Service) Authenticate(r *http.Request) (Agent, bool) {
	bearer, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	s.mu.Lock()
	defer s.mu.Unlock()
	token, issued := s.access[bearer]
	if !isBearer || !issued || token.agent.Revoked || time.Now().After(token.expires) {
		return Agent{}, false
	}
	return *token.agent, true
}

// Guard lets through only agents that have scope, or any agent if scope is empty.
func (s *Service) Guard(scope string, serve func(http.ResponseWriter, *http.Request, Agent)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch agent, ok := s.Authenticate(r); {
		case !ok:
			w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
			refuse(w, http.StatusUnauthorized, "invalid_token")
		case scope != "" && !slices.Contains(agent.Scopes, scope):
			refuse(w, http.StatusForbidden, "insufficient_scope")
		default:
			serve(w, r, agent)
		}
	}
}

// Agent returns a wallet's latest link, which may be revoked. A Router key is
// good while the link that it was issued to has the same ID and is not revoked.
func (s *Service) Agent(wallet common.Address) (Agent, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if agent := s.latest(wallet); agent != nil {
		return *agent, true
	}
	return Agent{}, false
}

func (s *Service) latest(wallet common.Address) *Agent {
	for _, agent := range slices.Backward(s.agents) {
		if agent.Wallet == wallet {
			return agent
		}
	}
	return nil
}

// family returns the latest link of each of an owner's wallets.
func (s *Service) family(owner common.Address) (agents []Agent) {
	for _, agent := range s.agents {
		if agent.Owner == owner && s.latest(agent.Wallet) == agent {
			agents = append(agents, *agent)
		}
	}
	return agents
}

func serveSelf(w http.ResponseWriter, _ *http.Request, agent Agent) {
	self := object{
		"clientId": clientID(agent.Wallet), "wallet": lower(agent.Wallet), "owner": lower(agent.Owner),
		"label": agent.Label, "scopes": agent.Scopes, "linkedAt": agent.LinkedAt.UTC().Format(isoTime),
	}
	if agent.Paused {
		self["status"] = "paused"
	}
	reply.JSON(w, http.StatusOK, self)
}

func (s *Service) serveUnlink(w http.ResponseWriter, _ *http.Request, agent Agent) {
	s.Revoke(agent.Wallet)
	reply.JSON(w, http.StatusOK, object{"autoApprovedLinks": 0, "auditRecorded": true, "derivedStateCleanup": "complete", "routerCleanup": "complete"})
}

func (s *Service) serveSiblings(w http.ResponseWriter, _ *http.Request, caller Agent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows := []object{}
	for _, agent := range s.family(caller.Owner) {
		row := object{
			"name": agent.Label, "address": lower(agent.Wallet), "device": nil, "status": "active", "self": agent.ID == caller.ID,
			"allowance": object{"routerPerDayUsd": agent.RouterAllowanceUSD, "perCallUsd": nil, "perDayUsd": nil},
		}
		if agent.Device != "" {
			row["device"] = agent.Device
		}
		if agent.Revoked {
			row["status"] = "revoked"
		}
		rows = append(rows, row)
	}
	reply.JSON(w, http.StatusOK, object{"owner": lower(caller.Owner), "siblings": rows})
}

func refuse(w http.ResponseWriter, status int, code string) {
	reply.JSON(w, status, object{"error": code, "error_description": strings.ReplaceAll(code, "_", " ")})
}

func lower(a common.Address) string { return strings.ToLower(a.Hex()) }

func clientID(wallet common.Address) string { return "agent_" + lower(wallet) }
