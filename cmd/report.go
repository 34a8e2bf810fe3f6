package cmd

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/wallet"
)

func (a *app) reportCommand() *cobra.Command {
	var request wallet.ReportRequest
	c := &cobra.Command{
		Use: "report <text>", Short: "Write up a problem for support", Args: exactArgs(1),
		Long: `Save your text with the versions of vapi and the system, and the ids of the last
five receipts. Nothing leaves this machine without --send.`,
		Example: `  vapi report "The payment hung for a minute." --send`,
		RunE: func(c *cobra.Command, args []string) error {
			request.Message = args[0]
			result, err := a.wallet.Report(c.Context(), request)
			if err != nil {
				return err
			}
			return a.print(result, func(w io.Writer) {
				fmt.Fprintln(w, "Saved", result.Path)
				if request.Send {
					fmt.Fprintln(w, "It was sent to vAPI support.")
					return
				}
				fmt.Fprintf(w, "Nothing was sent. Add --send for vAPI support, or open a public issue:\n%s\n", result.IssueURL)
			})
		},
	}
	c.Flags().BoolVar(&request.IncludeAddresses, "include-addresses", false, "add the payer and payee of each receipt")
	c.Flags().BoolVar(&request.Send, "send", false, "send the report to vAPI support")
	return c
}
