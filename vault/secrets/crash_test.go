package secrets_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/internal/oskeyring"
	. "github.com/vapi/vapi/vault/internal/vaulttest"
	"github.com/vapi/vapi/vault/secrets"
)

// describe opens the vault in whichever way works, and says what it found.
func describe(t *testing.T, home string) string {
	t.Helper()
	password := Password
	person, err := secrets.Open(home, password)
	if fault.Is(err, vault.NoVault) {
		return "none"
	}
	if fault.Is(err, vault.WrongPassword) {
		password = "new"
		person, err = secrets.Open(home, password)
	}
	OK(t, err)
	switch {
	case person.Phrase() != phrase:
		return "another phrase"
	case len(person.ImportedKeys()) > 0:
		return "imported"
	case !person.Protected():
		return "keyring"
	}
	return password
}

func TestKillAtEveryStepLeavesAVaultThatOpens(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "change.exe")
	if out, err := exec.Command("go", "build", "-tags", "crashpoints", "-o", program, "./testdata/change").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	beforeRename := []string{"locked", "temp-created", "temp-written", "temp-synced", "verified", "keyring-set"}
	everyWrite := []string{"locked", "temp-created", "temp-written", "temp-synced", "verified", "renamed", "dir-synced"}
	for _, c := range []struct {
		change        string
		start         *secrets.Options
		before, after string
		alsoAt        []string
	}{
		{"create", nil, "none", "keyring", []string{"keyring-set"}},
		{"protect", &secrets.Options{}, "keyring", "new", []string{"keyring-deleted"}},
		{"unprotect", &cheap, Password, "keyring", []string{"keyring-set"}},
		{"password", &cheap, Password, "new", nil},
		{"import", &cheap, Password, "imported", nil},
	} {
		for _, point := range slices.Concat(everyWrite, c.alsoAt) {
			t.Run(c.change+" at "+point, func(t *testing.T) {
				t.Parallel()
				home := t.TempDir()
				if c.start != nil {
					Must(secrets.Create(home, phrase, *c.start))
				}
				run := func(crashAt string) ([]byte, error) {
					change := exec.Command(program, string(oskeyring.Backend.(Keyring)), home, c.change)
					change.Env = append(os.Environ(), "VAPI_CRASH_AT="+crashAt)
					return change.CombinedOutput()
				}
				if out, err := run("vault." + point); err == nil || len(out) > 0 {
					t.Fatalf("it was not killed: %v: %s", err, out)
				}
				if slices.Contains(beforeRename, point) {
					if got := describe(t, home); got != c.before {
						t.Fatalf("the vault is %q, want %q", got, c.before)
					}
					if c.start != nil && Err(os.Stat(filepath.Join(home, "keys.json.tmp"))) == nil {
						t.Error("a second copy of the keys outlived the next read")
					}
					OK(t, Err(run("vault."+point+":2"))) // a second visit never comes
				}
				if got := describe(t, home); got != c.after {
					t.Errorf("the vault is %q, want %q", got, c.after)
				}
			})
		}
	}
}
