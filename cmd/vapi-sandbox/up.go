package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/evm"
)

func newUpCommand() *cobra.Command {
	var (
		asJSON    bool
		blockTime time.Duration
	)
	up := &cobra.Command{
		Use:   "up",
		Short: "Run a chain, sellers and a funded wallet until interrupted",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return withWorld(c.Context(), func(w *world) error {
				w.Chain.SetBlockTime(blockTime)
				write := w.describe().writeText
				if asJSON {
					write = w.describe().writeJSON
				}
				if err := write(c.OutOrStdout()); err != nil {
					return err
				}
				<-c.Context().Done()
				// A session that the user started would outlive its home.
				out, err := w.home.Command(context.WithoutCancel(c.Context()), "vault", "lock").CombinedOutput()
				if err != nil {
					return fmt.Errorf("vapi vault lock: %w: %s", err, out)
				}
				return nil
			})
		},
	}
	up.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON")
	up.Flags().DurationVar(&blockTime, "block-time", 0, "mine at this interval, such as 2s, not on demand")
	return up
}

// A description tells how to use a running world.
type description struct {
	Program        string            `json:"vapi"`
	Env            map[string]string `json:"env"`
	Unset          []string          `json:"unset"`
	Address        string            `json:"address"`
	Balance        chain.USD         `json:"balanceUsd"`
	ChainID        int               `json:"chainId"`
	USDC           string            `json:"usdc"`
	RPCURL         string            `json:"rpcUrl"`
	FacilitatorURL string            `json:"facilitatorUrl"`
	RegistryURL    string            `json:"registryUrl"`
	MarketURL      string            `json:"marketUrl"`
	Sellers        []listing         `json:"sellers"`
	MCP            mcpConfig         `json:"mcp"`
}

type listing struct {
	URL         string    `json:"url"`
	Price       chain.USD `json:"priceUsd"`
	PayTo       string    `json:"payTo"`
	Description string    `json:"description"`
}

type mcpConfig struct {
	Servers map[string]mcpServer `json:"mcpServers"`
}

type mcpServer struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
}

func (w *world) describe() description {
	env := w.home.Variables()
	d := description{
		Program: w.home.Program, Env: env, Unset: strayVariables(),
		Address: w.home.Address.Hex(), Balance: chain.USD(funds), ChainID: evm.ChainID, USDC: evm.USDC.Hex(),
		RPCURL: w.RPCURL, FacilitatorURL: w.FacilitatorURL, RegistryURL: w.RegistryURL, MarketURL: w.MarketURL,
		MCP: mcpConfig{map[string]mcpServer{"vapi-sandbox": {w.home.Program, []string{"mcp"}, env}}},
	}
	for _, s := range w.Stock {
		d.Sellers = append(d.Sellers, listing{s.URL, chain.USD(s.Price), s.PayTo.Hex(), s.Description})
	}
	return d
}

// strayVariables names the user's variables that would lead vapi out of the sandbox.
func strayVariables() []string {
	return slices.DeleteFunc([]string{
		"VAPI_WALLET", "VAPI_REGISTRY_URL", "VAPI_DISCOVERY_URL", "VAPI_MARKETPLACE_DISCOVERY_URL",
		"BASE_RPC_URL", "ARC_RPC_URL", "ARC_TESTNET_RPC_URL",
	}, func(name string) bool { return os.Getenv(name) == "" })
}

func (d description) writeJSON(out io.Writer) error { return json.NewEncoder(out).Encode(d) }

func (d description) writeText(out io.Writer) error {
	mcp, err := json.MarshalIndent(d.MCP, "  ", "  ")
	if err != nil {
		return err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "The sandbox is up, and its wallet holds %s of play money.\n\n", d.Balance)
	fmt.Fprintf(&b, "  Account      %s\n  Chain        %s (id %d)\n  Facilitator  %s\n", d.Address, d.RPCURL, d.ChainID, d.FacilitatorURL)
	b.WriteString("\nSellers\n\n")
	for _, s := range d.Sellers {
		fmt.Fprintf(&b, "  %-31s  %-7s  %s\n", s.URL, s.Price, s.Description)
	}
	fmt.Fprintf(&b, "\nFor an MCP client\n\n  %s\n\nFor another terminal\n\n", mcp)
	for _, line := range d.shellLines(runtime.GOOS == "windows") {
		b.WriteString("  " + line + "\n")
	}
	b.WriteString("\nThen pay for a call, or run a swarm on a scripted model\n\n")
	for _, line := range d.firstSteps() {
		b.WriteString("  " + line + "\n")
	}
	b.WriteString("\nCtrl-C stops the sandbox and deletes its wallet.\n")
	_, err = io.WriteString(out, b.String())
	return err
}

// firstSteps are commands that work as they are, within the default caps.
func (d description) firstSteps() []string {
	return []string{
		"vapi pay " + d.Sellers[0].URL,
		"vapi swarm create crew --fund 0.10 --from main --strategy even",
		`vapi swarm run crew "What is the weather?" --mode each`,
		"vapi swarm dissolve crew",
	}
}

// shellLines returns the commands that point a POSIX shell, or PowerShell, at the sandbox.
func (d description) shellLines(powerShell bool) []string {
	set, unset, path, quote := "export %s='%s'", "unset %s", `export PATH='%s':"$PATH"`, `'\''`
	if powerShell {
		set, unset, path, quote = "$env:%s = '%s'", "$env:%s = $null", "$env:PATH = '%s;' + $env:PATH", "''"
	}
	lines := []string{fmt.Sprintf(path, strings.ReplaceAll(filepath.Dir(d.Program), "'", quote))}
	for _, name := range slices.Sorted(maps.Keys(d.Env)) {
		lines = append(lines, fmt.Sprintf(set, name, strings.ReplaceAll(d.Env[name], "'", quote)))
	}
	for _, name := range d.Unset {
		lines = append(lines, fmt.Sprintf(unset, name))
	}
	return lines
}
