package oskeyring_test

import (
	"testing"
	"time"

	"github.com/vapi/vapi/vault/internal/oskeyring"
	. "github.com/vapi/vapi/vault/internal/vaulttest"
)

// stuck is a keyring whose unlock dialog nobody answers.
type stuck struct {
	Keyring

	done <-chan struct{}
}

func (s stuck) Get(string) (string, error) {
	<-s.done
	return "", nil
}

func TestSilenceIsUnreachable(t *testing.T) {
	UseKeyring(t, stuck{done: t.Context().Done()})
	WantCode(t, Err(oskeyring.Get("entry", time.Millisecond)), oskeyring.Unreachable)
}

// forgetful accepts a write and keeps nothing.
type forgetful struct{ Keyring }

func (forgetful) Set(string, string) error { return nil }

func TestAKeyringMustKeepWhatItIsGiven(t *testing.T) {
	UseKeyring(t, forgetful{Keyring(t.TempDir())})
	WantCode(t, oskeyring.Set("entry", []byte("key")), oskeyring.Unreachable)
	if oskeyring.Answers() {
		t.Error("a keyring that keeps nothing was accepted")
	}
}
