package router

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
)

const (
	// maxAnswer bounds what is read of one answer. A stream takes some 200 bytes a token.
	maxAnswer    = 64 << 20
	maxToolCalls = 128
)

// A completion is a whole answer or, with deltas, one event of a stream.
type completion struct {
	Model   string `json:"model"`
	Choices []struct {
		Message      *turn  `json:"message"`
		Delta        *turn  `json:"delta"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage *Tokens `json:"usage"`
	Error any     `json:"error"`
}

type turn struct {
	Content   *string `json:"content"`
	ToolCalls []struct {
		Index *int `json:"index"`
		ToolCall
	} `json:"tool_calls"`
}

// A draft is an answer that is still arriving.
type draft struct {
	server
	Answer
	spoke, wrote bool // it has had a turn, and that had content
	text         io.Writer
	calls        []*draftCall
}

type draftCall struct {
	index     int
	id, name  string
	arguments strings.Builder
}

// read takes a server's reply to r, streamed or not, whichever r asked for.
func (s server) read(status int, header http.Header, body io.Reader, r ChatRequest) (*Answer, error) {
	if status/100 != 2 {
		return nil, s.refusal(status, header, body)
	}
	var content strings.Builder
	text := safetext.NewRedactor(io.MultiWriter(&content, cmp.Or(r.Stream, io.Discard)), s.secrets...)
	d := &draft{server: s, text: text}
	limited := &io.LimitedReader{R: body, N: maxAnswer}

	read := d.readWhole
	if strings.HasPrefix(header.Get("Content-Type"), "text/event-stream") {
		read = d.readEvents
	}
	switch err := cmp.Or(read(limited), text.Close()); {
	case limited.N == 0:
		return nil, fault.New(CodeFailed, "%s answered with over %d MiB.", s.name(), maxAnswer>>20)
	case err != nil:
		return nil, err
	case !d.spoke:
		return nil, d.garbled()
	}

	d.Model, d.FinishReason = cmp.Or(s.brief(d.Model), r.Model), s.brief(d.FinishReason)
	if d.wrote {
		d.Content = new(content.String())
	}
	clean := func(text string) string { return safetext.Redact(text, s.secrets...) }
	for _, call := range d.calls {
		d.ToolCalls = append(d.ToolCalls, ToolCall{clean(call.id), "function", FunctionCall{clean(call.name), clean(call.arguments.String())}})
	}
	return &d.Answer, nil
}

func (d *draft) readWhole(body io.Reader) error {
	data, err := io.ReadAll(body)
	if err != nil {
		return d.cutOff(err)
	}
	return d.add(data)
}

// readEvents reads server-sent events up to the one that ends a completion.
func (d *draft) readEvents(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxAnswer)
	var data []byte
	for more := true; more; {
		if more = lines.Scan(); lines.Err() != nil {
			return d.cutOff(lines.Err())
		}
		if line, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:")); isData {
			data = append(append(data, line...), '\n')
		}
		if len(lines.Bytes()) > 0 {
			continue
		}
		switch event := bytes.TrimSpace(data); {
		case string(event) == "[DONE]":
			return nil
		case len(event) > 0:
			if err := d.add(event); err != nil {
				return err
			}
		}
		data = data[:0]
	}
	if d.FinishReason == "" {
		return d.cutOff(io.ErrUnexpectedEOF)
	}
	return nil
}

func (d *draft) add(data []byte) error {
	var c completion
	if json.Unmarshal(data, &c) != nil {
		return d.garbled()
	}
	if c.Error != nil {
		refused := d.refusal(http.StatusOK, nil, bytes.NewReader(data))
		if d.wrote { // another key would start the text over
			refused.failure.Code = CodeFailed
		}
		return refused
	}
	d.Model, d.Usage = cmp.Or(c.Model, d.Model), cmp.Or(c.Usage, d.Usage)
	if len(c.Choices) == 0 {
		return nil
	}
	choice := c.Choices[0]
	d.FinishReason = cmp.Or(choice.FinishReason, d.FinishReason)
	t := cmp.Or(choice.Delta, choice.Message)
	if t == nil {
		return nil
	}
	d.spoke = true
	for _, piece := range t.ToolCalls {
		call := d.call(piece.Index, piece.ID, t == choice.Message)
		if len(d.calls) > maxToolCalls {
			return fault.New(CodeFailed, "%s asked for over %d tool calls at once.", d.name(), maxToolCalls)
		}
		call.id, call.name = cmp.Or(call.id, piece.ID), cmp.Or(call.name, piece.Function.Name)
		call.arguments.WriteString(piece.Function.Arguments)
	}
	if t.Content == nil || *t.Content == "" {
		return nil
	}
	d.wrote = true
	_, err := io.WriteString(d.text, *t.Content)
	return err
}

// call returns the tool call that a piece continues, or a new one. Some servers
// give every call the same index or none, so a new id starts a call too.
func (d *draft) call(index *int, id string, whole bool) *draftCall {
	at := *cmp.Or(index, new(0))
	for i := len(d.calls) - 1; i >= 0 && !whole; i-- {
		if call := d.calls[i]; call.index == at && (id == "" || id == call.id) {
			return call
		}
	}
	d.calls = append(d.calls, &draftCall{index: at})
	return d.calls[len(d.calls)-1]
}

func (d *draft) garbled() error {
	return fault.New(CodeFailed, "%s answered with something other than a chat completion.", d.name())
}

func (d *draft) cutOff(cause error) error {
	if _, coded := errors.AsType[*fault.Error](cause); coded {
		return cause // the wallet has said what became of the money
	}
	return fault.New(CodeFailed, "%s broke off its answer: %s.", d.name(), d.brief(cause.Error()))
}
