package inference

import (
	"cmp"
	"crypto/rand"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/hosted"
)

const day = 24 * time.Hour

// An Owner is what all of one owner's agents spend from.
type Owner struct {
	// Compute is the day's, and starts afresh at 00:00 UTC.
	Compute, ComputeSpent   chain.Amount
	Purchased, BalanceSpent chain.Amount
	// Shown, if set, is what usage reports in place of the truth: it lags.
	Shown *Owner

	today time.Time
}

// A key spends Compute or balance, for one link.
type key struct {
	wallet  common.Address
	link    int
	balance bool

	since time.Time // the start of its own 24 hours
	spent chain.Amount

	minute                  time.Time
	requests, tokens, inUse int
}

// EditOwner changes an owner's books, and returns them.
func (r *Router) EditOwner(owner common.Address, change func(*Owner)) Owner {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(r.owner(owner))
	return *r.owner(owner)
}

// Owner returns an owner's books.
func (r *Router) Owner(owner common.Address) Owner { return r.EditOwner(owner, func(*Owner) {}) }

// Keys returns every key that was issued to a wallet and not revoked by [Router.RevokeKeys].
func (r *Router) Keys(wallet common.Address) (secrets []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for secret, k := range r.keys {
		if k.wallet == wallet {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// RevokeKeys ends a wallet's keys and leaves its link, which can fetch new ones.
func (r *Router) RevokeKeys(wallet common.Address) {
	secrets := r.Keys(wallet)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, secret := range secrets {
		delete(r.keys, secret)
	}
}

func (r *Router) owner(address common.Address) *Owner {
	if r.owners[address] == nil {
		r.owners[address] = &Owner{Compute: DefaultCompute}
	}
	o := r.owners[address]
	if today := time.Now().Truncate(day); !o.today.Equal(today) {
		o.today, o.ComputeSpent = today, 0
	}
	return o
}

// issue returns a link's key, which is the same however often it is asked for.
func (r *Router) issue(agent hosted.Agent, balance bool) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	secret, _ := r.keyOf(agent, balance)
	if secret == "" {
		secret = "sk-" + rand.Text()
		r.keys[secret] = &key{wallet: agent.Wallet, link: agent.ID, balance: balance}
	}
	return secret
}

func (r *Router) keyOf(agent hosted.Agent, balance bool) (string, *key) {
	for secret, k := range r.keys {
		if k.wallet == agent.Wallet && k.link == agent.ID && k.balance == balance {
			return secret, k
		}
	}
	return "", &key{}
}

func allowance(agent hosted.Agent) chain.Amount {
	return chain.Amount(math.Round(agent.RouterAllowanceUSD * float64(chain.Dollar)))
}

func (r *Router) serveChat(w http.ResponseWriter, req *http.Request) {
	secret, isBearer := strings.CutPrefix(req.Header.Get("Authorization"), "Bearer ")
	r.mu.Lock()
	k := r.keys[secret]
	r.mu.Unlock()
	if k == nil || !isBearer {
		KeyRevoked.serve(w)
		return
	}
	agent, _ := r.service.Agent(k.wallet)
	if refusal := r.admit(k, agent); refusal != nil {
		refusal.serve(w)
		return
	}
	defer r.EditOwner(agent.Owner, func(*Owner) { k.inUse-- })
	r.complete(w, req, func(t Turn, tokens int) {
		cost := cmp.Or(t.Cost, DefaultCost)
		r.EditOwner(agent.Owner, func(o *Owner) {
			if k.spent, k.tokens = k.spent+cost, k.tokens+tokens; k.balance {
				o.BalanceSpent += cost
			} else {
				o.ComputeSpent += cost
			}
		})
	})
}

// admit counts a request against its key, or returns why it may not be made.
func (r *Router) admit(k *key, agent hosted.Agent) *Fault {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, o := time.Now(), r.owner(agent.Owner)
	if now.Sub(k.since) >= day {
		k.since, k.spent = now, 0
	}
	if now.Sub(k.minute) >= time.Minute {
		k.minute, k.requests, k.tokens = now, 0, 0
	}
	left := o.Compute - o.ComputeSpent
	if k.balance {
		left = o.Purchased - o.BalanceSpent
	}
	switch {
	case agent.Revoked || agent.ID != k.link:
		return &KeyRevoked
	case left <= 0 || k.spent >= allowance(agent):
		return &BudgetExceeded
	case k.requests >= r.limits.Requests || k.tokens >= r.limits.Tokens:
		return new(RateLimited(int(k.minute.Add(time.Minute).Sub(now).Seconds()) + 1))
	case k.inUse >= r.limits.AtOnce:
		return new(RateLimited(1))
	}
	k.requests++
	k.inUse++
	return nil
}
