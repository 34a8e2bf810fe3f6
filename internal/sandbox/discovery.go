package sandbox

type discoveryServices struct{}

func (b *Sandbox) mountDiscovery() error { return nil }
