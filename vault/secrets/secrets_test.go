package secrets_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/internal/keyfile"
	. "github.com/vapi/vapi/vault/internal/vaulttest"
	"github.com/vapi/vapi/vault/secrets"
)

func TestMain(m *testing.M) { Main(m) }

var (
	phrase = Must(secrets.ParsePhrase(Phrase))
	key    = Must(secrets.ParseKey(Key))
	cheap  = secrets.Options{Password: Password, CheapKDF: true}
)

func TestReveals(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	created := Must(secrets.Create(home, phrase, cheap))
	Must(created.Import(key))
	name := Must(created.Import(key))

	WantCode(t, Err(secrets.Open(home, "wrong")), vault.WrongPassword)
	person := Must(secrets.Open(home, Password))
	if person.Phrase() != phrase || Must(person.PrivateKey(name)) != key || !slices.Equal(person.ImportedKeys(), []secrets.PrivateKey{key}) {
		t.Error("the vault does not hold what it was given, once")
	}
	first := Must(phrase.Derive(0))[0]
	if got := Must(person.PrivateKey(vault.Key{Address: first})).Reveal(); got != "0x1ab42cc412b618bdea3a599e3c9bae199ebf030895b039e9db1e30dafb12b727" {
		t.Errorf("the first key is %s", got)
	}
	WantCode(t, Err(person.PrivateKey(vault.Key{Address: first, Index: 1})), vault.UnknownKey)
}

func TestDefaultCost(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	Must(secrets.Create(home, phrase, secrets.Options{Password: Password}))
	if got := Must(keyfile.Load(home)).Cost(); got != (keyfile.Cost{MemoryKiB: 65536, Passes: 3, Lanes: 4}) {
		t.Errorf("the cost is %+v", got)
	}
}

func TestCreateRefuses(t *testing.T) {
	home := t.TempDir()
	UseKeyring(t, Keyring(filepath.Join(home, "missing")))
	WantCode(t, Err(secrets.Create(home, phrase, secrets.Options{})), vault.KeyringUnreachable)
	WantCode(t, Err(secrets.Create(home, phrase, secrets.Options{Password: " \n"})), vault.InvalidPassword)
	WantCode(t, Err(secrets.Create(home, secrets.Phrase{}, cheap)), secrets.InvalidPhrase)
	WantCode(t, Err(secrets.Create(home, phrase, secrets.Options{Imported: make([]secrets.PrivateKey, 1)})), secrets.InvalidKey)
	if vault.New(home).Exists() {
		t.Error("a refusal left a vault")
	}
}

func TestRacingWritersLoseNothing(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	var created atomic.Int32
	var writers sync.WaitGroup
	for i := range byte(8) {
		writers.Go(func() {
			if _, err := secrets.Create(home, secrets.NewPhrase(), cheap); err == nil {
				created.Add(1)
			} else {
				WantCode(t, err, vault.AlreadyExists)
			}
			Must(Must(secrets.Open(home, Password)).Import(Must(secrets.KeyFromBytes(bytes.Repeat([]byte{i + 1}, 32)))))
		})
	}
	writers.Wait()
	if kept := len(Must(secrets.Open(home, Password)).ImportedKeys()); created.Load() != 1 || kept != 8 {
		t.Errorf("%d vaults were created and %d keys kept, want 1 and 8", created.Load(), kept)
	}
}

func TestChangePassword(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	person := Must(secrets.Create(home, phrase, cheap))
	other := Must(secrets.Open(home, Password))
	Must(other.Import(key))
	oldKey := Must(Must(keyfile.Load(home)).Key(Password))

	WantCode(t, person.Protect("new"), secrets.AlreadyProtected)
	WantCode(t, person.ChangePassword(""), vault.InvalidPassword)
	OK(t, person.ChangePassword("new"))

	WantCode(t, Err(secrets.Open(home, Password)), vault.WrongPassword)
	WantCode(t, Err(Must(keyfile.Load(home)).Decrypt(oldKey)), vault.Altered)
	WantCode(t, other.Unprotect(), vault.Replaced)
	if reopened := Must(secrets.Open(home, "new")); reopened.Phrase() != phrase || len(reopened.ImportedKeys()) != 1 {
		t.Error("the change lost the phrase, or a key that another process imported")
	}
}

func TestFailedWriteChangesNothing(t *testing.T) {
	home, keyring := t.TempDir(), t.TempDir()
	person := Must(secrets.Create(home, phrase, cheap))
	before := Must(os.ReadFile(keyfile.Path(home)))
	obstacle := keyfile.Path(home) + ".tmp"
	OK(t, os.MkdirAll(filepath.Join(obstacle, "in the way"), 0o700))
	for code, dir := range map[fault.Code]string{vault.KeyringUnreachable: filepath.Join(home, "missing"), vault.WriteFailed: keyring} {
		UseKeyring(t, Keyring(dir))
		WantCode(t, person.Unprotect(), code)
	}
	WantCode(t, Err(person.Import(key)), vault.WriteFailed)
	if !bytes.Equal(Must(os.ReadFile(keyfile.Path(home))), before) || len(person.ImportedKeys()) != 0 || len(Must(os.ReadDir(keyring))) != 0 {
		t.Error("a failed write changed the vault or the keyring")
	}

	OK(t, os.RemoveAll(obstacle))
	UseKeyring(t, Keyring(keyring))
	OK(t, person.Unprotect())
	WantCode(t, person.ChangePassword("new"), secrets.NotProtected)
}

func TestLinkedVault(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege")
	}
	home, volume := t.TempDir(), t.TempDir()
	OK(t, os.Symlink(keyfile.Path(volume), keyfile.Path(home)))
	WantCode(t, vault.New(home).Ready(), vault.Unreadable)
	WantCode(t, Err(secrets.Create(home, phrase, cheap)), vault.AlreadyExists)

	Must(secrets.Create(volume, phrase, cheap))
	OK(t, Must(secrets.Open(home, Password)).ChangePassword("new"))
	WantCode(t, Err(secrets.Open(volume, Password)), vault.WrongPassword)
}
