package mcp

func routerTools() []Tool { return nil }
