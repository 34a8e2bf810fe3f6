package mcp

func runTools() []Tool { return nil }
