package secrets

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/internal/fault"
)

const maxTextSize = 64 << 10

// ReadText returns a phrase, key or keystore as any editor may have saved it.
func ReadText(r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(bom.NewReader(r), maxTextSize+1))
	if err != nil {
		return "", unreadable(err)
	}
	if len(text) > maxTextSize {
		return "", fault.Usage(fault.InvalidInput, "the input is over 64 KiB, far longer than a phrase, a key or a keystore")
	}
	return string(text), nil
}

// ReadFile is [ReadText] for the file at path.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", unreadable(err)
	}
	defer func() { _ = file.Close() }()
	return ReadText(file)
}

// unreadable leaves the path out, since the key itself is easily given in its place.
func unreadable(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fault.Usage(fault.InvalidInput, "cannot read the file: %w", err)
}
