package sandbox

import (
	"errors"
	"net/http"

	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/sandbox/inference"
)

type routerServices struct {
	// Router stands in for the hosted Router. Its models are scripts.
	Router *inference.Router
	// ModelURL serves the same models to anyone, as a server of the user's own would.
	ModelURL string
}

func (b *Sandbox) mountRouter() error {
	host := http.NewServeMux()
	hostURL, err := b.Listen(host)
	if err != nil {
		return err
	}
	b.Router = inference.Mount(b.Hosted, b.Facilitator, host, hostURL)
	b.ModelURL = b.RegistryURL + "/model"
	b.RegistryMux.HandleFunc("/model/", b.Router.ServeOpen)
	return nil
}

// UseModel points the home at dir to a scripted model that needs no link.
func (b *Sandbox) UseModel(dir, model string) error {
	return errors.Join(config.Set(dir, "routerUrl", b.ModelURL), config.Set(dir, "routerModel", model))
}
