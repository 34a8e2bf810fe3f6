package x402

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
)

// Wants is what the buyer requires of an offer.
type Wants struct {
	// Networks are the ones that are switched on.
	Networks chain.Networks
	// Network, a name or CAIP-2 id, is the only one to pay on if it is set.
	Network string
	// PayTo is the only payee to accept if it is set.
	PayTo *chain.Address
}

// A Quote is an offer that has been checked and can be paid.
type Quote struct {
	// Index is the offer's place in the challenge, from 0.
	Index   int
	Offer   Offer
	Network chain.Network
	Amount  chain.Amount
	PayTo   chain.Address
	// Timeout is the offer's, up to [MaxValidity].
	Timeout time.Duration
	// Upfront is set if the seller takes the money before it does the work.
	Upfront bool
}

// A Skip says why an offer cannot be paid.
type Skip struct {
	// Index is the offer's place in the challenge, from 0.
	Index   int        `json:"index"`
	Reason  SkipReason `json:"reason"`
	Message string     `json:"message"`
	// Next is a command that would lift the obstacle, if there is one.
	Next string `json:"next,omitempty"`
}

// A SkipReason names a kind of [Skip]. Programs match on it, so it never changes.
type SkipReason string

// The reasons to skip an offer.
const (
	SkipMalformed      SkipReason = "malformed_offer"
	SkipScheme         SkipReason = "unsupported_scheme"
	SkipSolana         SkipReason = "solana_unsupported"
	SkipUnknownNetwork SkipReason = "unknown_network"
	SkipNetworkOff     SkipReason = "network_disabled"
	SkipOtherNetwork   SkipReason = "other_network"
	SkipToken          SkipReason = "unknown_token"
	SkipPermit2        SkipReason = "permit2_unsupported"
	SkipTransferMethod SkipReason = "unsupported_transfer_method"
	SkipDomain         SkipReason = "wrong_domain"
	SkipFlow           SkipReason = "unknown_payment_flow"
	SkipBadPayee       SkipReason = "invalid_payee"
	SkipOtherPayee     SkipReason = "other_payee"
	SkipAmount         SkipReason = "invalid_amount"
	SkipTimeout        SkipReason = "invalid_timeout"
	SkipTooLarge       SkipReason = "echo_too_large"
)

