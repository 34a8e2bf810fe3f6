package chain

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
)

const baseUSDC = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"

func TestAddress(t *testing.T) {
	t.Parallel()
	for _, input := range []string{baseUSDC, strings.ToLower(baseUSDC), "0x" + strings.ToUpper(baseUSDC[2:]), " " + baseUSDC + "\r\n"} {
		a, err := ParseAddress(input)
		data, _ := json.Marshal(map[Address]Address{a: a})
		if err != nil || string(data) != `{"`+baseUSDC+`":"`+baseUSDC+`"}` {
			t.Errorf("ParseAddress(%q) = %s, %v", input, data, err)
		}
	}
	key := strings.Repeat("ab", 32)
	for _, input := range []string{"", baseUSDC[2:], baseUSDC[:41], "0x0x" + baseUSDC[4:], strings.Replace(baseUSDC, "fCD", "fcD", 1), "0x" + key} {
		if _, err := ParseAddress(input); !fault.Is(err, InvalidAddress) || strings.Contains(err.Error(), key) {
			t.Errorf("ParseAddress(%q): %v", input, err)
		}
	}
}

func TestKnownNetworks(t *testing.T) {
	t.Parallel()
	known := Known()
	for _, n := range known {
		byName, _ := known.Find(strings.ToUpper(n.Name))
		byID, _ := known.Find(n.CAIP2())
		if _, err := netguard.ParseURL(n.RPCURL); err != nil || byName != n || byID != n || n.USDC.IsZero() {
			t.Errorf("%+v is not complete and unique: %v", n, err)
		}
	}
	base, tx := known[0], Hash{1}
	if base.CAIP2() != "eip155:8453" || base.USDC.String() != baseUSDC || base.TxURL(tx) != "https://basescan.org/tx/"+tx.Hex() {
		t.Errorf("the first network is %+v", base)
	}
}

type settings = map[string]config.Network

func TestEnabled(t *testing.T) {
	t.Parallel()
	custom := config.Network{ChainID: 31337, USDC: baseUSDC, EIP712Name: "USDC"}
	for _, test := range []struct {
		set  settings
		want string
	}{
		{nil, "base"},
		{settings{"polygon": {Enabled: new(true)}, "arc": {RPCURL: "http://127.0.0.1:1"}}, "base arc polygon"},
		{settings{"arc": {RPCURL: "http://127.0.0.1:1", Enabled: new(false)}}, "base"},
		{settings{"base": {Enabled: new(false)}, "anvil": custom}, "anvil"},
		{settings{"anvil": custom, "half": {ChainID: 5, Enabled: new(true)}}, "base anvil"},
	} {
		on, err := Enabled(&config.Config{Networks: test.set})
		if got := strings.Join(on.Names(), " "); got != test.want || err != nil {
			t.Errorf("%v enables %q, %v; want %q", test.set, got, err, test.want)
		}
	}
	custom.ChainID = 8453
	if _, err := Enabled(&config.Config{Networks: settings{"fork": custom}}); !fault.Is(err, config.Invalid) {
		t.Errorf("two networks with one chain id: %v", err)
	}
}

func TestSelectSaysWhatToSet(t *testing.T) {
	t.Parallel()
	cfg := &config.Config{Networks: settings{"half": {ChainID: 5}, "base": {RPCURL: "http://127.0.0.1:1"}}}
	if n, err := Select(cfg, "eip155:8453"); err != nil || n.RPCURL != "http://127.0.0.1:1" || n.DomainName != "USD Coin" {
		t.Errorf("Base is %+v, %v", n, err)
	}
	for name, next := range map[string]string{
		"eip155:137": "vapi config set networks.polygon.enabled true",
		"half":       "vapi config set networks.half.usdc <value>",
		"nowhere":    "",
	} {
		if _, err := Select(cfg, name); !fault.Is(err, UnsupportedNetwork) || fault.From(err).Next != next {
			t.Errorf("Select(%q): %v; want next %q", name, err, next)
		}
	}
	if all, err := All(cfg); len(all) != len(Known()) || err != nil {
		t.Errorf("All = %v, %v", all.Names(), err)
	}
}
