package vault_test

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vapi/vapi/vault"
	. "github.com/vapi/vapi/vault/internal/vaulttest"
)

func holderPID(t *testing.T, home string) int {
	t.Helper()
	conn := Must(net.DialUnix("unix", nil, &net.UnixAddr{Name: socketPath(home)}))
	var pid int
	OK(t, Must(conn.SyscallConn()).Control(func(fd uintptr) {
		pid = int(Must(unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)).Pid)
	}))
	OK(t, conn.Close())
	return pid
}

func TestHolderIsDetachedAndShowsNothing(t *testing.T) {
	home := shortHome(t)
	t.Setenv(vault.PasswordVariable, Password)
	unlock(t, home)
	pid := holderPID(t, home)
	proc := fmt.Sprintf("/proc/%d/", pid)

	if args := string(Must(os.ReadFile(proc + "cmdline"))); args != Must(os.Executable())+"\x00hold\x00" {
		t.Errorf("its arguments are %q", args)
	}
	// Only root can read the environment of a process that denies debuggers.
	if env, err := os.ReadFile(proc + "environ"); !os.IsPermission(err) && string(env) != "VAPI_HOME="+home+"\x00" {
		t.Errorf("its environment is %q, %v", env, err)
	}
	if !regexp.MustCompile(`core file size +0 +0 `).Match(Must(os.ReadFile(proc + "limits"))) {
		t.Error("it may dump core")
	}
	if Must(unix.Getsid(pid)) != pid {
		t.Error("it would die with its terminal")
	}
}

func TestKilledHolderIsALockedVault(t *testing.T) {
	t.Parallel()
	home := shortHome(t)
	unlock(t, home)
	v := vault.New(home)
	wantSigns(t, v, first)
	OK(t, unix.Kill(holderPID(t, home), unix.SIGKILL))
	wantRefusal(t, v, vault.Locked)
	unlock(t, home)
	wantSigns(t, v, first)
}
