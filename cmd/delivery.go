package cmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"syscall"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/wallet"
)

// CodeOutput is a response that could not be written where it was to go.
const CodeOutput fault.Code = "output_failed"

// maxJSONBody is the most of a body that --json holds. The rest is stored.
const maxJSONBody = 4 << 20

// An output is where a response's body goes: a file, or stdout.
type output struct {
	*streams
	file *os.File
	// unused is a file that was made for a response that has yet to come.
	unused bool
}

// openOutput finds out that a file cannot be written before anything is paid
// for it, and leaves what it holds until there is something to put there.
func (s *streams) openOutput(path string) (*output, error) {
	o := &output{streams: s}
	if path == "" || path == "-" {
		return o, nil
	}
	_, err := os.Lstat(path)
	o.unused = errors.Is(err, fs.ErrNotExist)
	if o.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
		return nil, fault.New(CodeOutput, "Cannot write the output: %w. Nothing was paid.", err)
	}
	return o, nil
}

func (o *output) discard() {
	if o.file == nil {
		return
	}
	_ = o.file.Close()
	if o.unused {
		_ = os.Remove(o.file.Name())
	}
}

// preview is the most of a body that has to be held in memory.
func (o *output) preview() int64 {
	if o.json && o.file == nil {
		return maxJSONBody
	}
	return 0
}

// deliver hands over a response, and then tells the wallet so. Result builds
// what --json prints.
func (o *output) deliver(resp *wallet.Response, result func(wallet.Content) any) error {
	o.unused = false
	// While a write is stuck this process seems to be waiting, so that a retry
	// would be a new purchase. A signal has to end that.
	_, err := untilInterrupted(o.ctx, func() (any, error) {
		content, err := o.copy(resp)
		if err == nil && o.json {
			err = o.printJSON(result(content))
		}
		return nil, err
	})
	if errors.Is(err, errInterrupted) {
		o.json = false // stdout is stuck, or holds half a value
	}
	// A reader that closes its pipe, as head does, has had all that it wants.
	if err != nil && !isClosedPipe(err) {
		return outputFailure(err, resp.Receipt)
	}
	if err := resp.Delivered(); err != nil {
		o.note("vapi: %s", err) // the body is out, so the command did its job
	}
	return nil
}

func (o *output) copy(resp *wallet.Response) (content wallet.Content, err error) {
	switch {
	case o.file != nil:
		content = wallet.Content{Body: json.RawMessage("null"), ContentType: resp.Header.Get("Content-Type")}
		content.BodyBytes, err = replaceContents(o.file, resp.Body)
	case o.json:
		var result wallet.Result
		result, err = resp.Collect()
		content = result.Content
	case o.outTerminal:
		screen := &lineEnder{Writer: o.out}
		safe := safetext.NewWriter(screen)
		_, err = io.Copy(safe, resp.Body)
		err = cmp.Or(err, safe.Close(), screen.endLine())
	default:
		_, err = io.Copy(o.out, resp.Body)
	}
	return content, err
}

// replaceContents returns once a regular file is on disk, since the wallet
// then lets go of its own copy.
func replaceContents(file *os.File, body io.Reader) (int64, error) {
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return io.Copy(file, body)
	}
	if err := file.Truncate(0); err != nil {
		return 0, err
	}
	n, err := io.Copy(file, body)
	return n, cmp.Or(err, file.Sync())
}

func isClosedPipe(err error) bool {
	const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232)
	if runtime.GOOS == "windows" {
		return errors.Is(err, brokenPipe) || errors.Is(err, noData)
	}
	return errors.Is(err, syscall.EPIPE)
}

func outputFailure(err error, receipt string) error {
	if coded, ok := errors.AsType[*fault.Error](err); ok {
		return coded
	}
	if receipt == "" {
		return fault.New(CodeOutput, "Cannot write the output: %w. Nothing was paid.", err)
	}
	return fault.New(CodeOutput, "The call was paid, but its response could not be written: %w. The wallet keeps it if it has room.", err).
		WithReceipt(receipt).WithNext("vapi pay --resume %s -o <file>", receipt)
}

// A lineEnder keeps a body that ends in mid-line from running into the prompt.
type lineEnder struct {
	io.Writer
	midLine bool
}

func (l *lineEnder) Write(p []byte) (int, error) {
	if len(p) > 0 {
		l.midLine = p[len(p)-1] != '\n'
	}
	return l.Writer.Write(p)
}

func (l *lineEnder) endLine() (err error) {
	if l.midLine {
		_, err = io.WriteString(l, "\n")
	}
	return err
}
