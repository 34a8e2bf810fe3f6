package secrets_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/internal/oskeyring"
	. "github.com/vapi/vapi/vault/internal/vaulttest"
	"github.com/vapi/vapi/vault/secrets"
)

const busVariable = "DBUS_SESSION_BUS_ADDRESS"

func TestNoBusIsLaunched(t *testing.T) {
	for _, name := range []string{"bus", "dbus-session"} {
		if Err(os.Stat(fmt.Sprintf("/run/user/%d/%s", os.Getuid(), name))) == nil {
			t.Skip("this user has a session bus, which is not the test's to use")
		}
	}
	bin := t.TempDir()
	launched := filepath.Join(bin, "launched")
	OK(t, os.WriteFile(filepath.Join(bin, "dbus-launch"), []byte("#!/bin/sh\n: >'"+launched+"'\n"), 0o700))
	t.Setenv("PATH", bin)
	t.Setenv(busVariable, "")
	UseKeyring(t, oskeyring.System{})
	if secrets.KeyringAnswers() || Err(os.Stat(launched)) == nil {
		t.Error("a keyring answered, or dbus-launch was run")
	}
}

// TestGnomeKeyring runs a bus and a keyring of its own.
func TestGnomeKeyring(t *testing.T) {
	for _, program := range []string{"dbus-daemon", "gnome-keyring-daemon"} {
		if err := Err(exec.LookPath(program)); os.Getenv("VAPI_TEST_KEYRING") == "1" {
			OK(t, err)
		} else if err != nil {
			t.Skip(program, "is not installed")
		}
	}
	dir := t.TempDir()
	run := func(daemon *exec.Cmd) {
		daemon.Env = []string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir, busVariable + "=" + os.Getenv(busVariable)}
		OK(t, daemon.Start())
		t.Cleanup(func() { _ = daemon.Wait() })
	}
	// No service folders, so that the bus starts nothing by itself.
	config := filepath.Join(dir, "bus.conf")
	OK(t, os.WriteFile(config, []byte(`<busconfig><listen>unix:dir=`+dir+`</listen><policy context="default">
		<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`), 0o600))
	bus := exec.CommandContext(t.Context(), "dbus-daemon", "--config-file", config, "--nofork", "--print-address")
	address := bufio.NewReader(Must(bus.StdoutPipe()))
	run(bus)
	t.Setenv(busVariable, strings.TrimSpace(Must(address.ReadString('\n'))))
	UseKeyring(t, oskeyring.System{})

	home := filepath.Join(dir, "home")
	WantCode(t, Err(secrets.Create(home, phrase, secrets.Options{})), vault.KeyringUnreachable)

	keyring := exec.CommandContext(t.Context(), "gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	keyring.Stdin = strings.NewReader("login password")
	run(keyring)
	for deadline := time.Now().Add(30 * time.Second); !secrets.KeyringAnswers(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gnome-keyring did not start")
		}
	}

	person := Must(secrets.Create(home, phrase, secrets.Options{}))
	OK(t, vault.New(home).Ready())
	earlier := t.TempDir()
	OK(t, os.CopyFS(earlier, os.DirFS(home)))
	OK(t, person.Protect(Password))
	WantCode(t, vault.New(home).Ready(), vault.Locked)
	WantCode(t, vault.New(earlier).Ready(), vault.KeyringEntryMissing)
	OK(t, person.Unprotect())
	OK(t, vault.New(home).Ready())

	OK(t, keyring.Process.Kill())
	WantCode(t, vault.New(home).Ready(), vault.KeyringUnreachable)
}
