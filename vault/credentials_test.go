package vault_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
	. "github.com/vapi/vapi/vault/internal/vaulttest"
)

func TestCredentials(t *testing.T) {
	t.Parallel()
	eachWayIn(t, func(t *testing.T, home string, v *vault.Vault) {
		store, token := v.Credentials(), bytes.Repeat([]byte("token"), 1000)
		OK(t, store.Put("link", []byte("old")))
		OK(t, store.Put("link", token))
		if !bytes.Equal(Must(store.Get("link")), token) {
			t.Error("got another value than was put")
		}
		WantCode(t, store.Put("link", make([]byte, vault.MaxCredentialSize+1)), fault.InvalidInput)

		Must(v.Lock())
		locked := vault.New(home).Credentials()
		WantCode(t, Err(locked.Get("link")), vault.Locked)
		for range 2 {
			OK(t, locked.Delete("link"))
		}
		if _, err := locked.Get("link"); !errors.Is(err, vault.ErrNoCredential) {
			t.Errorf("a deleted credential gave %v", err)
		}
	})
}

func TestConcurrentPutsLoseNothing(t *testing.T) {
	t.Parallel()
	home := protectedHome(t)
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			if err := prompted(home).Credentials().Put(strconv.Itoa(i), []byte("value")); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if names := Must(vault.New(home).Credentials().Names()); len(names) != 8 {
		t.Errorf("kept only %v", names)
	}
}

func TestDamagedCredentialsAreLeftAlone(t *testing.T) {
	t.Parallel()
	home := protectedHome(t)
	store, path := prompted(home).Credentials(), filepath.Join(home, "credentials.json")
	for content, code := range map[string]fault.Code{`{"version": 2}`: vault.NewerVersion, `{"vers`: vault.Altered} {
		OK(t, os.WriteFile(path, []byte(content), 0o600))
		WantCode(t, Err(store.Get("link")), code)
		WantCode(t, store.Put("link", nil), code)
		if string(Must(os.ReadFile(path))) != content {
			t.Errorf("%s was overwritten", content)
		}
	}
}
