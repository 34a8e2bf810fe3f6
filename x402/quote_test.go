package x402_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/x402"
)

func offerWith(oldNew ...string) string { return edit(offerV2, oldNew...) }

func extraWith(members string) string { return offerWith(`"version":"2"`, `"version":"2",`+members) }

func offerOn(n chain.Network) string {
	return offerWith("eip155:8453", n.CAIP2(), baseUSDC, n.USDC.String(), "USD Coin", n.DomainName)
}

func TestSkippedOffers(t *testing.T) {
	t.Parallel()
	polygon, _ := chain.Known().Find("polygon")
	monad, _ := chain.Known().Find("monad")
	for _, tt := range []struct {
		offer  string
		reason x402.SkipReason
		says   string
	}{
		{`7`, x402.SkipMalformed, "not a JSON object"},
		{`null`, x402.SkipMalformed, "not a JSON object"},
		{with(offerV2, `"p\u0061yTo":"`+payer.String()+`"`), x402.SkipMalformed, "twice"},
		{extraWith(`"name":"USD Coin"`), x402.SkipMalformed, "twice"},
		{`{"scheme":"voucher","network":"acme:1"}`, x402.SkipScheme, `"voucher"`},
		{offerWith("exact", "upto"), x402.SkipScheme, `"upto"`},
		{offerWith("eip155:8453", "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp"), x402.SkipSolana, "Solana"},
		{offerWith("eip155:8453", "eip155:999999"), x402.SkipUnknownNetwork, "eip155:999999"},
		{offerWith(`"eip155:8453"`, "8453"), x402.SkipUnknownNetwork, "8453"},
		{offerOn(polygon), x402.SkipNetworkOff, "vapi config set networks.polygon.enabled true"},
		{offerWith("eip155:8453", "eip155:137"), x402.SkipToken, polygon.USDC.String()},
		{offerWith(baseUSDC, payeeText), x402.SkipToken, payeeText},
		{extraWith(`"assetTransferMethod":"permit2"`), x402.SkipPermit2, "Permit2"},
		{extraWith(`"assetTransferMethod":"erc7710"`), x402.SkipTransferMethod, "erc7710"},
		{extraWith(`"assetTransferMethod":["permit2"]`), x402.SkipTransferMethod, "permit2"},
		{edit(offerOn(monad), `"USDC"`, `"USD Coin"`), x402.SkipDomain, `"USD Coin", but USDC on monad uses "USDC"`},
		{offerWith(`"2"`, `"1"`), x402.SkipDomain, `version "1"`},
		{offerWith(`"2"`, `2`), x402.SkipDomain, "not the string"},
		{offerWith(`"extra"`, `"other"`), x402.SkipDomain, "no EIP-712 name"},
		{extraWith(`"verifyingContract":"` + payeeText + `"`), x402.SkipDomain, payeeText},
		{extraWith(`"paymentFlow":"later"`), x402.SkipFlow, `"later"`},
		{offerWith(payeeText, chain.Address{}.String()), x402.SkipBadPayee, "zero address"},
		{offerWith(payeeText, "tide.eth"), x402.SkipBadPayee, "tide.eth"},
		{offerWith(payeeText, edit(payer.String(), "266", "267")), x402.SkipBadPayee, "checksum"},
		{offerWith("2500", "0"), x402.SkipAmount, "zero"},
		{offerWith("2500", "-1"), x402.SkipAmount, "negative"},
		{offerWith("2500", "2500.5"), x402.SkipAmount, "whole number"},
		{offerWith("2500", "0x10"), x402.SkipAmount, "whole number"},
		{offerWith(`"2500"`, "1e3"), x402.SkipAmount, "whole number"},
		{offerWith("2500", strings.Repeat("9", 78)), x402.SkipAmount, "over the limit"},
		{offerWith("amount", "Amount"), x402.SkipAmount, `no price in "amount"`},
		{offerWith(":120", ":0"), x402.SkipTimeout, `"0"`},
		{offerWith(":120", ":-5"), x402.SkipTimeout, `"-5"`},
		{offerWith(":120", `:"NaN"`), x402.SkipTimeout, "NaN"},
		{offerWith(":120", ":null"), x402.SkipTimeout, "maxTimeoutSeconds"},
		{extraWith(`"pad":"` + strings.Repeat("x", x402.MaxHeader*3/4) + `"`), x402.SkipTooLarge, "64 KiB"},
	} {
		t.Run(string(tt.reason), func(t *testing.T) {
			t.Parallel()
			quotes, skipped := parse(t, v2(tt.offer, offerV2)).Payable(x402.Wants{Networks: chain.Networks{base, monad}})
			if len(quotes) != 1 || quotes[0].Index != 1 {
				t.Fatalf("want only the second offer payable, got %+v", quotes)
			}
			if s := skipped[0]; s.Index != 0 || s.Reason != tt.reason || !strings.Contains(s.Message, tt.says) {
				t.Errorf("got %+v, want it to say %q", s, tt.says)
			}
		})
	}
}

