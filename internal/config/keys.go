package config

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/vapi/vapi/internal/fault"
)

// A Key describes a setting.
type Key struct {
	// Name has "<name>" where a network's name goes.
	Name        string
	Description string

	kind kind
	// field returns a pointer to where the value is kept.
	field func(*Config, *Network) any
}

const networkPrefix = "networks.<name>."

// Keys returns every setting.
func Keys() []Key {
	return []Key{
		{"allowPrivateNetwork", "Let URLs from agents, listings and redirects reach private addresses", boolean,
			func(c *Config, _ *Network) any { return &c.AllowPrivateNetwork }},
		{"facilitatorUrl", "An x402 facilitator that carries transfers", endpoint,
			func(c *Config, _ *Network) any { return &c.FacilitatorURL }},
		{"registryUrl", "The hosted registry and account service", baseURL,
			func(c *Config, _ *Network) any { return &c.RegistryURL }},
		{"discoveryUrl", "Where a listing is looked up, if not under the registry", endpoint,
			func(c *Config, _ *Network) any { return &c.DiscoveryURL }},
		{"marketplaceDiscoveryUrl", "Where listings are searched, if not under the registry", endpoint,
			func(c *Config, _ *Network) any { return &c.MarketplaceDiscoveryURL }},
		{"routerUrl", "Where chat completions are sent", endpoint,
			func(c *Config, _ *Network) any { return &c.RouterURL }},
		{"routerModel", "The model to use when none is named", text,
			func(c *Config, _ *Network) any { return &c.RouterModel }},
		{"device", "This machine's name at the hosted service, if not its host name", text,
			func(c *Config, _ *Network) any { return &c.Device }},
		{"bazaarUrls", "x402 Bazaar catalogs to search (a list)", listOf(endpoint),
			func(c *Config, _ *Network) any { return &c.BazaarURLs }},
		{"catalogFiles", "Catalog files to search (a list)", listOf(text),
			func(c *Config, _ *Network) any { return &c.CatalogFiles }},
		{networkPrefix + "enabled", "Whether to pay on this network", boolean,
			func(_ *Config, n *Network) any { return &n.Enabled }},
		{networkPrefix + "rpcUrl", "The network's JSON-RPC endpoint; setting it switches the network on", endpoint,
			func(_ *Config, n *Network) any { return &n.RPCURL }},
		{networkPrefix + "chainId", "A custom network's chain id", chainID,
			func(_ *Config, n *Network) any { return &n.ChainID }},
		{networkPrefix + "usdc", "A custom network's USDC contract, which must have 6 decimals", address,
			func(_ *Config, n *Network) any { return &n.USDC }},
		{networkPrefix + "eip712Name", "The name in that contract's EIP-712 domain", text,
			func(_ *Config, n *Network) any { return &n.EIP712Name }},
		{networkPrefix + "eip712Version", "The version in that contract's EIP-712 domain, if not 2", text,
			func(_ *Config, n *Network) any { return &n.EIP712Version }},
		{networkPrefix + "explorer", "The network's block explorer", endpoint,
			func(_ *Config, n *Network) any { return &n.Explorer }},
	}
}

// lookup finds a dotted key, and the network that it names if it names one.
func lookup(dotted string) (key Key, network string, err error) {
	parts := strings.Split(dotted, ".")
	if len(parts) >= 2 {
		network = parts[1]
	}
	distance := func(k Key) int {
		return levenshtein.ComputeDistance(strings.ToLower(k.on(network)), strings.ToLower(dotted))
	}
	keys := Keys()
	i := slices.IndexFunc(keys, func(k Key) bool { return k.on(network) == dotted })
	if i < 0 {
		nearest := slices.MinFunc(keys, func(a, b Key) int { return distance(a) - distance(b) })
		return key, "", fault.Usage(UnknownSetting, "%.80q is not a setting; the nearest is %.80q", dotted, nearest.on(network)).
			WithNext("vapi config list")
	}
	if len(parts) > 1 && (network == "" || strings.Trim(network, "abcdefghijklmnopqrstuvwxyz0123456789-") != "") {
		return key, "", fault.Usage(UnknownSetting, "%.80q cannot name a network: use lower-case letters, digits and hyphens, as in base-sepolia", network)
	}
	return keys[i], network, nil
}

// on returns the key's name for one network.
func (k Key) on(network string) string {
	return strings.Replace(k.Name, "<name>", cmp.Or(network, "<name>"), 1)
}

// check returns value in its stored form, if the setting can take it.
func (k Key) check(network string, value any) (any, error) {
	checked, err := k.kind(value)
	if err != nil {
		return nil, fault.Usage(InvalidSetting, "%s: %w", k.on(network), err)
	}
	return checked, nil
}

func (c *Config) set(dotted string, value any, source string) error {
	key, name, err := lookup(dotted)
	if err != nil {
		return err
	}
	if value, err = key.check(name, value); err != nil {
		return err
	}
	network := c.Networks[name]
	switch field := key.field(c, &network).(type) {
	case *string:
		*field = value.(string)
	case *[]string:
		*field = value.([]string)
	case *uint64:
		*field = value.(uint64)
	case *bool:
		*field = value.(bool)
	case **bool:
		*field = new(value.(bool))
	}
	if name != "" {
		c.Networks[name] = network
	}
	c.sources[dotted] = source
	return nil
}

// A Setting is a key with the value in effect.
type Setting struct {
	Key string `json:"key"`
	// Value is a string, a bool, a number or a list of strings, or nil if there is none.
	Value any `json:"value"`
	// Source is "default", "config.toml" or the name of an environment variable.
	Source      string `json:"source"`
	Description string `json:"description"`
}

// Text returns the value as [Set] would take it.
func (s Setting) Text() string { return format(s.Value) }

// Get returns one setting.
func (c *Config) Get(dotted string) (Setting, error) {
	key, network, err := lookup(dotted)
	if err != nil {
		return Setting{}, err
	}
	return c.setting(key, network), nil
}

// List returns every general setting, then the network settings that are set.
// An RPC URL is cut to its host, since the rest is often an API key.
func (c *Config) List() []Setting {
	var settings []Setting
	for _, network := range append([]string{""}, slices.Sorted(maps.Keys(c.Networks))...) {
		for _, key := range Keys() {
			if strings.HasPrefix(key.Name, networkPrefix) != (network != "") {
				continue
			}
			s := c.setting(key, network)
			if network != "" && s.Value == nil {
				continue
			}
			if key.Name == networkPrefix+"rpcUrl" {
				s.Value = hideCredentials(s.Text())
			}
			settings = append(settings, s)
		}
	}
	return settings
}

func (c *Config) setting(key Key, name string) Setting {
	s := Setting{Key: key.on(name), Source: cmp.Or(c.sources[key.on(name)], "default"), Description: key.Description}
	switch field := key.field(c, new(c.Networks[name])).(type) {
	case *string:
		s.Value = valueIf(*field != "", field)
	case *[]string:
		s.Value = valueIf(*field != nil, field)
	case *uint64:
		s.Value = valueIf(*field != 0, field)
	case *bool:
		s.Value = *field
	case **bool:
		s.Value = valueIf(*field != nil, *field)
	}
	return s
}

func valueIf[T any](set bool, value *T) any {
	if !set {
		return nil
	}
	return *value
}

func hideCredentials(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil {
		return "…"
	}
	origin := u.Scheme + "://" + u.Host
	if strings.TrimSuffix(endpoint, "/") == origin {
		return endpoint
	}
	return origin + "/…"
}
