package mcp

func swarmTools() []Tool { return nil }
