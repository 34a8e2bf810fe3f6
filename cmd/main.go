// Package cmd is the vapi command line. Each command parses its arguments,
// calls one operation and prints the result.
package cmd

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
	"github.com/vapi/vapi/wallet/admin"
)

// An app is what every command works with. Making one opens nothing.
type app struct {
	*streams
	wallet *wallet.Wallet
	admin  *admin.Admin
}

// Main runs vapi with these arguments and returns its exit status.
func Main(args []string) int {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(250) // the live heap is a few megabytes
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// A closed pipe must be an error to handle, or a payment would go unrecorded.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	a := &app{streams: systemStreams(ctx)}
	err := a.run(ctx, args)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err == nil {
		return 0
	}
	// The flag may stand after whatever stopped the parser.
	a.json = a.json || slices.Contains(args, "--json")
	failure := fault.From(err)
	a.printError(failure)
	return failure.ExitCode
}

func (a *app) run(ctx context.Context, args []string) error {
	opts := wallet.Options{OnPendingLink: startLinkCollector}
	if a.inTerminal {
		opts.Prompt = func() (string, error) { return a.password("Vault password: ") }
	}
	var err error
	if a.wallet, err = wallet.Open(opts); err != nil {
		return err
	}
	defer a.wallet.Close(ctx)
	a.admin = admin.New(a.wallet, admin.Terminal{In: a.inTerminal, Out: a.outTerminal, Password: a.password})

	root := a.root()
	root.SetArgs(args)
	if command, _, err := root.Find(args); err == nil {
		refuseSlips(command.Flags())
	}
	return root.ExecuteContext(ctx)
}

// An exitStatus ends a command that has already said what went wrong.
type exitStatus int

func (exitStatus) Error() string { return "the command failed" }
