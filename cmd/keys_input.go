package cmd

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/vapi/vapi/vault/secrets"
)

// noSecretArgs takes up to most arguments, and none that is a key.
func noSecretArgs(most int) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if _, err := secrets.ParseKey(optional(args, 0)); err == nil || len(args) > most {
			return secretInArguments(c)
		}
		return nil
	}
}

func secretInArguments(c *cobra.Command) error {
	return usage(c, "A phrase or key never goes on the command line, where other programs and the shell's history see it. "+
		"Leave it out and answer the prompt. Usage: %s", c.UseLine())
}

// readKey reads the file at path or, with no path, the terminal or pipe.
func (s *streams) readKey(path string) (secrets.PrivateKey, error) {
	var text string
	var err error
	switch {
	case path != "" && path != "-":
		text, err = secrets.ReadFile(path)
	case s.inTerminal:
		text, err = s.pasted("Private key (hidden):", func(string) bool { return true })
	default:
		text, err = secrets.ReadText(s.in)
	}
	if err != nil {
		return secrets.PrivateKey{}, err
	}
	return secrets.ParseKey(text)
}

func (s *streams) readPhrase() (secrets.Phrase, error) {
	var text string
	var err error
	if s.inTerminal {
		text, err = s.pasted("Recovery phrase (hidden; end several lines with an empty one):", phraseEnded)
	} else {
		text, err = secrets.ReadText(s.in)
	}
	if err != nil {
		return secrets.Phrase{}, err
	}
	return secrets.ParsePhrase(text)
}

// phraseEnded never goes by the checksum: one 24-word phrase in sixteen starts
// with twelve words that pass it.
func phraseEnded(text string) bool {
	oneLine := !strings.Contains(strings.TrimSpace(text), "\n")
	return strings.HasSuffix(text, "\n\n") || oneLine && secrets.CountWords(text) >= 12
}

// pasted reads hidden text up to a line end at which ended says so. It takes all
// that a paste brings, so that no part is left for the shell to echo and run.
func (s *streams) pasted(prompt string, ended func(text string) bool) (string, error) {
	fd := int(s.in.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer term.Restore(fd, state) //nolint:errcheck // nothing more can be done for the terminal
	fmt.Fprint(s.err, prompt, " ")
	defer fmt.Fprint(s.err, "\r\n")
	return s.await(func() (string, error) { return readPaste(s.in, ended) })
}

// readPaste does the line editing that a raw terminal leaves undone.
func readPaste(keyboard io.Reader, ended func(text string) bool) (string, error) {
	const (
		ctrlC, ctrlD, ctrlH, ctrlU, backspace = 3, 4, 8, 21, 127

		most = 16 << 10
	)
	var text string
	for burst := make([]byte, most); len(text) < most; {
		n, err := keyboard.Read(burst)
		if err != nil {
			return "", err
		}
		for _, key := range strings.ReplaceAll(string(burst[:n]), "\r\n", "\n") {
			switch key {
			case ctrlC:
				return "", io.EOF
			case ctrlD:
				return text, nil
			case ctrlH, backspace:
				_, size := utf8.DecodeLastRuneInString(text)
				text = text[:len(text)-size]
			case ctrlU:
				text = text[:strings.LastIndex(text, "\n")+1]
			case '\r':
				text += "\n"
			default:
				text += string(key)
			}
		}
		if strings.HasSuffix(text, "\n") && ended(text) {
			break
		}
	}
	return text, nil
}
