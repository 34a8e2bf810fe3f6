// Package config finds the wallet's home and reads and edits its settings. A
// value comes from the environment, else from config.toml, else its default.
package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
)

// Codes of what this package refuses.
const (
	Invalid        fault.Code = "invalid_config"
	UnknownSetting fault.Code = "unknown_setting"
	InvalidSetting fault.Code = "invalid_setting"
	NewerVersion   fault.Code = "newer_version"
	WriteFailed    fault.Code = "config_write_failed"
)

// DefaultRegistryURL is the hosted service.
const DefaultRegistryURL = "https://api.vapinetwork.ai"

// A Config holds the settings in effect; [Keys] describes each. Treat it as read-only.
type Config struct {
	AllowPrivateNetwork     bool
	FacilitatorURL          string
	RegistryURL             string
	DiscoveryURL            string
	MarketplaceDiscoveryURL string
	RouterURL               string
	RouterModel             string
	Device                  string
	BazaarURLs              []string
	CatalogFiles            []string
	Networks                map[string]Network

	// sources tells, for each key that is set, which file or variable set it.
	sources map[string]string
}

// A Network holds what the settings say about one network. A zero field is not set.
type Network struct {
	Enabled       *bool
	RPCURL        string
	ChainID       uint64
	USDC          string
	EIP712Name    string
	EIP712Version string
	Explorer      string
}

// Home returns the wallet's folder, VAPI_HOME or else ~/.vapi, as an absolute
// path. It does not create it.
func Home() (string, error) {
	home, err := absolute(cmp.Or(strings.TrimSpace(os.Getenv("VAPI_HOME")), "~/.vapi"), "")
	if err != nil {
		return "", fault.New(Invalid, "cannot find the wallet's folder (%w); set VAPI_HOME to a full path", err)
	}
	return home, nil
}

// absolute resolves path against dir. It expands a leading ~ too, because no
// shell has done so in a settings file or in an MCP client's configuration.
func absolute(path, dir string) (string, error) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		userHome, err := os.UserHomeDir()
		return filepath.Join(userHome, path[1:]), err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}

// Path returns where a home keeps its settings.
func Path(home string) string { return filepath.Join(home, fileName) }

// load returns the settings of a home. With no file they are the defaults.
func load(home string, getenv func(string) string) (*Config, error) {
	doc, err := readDocument(Path(home))
	if err != nil {
		return nil, err
	}
	c := &Config{RegistryURL: DefaultRegistryURL, Networks: map[string]Network{}, sources: map[string]string{}}
	for _, key := range slices.Sorted(maps.Keys(doc.values)) {
		if err := c.set(key, doc.values[key], fileName); err != nil {
			return nil, doc.errorAt(key, err).WithNext("vapi config unset %s", safetext.Quote(key))
		}
	}
	for i, file := range c.CatalogFiles {
		if c.CatalogFiles[i], err = absolute(file, home); err != nil {
			return nil, doc.errorAt("catalogFiles", err)
		}
	}
	if err := c.applyEnvironment(getenv); err != nil {
		return nil, err
	}
	c.deriveDiscovery()
	return c, nil
}

const registryVariable = "VAPI_REGISTRY_URL"

func (c *Config) applyEnvironment(getenv func(string) string) error {
	for _, override := range []struct{ variable, key string }{
		{registryVariable, "registryUrl"},
		{"VAPI_DISCOVERY_URL", "discoveryUrl"},
		{"VAPI_MARKETPLACE_DISCOVERY_URL", "marketplaceDiscoveryUrl"},
		{"VAPI_DEVICE", "device"},
		{"BASE_RPC_URL", "networks.base.rpcUrl"},
		{"ARC_RPC_URL", "networks.arc.rpcUrl"},
		{"ARC_TESTNET_RPC_URL", "networks.arc-testnet.rpcUrl"},
	} {
		value := strings.TrimSpace(getenv(override.variable))
		if value == "" {
			continue
		}
		if err := c.set(override.key, value, override.variable); err != nil {
			return fault.New(Invalid, "the environment variable %s cannot be used: %w", override.variable, err)
		}
	}
	return nil
}

// deriveDiscovery puts the discovery URLs under the registry, unless they were
// set by a source that ranks at least as high as the registry's.
func (c *Config) deriveDiscovery() {
	c.RegistryURL = strings.TrimRight(c.RegistryURL, "/")
	derive := func(key string, field *string, path string) {
		if c.sources["registryUrl"] == registryVariable && cmp.Or(c.sources[key], fileName) == fileName {
			c.sources[key], *field = registryVariable, ""
		}
		*field = cmp.Or(*field, c.RegistryURL+path)
	}
	derive("discoveryUrl", &c.DiscoveryURL, "/api/call/services")
	derive("marketplaceDiscoveryUrl", &c.MarketplaceDiscoveryURL, "/api/call/discovery")
}

// A Watcher keeps a long-running process on the latest settings, for the price
// of one stat a call. It is safe for concurrent use.
type Watcher struct {
	// Getenv reads the environment. It may be replaced before the first use.
	Getenv func(string) string

	home   string
	mu     sync.Mutex
	config *Config
	file   os.FileInfo // nil when there was no file
}

// Watch returns a Watcher of a home's settings. It reads nothing yet.
func Watch(home string) *Watcher { return &Watcher{Getenv: os.Getenv, home: home} }

// Current returns the settings, as the same pointer until the file changes.
func (w *Watcher) Current() (*Config, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	file, err := os.Stat(Path(w.home))
	if w.config != nil && (err == nil || os.IsNotExist(err)) && unchanged(w.file, file) {
		return w.config, nil
	}
	w.file = file
	w.config, err = load(w.home, w.Getenv)
	return w.config, err
}

func unchanged(before, now os.FileInfo) bool {
	if before == nil || now == nil {
		return before == now
	}
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}
