package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/vapi/vapi/internal/plainjson"
)

// MaxMessage is the longest line that a client may send.
const MaxMessage = 16 << 20

// lines yields each line that is not blank, good until the next. One that is
// too long is skipped, with an error in its place.
func lines(in io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		reader := bufio.NewReaderSize(in, 64<<10)
		for more := true; more; {
			line, err := reader.ReadSlice('\n')
			if errors.Is(err, bufio.ErrBufferFull) {
				line = slices.Clone(line)
			}
			for errors.Is(err, bufio.ErrBufferFull) {
				var piece []byte
				if piece, err = reader.ReadSlice('\n'); len(line) <= MaxMessage {
					line = append(line, piece...)
				}
			}
			more = err == nil
			if len(line) > MaxMessage {
				more = yield(nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("A message may have at most %d MiB.", MaxMessage>>20)}) && more
			} else if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
				more = yield(line, nil) && more
			}
		}
	}
}

// An envelope is any JSON-RPC message. The SDK's decoder would take 64 KiB of
// buffers for each.
type envelope struct {
	Version string          `json:"jsonrpc"`
	ID      any             `json:"id"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *jsonrpc.Error  `json:"error,omitempty"`
}

func decodeLine(line []byte) (messages []jsonrpc.Message, batched bool, err error) {
	envelopes := make([]envelope, 1)
	if batched = line[0] == '['; batched {
		err = json.Unmarshal(line, &envelopes)
	} else {
		err = json.Unmarshal(line, &envelopes[0])
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, false, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "The line is not JSON."}
	}
	for _, e := range envelopes {
		if message := e.message(); message != nil {
			messages = append(messages, message)
		}
	}
	if err != nil || len(messages) < max(len(envelopes), 1) {
		return nil, false, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "The line is not a JSON-RPC 2.0 message."}
	}
	return messages, batched, nil
}

func (e envelope) message() jsonrpc.Message {
	switch id, err := jsonrpc.MakeID(e.ID); {
	case err != nil || e.Version != "2.0":
	case e.Method != "":
		return &jsonrpc.Request{ID: id, Method: e.Method, Params: e.Params}
	case e.Error != nil:
		return &jsonrpc.Response{ID: id, Error: e.Error}
	case e.Result != nil:
		return &jsonrpc.Response{ID: id, Result: e.Result}
	}
	return nil
}

// encodeMessage does not scan a result again, which the SDK has just encoded.
func encodeMessage(message jsonrpc.Message) ([]byte, error) {
	r, ok := message.(*jsonrpc.Response)
	if !ok || r.Error != nil {
		return jsonrpc.EncodeMessage(message)
	}
	id, err := json.Marshal(r.ID.Raw())
	return slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), id, []byte(`,"result":`), r.Result, []byte("}")), err
}

// refusalOf answers a line whose id could not be read.
func refusalOf(refusal *jsonrpc.Error) []byte {
	line, _ := plainjson.Marshal(envelope{Version: "2.0", Error: refusal}) // it has no data that could fail
	return line
}
