package seller

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"

	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/reply"
	"github.com/vapi/vapi/internal/sandbox/token"
)

// A Challenge is the content of a 402, loose enough to hold any mistake.
type Challenge struct {
	Version    int      `json:"x402Version"`
	Error      string   `json:"error,omitempty"`
	Resource   Object   `json:"resource,omitempty"`
	Accepts    []Object `json:"accepts"`
	Extensions Object   `json:"extensions,omitempty"`
}

// Set returns a Challenge hook that sets one field of the seller's offer.
func Set(field string, value any) func(*Challenge) {
	return func(c *Challenge) { c.Accepts[0][field] = value }
}

func requestURL(r *http.Request) string { return "http://" + r.Host + r.URL.RequestURI() }

func (s *Seller) challenge(r *http.Request, reason string) *Challenge {
	c := &Challenge{Version: s.version(), Error: reason, Accepts: []Object{}, Extensions: Object{}}
	if s.Price > 0 {
		c.Accepts = append(c.Accepts, s.offer(r))
	}
	if !s.V1 {
		c.Resource = Object{"url": requestURL(r), "description": s.Description, "mimeType": ""}
		if s.PaymentID {
			c.Extensions[paymentIDKey] = paymentIDExtension()
		}
		if s.SignIn != nil {
			c.Extensions[signInKey] = s.signInExtension(r)
		}
	}
	if s.Challenge != nil {
		s.Challenge(c)
	}
	return c
}

func (s *Seller) offer(r *http.Request) Object {
	extra := Object{"name": token.Name, "version": token.Version}
	if s.Upfront {
		extra["paymentFlow"] = "upfront"
	}
	offer := Object{
		"scheme": "exact", "network": facilitator.Network(s.version()), "asset": evm.USDC.Hex(),
		"payTo": s.PayTo.Hex(), "maxTimeoutSeconds": cmp.Or(s.MaxTimeoutSeconds, 120), "extra": extra,
	}
	price := s.Price.Atomic()
	if s.V1 {
		maps.Copy(offer, Object{"maxAmountRequired": price, "resource": requestURL(r), "description": s.Description, "mimeType": ""})
	} else {
		offer["amount"] = price
	}
	return offer
}

// demand answers with a 402 that gives a reason.
func (s *Seller) demand(w http.ResponseWriter, r *http.Request, reason string) {
	c := s.challenge(r, reason)
	switch {
	case s.WriteChallenge != nil:
		s.WriteChallenge(w, mustJSON(c))
	case s.V1:
		InBody(w, mustJSON(c))
	default:
		InHeader(base64.StdEncoding.EncodeToString)(w, mustJSON(c))
	}
}

// InBody is a WriteChallenge hook that sends the challenge as the body alone.
func InBody(w http.ResponseWriter, challenge []byte) {
	reply.JSON(w, http.StatusPaymentRequired, json.RawMessage(challenge))
}

// InHeader returns a WriteChallenge hook that sends the challenge in the
// PAYMENT-REQUIRED header, in any encoding.
func InHeader(encode func([]byte) string) func(http.ResponseWriter, []byte) {
	return func(w http.ResponseWriter, challenge []byte) {
		w.Header().Set("Payment-Required", encode(challenge))
		reply.JSON(w, http.StatusPaymentRequired, Object{})
	}
}

// match finds the offer that a payment answers and fills in sale.Request, or
// returns why it cannot. It compares parsed JSON, so that letter case, unknown
// keys and a number in place of a string all count.
func (s *Seller) match(sale *Sale) (refusal string) {
	var c Challenge
	if json.Unmarshal(mustJSON(s.challenge(sale.R, "")), &c) != nil || sale.wire.Version != c.Version {
		return facilitator.BadVersion
	}
	i := slices.IndexFunc(c.Accepts, func(offer Object) bool {
		if s.V1 {
			return offer["scheme"] == sale.wire.Scheme && offer["network"] == sale.wire.Network
		}
		return echoesOffer(object(sale.JSON["accepted"]), offer)
	})
	if i < 0 {
		return "No matching payment requirements"
	}
	sale.Request = facilitator.Request{Version: c.Version, Payment: sale.wire}
	switch {
	case json.Unmarshal(mustJSON(c.Accepts[i]), &sale.Request.Requirements) != nil:
		return facilitator.BadPayload
	case !echoesExtensions(object(sale.JSON["extensions"]), c.Extensions):
		return "extension_echo_mismatch"
	case !reflect.DeepEqual(object(sale.JSON["resource"]), c.Resource):
		// The reference seller lets this pass, and then catalogues miss the sale.
		return "resource_echo_mismatch"
	}
	return ""
}

func echoesOffer(echo, offer Object) bool {
	return contains(echo["extra"], offer["extra"]) && reflect.DeepEqual(without(echo, "extra"), without(offer, "extra"))
}

func echoesExtensions(echo, extensions Object) bool {
	for key, extension := range extensions {
		if key == signInKey { // these differ in every challenge
			extension = Object{"info": without(object(object(extension)["info"]), "nonce", "issuedAt", "expirationTime")}
		}
		if !contains(echo[key], extension) {
			return false
		}
	}
	return true
}

// contains reports whether got is want, allowing its objects further keys.
func contains(got, want any) bool {
	fields, ok := want.(Object)
	if !ok {
		return reflect.DeepEqual(got, want)
	}
	for key, value := range fields {
		if echoed, ok := object(got)[key]; !ok || !contains(echoed, value) {
			return false
		}
	}
	return true
}

func without(o Object, keys ...string) Object {
	o = maps.Clone(o)
	for _, key := range keys {
		delete(o, key)
	}
	return o
}

// object returns v if it is an object, and otherwise nil.
func object(v any) Object {
	o, _ := v.(Object)
	return o
}
