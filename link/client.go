package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/lockfile"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault"
)

// Secrets keeps values sealed, as [vault.Credentials] does. Get returns
// [vault.ErrNoCredential] for a name that has none.
type Secrets interface {
	Get(name string) ([]byte, error)
	Put(name string, value []byte) error
	Delete(name string) error
}

// A Client talks to the hosted service for the accounts of one home. It keeps
// nothing in memory, so any number of clients and processes may share the home.
type Client struct {
	Home    string
	DB      *store.DB
	Secrets Secrets
	// HTTP must follow no redirect.
	HTTP *http.Client
}

const secretsVersion = 1

// tokens are the secret half of a link.
type tokens struct {
	// Link is the link as it was granted, and Grant the user code that led to it.
	// With them, a process that finds only this half written can write the other.
	Link  Link   `json:"link"`
	Grant string `json:"grant"`

	Access     string             `json:"access"`
	Refresh    string             `json:"refresh"`
	ExpiresAt  time.Time          `json:"expiresAt,omitzero"`
	RouterKeys map[KeyKind]string `json:"routerKeys,omitempty"`
}

type versioned[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

func tokensName(address chain.Address) string     { return "link/" + address.String() }
func deviceCodeName(address chain.Address) string { return "link-grant/" + address.String() }

func unseal[T any](s Secrets, name string) (value T, found bool, err error) {
	data, err := s.Get(name)
	if errors.Is(err, vault.ErrNoCredential) {
		return value, false, nil
	}
	if err != nil {
		return value, false, err
	}
	var stored versioned[T]
	err = json.Unmarshal(data, &stored)
	if stored.Version > secretsVersion {
		return value, false, fault.New(store.CodeTooNew, "This link was made by a newer vapi. Update vapi to use it.")
	}
	return stored.Value, err == nil, err
}

func seal[T any](s Secrets, name string, value T) error {
	data, err := json.Marshal(versioned[T]{secretsVersion, value})
	if err != nil {
		return err
	}
	return s.Put(name, data)
}

func (c *Client) tokensOf(address chain.Address) (tokens, error) {
	t, found, err := unseal[tokens](c.Secrets, tokensName(address))
	if err == nil && !found {
		name := c.nameOf(address)
		err = fault.New(CodeNotLinked, "The tokens of the account %s's link are no longer stored.", name).WithNext("vapi login --account %s", name)
	}
	return t, err
}

func (c *Client) nameOf(address chain.Address) string {
	name := address.String()
	_ = c.DB.View(func(tx *store.Tx) error { name = nameOf(tx, address); return nil }) // the address will do
	return name
}

func (c *Client) active(address chain.Address) (Link, error) {
	return store.Read(c.DB, func(tx *store.Tx) (Link, error) { return Active(tx, address) })
}

// locked runs fn while no other process changes the account's link. Only the
// wait ends with ctx: a token that the service gives once has to be stored even
// if its caller has left.
func (c *Client) locked(ctx context.Context, address chain.Address, fn func(context.Context) error) error {
	unlock, err := lockfile.Lock(ctx, filepath.Join(c.Home, "links", address.String()+".lock"))
	if err != nil {
		return fmt.Errorf("lock the account's link: %w", err)
	}
	defer unlock()
	return fn(context.WithoutCancel(ctx))
}
