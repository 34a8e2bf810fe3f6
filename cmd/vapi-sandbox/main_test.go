package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/vapi/vapi/internal/sandbox/seller"
)

const asProgram = "VAPI_SANDBOX_TEST_MAIN"

// TestMain lets the test binary stand in for vapi-sandbox, and its copy for vapi.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" || filepath.Base(os.Args[0]) == vapiName() {
		main()
	}
	os.Exit(m.Run())
}

// sandboxCommand runs vapi-sandbox as an agent would, for a user whose home,
// wallet and temporary files are all in the returned folder.
func sandboxCommand(t *testing.T, args ...string) (*exec.Cmd, string) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	command := exec.CommandContext(t.Context(), self, args...)
	command.Env = append(os.Environ(), asProgram+"=1", "CI=1", "CLAUDECODE=1", "VAPI_WALLET=mine",
		"HOME="+dir, "USERPROFILE="+dir, "TMPDIR="+dir, "TMP="+dir, "VAPI_HOME="+filepath.Join(dir, "mine"))
	command.Stderr = t.Output()
	return command, dir
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	demo, dir := sandboxCommand(t, "demo")
	out, err := demo.Output()
	if err != nil || !bytes.Contains(out, []byte("✓ Two purchases, two transfers")) || !bytes.Contains(out, []byte("✓ What the helper left")) {
		t.Fatalf("%v\n%s", err, out)
	}
	for line := range strings.SplitSeq(string(out), "\n") {
		if utf8.RuneCountInString(line) > columns || strings.Contains(line, "\x1b") {
			t.Errorf("too wide, or coloured in a pipe: %q", line)
		}
	}
	wantEmpty(t, dir)
}

// It is not parallel: a fork by another test could hold the copied program open for writing.
func TestDemoFailsWhenTheChainDisagrees(t *testing.T) {
	var out strings.Builder
	err := withWorld(t.Context(), func(w *world) error {
		w.Seller("/weather").Change(func(s *seller.Seller) { s.Settle = seller.ClaimSuccess })
		return newStage(t.Context(), w, &out).play()
	})
	if err == nil || !strings.HasSuffix(out.String(), "✗ The seller received $0.01 on chain.\n") {
		t.Errorf("%v\n%s", err, &out)
	}
}

func TestUpServesAFundedHomeUntilASignal(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell and signals")
	}
	up, dir := sandboxCommand(t, "up", "--json")
	stdout, err := up.StdoutPipe()
	if err := errors.Join(err, up.Start()); err != nil {
		t.Fatal(err)
	}
	var d description
	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	if err := errors.Join(err, json.Unmarshal(line, &d)); err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(d.Unset, "VAPI_WALLET") {
		t.Errorf("unset = %v, want the user's VAPI_WALLET", d.Unset)
	}

	script := strings.Join(append(d.shellLines(false), d.firstSteps()...), "\n")
	shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
	shell.Env = up.Env
	if out, err := shell.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("Lisbon")) || !bytes.Contains(out, []byte("$0.08 is back with main")) {
		t.Errorf("%s\n%v: %s", script, err, out)
	}

	if err := errors.Join(up.Process.Signal(syscall.SIGTERM), up.Wait()); err != nil {
		t.Error(err)
	}
	wantEmpty(t, dir)
}
