package sandbox

type hostedServices struct{}

func (b *Sandbox) mountHosted() error { return nil }
