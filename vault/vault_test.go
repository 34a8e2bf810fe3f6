package vault_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
	"golang.org/x/crypto/sha3"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
	. "github.com/vapi/vapi/vault/internal/vaulttest"
	"github.com/vapi/vapi/vault/secrets"
)

func TestMain(m *testing.M) {
	if slices.Equal(os.Args[1:], holdArgs) {
		if vault.Hold(os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}
		return
	}
	Main(m)
}

var (
	first    = vault.Key{Address: Must(chain.ParseAddress("0x9858EfFD232B4033E47d90003D41EC34EcaEda94"))}
	imported = vault.Key{Address: Must(chain.ParseAddress(KeyAddress)), Imported: true}
	digest   = chain.Hash{1, 2, 3}
)

// create makes a vault of the test phrase; with no password, a keyring vault.
func create(home, password string) *secrets.Vault {
	return Must(secrets.Create(home, Must(secrets.ParsePhrase(Phrase)), secrets.Options{Password: password, CheapKDF: true}))
}

func protectedHome(tb testing.TB) string {
	tb.Helper()
	home := tb.TempDir()
	create(home, Password)
	return home
}

func prompted(home string) *vault.Vault {
	v := vault.New(home)
	v.Prompt = func() (string, error) { return Password, nil }
	return v
}

func keysPath(home string) string { return filepath.Join(home, "keys.json") }

// wantSigns checks the signature as a token contract would: by recovery.
func wantSigns(t *testing.T, v *vault.Vault, key vault.Key) {
	t.Helper()
	signature, err := v.Sign(key, digest)
	if err != nil || len(signature) != 65 || signature[64] != 27 && signature[64] != 28 || signature[32] >= 0x80 {
		t.Errorf("Sign gave %x, %v; want 65 bytes with a low s and v 27 or 28", signature, err)
		return
	}
	public, _, err := ecdsa.RecoverCompact(slices.Concat(signature[64:], signature[:64]), digest[:])
	if err != nil {
		t.Error(err)
		return
	}
	keccak := sha3.NewLegacyKeccak256()
	keccak.Write(public.SerializeUncompressed()[1:])
	if signer := chain.Address(keccak.Sum(nil)[12:]); signer != key.Address {
		t.Errorf("signed by %s, want %s", signer, key.Address)
	}
}

func wantRefusal(t *testing.T, v *vault.Vault, code fault.Code) {
	t.Helper()
	WantCode(t, Err(v.Sign(first, digest)), code)
}

// eachWayIn runs test with a vault opened in this process and through a session.
func eachWayIn(t *testing.T, test func(t *testing.T, home string, v *vault.Vault)) {
	t.Helper()
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		home := protectedHome(t)
		test(t, home, prompted(home))
	})
	t.Run("session", func(t *testing.T) {
		t.Parallel()
		home := protectedHome(t)
		unlock(t, home)
		test(t, home, vault.New(home))
	})
}

func TestDerivesAndSignsAsMetaMask(t *testing.T) {
	t.Parallel()
	want := []string{
		first.Address.String(),
		"0x6Fac4D18c912343BF86fa7049364Dd4E424Ab9C0",
		"0xb6716976A3ebe8D39aCEB04372f22Ff8e6802D7A",
		"0xF3f50213C1d2e255e4B2bAD430F8A38EEF8D718E",
		"0x51cA8ff9f1C0a99f88E86B8112eA3237F55374cA",
	}
	eachWayIn(t, func(t *testing.T, _ string, v *vault.Vault) {
		addresses := Must(v.Derive(0, 1, 2, 3, 4))
		for i, address := range want {
			if addresses[i].String() != address {
				t.Errorf("index %d is %s, want %s", i, addresses[i], address)
			}
			wantSigns(t, v, vault.Key{Address: addresses[i], Index: uint32(i)})
		}
		WantCode(t, Err(v.Sign(vault.Key{Address: first.Address, Index: 1}, digest)), vault.UnknownKey)
		WantCode(t, Err(v.Sign(vault.Key{Address: first.Address, Imported: true}, digest)), vault.UnknownKey)
		WantCode(t, Err(v.Derive(1<<31)), fault.InvalidInput)
		WantCode(t, Err(v.Derive(make([]uint32, vault.MaxDerive+1)...)), fault.InvalidInput)
	})
}

func TestSeesAKeyImportedLater(t *testing.T) {
	t.Parallel()
	eachWayIn(t, func(t *testing.T, home string, v *vault.Vault) {
		WantCode(t, Err(v.Sign(imported, digest)), vault.UnknownKey)
		Must(Must(secrets.Open(home, Password)).Import(Must(secrets.ParseKey(Key))))
		wantSigns(t, v, imported)
	})
}

