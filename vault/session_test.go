package vault_test

import (
	"bytes"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
	. "github.com/vapi/vapi/vault/internal/vaulttest"
	"github.com/vapi/vapi/vault/secrets"
)

// holdArgs make the test binary a session holder.
var holdArgs = []string{"hold"}

func start(home, password string, duration time.Duration) (time.Time, error) {
	return vault.New(home).StartSession(Must(os.Executable()), holdArgs, password, duration)
}

func unlock(tb testing.TB, home string) time.Time {
	tb.Helper()
	tb.Cleanup(func() { Must(vault.New(home).Lock()) })
	return Must(start(home, Password, time.Minute))
}

func socketPath(home string) string { return filepath.Join(home, "session", "socket") }

// shortHome is a protected home whose socket a test can dial directly.
func shortHome(t *testing.T) string {
	t.Helper()
	home := Must(os.MkdirTemp("", "h")) //nolint:usetesting // t.TempDir is too long for a socket
	t.Cleanup(func() { OK(t, os.RemoveAll(home)) })
	create(home, Password)
	return home
}

func TestServerSeesUnlockAndLock(t *testing.T) {
	t.Parallel()
	home := protectedHome(t)
	server := vault.New(home)
	wantRefusal(t, server, vault.Locked)
	WantCode(t, Err(start(home, "", time.Minute)), vault.Locked)
	WantCode(t, Err(start(home, Password, 0)), fault.InvalidInput)

	for range 2 { // the second holder replaces the first under the server's open connections
		expiresAt := unlock(t, home)
		WantCode(t, Err(start(home, "wrong", time.Minute)), vault.WrongPassword)
		var callers sync.WaitGroup
		for range 32 {
			callers.Go(func() { wantSigns(t, server, first) })
		}
		callers.Wait()
		if status := Must(server.Status()); !status.Unlocked || !status.SessionExpiresAt.Equal(expiresAt) {
			t.Errorf("status is %+v, want a session until %v", status, expiresAt)
		}
	}
	WantCode(t, Err(secrets.Open(home, "")), vault.Locked)

	if !Must(vault.New(home).Lock()) {
		t.Error("Lock found no session")
	}
	wantRefusal(t, server, vault.Locked)
	if Must(server.Lock()) || Must(server.Status()).Unlocked {
		t.Error("the session outlived Lock")
	}
}

func TestSessionStandsInForTheKeyring(t *testing.T) {
	home := t.TempDir()
	create(home, "")
	unlock(t, home)
	UseKeyring(t, Keyring(filepath.Join(home, "missing")))
	wantSigns(t, vault.New(home), first)
}

func TestSessionInALongHome(t *testing.T) {
	t.Parallel()
	home := filepath.Join(t.TempDir(), strings.Repeat("long ", 30)+"home")
	create(home, Password)
	unlock(t, home)
	wantSigns(t, vault.New(home), first)
}

func TestHolderExitsByItself(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(home string) error{
		"vault gone":   func(home string) error { return os.Remove(keysPath(home)) },
		"socket gone":  func(home string) error { return os.Remove(socketPath(home)) },
		"new password": func(home string) error { return Must(secrets.Open(home, Password)).ChangePassword("new") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := shortHome(t)
			unlock(t, home)
			conn := Must(net.Dial("unix", socketPath(home)))
			OK(t, end(home))
			OK(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
			if _, err := conn.Read(make([]byte, 1)); os.IsTimeout(err) {
				t.Error("the holder is still running")
			}
			OK(t, conn.Close())
		})
	}
}

func TestSessionEndsAtItsDeadline(t *testing.T) {
	t.Parallel()
	home := protectedHome(t)
	time.Sleep(time.Until(Must(start(home, Password, 300*time.Millisecond))))
	v := vault.New(home)
	wantRefusal(t, v, vault.Locked)

	unlock(t, home) // over the socket that the last holder left
	wantSigns(t, v, first)
}

func TestHolderSurvivesNonsense(t *testing.T) {
	t.Parallel()
	home := shortHome(t)
	unlock(t, home)
	for _, nonsense := range []string{"GET / HTTP/1.1\r\n", "\x00\x00\x00\x01{", "\x00\x00\x00\x19" + `{"version":1,"op":"sign"}`} {
		conn := Must(net.Dial("unix", socketPath(home)))
		Must(conn.Write([]byte(nonsense)))
		_, _ = conn.Read(make([]byte, 1024)) // a refusal or a hang-up
		OK(t, conn.Close())
	}
	wantSigns(t, vault.New(home), first)
}

func TestHolderThatCannotRun(t *testing.T) {
	t.Parallel()
	home := protectedHome(t)
	v := vault.New(home)
	WantCode(t, Err(v.StartSession(filepath.Join(home, "missing"), nil, Password, time.Minute)), vault.SessionFailed)
	WantCode(t, Err(v.StartSession(Must(os.Executable()), []string{"-test.list=^$"}, Password, time.Minute)), vault.SessionFailed)
	wantRefusal(t, v, vault.Locked)
}

func TestHomeIsPrivateAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	home := filepath.Join(t.TempDir(), "home")
	Must(create(home, Password).Import(Must(secrets.ParseKey(Key))))
	unlock(t, home)
	OK(t, vault.New(home).Credentials().Put("link", []byte("bearer-token")))
	OK(t, filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
		OK(t, err)
		if mode := Must(entry.Info()).Mode(); mode.Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, mode)
		}
		for _, secret := range []string{"abandon", Key[2:], Password, "bearer-token"} {
			if entry.Type().IsRegular() && bytes.Contains(Must(os.ReadFile(path)), []byte(secret)) {
				t.Errorf("%s holds %q", path, secret)
			}
		}
		return nil
	}))
}
