package wallet

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/vapi/vapi/catalog/openapi"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/vault"
)

// CodeKeyMissing is an API whose key is no longer among the wallet's secrets.
const CodeKeyMissing fault.Code = "api_key_missing"

// APICredential names an API's key among the vault's credentials. The seal
// covers the name, so the key cannot be opened for another origin.
func APICredential(api, origin string) string { return "api/" + api + "/" + origin }

// An apiKey joins a request only as that leaves. So no URL that the wallet
// hashes, records or reports has it.
type apiKey struct {
	secret string
	place  openapi.KeyPlace
	// url is the only one that gets the key, which thus survives no redirect.
	url string
}

func (w *Wallet) giveKey(api *openapi.API, place openapi.KeyPlace, r *Request) error {
	first, err := r.prepare()
	if err != nil {
		return err
	}
	secret, err := w.vault.Credentials().Get(APICredential(api.Name, netguard.Origin(first.url)))
	if errors.Is(err, vault.ErrNoCredential) {
		return fault.New(CodeKeyMissing, "The wallet has no key of %s for %s. Nothing was sent.", api.Name, first.host()).
			WithNext("vapi apis refresh %s --key", api.Name)
	} else if err != nil {
		return err
	}
	r.Secrets = slices.Concat(r.Secrets, openapi.Spellings(string(secret)))
	r.key = &apiKey{string(secret), place, first.url.String()}
	return nil
}

// addTo returns the request as it is to leave. A nil key adds nothing.
func (k *apiKey) addTo(req *http.Request) *http.Request {
	if k == nil || req.URL.String() != k.url {
		return req
	}
	keyed := req.Clone(req.Context())
	k.place.Put(keyed, k.secret)
	return keyed
}

// hide puts a mark in place of the key in a payment header. That echoes the
// challenge, which may quote the URL that was asked for, and the ledger keeps it.
func (k *apiKey) hide(payment string) string {
	if k == nil {
		return payment
	}
	return k.swap(payment, func(key, mark []byte) (from, to []byte) { return key, mark })
}

// restore undoes [apiKey.hide] in a payment header that is about to leave for h.
func (k *apiKey) restore(payment string, h hop) string {
	if k == nil || h.url.String() != k.url {
		return payment
	}
	return k.swap(payment, func(key, mark []byte) (from, to []byte) { return mark, key })
}

func (k *apiKey) swap(payment string, order func(key, mark []byte) (from, to []byte)) string {
	text, err := base64.StdEncoding.DecodeString(payment)
	if err != nil {
		return payment
	}
	for i, spelling := range openapi.Spellings(k.secret) {
		from, to := order([]byte("="+spelling), fmt.Appendf(nil, "=[api-key-%d]", i))
		text = bytes.ReplaceAll(text, from, to)
	}
	return base64.StdEncoding.EncodeToString(text)
}
