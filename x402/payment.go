package x402

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	extensionPaymentID   = "payment-identifier"
	extensionBuilderCode = "builder-code"

	// builderCode credits this wallet in the settlement's calldata.
	builderCode = "vapi"
	// maxBuilderCodes is the most codes that the reference seller takes back.
	maxBuilderCodes = 10

	signatureSize = 65
)

// A Payment is the header that pays a challenge. It is as good as money until
// its authorization expires.
type Payment struct {
	Header string
	Value  string
	// ID is the payment identifier in Value, or "" if the seller asked for none.
	ID string
}

// NewPaymentID returns a random identifier for one purchase.
func NewPaymentID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return "pay_" + hex.EncodeToString(id[:])
}

// Payment returns the header that pays q, one of c's quotes, with auth and its
// signature. paymentID is sent only if the seller advertises identifiers; if it
// is empty, one is made.
func (c *Challenge) Payment(q Quote, auth Authorization, signature []byte, paymentID string) (Payment, error) {
	if auth.To != q.PayTo || auth.Value != q.Amount {
		return Payment{}, errors.New("the authorization is not for the offer's payee and price")
	}
	signed, err := EncodeSignature(signature)
	if err != nil {
		return Payment{}, err
	}
	message := map[string]any{
		"x402Version": c.Version,
		"payload":     map[string]any{"signature": signed, "authorization": auth},
	}
	var p Payment
	if c.Version == 1 {
		p.Header = HeaderPaymentV1
		message["scheme"], message["network"] = q.Offer.Scheme, q.Offer.Network
	} else {
		p.Header = HeaderPayment
		message["accepted"] = q.Offer.Raw
		if c.Resource != nil {
			message["resource"] = c.Resource
		}
		extensions := editable(c.extensions)
		addBuilderCode(extensions, c.extensions[extensionBuilderCode])
		if p.ID, err = addPaymentID(extensions, c.extensions[extensionPaymentID], paymentID); err != nil {
			return Payment{}, err
		}
		message["extensions"] = extensions
	}
	if p.Value, err = encodeHeader(message); err != nil {
		return Payment{}, err
	}
	return p, nil
}

// EncodeSignature returns a 65-byte r‖s‖v signature as sellers and relays take
// it: in hex, with v as 27 or 28 where signers may give 0 or 1.
func EncodeSignature(signature []byte) (string, error) {
	if len(signature) != signatureSize {
		return "", fmt.Errorf("the signature has %d bytes, not %d", len(signature), signatureSize)
	}
	rs, v := signature[:signatureSize-1], signature[signatureSize-1]
	if v < 2 {
		v += 27
	}
	if v != 27 && v != 28 {
		return "", fmt.Errorf("the signature's recovery id is %d, not 27 or 28", v)
	}
	return fmt.Sprintf("0x%x%x", rs, v), nil
}

// addPaymentID returns the identifier that it added, if any.
func addPaymentID(extensions map[string]any, advertised json.RawMessage, id string) (string, error) {
	entry, info, ok := openExtension(advertised)
	if !ok || info["id"] != nil {
		return "", nil
	}
	if id == "" {
		id = NewPaymentID()
	}
	if len(id) < 16 || len(id) > 128 || strings.Trim(id, alphanumerics+"_-") != "" {
		return "", errors.New("a payment identifier is 16 to 128 letters, digits, hyphens and underscores")
	}
	extensions[extensionPaymentID] = withInfo(entry, info, "id", id)
	return id, nil
}

// addBuilderCode puts our code before the seller's. The seller refuses an echo
// that lacks any of its own, so ours is left out where it cannot simply be added.
func addBuilderCode(extensions map[string]any, advertised json.RawMessage) {
	entry, info, ok := openExtension(advertised)
	if !ok && advertised != nil {
		return
	}
	var codes []string
	if code := info.str("s"); code != "" {
		codes = []string{code}
	} else if info["s"] != nil && (json.Unmarshal(info["s"], &codes) != nil || codes == nil) {
		return
	}
	if len(codes) < maxBuilderCodes && !slices.Contains(codes, builderCode) && !slices.Contains(codes, "") {
		extensions[extensionBuilderCode] = withInfo(entry, info, "s", append([]string{builderCode}, codes...))
	}
}

// openExtension reports whether an extension's info can gain a key and still
// pass for an echo. A seller compares an entry that has no info as a whole.
func openExtension(raw json.RawMessage) (entry, info object, ok bool) {
	entry = asObject(raw)
	info = asObject(entry["info"])
	return entry, info, info != nil || entry != nil && len(entry) == 0
}

func withInfo(entry, info object, key string, value any) map[string]any {
	newEntry, newInfo := editable(entry), editable(info)
	newInfo[key] = value
	newEntry["info"] = newInfo
	return newEntry
}

// editable returns a copy of o that takes values of any type.
func editable(o object) map[string]any {
	fields := make(map[string]any, len(o)+1)
	for key, value := range o {
		fields[key] = value
	}
	return fields
}
