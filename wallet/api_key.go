package wallet

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/vapi/vapi/catalog/openapi"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/vault"
)

// CodeKeyMissing is an API whose key is no longer among the wallet's secrets.
const CodeKeyMissing fault.Code = "api_key_missing"

// APICredential names an API's key among the vault's credentials. The seal
// covers the name, so the key cannot be opened for another origin.
func APICredential(api, origin string) string { return "api/" + api + "/" + origin }

// An apiKey travels in a call's context, and joins the request only as that
// leaves. So no URL that the wallet hashes, records or reports has it.
type apiKey struct {
	secret string
	place  openapi.KeyPlace
	// url is the only one that gets the key, which thus survives no redirect.
	url string
}

type apiKeyInContext struct{}

func (w *Wallet) withKey(ctx context.Context, api *openapi.API, place openapi.KeyPlace, r *Request) (context.Context, error) {
	first, err := r.prepare()
	if err != nil {
		return nil, err
	}
	secret, err := w.vault.Credentials().Get(APICredential(api.Name, openapi.OriginOf(first.url)))
	if errors.Is(err, vault.ErrNoCredential) {
		return nil, fault.New(CodeKeyMissing, "The wallet has no key of %s for %s. Nothing was sent.", api.Name, first.host()).
			WithNext("vapi apis refresh %s --key", api.Name)
	} else if err != nil {
		return nil, err
	}
	r.Secrets = slices.Concat(r.Secrets, openapi.Spellings(string(secret)))
	return context.WithValue(ctx, apiKeyInContext{}, apiKey{string(secret), place, first.url.String()}), nil
}

// Client is [Wallet.Client] for a call, which may have an API's key to add.
func (c *call) Client(cfg *config.Config, reach Reach) *http.Client {
	client := c.Wallet.Client(cfg, reach)
	if c.Listing.Source != SourceAPI {
		return client
	}
	keyed := *client
	keyed.Transport = keyTransport{client.Transport}
	return &keyed
}

type keyTransport struct{ next http.RoundTripper }

func (t keyTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	key, ok := req.Context().Value(apiKeyInContext{}).(apiKey)
	if !ok || req.URL.String() != key.url {
		return t.next.RoundTrip(req)
	}
	keyed := req.Clone(req.Context())
	key.place.Put(keyed, key.secret)
	resp, err := t.next.RoundTrip(keyed)
	if err != nil {
		// An answer that is not HTTP is quoted in the error, and may be an echo.
		if clean := safetext.Redact(err.Error(), openapi.Spellings(key.secret)...); clean != err.Error() {
			err = errors.New(clean)
		}
		return nil, err
	}
	resp.Request = req // a relative redirect is resolved against it
	return resp, nil
}
