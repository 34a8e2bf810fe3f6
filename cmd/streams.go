package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
)

// CodeInterrupted is a prompt that got no answer.
const CodeInterrupted fault.Code = "interrupted"

// streams are the process's way to its user. Results go to out; notes, prompts
// and errors go to err.
type streams struct {
	ctx      context.Context
	in       *os.File
	out, err *os.File

	inTerminal, outTerminal bool
	json                    bool
}

func systemStreams(ctx context.Context) *streams {
	return &streams{ctx: ctx, in: os.Stdin, out: os.Stdout, err: os.Stderr,
		inTerminal: isTerminal(os.Stdin), outTerminal: isTerminal(os.Stdout)}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// password asks for a secret at the terminal. Echo is off before the prompt
// shows, so not even an answer that is pasted at once appears.
func (s *streams) password(prompt string) (string, error) {
	fd := int(s.in.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer term.Restore(fd, state) //nolint:errcheck // nothing more can be done for the terminal
	line := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{s.in, s.err}, "")
	return s.await(func() (string, error) { return line.ReadPassword(safetext.Line(prompt) + " ") })
}

// ask reads one line from the terminal, and no byte past it.
func (s *streams) ask(prompt string) (string, error) {
	fmt.Fprint(s.err, safetext.Text(prompt))
	return s.await(func() (_ string, err error) {
		var line []byte
		for b := make([]byte, 1); b[0] != '\n' && err == nil; line = append(line, b[0]) {
			_, err = io.ReadFull(s.in, b)
		}
		return strings.TrimSpace(string(line)), err
	})
}

// confirm asks a question whose answer is no unless it is yes.
func (s *streams) confirm(question string) (bool, error) {
	answer, err := s.ask(question + " [y/N] ")
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
}

// await reads an answer, or gives up when the command is interrupted.
func (s *streams) await(read func() (string, error)) (string, error) {
	answer, err := untilInterrupted(s.ctx, read)
	if err != nil {
		return "", fault.New(CodeInterrupted, "The prompt got no answer. Nothing was changed.")
	}
	return answer, nil
}

var errInterrupted = errors.New("the command was interrupted")

// untilInterrupted runs a read or write that no context can end, and stops
// waiting for it when ctx does.
func untilInterrupted[T any](ctx context.Context, blocking func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = blocking()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, errInterrupted
	}
}
