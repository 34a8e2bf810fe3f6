package cmd

import "github.com/spf13/cobra"

func (a *app) keyCommands() []*cobra.Command { return nil }

func (a *app) accountKeyCommands() []*cobra.Command { return nil }
