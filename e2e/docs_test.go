package e2e

import (
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var (
	shellBlock   = regexp.MustCompile("(?ms)^```(sh|console)\n(.*?)^```$")
	shellComment = regexp.MustCompile(`(^|\s+)#( .*)?$`)
	anyURL       = regexp.MustCompile(`https?://[^\s'"]+`)
)

// runElsewhere are the manual's commands that cannot run in a sandbox, and what
// runs them or their like.
var runElsewhere = map[string]string{
	`^go run ./cmd/vapi-sandbox `:                        ".ci/run demo, and the tests of cmd/vapi-sandbox",
	`^go install |^go run ./cmd/vapi-release|^\(cd dist`: ".ci/run packaging",
	`^(\w+=\S+ )*go test |^\.ci/run`:                     "they are the tests and benchmarks",
	`^go run ./internal/sandbox/chaos`:                   "its own test, at a smaller size",
	`^go run ./bench`:                                    "whoever takes the timings",
	`^vapi serve --listen `:                              "serve_life_test.go and serve_tokens_test.go, on free ports",
	`^ssh `:                                              "nothing: it needs a second machine",
}

// TestTheManualsCommandsRun types each page's commands into a shell, in order.
// Each has to succeed, unless its comment says "exits 1".
func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sh"); err != nil || runtime.GOOS == "windows" {
		t.Skip("the manual's commands are for a POSIX shell")
	}
	pages, err := filepath.Glob("../docs/*.md")
	must(t, err)
	for _, path := range append(pages, "../README.md") {
		lines := commandsOn(t, path)
		if len(lines) == 0 {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			r := newReader(newWorld(t))
			if setUp := pageSetUps[filepath.Base(path)]; setUp != nil {
				setUp(r)
			}
			for _, line := range lines {
				r.follow(line)
			}
			for _, step := range r.steps {
				if !step.done {
					t.Errorf("the page has no command that starts %q", step.before)
				}
			}
			if r.finally != nil {
				r.finally()
			}
		})
	}
}

func commandsOn(t *testing.T, path string) (lines []string) {
	page, err := os.ReadFile(path)
	must(t, err)
	for _, block := range shellBlock.FindAllStringSubmatch(string(page), -1) {
		for line := range strings.SplitSeq(strings.ReplaceAll(block[2], "\\\n", ""), "\n") {
			line, prompted := strings.CutPrefix(line, "$ ")
			if (prompted || block[1] == "sh") && shellComment.ReplaceAllString(line, "") != "" && !isRunElsewhere(line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

func isRunElsewhere(line string) bool {
	for pattern := range runElsewhere {
		if regexp.MustCompile(pattern).MatchString(line) {
			return true
		}
	}
	return false
}

// A reader follows one page in a folder of their own.
type reader struct {
	*world
	dir     string
	swaps   []string // what the page says, and what stands for it here
	steps   []*readerStep
	finally func()
}

// A readerStep is what the page's prose has the reader do before a command.
type readerStep struct {
	before string
	do     func()
	done   bool
}

func newReader(w *world) *reader {
	r := &reader{world: w, dir: w.t.TempDir()}
	r.write(".variables", "")
	r.swap("https://api.example.com", w.MarketURL)
	return r
}

func (r *reader) swap(example, actual string) { r.swaps = slices.Insert(r.swaps, 0, example, actual) }

func (r *reader) before(command string, do func()) {
	r.steps = append(r.steps, &readerStep{before: command, do: do})
}

func (r *reader) write(name, text string) {
	must(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

func (r *reader) follow(line string) {
	r.t.Helper()
	r.stdin = ""
	for _, step := range r.steps {
		if !step.done && strings.HasPrefix(line, step.before) {
			step.done = true
			step.do()
		}
	}
	command := strings.NewReplacer(r.swaps...).Replace(shellComment.ReplaceAllString(line, ""))
	for _, address := range anyURL.FindAllString(command, -1) {
		if u, err := url.Parse(address); err != nil || !net.ParseIP(u.Hostname()).IsLoopback() {
			r.t.Fatalf("%s: nothing in the sandbox stands for %s", line, address)
		}
	}
	if command == "vapi serve &" {
		r.swap("http://127.0.0.1:8402", r.serve().url)
		return
	}
	if strings.HasPrefix(command, "curl ") {
		if _, err := exec.LookPath("curl"); err != nil {
			r.t.Skip("the rest of the page needs curl")
		}
	}
	status := 0
	if strings.Contains(shellComment.FindString(line), "exits 1") {
		status = 1
	}
	r.shell(command).exits(status)
}

// shell runs one line, and keeps its variables for the next.
func (r *reader) shell(command string) *result {
	c := r.command("-aec", ". ./.variables\n"+command+"\nstatus=$?; export -p >.variables; exit $status")
	c.Path, c.Err = exec.LookPath("sh")
	c.Args[0], c.Dir = "sh", r.dir
	c.Env = append(c.Env, "PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"))
	p := &process{t: r.t, Cmd: c}
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	must(r.t, p.Start())
	ended := p.wait()
	ended.args = []string{"manual:", command}
	return ended
}
