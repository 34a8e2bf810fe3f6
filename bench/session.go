//go:build linux

package main

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/vault"
)

// A home is a throwaway wallet that is used as an agent would use it, through a
// vault session. Home.Command is how a person uses it, with the password.
type home struct{ *sandbox.Home }

func (h home) agent(ctx context.Context, args ...string) *exec.Cmd {
	c := h.Command(ctx, args...)
	c.Env = slices.DeleteFunc(c.Env, func(v string) bool { return strings.HasPrefix(v, vault.PasswordVariable+"=") })
	return c
}

// setUp runs each command line with the password.
func (h home) setUp(ctx context.Context, lines ...string) error {
	for _, line := range lines {
		if _, _, err := timed(h.Command(ctx, strings.Fields(line)...)); err != nil {
			return err
		}
	}
	return nil
}

// lock ends the session's process, even after an interrupt.
func (h home) lock() {
	if err := h.setUp(context.Background(), "vault lock"); err != nil {
		note("%v", err)
	}
}

// holderMemory returns the peak resident size, in MiB, of the process that holds
// the session, and how much of that is pages of the program's file.
func (h home) holderMemory() (peak, program float64, err error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return 0, 0, err
	}
	defer unix.Close(socket)
	connectErr := unix.Connect(socket, &unix.SockaddrUnix{Name: filepath.Join(h.Dir, "session", "socket")})
	holder, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err := errors.Join(connectErr, err); err != nil {
		return 0, 0, err
	}
	peak, peakErr := memory(int(holder.Pid), "VmHWM")
	program, err = memory(int(holder.Pid), "RssFile")
	return peak, program, errors.Join(peakErr, err)
}
