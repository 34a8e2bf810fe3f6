package mcp

import (
	"fmt"
	"slices"

	"github.com/vapi/vapi/internal/fault"
)

// Allowance says in one line what the agent may spend.
func (s *Server) Allowance() string {
	if !slices.ContainsFunc(s.Tools(), func(t Tool) bool { return t.Effect == Spends }) {
		return "This agent has no tool that pays, so it may spend nothing."
	}
	w := s.wallet.Load()
	a, err := w.Account("")
	if err != nil {
		line := err.Error()
		if next := fault.From(err).Next; next != "" {
			line += " Run: " + next
		}
		return "This agent has no account of its own to spend from yet. " + line
	}
	line := fmt.Sprintf("This agent may spend %s a call and %s a day from %s", a.PerCall, a.PerDay, a.Name)
	if a.ApproveAbove != nil {
		line += fmt.Sprintf(" (with approval above %s)", *a.ApproveAbove)
	}
	if a.Paused {
		line += " once that is resumed"
	}
	if w.Caller().Confine != "" {
		return line + ", and sees only that account and those made from it."
	}
	return line + ", and from any other account within its caps; --account confines it."
}