func TestPayableOffers(t *testing.T) {
	t.Parallel()
	custom := chain.Network{Name: "home", ChainID: 4020, USDC: payer, DomainName: "USD₮", DomainVersion: "2"}
	for name, tt := range map[string]struct {
		body    string
		network chain.Network
		timeout time.Duration
	}{
		"v1":                     {v1(offerV1), base, 2 * time.Minute},
		"v1 with a CAIP-2 id":    {v1(edit(offerV1, `"base"`, `"eip155:8453"`)), base, 2 * time.Minute},
		"v1 with no domain":      {v1(edit(offerV1, "extra", "other")), base, 2 * time.Minute},
		"v1 on a custom network": {v1(edit(offerOn(custom), "amount", "maxAmountRequired", "eip155:4020", "home")), custom, 2 * time.Minute},
		"custom network":         {v2(offerOn(custom)), custom, 2 * time.Minute},
		"lower-case token":       {v2(offerWith(baseUSDC, strings.ToLower(baseUSDC))), base, 2 * time.Minute},
		"price as a number":      {v2(offerWith(`"2500"`, "2500")), base, 2 * time.Minute},
		"keys in another case":   {v2(with(offerV2, `"AMOUNT":"1","payto":"`+payer.String()+`"`)), base, 2 * time.Minute},
		"seller's decimals":      {v2(extraWith(`"decimals":18,"assetTransferMethod":"eip3009"`)), base, 2 * time.Minute},
		"timeout as a float":     {v2(offerWith(":120", ":60.0")), base, time.Minute},
		"timeout of a year":      {v2(offerWith(":120", ":31536000")), base, x402.MaxValidity},
		"timeout past int64":     {v2(offerWith(":120", ":1e30")), base, x402.MaxValidity},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			quotes, skipped := parse(t, tt.body).Payable(x402.Wants{Networks: chain.Networks{base, custom}})
			if len(quotes) != 1 {
				t.Fatal(x402.Unpayable(skipped))
			}
			if q := quotes[0]; q.Network != tt.network || q.Amount != 2500 || q.PayTo != payee || q.Timeout != tt.timeout {
				t.Errorf("got %+v", q)
			}
		})
	}
}

func TestCheapestFirst(t *testing.T) {
	t.Parallel()
	upfront := extraWith(`"paymentFlow":"upfront"`)
	quotes, _ := parse(t, v2(offerWith("2500", "10000"), upfront, offerV2, offerV2, edit(upfront, "2500", "900"))).Payable(onBase)
	var order []int
	for _, q := range quotes {
		order = append(order, q.Index)
	}
	if want := []int{4, 2, 3, 1, 0}; !slices.Equal(order, want) {
		t.Errorf("got %v, want %v", order, want)
	}
}

func TestWantsNarrowTheChoice(t *testing.T) {
	t.Parallel()
	polygon, _ := chain.Known().Find("polygon")
	c := parse(t, v2(offerV2, edit(offerOn(polygon), payeeText, strings.ToLower(payer.String()))))
	for _, tt := range []struct {
		wants  x402.Wants
		reason x402.SkipReason
	}{
		{x402.Wants{Network: "Polygon"}, x402.SkipOtherNetwork},
		{x402.Wants{Network: "eip155:137"}, x402.SkipOtherNetwork},
		{x402.Wants{PayTo: &payer}, x402.SkipOtherPayee},
	} {
		tt.wants.Networks = chain.Networks{base, polygon}
		quotes, skipped := c.Payable(tt.wants)
		if len(quotes) != 1 || quotes[0].Network != polygon || skipped[0].Reason != tt.reason {
			t.Errorf("%s: got %+v, skipped %+v", tt.reason, quotes, skipped)
		}
	}
}

func TestUnpayableListsEveryReason(t *testing.T) {
	t.Parallel()
	_, skipped := parse(t, v2("7", offerV2)).Payable(x402.Wants{})
	const (
		next = "vapi config set networks.base.enabled true"
		off  = "is on base, which is switched off (`" + next + "`)"
	)
	wantJSON(t, must(json.Marshal(x402.Unpayable(skipped))), `{
		"error": "vapi cannot answer the seller's 402: offer 1 is not a JSON object; offer 2 `+off+`; nothing was paid.",
		"code": "unsupported_challenge", "exitCode": 1, "next": "`+next+`",
		"skipped": [
			{"index": 0, "reason": "malformed_offer", "message": "is not a JSON object"},
			{"index": 1, "reason": "network_disabled", "message": "`+off+`", "next": "`+next+`"}]}`)
}
