//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var errNoNamespace = errors.New("no network namespace can be made here")

// runIsolated runs this program again, in a network namespace of its own.
func runIsolated(ctx context.Context, args []string) error {
	self := exec.CommandContext(ctx, "/proc/self/exe", args...)
	self.Stdout, self.Stderr = os.Stdout, os.Stderr
	self.Cancel = func() error { return self.Process.Signal(os.Interrupt) }
	self.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := self.Start(); err != nil {
		return fmt.Errorf("%w: %w", errNoNamespace, err)
	}
	return self.Wait()
}

// raiseLoopback switches on the interface that a new namespace has down.
func raiseLoopback() error {
	if lo, err := net.InterfaceByName("lo"); err != nil || lo.Flags&net.FlagUp != 0 {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, _ := unix.NewIfreq("lo") // it refuses only a long name
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func onlyLoopback() bool {
	all, err := net.Interfaces()
	return err == nil && !slices.ContainsFunc(all, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp })
}

// requireDisk refuses a folder in which a commit would cost nothing.
func requireDisk(dir string) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil || fs.Type != unix.TMPFS_MAGIC {
		return err
	}
	return fmt.Errorf("%s is in memory; set TMPDIR to a folder on a disk", dir)
}

// procField returns the value after "name:" in a file under /proc.
func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// memory returns a field of a live process's status in MiB: VmHWM is its peak
// resident size, and RssAnon what is not mapped from files.
func memory(pid int, field string) (float64, error) {
	kib, err := strconv.ParseFloat(strings.TrimSuffix(procField(fmt.Sprintf("/proc/%d/status", pid), field), " kB"), 64)
	if err != nil {
		return 0, fmt.Errorf("process %d shows no %s", pid, field)
	}
	return kib / 1024, nil
}

// peakMemory runs c and returns its peak resident size in MiB. Linux starts a
// child's peak at its parent's size, so a small shell starts c and leaves it to us.
func peakMemory(c *exec.Cmd) (float64, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	shell := exec.Command("sh", append([]string{"-c", `(sleep 0.1; exec "$@") >/dev/null 2>&1 & echo $!`, "sh", c.Path}, c.Args[1:]...)...)
	shell.Env = c.Env
	out, err := shell.Output()
	if err != nil {
		return 0, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(out)))
	if err != nil {
		return 0, err
	}
	var status unix.WaitStatus
	var usage unix.Rusage
	if _, err := unix.Wait4(pid, &status, 0, &usage); err != nil || status != 0 {
		return 0, errors.Join(err, fmt.Errorf("%s failed", c))
	}
	return float64(usage.Maxrss) / 1024, nil
}

// timed runs c, and returns how many milliseconds that took and what it printed.
func timed(c *exec.Cmd) (float64, []byte, error) {
	var out, complaints bytes.Buffer
	if c.Stderr = &complaints; c.Stdout == nil {
		c.Stdout = &out
	}
	start := time.Now()
	if err := c.Run(); err != nil {
		return 0, nil, fmt.Errorf("%s: %w: %.300s%.300s", c, err, &out, &complaints)
	}
	return since(start), out.Bytes(), nil
}

func since(start time.Time) float64 { return float64(time.Since(start)) / float64(time.Millisecond) }
