package netguard

import (
	"cmp"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/vapi/vapi/internal/fault"
)

// ParseURL parses raw and applies [CheckURL].
func ParseURL(raw string) (*url.URL, error) { return parse(raw, CheckURL) }

// ParseEndpoint parses raw and applies [CheckEndpoint].
func ParseEndpoint(raw string) (*url.URL, error) { return parse(raw, CheckEndpoint) }

func parse(raw string, check func(*url.URL) error) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil {
		return nil, fault.Usage(InvalidURL, "not a valid URL: %w", Cause(err))
	}
	if err := check(u); err != nil {
		return nil, err
	}
	return u, nil
}

// CheckURL accepts HTTPS, or HTTP to loopback, with no user name or password.
func CheckURL(u *url.URL) error {
	if u.User != nil {
		return fault.Usage(InvalidURL, "a URL may not hold a user name or password; send them in a header")
	}
	return CheckEndpoint(u)
}

// CheckEndpoint is [CheckURL] for the user's own settings, which may hold a password.
func CheckEndpoint(u *url.URL) error {
	if (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" {
		return fault.Usage(InvalidURL, "not a valid URL: it must start with https:// and a host")
	}
	if _, err := strconv.ParseUint(port(u), 10, 16); err != nil {
		return fault.Usage(InvalidURL, "not a valid URL: the port is over 65535")
	}
	if u.Scheme == "http" && !IsLoopback(u) {
		return fault.Usage(InsecureURL, "plain http is allowed only to this machine; use https for %q", u.Host)
	}
	return nil
}

// IsLoopback reports whether u names this machine outright: by a loopback
// address, localhost or a name under localhost.
func IsLoopback(u *url.URL) bool { return isLoopbackHost(u.Hostname()) }

func isLoopbackHost(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().IsLoopback()
	}
	return inDomain(host, "localhost")
}

func inDomain(host, domain string) bool {
	return strings.HasSuffix("."+strings.TrimSuffix(strings.ToLower(host), "."), "."+domain)
}

// SameOrigin reports whether a and b share scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	// Not EqualFold, under which hosts that resolve apart can be equal.
	return a.Scheme == b.Scheme && port(a) == port(b) && lowerASCII(a.Hostname()) == lowerASCII(b.Hostname())
}

// Origin spells u's origin as a browser does: in lower case, with no default port.
func Origin(u *url.URL) string { return u.Scheme + "://" + Host(u) }

// Host is [Origin] without the scheme.
func Host(u *url.URL) string {
	return strings.TrimSuffix(lowerASCII(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
}

func lowerASCII(s string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, s)
}

func port(u *url.URL) string {
	if u.Scheme == "http" {
		return cmp.Or(u.Port(), "80")
	}
	return cmp.Or(u.Port(), "443")
}
