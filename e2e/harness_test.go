package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/secrets"

	// The binary is built at run time, so only this import makes a change to it
	// void a cached test result.
	_ "github.com/vapi/vapi/cmd"
)

const (
	cent     = chain.Cent
	password = "correct horse battery staple"
	// patience only turns a hang into a failure.
	patience = 3 * time.Minute
)

// program is vapi, built with crash points and a clock that VAPI_CLOCK_OFFSET shifts.
var program string

// TestMain seeds the property tests. The command line still picks another seed, or more cases.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "16")
	_ = flag.Set("rapid.checks", "12")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "vapi-e2e")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "vapi")
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	args := []string{"build", "-tags=crashpoints", "-ldflags=-w", "-o", program}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "../cmd/vapi")...).CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "go build: %v\n%s", err, out)
		return 1
	}
	return m.Run()
}

// isolation keeps a test's vapi from the developer's keyring, and makes a data
// race fail it.
var isolation = []string{"DBUS_SESSION_BUS_ADDRESS=unix:path=/nonexistent", "GORACE=atexit_sleep_ms=0 halt_on_error=1"}

// A world is a sandbox of one test's own, and a wallet that uses it.
type world struct {
	t *testing.T
	*sandbox.Sandbox
	home  *sandbox.Home
	env   []string
	stdin string
}

// newWorld makes the test parallel, and gives it the account "main" with $2.
func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	box, err := sandbox.Start()
	must(t, err)
	t.Cleanup(box.Close)
	return (&world{t: t, Sandbox: box}).newWallet(2 * chain.Dollar)
}

// newWallet returns another wallet in the same sandbox.
func (w *world) newWallet(funds chain.Amount) *world {
	w.t.Helper()
	other := &world{t: w.t, Sandbox: w.Sandbox, home: &sandbox.Home{Dir: w.t.TempDir(), Password: password, Program: program}}
	must(w.t, w.WriteConfig(other.home.Dir))
	var err error
	other.home.Address, err = makeWallet(w.Sandbox, other.home.Dir, funds)
	must(w.t, err)
	w.t.Cleanup(func() { _, _ = vault.New(other.home.Dir).Lock() })
	return other
}

// makeWallet does what `vapi init` does, with a password that is cheap to try.
func makeWallet(box *sandbox.Sandbox, home string, funds chain.Amount) (common.Address, error) {
	phrase := secrets.NewPhrase()
	addresses, err := phrase.Derive(0)
	if err != nil {
		return common.Address{}, err
	}
	if _, err = secrets.Create(home, phrase, secrets.Options{Password: password, CheapKDF: true}); err == nil {
		err = store.Open(home).Update(func(tx *store.Tx) error {
			return accounts.Add(tx, accounts.Account{Name: "main", Address: addresses[0], CreatedAt: time.Now(), Policy: accounts.DefaultPolicy()})
		})
	}
	if err == nil && funds > 0 {
		err = box.Chain.Fund(context.Background(), common.Address(addresses[0]), funds)
	}
	return common.Address(addresses[0]), err
}

// with returns the same world with more environment, such as "CLAUDECODE=1".
func (w *world) with(env ...string) *world {
	changed := *w
	changed.env = slices.Concat(w.env, env)
	return &changed
}

// feeding returns the same world with this on standard input.
func (w *world) feeding(stdin string) *world {
	changed := *w
	changed.stdin = stdin
	return &changed
}

// command returns vapi ready to run. It is killed when the test ends.
func (w *world) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	w.t.Cleanup(cancel)
	c := w.home.Command(ctx, args...)
	c.Env = slices.Concat(c.Env, isolation, w.env)
	if w.stdin != "" {
		c.Stdin = strings.NewReader(w.stdin)
	}
	return c
}

// vapi runs a command to its end.
func (w *world) vapi(args ...string) *result {
	w.t.Helper()
	return w.start(args...).wait()
}

// json runs a command with --json.
func (w *world) json(args ...string) *result {
	w.t.Helper()
	return w.vapi(append(slices.Clone(args), "--json")...)
}

// spent is all that has left the account "main", by the chain.
func (w *world) spent() (total chain.Amount) {
	for _, transfer := range w.Chain.TransfersFrom(w.home.Address) {
		total += transfer.Amount
	}
	return total
}

// A process is a command that is still running.
type process struct {
	t *testing.T
	*exec.Cmd
	stdout, stderr strings.Builder
}

func (w *world) start(args ...string) *process {
	w.t.Helper()
	p := &process{t: w.t, Cmd: w.command(args...)}
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	must(w.t, p.Start())
	return p
}

func (p *process) wait() *result {
	_ = p.Wait() // the exit status is in the result
	return &result{p.t, p.Args[1:], p.stdout.String(), p.stderr.String(), p.ProcessState.ExitCode()}
}

// A result is a command that has ended. Its checks return it, to be chained.
type result struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	exit           int
}

func (r *result) fatalf(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("vapi %.300s: %s\nexit %d\nstdout: %.2000s\nstderr: %.2000s", strings.Join(r.args, " "), fmt.Sprintf(format, args...), r.exit, r.stdout, r.stderr)
}

func (r *result) ok() *result { r.t.Helper(); return r.exits(0) }

func (r *result) exits(status int) *result {
	r.t.Helper()
	if r.exit != status {
		r.fatalf("want exit %d", status)
	}
	return r
}

// fails checks the error that --json printed.
func (r *result) fails(code string, status int) *result {
	r.t.Helper()
	return r.has("code", code).has("exitCode", strconv.Itoa(status)).exits(status)
}

// says checks that each text is on stdout or stderr.
func (r *result) says(texts ...string) *result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			r.fatalf("want %q", text)
		}
	}
	return r
}

func (r *result) has(path, want string) *result {
	r.t.Helper()
	if got := r.get(path); got != want {
		r.fatalf("%s is %q, want %q", path, got, want)
	}
	return r
}

// get returns a field of the JSON on stdout, as [field] does.
func (r *result) get(path string) string {
	r.t.Helper()
	value, err := field(r.stdout, path)
	if err != nil {
		r.fatalf("%v", err)
	}
	return value
}

// field follows a path such as "receipts.0.id" into one JSON value. "length" is
// that of a list. A string comes bare, what is absent as "", the rest as JSON.
func field(document, path string) (string, error) {
	value := json.RawMessage(document)
	if !json.Valid(value) {
		return "", fmt.Errorf("not one JSON value: %.200q", document)
	}
	for step := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		i, notIndex := strconv.Atoi(step)
		switch {
		case json.Unmarshal(value, &object) == nil:
			value = object[step]
		case json.Unmarshal(value, &list) == nil && step == "length":
			value = json.RawMessage(strconv.Itoa(len(list)))
		case notIndex == nil && i < len(list):
			value = list[i]
		default:
			return "", nil
		}
	}
	var text string
	if string(value) != "null" && json.Unmarshal(value, &text) == nil {
		return text, nil
	}
	return string(value), nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// eventually waits for something that another process is about to do.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
