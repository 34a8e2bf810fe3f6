package catalog

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/version"
)

// MaxDocument is the most bytes of one answer or one file.
const MaxDocument = 16 << 20

const maxRedirects = 3

// A statusError is an answer other than 200.
type statusError struct {
	status int
	reason string
}

func (e *statusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("it answered %d: %s", e.status, e.reason), ": ")
}

func hasStatus(err error, statuses ...int) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(statuses, e.status)
}

// fetch returns the JSON object at a URL, with params added to its query. It
// follows redirects within the origin only: the client may be one that reaches
// private addresses, and the answer must not choose among them.
func fetch(ctx context.Context, client *http.Client, endpoint string, params url.Values) (object, error) {
	u, err := netguard.ParseEndpoint(endpoint)
	if err != nil {
		return nil, err
	}
	u.RawQuery = strings.Trim(u.RawQuery+"&"+params.Encode(), "&")
	for range maxRedirects + 1 {
		doc, next, err := fetchOnce(ctx, client, u)
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case next == nil:
			return doc, err
		case !netguard.SameOrigin(u, next):
			return nil, fmt.Errorf("it redirects to another origin, %s", safetext.Excerpt(next.Scheme+"://"+next.Host, maxLabel))
		}
		u = next
	}
	return nil, fmt.Errorf("it redirects more than %d times", maxRedirects)
}

func fetchOnce(ctx context.Context, client *http.Client, u *url.URL) (doc object, redirect *url.URL, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, nil, netguard.Cause(err)
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", version.UserAgent())
	resp, err := client.Do(req)
	if err != nil {
		return nil, nil, netguard.Cause(err)
	}
	defer resp.Body.Close()
	if location, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		return nil, location, nil
	}
	body, err := netguard.ReadAll(resp.Body, MaxDocument, "its answer")
	if err != nil {
		return nil, nil, err
	}
	v, err := decode(body)
	switch doc = asObject(v); {
	case resp.StatusCode != http.StatusOK:
		return nil, nil, &statusError{resp.StatusCode, statedReason(doc)}
	case err != nil || doc == nil:
		return nil, nil, errNotJSON
	}
	return doc, nil, nil
}

var errNotJSON = errors.New("its answer is not a JSON object")

// statedReason finds the message in any of the shapes that errors come in.
func statedReason(doc object) string {
	nested := doc.object("error")
	for _, v := range []any{doc["error"], nested["message"], nested["code"], doc["message"], doc["detail"], doc["code"]} {
		if reason := asText(v); reason != "" {
			return safetext.Excerpt(reason, maxTitle)
		}
	}
	return ""
}
