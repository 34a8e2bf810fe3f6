package mcp

func linkTools() []Tool { return nil }
