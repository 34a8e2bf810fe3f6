package mcp

func transferTools() []Tool { return nil }
