package tshome

import (
	"maps"
	"slices"
	"strings"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
)

// A Setting is a key and value as `vapi config set` takes them.
type Setting struct{ Key, Value string }

// readSettings keeps what differs from this wallet's defaults.
func (h *Home) readSettings() error {
	var file struct {
		DiscoveryURL, MarketplaceDiscoveryURL, Device, APIKey string
		AllowPrivateNetwork                                   bool
		Networks                                              map[string]struct{ RPCURL string }
	}
	if err := h.decode("config.json", &file); err != nil {
		return err
	}
	set := func(key, value, standard string) {
		if value != "" && value != standard {
			h.Settings = append(h.Settings, Setting{key, value})
		}
	}
	if file.AllowPrivateNetwork {
		set("allowPrivateNetwork", "true", "")
	}
	set("device", file.Device, "")
	set("discoveryUrl", file.DiscoveryURL, config.DefaultRegistryURL+"/api/call/services")
	set("marketplaceDiscoveryUrl", file.MarketplaceDiscoveryURL, config.DefaultRegistryURL+"/api/call/discovery")
	for _, caip2 := range slices.Sorted(maps.Keys(file.Networks)) {
		rpcURL := strings.TrimSpace(file.Networks[caip2].RPCURL)
		switch network, known := chain.Known().Find(caip2); {
		case known && rpcURL == "":
			set("networks."+network.Name+".enabled", "false", "")
		case known:
			set("networks."+network.Name+".enabled", "true", "")
			set("networks."+network.Name+".rpcUrl", rpcURL, network.RPCURL)
		case rpcURL != "":
			h.Notes = append(h.Notes, "The network "+caip2+" is not built in, and its settings stay behind.")
		}
	}
	if file.APIKey != "" {
		h.Notes = append(h.Notes, "The publishing key in config.json stays behind.")
	}
	return nil
}
