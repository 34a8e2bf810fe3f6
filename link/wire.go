package link

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/version"
)

const (
	defaultTimeout = 10 * time.Second
	maxReply       = 1 << 20
)

// A Call is one request to the service.
type Call struct {
	Method, Path string
	// Body is sent as a form if it is a [url.Values], and as JSON unless it is nil.
	Body any
	// UnderPrefix keeps a path in the API base, as the Router's and the registry's
	// routes do. The others sit at the origin.
	UnderPrefix bool
	// Timeout is 10 seconds unless it is set.
	Timeout time.Duration
}

// A Reply is the service's answer, of any status.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte

	// secrets went out with the request, and must not come back in a message.
	secrets []string
}

// Send makes a call to the service at apiBase with no token.
func (c *Client) Send(ctx context.Context, apiBase string, call Call) (Reply, error) {
	return c.send(ctx, apiBase, "", call)
}

func (c *Client) send(ctx context.Context, apiBase, bearer string, call Call, secrets ...string) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(call.Timeout, defaultTimeout))
	defer cancel()
	req, err := call.request(ctx, apiBase)
	if err != nil {
		return Reply{}, err
	}
	if bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}
	reply := Reply{secrets: append(secrets, bearer)}
	res, err := c.HTTP.Do(req)
	if err == nil {
		defer res.Body.Close()
		reply.Status, reply.Header = res.StatusCode, res.Header
		reply.Body, err = netguard.ReadAll(res.Body, maxReply, "the reply")
	}
	if err != nil {
		return Reply{}, fault.New(CodeUnavailable, "The service at %s did not answer: %w.", req.URL.Host, netguard.Cause(err))
	}
	return reply, nil
}

func (call Call) request(ctx context.Context, apiBase string) (*http.Request, error) {
	base, err := netguard.ParseEndpoint(apiBase)
	if err != nil {
		return nil, err
	}
	target := netguard.Origin(base)
	if call.UnderPrefix {
		target += strings.TrimRight(base.EscapedPath(), "/")
	}
	var body []byte
	contentType := "application/json"
	if form, isForm := call.Body.(url.Values); isForm {
		body, contentType = []byte(form.Encode()), "application/x-www-form-urlencoded"
	} else if call.Body != nil {
		if body, err = json.Marshal(call.Body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, call.Method, target+call.Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", version.UserAgent())
	if body != nil {
		req.Header.Set("Content-Type", contentType)
	}
	return req, nil
}

// OK reports whether the status is a success.
func (r Reply) OK() bool { return r.Status/100 == 2 }

// Decode reads a success into v, and returns anything else as [Reply.Err] does.
func (r Reply) Decode(v any) error {
	if !r.OK() {
		return r.Err()
	}
	if json.Unmarshal(r.Body, v) != nil {
		return errGarbled()
	}
	return nil
}

func errGarbled() error {
	return fault.New(CodeService, "The service's reply is not what vapi expects. Check that registryUrl names the hosted service.").
		WithNext("vapi config get registryUrl")
}

// Problem returns the code and the words of an error, whichever of the service's
// shapes it has. Both are safe to print, and either may be empty.
func (r Reply) Problem() (code, message string) {
	clean := func(s string) string { return safetext.Brief(safetext.Redact(s, r.secrets...), 200) }
	var body map[string]any
	if json.Unmarshal(r.Body, &body) != nil {
		return "", clean(string(r.Body))
	}
	nested, _ := body["error"].(map[string]any)
	first := func(values ...any) string {
		for _, value := range values {
			if s, _ := value.(string); s != "" {
				return clean(s)
			}
		}
		return ""
	}
	// "error" holds a sentence on some routes, with the code beside it.
	said := first(body["error"])
	if !strings.Contains(said, " ") {
		code, said = said, ""
	}
	return cmp.Or(code, first(nested["code"], body["code"])), first(body["error_description"], said, nested["message"], body["message"], body["detail"])
}

// describe returns the status and the problem, for the end of a sentence.
func (r Reply) describe() string {
	code, message := r.Problem()
	text := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.Status, code))
	if message != "" {
		text += ": " + strings.TrimSuffix(message, ".")
	}
	return text
}

// temporary reports whether the same request may work later.
func (r Reply) temporary() bool { return r.Status >= 500 || r.Status == http.StatusTooManyRequests }

// Err returns a reply that is not a success as an error, and nil for a success.
func (r Reply) Err() error {
	switch code, _ := r.Problem(); {
	case r.OK():
		return nil
	case code == string(CodeNotReady):
		return fault.New(CodeNotReady, "The owner has not finished setting up their vAPI account. They can do so in the console.")
	case r.Status == http.StatusNotFound:
		return fault.New(CodeUnsupported, "The service does not offer this (%s).", r.describe())
	case r.temporary():
		return fault.New(CodeUnavailable, "The service is unavailable (%s). Try again later.", r.describe())
	}
	return fault.New(CodeService, "The service refused (%s).", r.describe())
}

// seconds is a duration that the service gives as a number of seconds.
type seconds float64

// or returns s, or fallback if the service gave none. A year bounds it.
func (s seconds) or(fallback time.Duration) time.Duration {
	if s <= 0 {
		return fallback
	}
	return time.Duration(min(s, 365*24*3600) * seconds(time.Second))
}
