package link_test

import (
	"crypto/ecdsa"
	"sync"
	"testing"

	"github.com/ethereum/go-ethereum/crypto"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/vault"
)

type memorySecrets struct{ values sync.Map }

func (m *memorySecrets) Get(name string) ([]byte, error) {
	if value, ok := m.values.Load(name); ok {
		return value.([]byte), nil
	}
	return nil, vault.ErrNoCredential
}
func (m *memorySecrets) Put(name string, value []byte) error { m.values.Store(name, value); return nil }
func (m *memorySecrets) Delete(name string) error            { m.values.Delete(name); return nil }

// An agent is one key, in a home and a sandbox of the test's own.
type agent struct {
	t *testing.T
	*sandbox.Sandbox
	*link.Client
	key     *ecdsa.PrivateKey
	address chain.Address
}

func newAgent(t *testing.T) *agent {
	t.Helper()
	t.Parallel()
	box, err := sandbox.Start()
	must(t, err)
	t.Cleanup(box.Close)
	home := t.TempDir()
	client := &link.Client{Home: home, DB: store.Open(home), Secrets: &memorySecrets{}, HTTP: netguard.Own()}
	return (&agent{t: t, Sandbox: box, Client: client}).another()
}

// another returns a new key in the same home.
func (a *agent) another() *agent {
	key, err := crypto.GenerateKey()
	must(a.t, err)
	return &agent{a.t, a.Sandbox, a.Client, key, chain.Address(crypto.PubkeyToAddress(key.PublicKey))}
}

func (a *agent) sign(digest chain.Hash) ([]byte, error) {
	signature, err := crypto.Sign(digest[:], a.key)
	if err == nil {
		signature[crypto.RecoveryIDOffset] += 27
	}
	return signature, err
}

func (a *agent) request() link.Request {
	return link.Request{
		Address: a.address, Sign: a.sign, APIBase: a.RegistryURL, Label: "scout", Device: "laptop",
		Scopes: []string{link.ScopeCall, link.ScopeRouter}, Replace: true,
	}
}

func (a *agent) linked() *agent { return a.linkedBy(a.request(), hosted.Approval{}) }

func (a *agent) linkedBy(req link.Request, approval hosted.Approval) *agent {
	a.t.Helper()
	grant, err := a.Begin(a.t.Context(), req)
	must(a.t, err)
	must(a.t, a.Hosted.Approve(grant.UserCode, approval))
	_, err = a.Await(a.t.Context(), grant)
	must(a.t, err)
	return a
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
