package sandbox

type routerServices struct{}

func (b *Sandbox) mountRouter() error { return nil }
