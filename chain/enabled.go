package chain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/fault"
)

// UnsupportedNetwork is the code of a network that is unknown, off or only half described.
const UnsupportedNetwork fault.Code = "unsupported_network"

// Enabled returns the networks to pay on, Base first. Base is on unless it is
// switched off. Another built-in network is on once it is switched on or given
// an RPC URL, and a custom one once it is fully described.
func Enabled(cfg *config.Config) (Networks, error) {
	on, _, err := configured(cfg)
	return on, err
}

// All returns the enabled networks and then those that are off, on which
// earlier payments may still be open.
func All(cfg *config.Config) (Networks, error) {
	on, off, err := configured(cfg)
	return append(on, off...), err
}

// Select returns the enabled network that a person named, or says how to enable it.
func Select(cfg *config.Config, nameOrCAIP2 string) (Network, error) {
	on, off, err := configured(cfg)
	if err != nil {
		return Network{}, err
	}
	if n, ok := on.Find(nameOrCAIP2); ok {
		return n, nil
	}
	if n, ok := off.Find(nameOrCAIP2); ok {
		return Network{}, fault.New(UnsupportedNetwork, "the network %s is switched off", n.Name).
			WithNext("vapi config set networks.%s.enabled true", n.Name)
	}
	if err := Incomplete(cfg)[nameOrCAIP2]; err != nil {
		return Network{}, err
	}
	return Network{}, fault.Usage(UnsupportedNetwork, "%.80q is not a network; choose from %s",
		nameOrCAIP2, strings.Join(append(on, off...).Names(), ", "))
}

// Incomplete says what each half-described custom network lacks, by its name.
// Such a network is not used, and does not disturb the others.
func Incomplete(cfg *config.Config) map[string]error {
	incomplete := map[string]error{}
	for name, set := range cfg.Networks {
		if _, builtIn := known().Find(name); builtIn {
			continue
		}
		if lacking := missingKeys(set); len(lacking) > 0 {
			incomplete[name] = fault.New(UnsupportedNetwork, "%s is not a built-in network, so it is not used until it has %s",
				name, strings.Join(lacking, ", ")).WithNext("vapi config set networks.%s.%s <value>", name, lacking[0])
		}
	}
	return incomplete
}

func missingKeys(set config.Network) (keys []string) {
	if set.ChainID == 0 {
		keys = append(keys, "chainId")
	}
	if set.USDC == "" {
		keys = append(keys, "usdc")
	}
	if set.EIP712Name == "" {
		keys = append(keys, "eip712Name")
	}
	return keys
}

func configured(cfg *config.Config) (on, off Networks, err error) {
	all := Known()
	builtIn := len(all)
	for _, name := range slices.Sorted(maps.Keys(cfg.Networks)) {
		if _, found := all.Find(name); !found && missingKeys(cfg.Networks[name]) == nil {
			all = append(all, Network{Name: name, Title: name, DomainVersion: "2"})
		}
	}
	off = all[:0]
	for i, n := range all {
		set := cfg.Networks[n.Name]
		if n, err = n.with(set); err != nil {
			return nil, nil, err
		}
		enabled := n.Name == "base" || set.RPCURL != "" || i >= builtIn
		if set.Enabled != nil {
			enabled = *set.Enabled
		}
		if !enabled {
			off = append(off, n)
			continue
		}
		// Offers and receipts name a network by its chain id alone.
		if twin, found := on.Find(n.CAIP2()); found {
			return nil, nil, fault.New(config.Invalid, "the networks %s and %s both have chain id %d; switch one off", twin.Name, n.Name, n.ChainID).
				WithNext("vapi config set networks.%s.enabled false", n.Name)
		}
		on = append(on, n)
	}
	return on, off, nil
}

func (n Network) with(set config.Network) (_ Network, err error) {
	n.ChainID = cmp.Or(set.ChainID, n.ChainID)
	n.DomainName = cmp.Or(set.EIP712Name, n.DomainName)
	n.DomainVersion = cmp.Or(set.EIP712Version, n.DomainVersion)
	n.RPCURL = cmp.Or(set.RPCURL, n.RPCURL)
	n.Explorer = cmp.Or(set.Explorer, n.Explorer)
	if set.USDC != "" {
		n.USDC, err = ParseAddress(set.USDC)
	}
	return n, err
}
