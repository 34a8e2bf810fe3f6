package x402

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vapi/vapi/internal/fault"
)

// A Challenge is what a 402 response asks for.
type Challenge struct {
	// Version is 1 or 2. The payment answers in the same version.
	Version int
	// Error is the seller's reason for the 402, safe to print.
	Error string
	// Resource is the seller's own description of what it sells, if it gave one.
	// Policy belongs on the URL that was really requested.
	Resource json.RawMessage
	// Extensions is the version 2 extensions object, if there is one.
	Extensions json.RawMessage
	// Offers are alternatives. There are none when only sign-in will do.
	Offers []Offer

	extensions object
}

// An Offer is one way to pay, as the seller spelt it. Nothing in it has been
// checked: [Challenge.Payable] does that.
type Offer struct {
	Scheme  string
	Network string
	// Amount is in the asset's atomic units.
	Amount string
	Asset  string
	PayTo  string
	// Timeout is how long the seller may take, or 0 if it gave no usable time.
	Timeout time.Duration
	// Raw is the whole offer, which a version 2 payment echoes.
	Raw json.RawMessage

	fields object
}

// ParseChallenge reads the challenge of a 402 response from its header or, if
// that holds none, its body. Pass up to [MaxChallenge]+1 bytes of the body, so
// that one over the limit is refused as such.
func ParseChallenge(header http.Header, body []byte) (*Challenge, error) {
	var headerErr error
	if value := header.Get(HeaderChallenge); value != "" {
		c, err := challengeInHeader(value)
		if err == nil {
			return c, nil
		}
		headerErr = err
	}
	c, err := challengeInBody(body)
	switch {
	case err == nil:
		return c, nil
	case headerErr != nil:
		return nil, invalid("its %s header %v", HeaderChallenge, headerErr)
	case asksForMPP(header):
		return nil, unsupported("it asks for the Machine Payments Protocol (MPP), and vapi pays only x402")
	case len(body) == 0:
		return nil, invalid("it has no %s header and no body", HeaderChallenge)
	}
	return nil, invalid("it has no %s header and its body %v", HeaderChallenge, err)
}

func challengeInHeader(value string) (*Challenge, error) {
	doc, raw, err := decodeHeader(value)
	if err != nil {
		return nil, err
	}
	return readChallenge(doc, raw)
}

func challengeInBody(body []byte) (*Challenge, error) {
	doc, raw, err := decodeDocument(body)
	if err != nil {
		return nil, err
	}
	return readChallenge(doc, raw)
}

func readChallenge(doc object, raw json.RawMessage) (*Challenge, error) {
	if doc.repeatsKey(raw) {
		return nil, errors.New("gives a key twice")
	}
	c := &Challenge{Error: reasonText(statedReason(doc))}
	var offers []json.RawMessage
	if _, count := measure(doc["accepts"]); count > MaxOffers {
		return nil, fmt.Errorf("lists more than the limit of %d offers", MaxOffers)
	}
	if json.Unmarshal(doc["accepts"], &offers) != nil || offers == nil {
		if c.Error != "" {
			return nil, fmt.Errorf(`has no "accepts" list (the seller says %q)`, c.Error)
		}
		return nil, errors.New(`has no "accepts" list`)
	}
	for _, raw := range offers {
		c.Offers = append(c.Offers, readOffer(raw))
	}
	var err error
	if c.Version, err = readVersion(doc, c.Offers); err != nil {
		return nil, err
	}
	for i := range c.Offers {
		c.Offers[i].Amount = c.Offers[i].fields.text(priceKey(c.Version))
	}
	if doc.has("resource") {
		c.Resource = doc["resource"]
	}
	if extensions := asObject(doc["extensions"]); extensions != nil && c.Version == 2 {
		c.Extensions, c.extensions = doc["extensions"], extensions
	}
	return c, nil
}

// readVersion tells a version that the seller left out by how offers are priced.
func readVersion(doc object, offers []Offer) (int, error) {
	switch version := doc.text("x402Version"); version {
	case "1":
		return 1, nil
	case "2":
		return 2, nil
	case "":
		pricedAs := func(version int) bool {
			return slices.ContainsFunc(offers, func(o Offer) bool { return o.fields.has(priceKey(version)) })
		}
		if pricedAs(1) && !pricedAs(2) {
			return 1, nil
		}
		return 2, nil
	default:
		return 0, fmt.Errorf("is x402 version %q, and vapi reads versions 1 and 2", shown(version))
	}
}

func priceKey(version int) string {
	if version == 1 {
		return "maxAmountRequired"
	}
	return "amount"
}

// readOffer never fails, so that one bad offer cannot hide a good one.
func readOffer(raw json.RawMessage) Offer {
	fields := asObject(raw)
	o := Offer{
		Scheme:  fields.text("scheme"),
		Network: fields.text("network"),
		Asset:   fields.text("asset"),
		PayTo:   fields.text("payTo"),
		Raw:     raw,
		fields:  fields,
	}
	seconds, err := strconv.ParseFloat(fields.text("maxTimeoutSeconds"), 64)
	if err == nil && seconds >= 1 && !math.IsInf(seconds, 0) {
		o.Timeout = time.Duration(min(seconds, math.MaxInt32)) * time.Second
	}
	return o
}

// asksForMPP reports whether the response has a "Payment" authentication challenge.
func asksForMPP(header http.Header) bool {
	for _, value := range header.Values("WWW-Authenticate") {
		for part := range strings.SplitSeq(value, ",") {
			scheme, _, _ := strings.Cut(strings.TrimSpace(part), " ")
			if strings.EqualFold(scheme, "Payment") {
				return true
			}
		}
	}
	return false
}

func invalid(format string, args ...any) *fault.Error {
	return fault.New(InvalidChallenge, "the seller's 402 is not a valid x402 challenge: %s; nothing was paid", fmt.Sprintf(format, args...))
}

func unsupported(format string, args ...any) *fault.Error {
	return fault.New(UnsupportedChallenge, "vapi cannot answer the seller's 402: %s; nothing was paid", fmt.Sprintf(format, args...))
}
