// Package netguard builds the wallet's HTTP clients. They keep URLs that others
// chose away from private addresses, send nothing in the clear beyond loopback,
// follow no redirect and pass bodies on byte for byte.
package netguard

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vapi/vapi/internal/fault"
)

// Codes of what this package refuses.
const (
	PrivateAddress fault.Code = "private_address"
	InsecureURL    fault.Code = "insecure_url"
	InvalidURL     fault.Code = "invalid_url"
	TooLarge       fault.Code = "too_large"
)

// MaxHeaderBytes bounds the headers of a response.
const MaxHeaderBytes = 256 << 10

// A Resolver looks up a host's addresses, as [net.Resolver] does.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// A Dialer opens connections, as [net.Dialer] does.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Options say what a client may reach. The zero value is public addresses only.
type Options struct {
	// AllowPrivate admits every address.
	AllowPrivate bool
	// AllowLoopback admits URLs that name loopback outright (see [IsLoopback]),
	// but no other name that resolves to it.
	AllowLoopback bool

	// Resolver, Dialer and RootCAs replace those of the system.
	Resolver Resolver
	Dialer   Dialer
	RootCAs  *x509.CertPool
}

// New returns a client that refuses what [CheckURL] does, and any address that
// opts do not admit. It has no timeout: the request's context bounds the call.
//
// A proxy would resolve names where the guard cannot see, so HTTPS_PROXY is
// honoured only with AllowPrivate.
func New(opts Options) *http.Client { return newClient(opts, CheckURL) }

// Own returns a client for endpoints in the user's own settings. It reaches any
// address, and refuses what [CheckEndpoint] does.
func Own() *http.Client { return newClient(Options{AllowPrivate: true}, CheckEndpoint) }

func newClient(opts Options, check func(*url.URL) error) *http.Client {
	// HTTP/2 stays off: it resends requests by rules that Once cannot veto.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &checkedTransport{check: check, Transport: &http.Transport{
			Protocols:              &protocols,
			Proxy:                  opts.route,
			DialContext:            opts.dial,
			TLSClientConfig:        &tls.Config{RootCAs: opts.RootCAs, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout:    10 * time.Second,
			DisableCompression:     true,
			MaxResponseHeaderBytes: MaxHeaderBytes,
			MaxIdleConns:           1024,
			MaxIdleConnsPerHost:    256,
			IdleConnTimeout:        30 * time.Second,
		}},
	}
}

type checkedTransport struct {
	*http.Transport
	check func(*url.URL) error
}

func (t *checkedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.check(req.URL); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	return t.Transport.RoundTrip(req)
}

// errConnectionLost is the failure of a [Once] request whose connection died.
// The server may have received it.
var errConnectionLost = errors.New("the connection closed before a reply arrived")

type attemptedKey struct{}

// Once returns a copy of req that a client of this package sends at most once.
// Otherwise net/http silently resends a GET when a reused connection dies, and
// the reply could be to the second copy of a payment whose first copy settled.
func Once(req *http.Request) *http.Request {
	return req.WithContext(context.WithValue(req.Context(), attemptedKey{}, new(atomic.Bool)))
}

// route is the transport's Proxy hook. It runs before every attempt and its
// error ends the request, which makes it the place to stop a resend.
func (o Options) route(req *http.Request) (*url.URL, error) {
	if attempted, once := req.Context().Value(attemptedKey{}).(*atomic.Bool); once && attempted.Swap(true) {
		return nil, errConnectionLost
	}
	if o.AllowPrivate && o.Dialer == nil && !IsLoopback(req.URL) {
		return http.ProxyFromEnvironment(req)
	}
	return nil, nil
}

// Cause returns a client's error without the URL that net/http quotes in it,
// whose path or query may hold a key.
func Cause(err error) error {
	// net/http has no error value for this one.
	if err != nil && strings.Contains(err.Error(), "server response headers exceeded") {
		return fault.New(TooLarge, "The response's headers are over the limit of %d KiB.", MaxHeaderBytes>>10)
	}
	if quoted, ok := errors.AsType[*url.Error](err); ok {
		return quoted.Err
	}
	return err
}

// ReadAll reads r to its end, and fails with [TooLarge] past limit bytes.
// The error names the body by what, such as "the 402 challenge".
func ReadAll(r io.Reader, limit int64, what string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fault.New(TooLarge, "%s is over the limit of %d bytes", what, limit)
	}
	return data, err
}
