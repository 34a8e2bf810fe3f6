package e2e

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
)

// scriptVariables are those that a transcript may set for a command in a terminal.
var scriptVariables = []string{"VAPI_VAULT_PASSWORD_FILE", "VAPI_WALLET", "VAPI_NO_SECRETS", "VAPI_CLOCK_OFFSET", "VAPI_CRASH_AT", "CLAUDECODE", "CI", "NO_COLOR"}

// inTerminal runs vapi in an 80-column terminal, and answers its prompts:
//
//	terminal [prompt answer]… -- vapi args…
//
// All that the screen showed is then the transcript's stdout.
func inTerminal(ts *testscript.TestScript, negated bool, args []string) {
	split := slices.Index(args, "--")
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	c := exec.CommandContext(ctx, program, args[split+2:]...)
	c.Dir = ts.MkAbs(".")
	for _, variable := range slices.Concat(ts.Value(envKey{}).([]string), scriptVariables) {
		name, _, _ := strings.Cut(variable, "=")
		c.Env = append(c.Env, name+"="+ts.Getenv(name))
	}
	screen, unasked, err := converse(c, args[:split])
	fmt.Fprint(ts.Stdout(), screen)
	switch {
	case len(unasked) > 0:
		ts.Fatalf("it never asked %q:\n%s", unasked[0], screen)
	case (err != nil) != negated:
		ts.Fatalf("it ended with %v:\n%s", err, screen)
	}
}

// converse runs c in a terminal. Dialogue alternates prompts and answers.
func converse(c *exec.Cmd, dialogue []string) (screen string, unasked []string, err error) {
	terminal, err := pty.StartWithSize(c, &pty.Winsize{Cols: 80, Rows: 24})
	if err != nil {
		return "", nil, err
	}
	defer terminal.Close()
	for answered, buffer := 0, make([]byte, 4096); err == nil; {
		var n int
		n, err = terminal.Read(buffer) // fails once the command has ended
		screen += strings.ReplaceAll(string(buffer[:n]), "\r", "")
		if len(dialogue) >= 2 && strings.Contains(screen[answered:], dialogue[0]) {
			_, _ = io.WriteString(terminal, dialogue[1]+"\n")
			answered, dialogue = len(screen), dialogue[2:]
		}
	}
	return screen, dialogue, c.Wait()
}
