package openapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/vapi/vapi/catalog"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/version"
)

const (
	maxRedirects  = 3
	fetchPatience = time.Minute
)

// IsURL reports whether a source is a URL, and not a file.
func IsURL(source string) bool { return strings.Contains(source, "://") }

// Read returns the document at a URL or in a file.
func Read(ctx context.Context, client *http.Client, source string) (data []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	var body io.ReadCloser
	if IsURL(source) {
		body, err = fetch(ctx, client, source)
	} else {
		body, err = os.Open(source)
	}
	if err == nil {
		defer body.Close()
		data, err = netguard.ReadAll(body, catalog.MaxDocument, "it")
	}
	if err != nil {
		return nil, unusable(err)
	}
	return data, nil
}

func unusable(cause error) error {
	code := BadDocument
	if coded, ok := errors.AsType[*fault.Error](cause); ok {
		code = coded.Code
	}
	return fault.New(code, "The document cannot be used: %w. Nothing was changed.", cause)
}

// fetch follows redirects within the origin only, since the origin that a
// person typed is trusted as no other is.
func fetch(ctx context.Context, client *http.Client, source string) (io.ReadCloser, error) {
	u, err := netguard.ParseURL(source)
	if err != nil {
		return nil, err
	}
	for range maxRedirects + 1 {
		req := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{
			"Accept": {"application/json, application/yaml, */*;q=0.5"}, "User-Agent": {version.UserAgent()},
		}}
		resp, err := client.Do(req.WithContext(ctx))
		if err != nil {
			return nil, netguard.Cause(err)
		}
		if resp.StatusCode == http.StatusOK {
			return resp.Body, nil
		}
		_ = resp.Body.Close()
		next, err := resp.Location()
		if err != nil || resp.StatusCode/100 != 3 {
			return nil, fmt.Errorf("its server answered %d", resp.StatusCode)
		}
		if !netguard.SameOrigin(u, next) {
			return nil, fmt.Errorf("it redirects to another origin, %s; name the document there if you trust it", safetext.Excerpt(netguard.Origin(next), 120))
		}
		u = next
	}
	return nil, fmt.Errorf("it redirects more than %d times", maxRedirects)
}
