package admin

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/vapi/vapi/catalog/openapi"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/wallet"
)

// An APIChange is an API as it now is.
type APIChange struct {
	openapi.API
	openapi.Report
}

// An AskKey gets from the person the key that an origin is to be sent.
type AskKey func(origin string) (string, error)

// AddAPI makes tools of an OpenAPI document. An API that it replaces leaves its
// key to the new one only if their origin is the same. AskKey may be nil.
func (a *Admin) AddAPI(ctx context.Context, choice openapi.Choice, replace bool, askKey AskKey) (change APIChange, err error) {
	if err := openapi.CheckName(choice.Name); err != nil {
		return change, err
	}
	if err := a.Authorize("add an API"); err != nil {
		return change, err
	}
	if a.w.APIs().Has(choice.Name) && !replace {
		return change, fault.New(openapi.Exists, "There is already an API %s. To set its tools and limits anew, add --replace.", choice.Name).
			WithNext("vapi apis list %s", choice.Name)
	}
	if err := a.w.APIs().CheckVersion(choice.Name); err != nil {
		return change, err
	}
	if !openapi.IsURL(choice.Source) {
		if choice.Source, err = filepath.Abs(choice.Source); err != nil {
			return change, err
		}
	}
	return a.storeAPI(ctx, "api.add", choice.Source, askKey, func(data []byte, networks chain.Networks) (*openapi.Compiled, openapi.Report, error) {
		return openapi.Compile(data, choice, networks)
	})
}

// RefreshAPI reads an API's document again. AskKey may be nil.
func (a *Admin) RefreshAPI(ctx context.Context, name string, askKey AskKey) (APIChange, error) {
	if err := a.Authorize("refresh an API"); err != nil {
		return APIChange{}, err
	}
	api, err := a.w.APIs().Get(name)
	if err != nil {
		return APIChange{}, err
	}
	return a.storeAPI(ctx, "api.refresh", api.Source, askKey, api.Refresh)
}

func (a *Admin) storeAPI(ctx context.Context, event, source string, askKey AskKey,
	compile func([]byte, chain.Networks) (*openapi.Compiled, openapi.Report, error),
) (change APIChange, err error) {
	cfg, err := a.w.Settings()
	if err != nil {
		return change, err
	}
	networks, err := chain.All(cfg)
	if err != nil {
		return change, err
	}
	data, err := openapi.Read(ctx, a.w.Client(cfg, wallet.ReachAny), source)
	if err != nil {
		return change, err
	}
	api, report, err := compile(data, networks)
	if err != nil {
		return change, err
	}
	if before, err := a.w.APIs().Get(api.Name); err == nil {
		api.HasKey = before.HasKey && before.Origin() == api.Origin()
	}
	credential := wallet.APICredential(api.Name, api.Origin())
	if askKey != nil {
		if err := a.storeAPIKey(credential, api.Origin(), askKey); err != nil {
			return change, err
		}
		api.HasKey = true
	}
	if err := a.w.APIs().Put(api); err != nil {
		return change, err
	}
	if err := a.forgetAPIKeys(api.Name, credential); err != nil {
		return change, err
	}
	return APIChange{api.API, report}, a.noteAPI(event, api.Name+" at "+api.Origin())
}

func (a *Admin) storeAPIKey(credential, origin string, askKey AskKey) error {
	key, err := askKey(origin)
	if err != nil {
		return err
	}
	if key = strings.TrimSpace(key); key == "" || key != safetext.Line(key) {
		return fault.Usage(fault.InvalidInput, "An API key is one line of visible characters. Nothing was changed.")
	}
	return a.w.Vault().Credentials().Put(credential, []byte(key))
}

// RemoveAPI takes away an API's tools, and forgets its key.
func (a *Admin) RemoveAPI(name string) error {
	if err := a.Authorize("remove an API"); err != nil {
		return err
	}
	if err := a.w.APIs().Remove(name); err != nil {
		return err
	}
	if err := a.forgetAPIKeys(name, ""); err != nil {
		return err
	}
	return a.noteAPI("api.remove", name)
}

func (a *Admin) forgetAPIKeys(api, except string) error {
	credentials := a.w.Vault().Credentials()
	names, err := credentials.Names()
	for _, name := range names {
		if err == nil && name != except && strings.HasPrefix(name, wallet.APICredential(api, "")) {
			err = credentials.Delete(name)
		}
	}
	return err
}

func (a *Admin) noteAPI(event, detail string) error {
	return audit.Note(a.w.DB(), a.stamp(audit.Event{Name: event, Detail: detail}))
}
