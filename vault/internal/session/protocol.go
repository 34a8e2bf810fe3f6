// Package session is the process that holds a vault open after `vapi vault
// unlock`, and the client that talks to it.
//
// They exchange length-prefixed JSON over a Unix socket in the home. No request
// returns the phrase, a private key or the vault key.
package session

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/keychain"
)

// Failed is the code of a holder that does not start or does not answer.
const Failed fault.Code = "session_failed"

// MaxData is the largest value that may be sealed.
const MaxData = 16 << 20

const (
	protocolVersion = 1
	maxFrame        = 2 * MaxData // room for base64 and the other fields
	patience        = 10 * time.Second
)

type operation string

const (
	opStatus operation = "status"
	opSign   operation = "sign"
	opDerive operation = "derive"
	opSeal   operation = "seal"
	opOpen   operation = "open"
	opLock   operation = "lock"
)

type request struct {
	Version  int       `json:"version"`
	Op       operation `json:"op"`
	Address  []byte    `json:"address,omitempty"`
	Index    uint32    `json:"index,omitempty"`
	Imported bool      `json:"imported,omitempty"`
	Indexes  []uint32  `json:"indexes,omitempty"`
	Label    []byte    `json:"label,omitempty"`
	Data     []byte    `json:"data,omitempty"`
}

func signRequest(key keychain.Key, digest chain.Hash) request {
	return request{Op: opSign, Address: key.Address[:], Index: key.Index, Imported: key.Imported, Data: digest[:]}
}

type reply struct {
	// Ended says that the session is over, and did nothing for the request.
	Ended     bool            `json:"ended,omitempty"`
	Refusal   *refusal        `json:"refusal,omitempty"`
	Data      []byte          `json:"data,omitempty"`
	Addresses []chain.Address `json:"addresses,omitempty"`
	ExpiresAt time.Time       `json:"expiresAt,omitzero"`
}

// A refusal is a [fault.Error] in transit.
type refusal struct {
	Code     fault.Code `json:"code"`
	Message  string     `json:"message"`
	ExitCode int        `json:"exitCode"`
	Next     string     `json:"next,omitempty"`
}

func refuse(err error) reply {
	e := fault.From(err)
	return reply{Refusal: &refusal{Code: e.Code, Message: e.Sentence(), ExitCode: e.ExitCode, Next: e.Next}}
}

func (r reply) err() error {
	if r.Refusal == nil {
		return nil
	}
	e := fault.New(r.Refusal.Code, "%s", r.Refusal.Message)
	e.ExitCode, e.Next = r.Refusal.ExitCode, r.Refusal.Next
	return e
}

func send(w io.Writer, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

func receive(r io.Reader, message any) error {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxFrame {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", size, maxFrame)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	return json.Unmarshal(body, message)
}