func TestSeal(t *testing.T) {
	t.Parallel()
	eachWayIn(t, func(t *testing.T, home string, v *vault.Vault) {
		plain := []byte("a token")
		sealed := Must(v.Seal("label", plain))
		if bytes.Contains(sealed, plain) || bytes.Equal(sealed, Must(v.Seal("label", plain))) {
			t.Error("a sealed value shows what it holds")
		}
		if got := Must(prompted(home).Open("label", sealed)); !bytes.Equal(got, plain) {
			t.Errorf("opened %q", got)
		}
		WantCode(t, Err(v.Open("other", sealed)), vault.BrokenSeal)
		for size := range sealed {
			WantCode(t, Err(v.Open("label", sealed[:size])), vault.BrokenSeal)
		}
		WantCode(t, Err(v.Open("label", append([]byte{2}, sealed[1:]...))), vault.NewerVersion)
		WantCode(t, Err(v.Seal("label", make([]byte, vault.MaxSealSize+1))), fault.InvalidInput)

		var file struct {
			Payload []byte `json:"payload"`
		}
		OK(t, json.Unmarshal(Must(os.ReadFile(keysPath(home))), &file))
		for _, label := range []string{"", "payload", "../payload", "vapi/v1/payload"} {
			WantCode(t, Err(v.Open(label, append([]byte{1}, file.Payload...))), vault.BrokenSeal)
		}
	})
}

func TestConcurrentCallersShareOnePrompt(t *testing.T) {
	t.Parallel()
	var prompts atomic.Int32
	v := vault.New(protectedHome(t))
	v.Prompt = func() (string, error) {
		prompts.Add(1)
		return Password, nil
	}
	var callers sync.WaitGroup
	for range 32 {
		callers.Go(func() { wantSigns(t, v, first) })
	}
	callers.Wait()
	if prompts.Load() != 1 {
		t.Errorf("prompted %d times", prompts.Load())
	}
}

func TestFollowsTheVaultThroughItsLife(t *testing.T) {
	t.Parallel()
	home := filepath.Join(t.TempDir(), "home")
	v := vault.New(home)
	wantStatus := func(want vault.Status) {
		t.Helper()
		if got := Must(v.Status()); got != want || v.Exists() != want.Exists {
			t.Errorf("status is %+v, want %+v", got, want)
		}
	}
	wantStatus(vault.Status{})
	wantRefusal(t, v, vault.NoVault)
	if Must(v.Lock()) || Err(os.Stat(home)) == nil {
		t.Error("looking at an empty home found a session or made the folder")
	}

	person := create(home, "")
	wantStatus(vault.Status{Exists: true, Unlocked: true, Store: vault.StoreKeyring})
	sealed := Must(v.Seal("label", []byte("kept")))

	OK(t, person.Protect(Password))
	wantStatus(vault.Status{Exists: true, Protected: true, Store: vault.StorePassword})
	if e := fault.From(v.Ready()); e.Code != vault.Locked || e.Next != "vapi vault unlock" {
		t.Errorf("a locked vault gave %s, next %q", e.Code, e.Next)
	}

	OK(t, person.Unprotect())
	if got := Must(v.Open("label", sealed)); string(got) != "kept" {
		t.Errorf("opened %q", got)
	}

	OK(t, os.Remove(keysPath(home)))
	wantRefusal(t, v, vault.NoVault)
}

func TestKeyringFaultsAreNotAMissingVault(t *testing.T) {
	home := t.TempDir()
	create(home, "")
	for code, keyring := range map[fault.Code]string{
		vault.KeyringEntryMissing: t.TempDir(),
		vault.KeyringUnreachable:  filepath.Join(home, "missing"),
	} {
		UseKeyring(t, Keyring(keyring))
		v := vault.New(home)
		wantRefusal(t, v, code)
		if status := Must(v.Status()); !status.Exists || status.Unlocked {
			t.Errorf("with %s, status is %+v", code, status)
		}
	}
}

func BenchmarkSign(b *testing.B) {
	home := protectedHome(b)
	unlock(b, home)
	local := prompted(protectedHome(b))
	for name, v := range map[string]*vault.Vault{"local": local, "session": vault.New(home)} {
		b.Run(name, func(b *testing.B) {
			b.SetParallelism(16)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					Must(v.Sign(first, digest))
				}
			})
		})
	}
	b.Run("session, first call", func(b *testing.B) {
		for b.Loop() {
			Must(vault.New(home).Sign(first, digest))
		}
	})
}
