package wallet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/version"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// Limits on a request.
const (
	// MaxRequestBody is held in memory, since a paid request is sent twice.
	MaxRequestBody    = 32 << 20
	MaxRequestHeaders = 64 << 10
	MaxURL            = 8 << 10
	MaxRequestID      = 512
	// MaxTimeout is the longest that a seller may keep silent.
	MaxTimeout = 300 * time.Second

	defaultTimeout = 30 * time.Second
)

// Methods are the HTTP methods that a request may have.
var Methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}

// A Request is an HTTP request, and the terms on which it may be paid for.
type Request struct {
	// Account pays. By default it is the caller's own.
	Account string

	URL   string
	Reach Reach
	// Method is by default GET, or POST with a body. Then, and only then, a GET
	// that gets 405 is tried as a POST.
	Method string
	Header http.Header
	// Body is sent as it is. A JSON object on a GET or HEAD becomes its query.
	Body []byte
	// Secrets are struck from whatever comes back, as signatures are.
	Secrets []string
	// KeepRedirect makes a redirect the response, in place of following it.
	KeepRedirect bool

	// Network, PayTo and MaxPrice, if set, narrow what the seller may ask for.
	Network  string
	PayTo    *chain.Address
	MaxPrice *chain.Amount
	// Timeout is how long the seller may keep silent. By default the offer says.
	Timeout time.Duration

	// RequestID names the purchase, so that it is paid at most once, ever.
	RequestID string
	// Again buys anew what was paid for within the hour and never delivered.
	Again bool
	// DryRun stops before anything is signed.
	DryRun bool
	// NeverPay may sign in, and refuses a request for money.
	NeverPay bool

	// Preview, if set, is the most bytes that [Response.Collect] returns. A
	// longer body is stored, to be read on.
	Preview int64

	// Kind is by default [receipts.Payment].
	Kind receipts.Kind
	// Listing is where the API was found, and Discovery how long that took.
	Listing   receipts.Listing
	Discovery time.Duration
	// Verification and Expected are the listing's, for the response to carry.
	Verification string
	Expected     *ExpectedRequest

	key *apiKey
	// redirected, if set, is where the caller has followed the request to. The
	// purchase still goes by the first URL, which is what a retry asks for.
	redirected *hop
}

// An ExpectedRequest is the body that a listing says its API takes.
type ExpectedRequest struct {
	ContentType string          `json:"contentType,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
}

// A hop is a request as it goes to one URL.
type hop struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
	reach  Reach
}

// prepare checks the request and settles every default but the account.
func (r Request) prepare() (hop, error) {
	if err := r.checkLimits(); err != nil {
		return hop{}, err
	}
	u, err := netguard.ParseURL(r.URL)
	if err != nil {
		return hop{}, err
	}
	u.Fragment, u.RawFragment = "", ""
	h := hop{method: strings.ToUpper(strings.TrimSpace(r.Method)), url: u, body: r.Body, reach: r.Reach}
	if h.header, err = prepareHeader(r.Header); err != nil {
		return h, err
	}
	switch {
	case h.method == "" && len(h.body) > 0:
		h.method = http.MethodPost
	case h.method == "":
		h.method = http.MethodGet
	case !slices.Contains(Methods, h.method):
		return h, invalid("The method must be one of %s.", strings.Join(Methods, ", "))
	}
	if len(h.body) == 0 {
		return h, nil
	}
	if err := h.prepareBody(); err != nil {
		return h, err
	}
	if h.method == http.MethodGet || h.method == http.MethodHead {
		err = h.moveBodyToQuery()
	}
	return h, err
}

func (r Request) checkLimits() error {
	headers := 0
	for name, values := range r.Header {
		for _, value := range values {
			headers += len(name) + len(value)
		}
	}
	switch {
	case len(r.Body) > MaxRequestBody:
		return fault.Usage(netguard.TooLarge, "A request body may have at most %d MiB.", MaxRequestBody>>20)
	case headers > MaxRequestHeaders:
		return fault.Usage(netguard.TooLarge, "A request's headers may have at most %d KiB.", MaxRequestHeaders>>10)
	case len(r.URL) > MaxURL:
		return fault.Usage(netguard.TooLarge, "A URL may have at most %d KiB.", MaxURL>>10)
	case len(r.RequestID) > MaxRequestID || r.RequestID != safetext.Line(r.RequestID):
		return invalid("A request id is one line of at most %d characters, with no space at either end.", MaxRequestID)
	case r.Timeout < 0 || r.Timeout > MaxTimeout:
		return invalid("The timeout must be from 1 to %.0f seconds.", MaxTimeout.Seconds())
	}
	return nil
}

func prepareHeader(given http.Header) (http.Header, error) {
	header := http.Header{}
	for name, values := range given {
		for _, value := range values {
			header.Add(name, value)
		}
	}
	for _, name := range []string{x402.HeaderPayment, x402.HeaderPaymentV1, x402.HeaderSignIn, "Host"} {
		if header.Values(name) != nil {
			return nil, invalid("The wallet sets the %s header itself.", name)
		}
	}
	// A compressed body would hide a challenge, or a reflected signature.
	header.Del("Accept-Encoding")
	header.Set("Accept", cmp.Or(strings.Join(header.Values("Accept"), ", "), "application/json"))
	header.Set("User-Agent", cmp.Or(header.Get("User-Agent"), version.UserAgent()))
	return header, nil
}

// prepareBody gives the body a content type, and drops the byte order mark
// that Windows editors put before JSON.
func (h *hop) prepareBody() error {
	contentType := h.header.Get("Content-Type")
	if contentType != "" && !isJSON(contentType) {
		return nil
	}
	text := bom.Strip(h.body)
	start := bytes.TrimSpace(text)
	switch {
	case json.Valid(text):
		h.body, contentType = text, cmp.Or(contentType, "application/json")
	case contentType != "":
	case bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("[")):
		// A seller may take the money before it reads the body.
		return invalid("The body starts like JSON but is not: %v. To send it anyway, name its content type.",
			json.Unmarshal(text, new(any)))
	default:
		contentType = "application/x-www-form-urlencoded" // as curl does
	}
	h.header.Set("Content-Type", contentType)
	return nil
}

func (h *hop) moveBodyToQuery() error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(h.body, &fields); err != nil {
		return invalid("A %s has no body. Give a JSON object, which becomes the query, or use POST.", h.method)
	}
	query := url.Values{}
	for name, value := range fields {
		var items []json.RawMessage
		if json.Unmarshal(value, &items) != nil {
			items = []json.RawMessage{value}
		}
		for _, item := range items {
			var text string
			if json.Unmarshal(item, &text) != nil {
				text = string(canonicalJSON(item))
			}
			if text != "" {
				query.Add(name, text)
			}
		}
	}
	h.url.RawQuery = strings.Trim(h.url.RawQuery+"&"+query.Encode(), "&")
	h.dropBody()
	return nil
}

func (h *hop) dropBody() {
	h.body, h.header = nil, h.header.Clone()
	h.header.Del("Content-Type")
}

func isJSON(contentType string) bool {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	return mediaType == "application/json" || strings.HasSuffix(mediaType, "+json")
}

func invalid(format string, args ...any) error {
	return fault.Usage(fault.InvalidInput, format, args...)
}
