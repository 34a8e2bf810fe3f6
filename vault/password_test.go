package vault_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/vapi/vapi/vault"
	. "github.com/vapi/vapi/vault/internal/vaulttest"
)

func TestPasswordVariable(t *testing.T) {
	home := protectedHome(t)
	t.Setenv(vault.PasswordVariable, "wrong")
	wantRefusal(t, prompted(home), vault.WrongPassword)

	t.Setenv(vault.PasswordVariable, "corre\u0301ct horse\r")
	v := vault.New(home)
	wantSigns(t, v, first)
	if status := Must(v.Status()); !status.Unlocked || !status.SessionExpiresAt.IsZero() {
		t.Errorf("status is %+v, want unlocked with no session", status)
	}

	keyringHome := t.TempDir()
	create(keyringHome, "")
	wantSigns(t, vault.New(keyringHome), first)
}

func TestPasswordFile(t *testing.T) {
	home, path := protectedHome(t), filepath.Join(t.TempDir(), "password")
	t.Setenv(vault.PasswordFileVariable, path)
	wantRefusal(t, vault.New(home), vault.InvalidPassword)

	powerShell := Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(Password + "\r\n"))
	for _, saved := range []string{Password, Password + "\n", Password + " \r\n\r\n", "\ufeff" + Password, powerShell} {
		OK(t, os.WriteFile(path, []byte(saved), 0o600))
		wantSigns(t, vault.New(home), first)
	}
	for _, saved := range []string{"", "\n", Password + "\nuser: me\n", strings.Repeat("x", 5000)} {
		OK(t, os.WriteFile(path, []byte(saved), 0o600))
		wantRefusal(t, vault.New(home), vault.InvalidPassword)
	}

	t.Setenv(vault.PasswordFileVariable, Password)
	if err := vault.New(home).Ready(); err == nil || strings.Contains(err.Error(), Password) {
		t.Errorf("a password in the wrong variable gave %v", err)
	}
}

func TestPasswordFromAPipeLasts(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no /dev/fd")
	}
	r, w, err := os.Pipe()
	OK(t, err)
	Must(w.WriteString(Password + "\n"))
	OK(t, w.Close())
	t.Setenv(vault.PasswordFileVariable, fmt.Sprint("/dev/fd/", r.Fd()))
	for range 2 {
		if got := Must(vault.EnvPassword()); got != Password {
			t.Errorf("read %q", got)
		}
	}
	OK(t, r.Close())
}
