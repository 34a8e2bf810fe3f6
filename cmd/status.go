package cmd

import "github.com/spf13/cobra"

// homeCommand is vapi with no command.
func (a *app) homeCommand() *cobra.Command { return parent("", "") }
