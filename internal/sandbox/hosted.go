package sandbox

import "github.com/vapi/vapi/internal/sandbox/hosted"

type hostedServices struct {
	// Hosted stands in for the hosted service's links and relay, at RegistryURL.
	Hosted *hosted.Service
}

func (b *Sandbox) mountHosted() error {
	b.Hosted = hosted.Mount(b.RegistryMux, b.RegistryURL, b.Facilitator)
	return nil
}
