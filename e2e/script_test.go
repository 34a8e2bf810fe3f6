package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/vault"
)

// TestScript runs each transcript in a sandbox of its own. It starts with
// $VAPI_HOME holding only the sandbox's settings, $VAPI_VAULT_PASSWORD set, and
// the sandbox at $MARKET, $RPC, $FACILITATOR and $REGISTRY.
func TestScript(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Setup: setUpScript, Cmds: scriptCommands})
}

type scriptCommand = func(ts *testscript.TestScript, negated bool, args []string)

// scriptCommands are what a transcript has beyond testscript's own.
var scriptCommands = map[string]scriptCommand{
	// vapi args…
	"vapi": func(ts *testscript.TestScript, negated bool, args []string) {
		if status := runVapi(ts, args); (status != 0) != negated {
			ts.Fatalf("exit status %d", status)
		}
	},
	// exits 3 vapi args…
	"exits": func(ts *testscript.TestScript, _ bool, args []string) {
		if status := strconv.Itoa(runVapi(ts, args[2:])); status != args[0] {
			ts.Fatalf("exit status %s, want %s", status, args[0])
		}
	},
	// wallet 2.00 makes a wallet with that much in main, and sets $MAIN.
	"wallet": func(ts *testscript.TestScript, _ bool, args []string) {
		address, err := makeWallet(sandboxOf(ts), ts.Getenv("VAPI_HOME"), usd(ts, args[0]))
		ts.Check(err)
		ts.Setenv("MAIN", address.Hex())
	},
	// home dir points $VAPI_HOME at a new home with the sandbox's settings.
	"home": func(ts *testscript.TestScript, _ bool, args []string) {
		home := ts.MkAbs(args[0])
		ts.Check(sandboxOf(ts).WriteConfig(home))
		ts.Setenv("VAPI_HOME", home)
		ts.Defer(func() { _, _ = vault.New(home).Lock() })
	},
	// json path value checks a field of the last stdout.
	"json": func(ts *testscript.TestScript, negated bool, args []string) {
		if got := stdoutField(ts, args[0]); (got == args[1]) == negated {
			ts.Fatalf("%s is %q", args[0], got)
		}
	},
	// capture NAME path sets a variable from a field of the last stdout.
	"capture": func(ts *testscript.TestScript, _ bool, args []string) {
		if ts.Setenv(args[0], stdoutField(ts, args[1])); ts.Getenv(args[0]) == "" {
			ts.Fatalf("%s is absent", args[1])
		}
	},
	// fund address 1.50
	"fund": func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(sandboxOf(ts).Chain.Fund(context.Background(), common.HexToAddress(args[0]), usd(ts, args[1])))
	},
	// holds address 1.49 checks a balance on the chain.
	"holds": func(ts *testscript.TestScript, _ bool, args []string) {
		balance, err := sandboxOf(ts).Chain.Balance(common.HexToAddress(args[0]))
		if ts.Check(err); balance != usd(ts, args[1]) {
			ts.Fatalf("%s holds %s", args[0], balance)
		}
	},
	// signatures /weather 2 checks how many a stock seller has seen.
	"signatures": func(ts *testscript.TestScript, _ bool, args []string) {
		if seen := strconv.Itoa(sandboxOf(ts).Seller(args[0]).Signatures()); seen != args[1] {
			ts.Fatalf("%s has seen %s signatures", args[0], seen)
		}
	},
	// advance 10m moves the chain's clock.
	"advance": func(ts *testscript.TestScript, _ bool, args []string) {
		d, err := time.ParseDuration(args[0])
		ts.Check(errors.Join(err, sandboxOf(ts).Chain.AdvanceTime(d)))
	},
	// rpc up|failing|hanging
	"rpc": func(ts *testscript.TestScript, _ bool, args []string) {
		sandboxOf(ts).Chain.SetRPCMode(map[string]evm.RPCMode{"up": evm.RPCUp, "failing": evm.RPCFailing, "hanging": evm.RPCHanging}[args[0]])
	},
	"terminal": inTerminal,
}

type (
	sandboxKey struct{}
	envKey     struct{}
)

func setUpScript(env *testscript.Env) error {
	box, err := sandbox.Start()
	if err != nil {
		return err
	}
	home := filepath.Join(env.WorkDir, "home", ".vapi")
	env.Defer(func() { _, _ = vault.New(home).Lock(); box.Close() })
	env.Values[sandboxKey{}] = box
	env.Vars = append(env.Vars, isolation...)
	for name, value := range map[string]string{
		"PATH": filepath.Dir(program) + string(os.PathListSeparator) + env.Getenv("PATH"),
		"HOME": filepath.Dir(home), "VAPI_HOME": home, "VAPI_VAULT_PASSWORD": password,
		"MARKET": box.MarketURL, "RPC": box.RPCURL, "FACILITATOR": box.FacilitatorURL, "REGISTRY": box.RegistryURL,
	} {
		env.Setenv(name, value)
	}
	env.Values[envKey{}] = env.Vars
	return box.WriteConfig(home)
}

func sandboxOf(ts *testscript.TestScript) *sandbox.Sandbox {
	return ts.Value(sandboxKey{}).(*sandbox.Sandbox)
}

func runVapi(ts *testscript.TestScript, args []string) int {
	err := ts.Exec(program, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

func stdoutField(ts *testscript.TestScript, path string) string {
	value, err := field(strings.TrimSpace(ts.ReadFile("stdout")), path)
	ts.Check(err)
	return value
}

func usd(ts *testscript.TestScript, text string) chain.Amount {
	amount, err := chain.ParseUSD(text)
	ts.Check(err)
	return amount
}
