package inference

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/sandbox/reply"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

// usd is an amount as the service writes it.
func usd(a chain.Amount) float64 { return float64(a) / float64(chain.Dollar) }

func (r *Router) serveModels(w http.ResponseWriter, _ *http.Request) {
	reply.JSON(w, http.StatusOK, object{"models": r.modelRows()})
}

func (r *Router) serveUsage(w http.ResponseWriter, _ *http.Request, agent hosted.Agent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	o := cmp.Or(r.owner(agent.Owner).Shown, r.owner(agent.Owner))
	_, compute := r.keyOf(agent, false)
	usage := object{"balance": nil, "compute": object{
		"allowanceUsd": agent.RouterAllowanceUSD, "spentTodayUsd": usd(compute.spent),
		"remainingTodayUsd": usd(max(min(allowance(agent)-compute.spent, o.Compute-o.ComputeSpent), 0)),
		"resetsAt":          time.Now().Truncate(day).Add(day).UTC().Format("2006-01-02T15:04:05.000Z"),
		"ownerLimitUsd":     usd(o.Compute), "ownerSpentUsd": usd(o.ComputeSpent),
	}}
	if o.Purchased > 0 {
		// Subtracted as floats, so that a client meets figures such as 0.9989999999999999.
		usage["balance"] = object{"purchasedUsd": usd(o.Purchased), "spentUsd": usd(o.BalanceSpent), "remainingUsd": usd(o.Purchased) - usd(o.BalanceSpent)}
	}
	reply.JSON(w, http.StatusOK, usage)
}

func (r *Router) serveKey(balance bool) func(http.ResponseWriter, *http.Request, hosted.Agent) {
	return func(w http.ResponseWriter, _ *http.Request, agent hosted.Agent) {
		reply.JSON(w, http.StatusOK, object{"router_key": r.issue(agent, balance), "router_base_url": r.URL})
	}
}

func (r *Router) serveStake(w http.ResponseWriter, req *http.Request, agent hosted.Agent) {
	reply.JSON(w, http.StatusOK, object{
		"owner": strings.ToLower(agent.Owner.Hex()), "epoch": 1, "stake": "1250500000000000000000",
		"computeTodayUsd": usd(r.Owner(agent.Owner).Compute), "stakeUrl": "http://" + req.Host + "/stake",
	})
}

type ownerKey struct{}

func ownerOf(req *http.Request) common.Address {
	owner, _ := req.Context().Value(ownerKey{}).(common.Address)
	return owner
}

func (r *Router) serveTopUp(w http.ResponseWriter, req *http.Request) {
	tier := r.Tiers[req.PathValue("tier")]
	if _, known := r.service.Authenticate(req); !known {
		reply.JSON(w, http.StatusUnauthorized, object{"error": "owner_required"})
		return
	}
	r.service.Guard(scope, func(w http.ResponseWriter, req *http.Request, agent hosted.Agent) {
		if tier == nil {
			reply.JSON(w, http.StatusNotFound, object{"error": "not_found"})
			return
		}
		tier.ServeHTTP(w, req.WithContext(context.WithValue(req.Context(), ownerKey{}, agent.Owner)))
	})(w, req)
}

func (r *Router) accept(price chain.Amount) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		reply.JSON(w, http.StatusOK, object{"status": "accepted", "usd": usd(price), "owner": strings.ToLower(ownerOf(req).Hex())})
	}
}

// credit settles a top-up, and adds to the balance only if that went through.
func (r *Router) credit(sale *seller.Sale) facilitator.Settlement {
	settlement := sale.Seller.Facilitator.Settle(context.WithoutCancel(sale.R.Context()), sale.Request)
	if settlement.Success {
		r.EditOwner(ownerOf(sale.R), func(o *Owner) { o.Purchased += sale.Seller.Price })
	}
	return settlement
}
