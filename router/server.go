package router

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/version"
	"github.com/vapi/vapi/link"
)

const (
	// requestPatience bounds a request that pays nothing, its whole answer included.
	requestPatience = 15 * time.Minute
	maxRefusal      = 64 << 10
)

// A server is an OpenAI-compatible API, and the credential that is for it alone.
type server struct {
	// root is the URL under which /models and /chat/completions are.
	root          url.URL
	authorization string
	// secrets are struck from whatever it says.
	secrets []string
}

func hostedServer(base, key string) (server, error) {
	root, err := netguard.ParseURL(base + "/v1")
	if err != nil {
		return server{}, err
	}
	return server{root: *root}.withKey(key), nil
}

// ownServer reads routerUrl in any of the ways that servers' manuals give it:
// as an origin, with the API's version, or as the whole URL of a completion.
func ownServer(routerURL string) (server, error) {
	root, err := netguard.ParseEndpoint(routerURL)
	if err != nil {
		return server{}, err
	}
	path, whole := strings.CutSuffix(strings.TrimRight(root.Path, "/"), "/chat/completions")
	isVersion := func(s string) bool { return len(s) > 1 && s[0] == 'v' && '0' <= s[1] && s[1] <= '9' }
	if !whole && !slices.ContainsFunc(strings.Split(path, "/"), isVersion) {
		path += "/v1"
	}
	s := server{root: url.URL{Scheme: root.Scheme, Host: root.Host, Path: path, RawQuery: root.RawQuery}}
	if root.User != nil {
		password, _ := root.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(root.User.Username() + ":" + password))
		s.authorization, s.secrets = "Basic "+basic, []string{basic}
	}
	return s, nil
}

func (s server) withKey(key string) server {
	s.authorization = "Bearer " + key
	// Local servers take a word such as "ollama", and striking that out would garble answers.
	const shortestSecret = 8
	if len(key) >= shortestSecret {
		s.secrets = []string{key}
	}
	return s
}

func (s server) url(path string) string {
	u := s.root
	u.Path += path
	return u.String()
}

func (s server) header() http.Header {
	header := http.Header{
		"Accept": {"application/json, text/event-stream"}, "Content-Type": {"application/json"}, "User-Agent": {version.UserAgent()},
	}
	if s.authorization != "" {
		header.Set("Authorization", s.authorization)
	}
	return header
}

func (s server) name() string { return "The model server at " + safetext.Line(s.root.Host) }

func (s server) brief(text string) string {
	return safetext.Brief(safetext.Redact(text, s.secrets...), 200)
}

// send makes a request that pays nothing and follows no redirect.
func (c Client) send(ctx context.Context, s server, method, path string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.url(path), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = s.header()
	client := *c.w.Links().HTTP
	client.Timeout = requestPatience
	resp, err := client.Do(req)
	if err != nil {
		return nil, fault.New(CodeFailed, "%s did not answer: %s.", s.name(), s.brief(netguard.Cause(err).Error()))
	}
	return resp, nil
}

// A refusal is a server's error. It is also a coded failure, to [fault.From].
type refusal struct {
	failure    *fault.Error
	retryAfter *time.Duration
}

func (r *refusal) Error() string    { return r.failure.Error() }
func (r *refusal) Unwrap() error    { return r.failure }
func (r *refusal) code() fault.Code { return r.failure.Code }

// refusal classifies an error. Its words come before its status, since a budget
// that is used up and a rate limit are both 429.
func (s server) refusal(status int, header http.Header, body io.Reader) *refusal {
	raw, _ := io.ReadAll(io.LimitReader(body, maxRefusal)) // whatever arrived is all that there is to go by
	text := safetext.Redact(string(raw), s.secrets...)
	said := "HTTP " + strconv.Itoa(status)
	code, message := link.Reply{Body: []byte(text)}.Problem()
	if problem := strings.Trim(code+": "+message, ": ."); problem != "" {
		said += ", " + s.brief(problem)
	}

	r := &refusal{}
	switch {
	case isBudgetError(text):
		r.failure = fault.New(CodeExhausted, "%s says that the key's budget is used up (%s).", s.name(), said)
	case status == http.StatusTooManyRequests:
		r.failure = fault.New(CodeRateLimited, "%s is limiting the rate of requests (%s). Try again later.", s.name(), said)
		if seconds, err := strconv.ParseUint(strings.TrimSpace(header.Get("Retry-After")), 10, 24); err == nil {
			r.retryAfter = new(time.Duration(seconds) * time.Second)
			r.failure = r.failure.With("retryAfterSeconds", seconds)
		}
	case status == http.StatusUnauthorized:
		r.failure = fault.New(CodeKeyRefused, "%s wants a key that it knows (%s).", s.name(), said)
	default:
		r.failure = fault.New(CodeFailed, "%s failed (%s).", s.name(), said)
	}
	r.failure = r.failure.With("status", status)
	return r
}

func isBudgetError(body string) bool {
	body = strings.ToLower(body)
	return slices.ContainsFunc([]string{"budget_exceeded", "budget exceeded", "budget has been exceeded", "exceededbudget"},
		func(words string) bool { return strings.Contains(body, words) })
}