func skip(reason SkipReason, format string, args ...any) *Skip {
	return &Skip{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Payable judges each offer alone. Quotes come cheapest first; at one price,
// those that settle after the work come first, and then the seller's order holds.
func (c *Challenge) Payable(wants Wants) (quotes []Quote, skipped []Skip) {
	for i, offer := range c.Offers {
		q, s := c.judge(offer, wants)
		if s != nil {
			s.Index = i
			skipped = append(skipped, *s)
			continue
		}
		q.Index = i
		quotes = append(quotes, q)
	}
	risk := func(q Quote) int {
		if q.Upfront {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(quotes, func(a, b Quote) int {
		return cmp.Or(cmp.Compare(a.Amount, b.Amount), cmp.Compare(risk(a), risk(b)))
	})
	return quotes, skipped
}

// Unpayable returns the error for a challenge that gave no quote.
func Unpayable(skipped []Skip) *fault.Error {
	reasons := make([]string, len(skipped))
	var next string
	for i, s := range skipped {
		reasons[i] = fmt.Sprintf("offer %d %s", s.Index+1, s.Message)
		next = cmp.Or(next, s.Next)
	}
	err := unsupported("%s", cmp.Or(strings.Join(reasons, "; "), "it offers no way to pay"))
	err.Next = next
	return err.With("skipped", append([]Skip{}, skipped...))
}

func (c *Challenge) judge(o Offer, wants Wants) (Quote, *Skip) {
	extra := asObject(o.fields["extra"])
	switch {
	case o.fields == nil:
		return Quote{}, skip(SkipMalformed, "is not a JSON object")
	case o.fields.repeatsKey(o.Raw) || extra.repeatsKey(o.fields["extra"]):
		return Quote{}, skip(SkipMalformed, "gives a key twice, so its terms are ambiguous")
	case o.Scheme != "exact":
		return Quote{}, skip(SkipScheme, `uses the scheme %q, and vapi pays only "exact"`, shown(o.Scheme))
	}
	network, known, on := findNetwork(o.Network, wants.Networks)
	if !known {
		return Quote{}, unknownNetwork(o.Network)
	}
	payTo, payeeSkip := readPayee(o.PayTo, wants.PayTo)
	amount, amountSkip := readPrice(o.Amount, priceKey(c.Version))
	upfront, flowSkip := readFlow(extra)
	// A network that is off comes last: switching it on is advised only if that is enough.
	if s := cmp.Or(
		checkWanted(network, wants.Network),
		checkToken(o.Asset, network),
		checkTransferMethod(extra),
		checkDomain(extra, network, c.Version),
		flowSkip, payeeSkip, amountSkip,
		checkTimeout(o),
		c.checkEchoSize(o),
		checkOn(network, on),
	); s != nil {
		return Quote{}, s
	}
	return Quote{Offer: o, Network: network, Amount: amount, PayTo: payTo, Timeout: min(o.Timeout, MaxValidity), Upfront: upfront}, nil
}

func findNetwork(spelling string, enabled chain.Networks) (n chain.Network, known, on bool) {
	if n, on = enabled.Find(spelling); on {
		return n, true, true
	}
	n, known = chain.Known().Find(spelling)
	return n, known, false
}

func unknownNetwork(spelling string) *Skip {
	if strings.HasPrefix(spelling, "solana") {
		return skip(SkipSolana, "is on Solana, and vapi pays only on EVM networks")
	}
	return skip(SkipUnknownNetwork, "is on the network %q, which is neither built in nor in your settings", shown(spelling))
}

func checkWanted(n chain.Network, wanted string) *Skip {
	if _, same := (chain.Networks{n}).Find(wanted); same || wanted == "" {
		return nil
	}
	return skip(SkipOtherNetwork, "is on %s, not on %s as asked", n.Name, shown(wanted))
}

func checkOn(n chain.Network, on bool) *Skip {
	if on {
		return nil
	}
	next := fmt.Sprintf("vapi config set networks.%s.enabled true", n.Name)
	s := skip(SkipNetworkOff, "is on %s, which is switched off (`%s`)", n.Name, next)
	s.Next = next
	return s
}

func checkToken(asset string, n chain.Network) *Skip {
	if strings.EqualFold(asset, n.USDC.String()) {
		return nil
	}
	return skip(SkipToken, "asks for the token %q, but USDC on %s is %s", shown(asset), n.Name, n.USDC)
}

func checkTransferMethod(extra object) *Skip {
	switch method := extra.text("assetTransferMethod"); method {
	case "", "eip3009":
		return nil
	case "permit2":
		return skip(SkipPermit2, "needs Permit2 and a token allowance, and vapi signs only EIP-3009 transfers")
	default:
		return skip(SkipTransferMethod, "uses the transfer method %q, and vapi signs only EIP-3009 transfers", shown(method))
	}
}

// checkDomain compares the offer's EIP-712 domain with the token's. Facilitators
// verify under the first and the token under the second, so they must agree.
func checkDomain(extra object, n chain.Network, version int) *Skip {
	for _, field := range [][2]string{{"name", n.DomainName}, {"version", n.DomainVersion}} {
		key, want := field[0], field[1]
		switch {
		case !extra.has(key) && version == 1: // its facilitators have their own table
		case !extra.has(key):
			return skip(SkipDomain, "gives no EIP-712 %s, which for USDC on %s is %q", key, n.Name, want)
		case extra[key][0] != '"':
			return skip(SkipDomain, "gives the EIP-712 %s %s, which is not the string %q", key, shown(extra.text(key)), want)
		case extra.str(key) != want:
			return skip(SkipDomain, "gives the EIP-712 %s %q, but USDC on %s uses %q", key, shown(extra.str(key)), n.Name, want)
		}
	}
	if contract := extra.text("verifyingContract"); contract != "" && !strings.EqualFold(contract, n.USDC.String()) {
		return skip(SkipDomain, "asks for a signature for the contract %q, not for USDC", shown(contract))
	}
	return nil
}

func readFlow(extra object) (upfront bool, _ *Skip) {
	switch flow := extra.text("paymentFlow"); flow {
	case "", "authorization":
		return false, nil
	case "upfront", "escrow":
		return true, nil
	default:
		return false, skip(SkipFlow, "uses the unknown payment flow %q", shown(flow))
	}
}

func readPayee(text string, wanted *chain.Address) (chain.Address, *Skip) {
	payTo, err := chain.ParseAddress(text)
	switch {
	case err != nil:
		return payTo, skip(SkipBadPayee, "pays %q, which is not an address or fails its checksum", shown(text))
	case payTo.IsZero():
		return payTo, skip(SkipBadPayee, "pays the zero address")
	case wanted != nil && payTo != *wanted:
		return payTo, skip(SkipOtherPayee, "pays %s, not the expected %s", payTo, wanted)
	}
	return payTo, nil
}

func readPrice(text, key string) (chain.Amount, *Skip) {
	amount, err := chain.ParseAtomic(text)
	switch {
	case text == "":
		return 0, skip(SkipAmount, "has no price in %q", key)
	case strings.HasPrefix(text, "-"):
		return 0, skip(SkipAmount, "has the negative price %q", shown(text))
	case strings.Trim(text, digits) != "":
		return 0, skip(SkipAmount, "has the price %q, which is not a whole number of atomic units", shown(text))
	case err != nil:
		return 0, skip(SkipAmount, "has the price %q, which is over the limit of %s", shown(text), chain.MaxAmount)
	case amount == 0:
		return 0, skip(SkipAmount, "has a price of zero")
	}
	return amount, nil
}

func checkTimeout(o Offer) *Skip {
	if o.Timeout > 0 {
		return nil
	}
	return skip(SkipTimeout, "has the maxTimeoutSeconds %q, which is not a positive number of seconds", shown(o.fields.text("maxTimeoutSeconds")))
}

// checkEchoSize finds out before anything is signed that the header would not fit.
func (c *Challenge) checkEchoSize(o Offer) *Skip {
	const ownFields = 1024 // the signature, the authorization and what extensions gain
	size := len(o.Raw) + len(c.Resource) + len(c.Extensions) + ownFields
	if c.Version == 1 || base64.StdEncoding.EncodedLen(size) <= MaxHeader {
		return nil
	}
	return skip(SkipTooLarge, "needs a payment header over the limit of %d KiB", MaxHeader>>10)
}
