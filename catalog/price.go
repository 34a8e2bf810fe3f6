package catalog

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/x402"
)

// A Price is what a document says that a call costs. The live 402 decides.
type Price struct {
	// Amount is set if the price is one sum in dollars.
	Amount *chain.Amount
	// Text is fit to show: "$0.02", "$0.01 to $0.10", "varies", the seller's
	// own words, or empty if there is no price.
	Text string
}

const varies = "varies"

// ReadPrice reads an OpenAPI operation's x-payment-info. The flat and nested
// shapes are in dollars. MPP offers are in a token's atomic units, and count
// only if the token is USDC on one of the networks.
func ReadPrice(paymentInfo json.RawMessage, networks chain.Networks) Price {
	v, _ := decode(paymentInfo)
	return readPrice(asObject(v), networks)
}

func readPrice(info object, networks chain.Networks) Price {
	if nested := info.object("price"); nested != nil {
		if currency := strings.ToUpper(cmp.Or(nested.text("currency"), "USD")); currency != "USD" && currency != "USDC" {
			return Price{Text: safetext.Excerpt(cmp.Or(nested.text("amount"), varies)+" "+currency, maxLabel)}
		}
		return inDollars(nested, "mode", "amount", "min", "max")
	}
	offers := info.first("offers", x402.MaxOffers)
	if info["intent"] != nil {
		offers = []any{map[string]any(info)}
	}
	if flat := inDollars(info, "pricingMode", "price", "minPrice", "maxPrice"); flat.Text != "" || offers == nil {
		return flat
	}
	for _, v := range offers {
		amount, err := chain.ParseAtomic(asObject(v).text("amount"))
		if err == nil && isUSDC(asObject(v).text("currency"), networks) {
			return Price{&amount, amount.String()}
		}
	}
	return Price{Text: varies}
}

// inDollars reads the flat or the nested shape, which differ in their keys.
func inDollars(o object, modeKey, priceKey, leastKey, mostKey string) Price {
	mode, price := o.text(modeKey), o.line(priceKey, maxLabel)
	least, most := o.line(leastKey, maxLabel), o.line(mostKey, maxLabel)
	amount, err := chain.ParseUSD(price)
	switch {
	case least != "" && most != "":
		return Price{Text: priceText(least) + " to " + priceText(most)}
	case err == nil && cmp.Or(mode, "fixed") == "fixed":
		return Price{&amount, amount.String()}
	case most != "":
		return Price{Text: "up to " + priceText(most)}
	case (price == "" || err == nil) && mode != "":
		return Price{Text: varies}
	}
	return Price{Text: price}
}

// priceText writes a sum of dollars our way, and leaves prose as it is.
func priceText(price string) string {
	if amount, err := chain.ParseUSD(price); err == nil {
		return amount.String()
	}
	return safetext.Excerpt(price, maxLabel)
}

func isUSDC(asset string, networks chain.Networks) bool {
	address, err := chain.ParseAddress(strings.ToLower(asset))
	return err == nil && slices.ContainsFunc(networks, func(n chain.Network) bool { return n.USDC == address })
}
