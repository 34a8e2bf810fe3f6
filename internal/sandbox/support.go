package sandbox

type supportServices struct{}

func (b *Sandbox) mountSupport() error { return nil }
