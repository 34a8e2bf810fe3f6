// Command vapi-sandbox lets anyone try vapi with no money and no network.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/cmd"
	"github.com/vapi/vapi/internal/fault"
)

func main() {
	// A copy of this program that is named vapi is vapi.
	if filepath.Base(os.Args[0]) == vapiName() {
		os.Exit(cmd.Main(os.Args[1:]))
	}
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()

	status := fault.ExitUsage
	root := &cobra.Command{
		Use:               "vapi-sandbox",
		Short:             "Try vapi on a private chain, with no money and no network",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		// Cobra gets this far only with a command line that it can use.
		PersistentPreRun: func(*cobra.Command, []string) { status = fault.ExitFailure },
	}
	root.AddCommand(newDemoCommand(), newUpCommand())
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "vapi-sandbox:", err)
		return status
	}
	return 0
}
