package receipts

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
)

// A Summary is as much of an entry as adding up needs.
type Summary struct {
	ID      string
	Time    time.Time
	Kind    Kind
	State   State
	Outcome Outcome

	Payer, PayTo chain.Address
	Amount       chain.Amount

	// Service is [Entry.Service], and Name what its listing calls it.
	Service, Name string
	Swarm, Run    string
	// Phases are the times to discover, quote, sign and request. One that did
	// not take place is zero.
	Phases [4]time.Duration
}

// Service names what the money went to: an API's URL without its query, which
// differs from call to call, or the address that a transfer went to.
func (e Entry) Service() string {
	if e.Kind == Transfer {
		return e.PayTo.String()
	}
	if end := strings.IndexAny(e.URL, "?#"); end >= 0 {
		return e.URL[:end]
	}
	return e.URL
}

// Summary returns the entry's summary.
func (e Entry) Summary() Summary {
	return Summary{
		ID: e.ID, Time: time.UnixMilli(e.Time.UnixMilli()), Kind: e.Kind, State: e.State, Outcome: e.Outcome(),
		Payer: e.Payer, PayTo: e.PayTo, Amount: e.Amount,
		Service: e.Service(), Name: e.Listing.Name, Swarm: e.Origin.Swarm, Run: e.Origin.Run,
		Phases: [4]time.Duration{e.Prepared.Discover, e.Prepared.Quote, e.Prepared.Sign, e.Reply.Took},
	}
}

// appendTo adds s to a pack: six numbers of eight bytes, two addresses, and
// then each text after its length. A change here is a new version of the store.
func (s *Summary) appendTo(pack []byte) []byte {
	pack = binary.LittleEndian.AppendUint64(pack, uint64(s.Time.UnixMilli()))
	pack = binary.LittleEndian.AppendUint64(pack, uint64(s.Amount))
	for _, phase := range s.Phases {
		pack = binary.LittleEndian.AppendUint64(pack, uint64(phase))
	}
	pack = append(append(pack, s.Payer[:]...), s.PayTo[:]...)
	for _, text := range s.texts() {
		pack = append(binary.AppendUvarint(pack, uint64(len(*text))), *text...)
	}
	return pack
}

// cutFrom reads s from the front of a pack and returns the rest. Its texts
// share the pack's memory.
func (s *Summary) cutFrom(pack string) (rest string, ok bool) {
	const addressesAt, textsAt = 6 * 8, 6*8 + 2*len(chain.Address{})
	if len(pack) < textsAt {
		return "", false
	}
	number := func(i int) int64 { return int64(binary.LittleEndian.Uint64([]byte(pack[8*i : 8*i+8]))) }
	s.Time, s.Amount = time.UnixMilli(number(0)), chain.Amount(number(1))
	for i := range s.Phases {
		s.Phases[i] = time.Duration(number(2 + i))
	}
	copy(s.Payer[:], pack[addressesAt:])
	copy(s.PayTo[:], pack[addressesAt+len(s.Payer):])

	rest = pack[textsAt:]
	for _, text := range s.texts() {
		size, n := binary.Uvarint([]byte(rest[:min(len(rest), binary.MaxVarintLen32)]))
		if n <= 0 || size > uint64(len(rest)-n) {
			return "", false
		}
		*text, rest = rest[n:n+int(size)], rest[n+int(size):]
	}
	return rest, true
}

func (s *Summary) texts() [8]*string {
	return [...]*string{&s.ID, (*string)(&s.Kind), (*string)(&s.State), (*string)(&s.Outcome), &s.Service, &s.Name, &s.Swarm, &s.Run}
}
