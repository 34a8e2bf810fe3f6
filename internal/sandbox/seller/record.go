package seller

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/sandbox/facilitator"
)

const (
	headerV1 = "X-Payment"
	headerV2 = "Payment-Signature"
)

// A Payment is a payment header that reached the seller. If it could not be
// decoded, only Name and Header are set.
type Payment struct {
	Name, Header string
	JSON         Object
	facilitator.Payload

	wire facilitator.Payment
}

func decodePayment(name, header string) Payment {
	p := Payment{Name: name, Header: header}
	if !decodeHeader(header, &p.JSON, &p.wire) {
		return Payment{Name: name, Header: header}
	}
	p.Payload = p.wire.Payload
	return p
}

// decodeHeader reads only standard padded base64, as the reference seller does.
func decodeHeader(header string, into ...any) bool {
	data, err := base64.StdEncoding.DecodeString(header)
	for _, v := range into {
		if err == nil {
			err = json.Unmarshal(data, v)
		}
	}
	return err == nil
}

// record is what a seller has seen. It keeps headers undecoded, which is
// several times smaller.
type record struct {
	mu       sync.Mutex
	requests int
	headers  []struct{ name, value string }
	attempts map[string]int // by signature
	payers   map[common.Address]bool
}

// see notes a request, and returns a sale if it has a payment header.
func (rec *record) see(r *http.Request) *Sale {
	var sale *Sale
	for _, name := range []string{headerV1, headerV2} {
		if header := r.Header.Get(name); header != "" {
			sale = &Sale{R: r, Payment: decodePayment(name, header)}
		}
	}

	rec.mu.Lock()
	defer rec.mu.Unlock()
	if rec.requests == 0 {
		rec.attempts, rec.payers = map[string]int{}, map[common.Address]bool{}
	}
	rec.requests++
	if sale == nil {
		return nil
	}
	signature := string(sale.Signature)
	if signature == "" {
		signature = sale.Header
	}
	rec.headers = append(rec.headers, struct{ name, value string }{sale.Name, sale.Header})
	rec.attempts[signature]++
	sale.Attempt = rec.attempts[signature]
	return sale
}

func (rec *record) paid(payer common.Address) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.payers[payer] = true
}

// Requests counts the requests that reached the seller, paid or not.
func (s *Seller) Requests() int {
	s.record.mu.Lock()
	defer s.record.mu.Unlock()
	return s.record.requests
}

// Change edits a seller that is already on the market, between two requests.
func (s *Seller) Change(edit func(*Seller)) {
	s.record.mu.Lock()
	defer s.record.mu.Unlock()
	edit(s)
}

// Payments returns every payment header that reached the seller, resends and
// refused ones included, oldest first.
func (s *Seller) Payments() []Payment {
	s.record.mu.Lock()
	defer s.record.mu.Unlock()
	payments := make([]Payment, len(s.record.headers))
	for i, header := range s.record.headers {
		payments[i] = decodePayment(header.name, header.value)
	}
	return payments
}

// Signatures counts the distinct signatures among the Payments.
func (s *Seller) Signatures() int {
	s.record.mu.Lock()
	defer s.record.mu.Unlock()
	return len(s.record.attempts)
}

// HasPaid reports whether a payment from this account has settled here. It
// suits the SignIn field.
func (s *Seller) HasPaid(account common.Address) bool {
	s.record.mu.Lock()
	defer s.record.mu.Unlock()
	return s.record.payers[account]
}
