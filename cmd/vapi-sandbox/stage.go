package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	columns = 80
	margin  = "   "
)

// SGR codes.
const (
	plain = ""
	bold  = "1"
	red   = "31"
	green = "32"
	cyan  = "36"
)

// A stage shows the demo and keeps its score. The first failure silences it,
// so that a scene reads as a script, without error handling.
type stage struct {
	*world
	ctx    context.Context
	out    io.Writer
	colour bool
	scenes int
	err    error
}

func newStage(ctx context.Context, w *world, out io.Writer) *stage {
	file, ok := out.(*os.File)
	colour := ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &stage{world: w, ctx: ctx, out: out, colour: colour}
}

// print wraps text to the screen, with prefix before its first line and as
// much space before the others.
func (s *stage) print(style, prefix, text string) {
	indent := utf8.RuneCountInString(prefix)
	for _, line := range wrap(text, columns-indent) {
		line = strings.TrimRight(prefix+line, " ")
		prefix = strings.Repeat(" ", indent)
		if s.colour && style != plain {
			line = "\x1b[" + style + "m" + line + "\x1b[0m"
		}
		if s.err == nil {
			_, s.err = fmt.Fprintln(s.out, line)
		}
	}
}

// wrap breaks text at spaces. A word wider than a line stays whole, so that it can be copied.
func wrap(text string, width int) []string {
	var lines []string
	for paragraph := range strings.SplitSeq(text, "\n") {
		line, indent := "", paragraph[:len(paragraph)-len(strings.TrimLeft(paragraph, " "))]
		for word := range strings.SplitAfterSeq(paragraph, " ") {
			if strings.TrimSpace(line) != "" && utf8.RuneCountInString(line+strings.TrimSuffix(word, " ")) > width {
				lines, line = append(lines, line), indent
			}
			line += word
		}
		lines = append(lines, line)
	}
	return lines
}

func (s *stage) blank() { s.print(plain, "", "") }

func (s *stage) heading(title string) {
	s.scenes++
	s.blank()
	s.print(bold, fmt.Sprintf("%d. ", s.scenes), title)
}

// vapi runs a real command, shows it with what it printed, and returns that.
func (s *stage) vapi(wantExit int, args ...string) string {
	shown := "vapi"
	for _, arg := range args {
		if strings.Contains(arg, " ") {
			arg = `"` + arg + `"`
		}
		shown += " " + arg
	}
	s.print(cyan, margin+"$ ", shown)
	if s.err != nil {
		return ""
	}
	command := s.home.Command(s.ctx, args...)
	out, err := command.CombinedOutput()
	s.print(plain, margin, strings.TrimRight(string(out), "\n"))

	_, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case s.ctx.Err() != nil:
		s.err = context.Cause(s.ctx)
	case err != nil && !exited:
		s.err = fmt.Errorf("%s: %w", shown, err)
	case command.ProcessState.ExitCode() != wantExit:
		s.err = fmt.Errorf("%s exited with %d, not %d", shown, command.ProcessState.ExitCode(), wantExit)
	}
	return string(out)
}

// claim states a fact that the scene has checked, and fails the demo if it is false.
func (s *stage) claim(holds bool, format string, args ...any) {
	fact := fmt.Sprintf(format, args...)
	if holds {
		s.print(green, margin+"✓ ", fact)
		return
	}
	s.print(red, margin+"✗ ", fact)
	if s.err == nil {
		s.err = fmt.Errorf("this claim is false: %s", fact)
	}
}
