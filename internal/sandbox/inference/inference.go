// Package inference stands in for the hosted Router: its models, usage, keys and
// top-ups, and the host that completes chats. Its models are scripts, not
// language models. It shares no code with the wallet's side.
package inference

import (
	"net/http"
	"sync"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

// The routes at the service's API host, as [hosted.Service.Inject] and
// [hosted.Service.Requests] name them.
const (
	Models     = "GET /api/router/models"
	Usage      = "GET /api/agents/self/router"
	ComputeKey = "POST /api/agents/self/router-key"
	BalanceKey = "POST /api/agents/self/router-balance-key"
	Stake      = "GET /api/agents/self/stake"
	TopUp      = "POST /api/router/top-up/{tier}"
)

const (
	// DefaultCost is what a completion takes from a key.
	DefaultCost = chain.Cent / 10
	// DefaultCompute is what an owner's stake earns a day.
	DefaultCompute = 4 * chain.Dollar

	scope = "router.use"
)

// Payee takes the money for top-ups.
var Payee = common.HexToAddress("0x4444444444444444444444444444444444444444")

type object = map[string]any

// Limits bound each key: a minute's requests and tokens, and requests at once.
type Limits struct{ Requests, Tokens, AtOnce int }

// A Router is safe for concurrent use.
type Router struct {
	// URL is the inference host, which takes only Router keys.
	URL string
	// Tiers sell balance, by the dollar. Their Settle hook credits it, and the
	// other hooks are free for a test to set.
	Tiers map[string]*seller.Seller

	service *hosted.Service

	mu      sync.Mutex
	scripts map[string]Script
	faults  []Fault
	chats   int
	limits  Limits
	keys    map[string]*key
	owners  map[common.Address]*Owner
}

// Mount adds the Router's routes to the service, and serves the inference host
// on host, which answers at hostURL.
func Mount(service *hosted.Service, settler *facilitator.Facilitator, host *http.ServeMux, hostURL string) *Router {
	const prefix = "/inference" // a base URL may have a path
	r := &Router{
		URL: hostURL + prefix, Tiers: map[string]*seller.Seller{}, service: service,
		scripts: map[string]Script{DefaultModel: Shopper}, limits: Limits{200, 1_000_000, 20},
		keys: map[string]*key{}, owners: map[common.Address]*Owner{},
	}
	for _, tier := range []chain.Amount{1, 5, 20, 50} {
		price := tier * chain.Dollar
		r.Tiers[price.USD()] = &seller.Seller{
			Facilitator: settler, PayTo: Payee, Price: price, MaxTimeoutSeconds: 60, Handler: r.accept(price), Settle: r.credit,
		}
	}
	service.IssueRouterKey = func(agent hosted.Agent) (string, string) { return r.issue(agent, false), r.URL }
	service.Handle(Models, r.serveModels)
	service.Handle(Usage, service.Guard(scope, r.serveUsage))
	service.Handle(ComputeKey, service.Guard(scope, r.serveKey(false)))
	service.Handle(BalanceKey, service.Guard(scope, r.serveKey(true)))
	service.Handle(Stake, service.Guard("", r.serveStake))
	service.Handle(TopUp, r.serveTopUp)
	host.HandleFunc("POST "+prefix+"/v1/chat/completions", r.serveChat)
	return r
}

// Script adds a model, or replaces one. Tests that share a sandbox each name their own.
func (r *Router) Script(model string, s Script) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scripts[model] = s
}

// Inject queues faults for the next chat requests that a key would pay for, one each.
func (r *Router) Inject(faults ...Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults = append(r.faults, faults...)
}

// Chats counts the chat requests that got past keys, budgets and rate limits.
func (r *Router) Chats() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.chats
}

// SetLimits replaces the rate limits of every key.
func (r *Router) SetLimits(l Limits) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.limits = l
}

func (r *Router) next(model string) (Script, *Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.chats++
	if len(r.faults) == 0 {
		return r.scripts[model], nil
	}
	fault := r.faults[0]
	r.faults = r.faults[1:]
	return nil, &fault
}
