package cmd

import "github.com/spf13/cobra"

func (a *app) runCommands() []*cobra.Command { return nil }

// swarmRunCommands are those of `vapi swarm` that deal with runs.
func (a *app) swarmRunCommands() []*cobra.Command { return nil }
