package receipts

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// CodeNotStored is a response that could not be kept.
const CodeNotStored fault.Code = "response_not_stored"

const (
	// MaxStored is the largest body that is kept. A larger one still streams.
	MaxStored = 4 << 30
	// Stored responses go after keepFor, or sooner, oldest first, while together
	// they pass keepBytes. None goes within [GuardTime].
	keepFor   = 30 * 24 * time.Hour
	keepBytes = 1 << 30

	// spillAt is how much of a body waits in memory, where most begin and end.
	spillAt    = 256 << 10
	pruneEvery = 10 * time.Minute

	responseVersion = 1
)

// Responses are the complete answers that a caller has yet to collect, may
// want to read on in, or may ask for again by request id. Each is one file: a
// line of JSON, then the body.
type Responses struct{ dir string }

// A Head is all of a response but its body.
type Head struct {
	Version int           `json:"version"`
	Payer   chain.Address `json:"payer"`
	Token   string        `json:"token,omitempty"`
	Status  int           `json:"status"`
	Header  http.Header   `json:"header"`
}

// A Stored response is open for reading.
type Stored struct {
	Head
	Body *io.SectionReader
	io.Closer
}

// Open returns the response stored under id, or nil if there is none.
func (rs Responses) Open(id string) (*Stored, error) {
	if uuid.Validate(id) != nil {
		return nil, nil
	}
	file, err := os.Open(filepath.Join(rs.dir, id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s := &Stored{Closer: file}
	line, err := bufio.NewReader(file).ReadBytes('\n')
	info, statErr := file.Stat()
	if err = errors.Join(err, statErr, json.Unmarshal(line, &s.Head)); err != nil {
		err = fault.New(store.CodeDamaged, "The stored response %s is damaged: %w.", file.Name(), err)
	} else if s.Version > responseVersion {
		err = fault.New(store.CodeTooNew, "The stored response %s was written by a newer vapi.", file.Name())
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	s.Body = io.NewSectionReader(file, int64(len(line)), info.Size()-int64(len(line)))
	return s, nil
}

// A Spool holds a body as it passes, until it is known whether to keep it.
// Writing to it never fails, so a full disk cannot cut the stream short: the
// failure comes from [Spool.Keep].
type Spool struct {
	responses Responses
	id        string
	head      Head

	size   int64
	memory bytes.Buffer
	file   *os.File
	kept   bool
	err    error
}

// Spool starts a response that may be kept under id. It must be closed.
func (rs Responses) Spool(id string, head Head) *Spool {
	return &Spool{responses: rs, id: id, head: head}
}

// Size is the number of bytes written so far.
func (s *Spool) Size() int64 { return s.size }

func (s *Spool) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	if s.size > spillAt {
		s.spill()
	}
	switch {
	case s.err != nil:
	case s.size > MaxStored:
		s.fail(errors.New("it is larger than 4 GiB"))
	case s.file == nil:
		s.memory.Write(p)
	default:
		_, err := s.file.Write(p)
		s.fail(err)
	}
	return len(p), nil
}

// Err reports why the body cannot be kept, if that is known already.
func (s *Spool) Err() error { return s.err }

// Keep stores the body, which must be complete, for [Responses.Open].
func (s *Spool) Keep() error {
	if s.kept {
		return nil
	}
	if s.spill(); s.err == nil {
		s.fail(errors.Join(s.file.Sync(), s.file.Close()))
	}
	if s.err == nil {
		s.fail(store.Publish(s.file.Name(), filepath.Join(s.responses.dir, s.id)))
	}
	if s.kept = s.err == nil; s.kept {
		s.file = nil
		s.responses.prune(time.Now())
	}
	return s.err
}

// Close discards whatever was not kept.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
		s.file = nil
	}
}

func (s *Spool) spill() {
	if s.file != nil || s.err != nil {
		return
	}
	head := s.head
	head.Version, head.Header = responseVersion, head.Header.Clone()
	head.Header.Del("Set-Cookie")

	err := os.MkdirAll(s.responses.dir, 0o700)
	if err == nil {
		s.file, err = os.CreateTemp(s.responses.dir, s.id+".*.part")
	}
	if err == nil {
		err = json.NewEncoder(s.file).Encode(head)
	}
	if err == nil {
		_, err = s.memory.WriteTo(s.file)
	}
	s.fail(err)
}

func (s *Spool) fail(err error) {
	if err != nil {
		s.Close()
		s.err = fault.New(CodeNotStored, "The response could not be stored: %w.", err)
	}
}

// prune is best effort, and runs at most every pruneEvery in all processes.
func (rs Responses) prune(now time.Time) {
	const marker = ".pruned"
	if info, err := os.Stat(filepath.Join(rs.dir, marker)); err == nil && now.Sub(info.ModTime()).Abs() < pruneEvery {
		return
	}
	_ = os.WriteFile(filepath.Join(rs.dir, marker), []byte("\n"), 0o600)

	var total int64
	files, _ := os.ReadDir(rs.dir)
	for _, file := range slices.Backward(files) { // names sort by time
		info, err := file.Info()
		if err != nil || file.Name() == marker {
			continue
		}
		total += info.Size()
		age, unfinished := now.Sub(info.ModTime()), filepath.Ext(file.Name()) == ".part"
		if age > keepFor || (age > GuardTime && (total > keepBytes || unfinished)) {
			_ = os.Remove(filepath.Join(rs.dir, file.Name()))
			total -= info.Size()
		}
	}
}
