package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/wallet"
)

const payPrefix = "/pay/"

// targetOf returns the URL that follows /pay/, with its escapes and query as
// they were sent.
func targetOf(u *url.URL) (*url.URL, error) {
	raw := strings.TrimPrefix(cmp.Or(u.RawPath, u.EscapedPath()), payPrefix)
	if !strings.Contains(raw[:min(len(raw), len("https:"))], ":") {
		raw = strings.TrimPrefix(u.Path, payPrefix) // it was escaped as a whole
	}
	scheme, rest, _ := strings.Cut(raw, ":")
	if !strings.HasPrefix(rest, "/") {
		return nil, fault.Usage(netguard.InvalidURL, "An absolute URL must follow /pay/, as in /pay/https://api.example.com/v1. Nothing was sent.")
	}
	rest = strings.TrimLeft(rest, "/") // some clients and proxies make one slash of two
	if u.RawQuery != "" || u.ForceQuery {
		joint := "?"
		if strings.Contains(rest, "?") {
			joint = "&"
		}
		rest += joint + strings.ReplaceAll(u.RawQuery, "#", "%23")
	}
	return netguard.ParseURL(scheme + "://" + escapeStrays(rest))
}

// escapeStrays escapes what a path may not hold. Given one such byte, net/url
// would escape the whole path afresh, and so turn %2F into a slash.
func escapeStrays(rest string) string {
	path, _, _ := strings.Cut(rest, "?")
	var escaped strings.Builder
	for _, b := range []byte(path) {
		if b <= ' ' || b > '~' || strings.IndexByte("\"#<>\\^`{|}", b) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String() + rest[len(path):]
}

// Headers that are not passed on. A name that ends in a hyphen is a prefix.
var (
	// hopByHop are about one connection.
	hopByHop = []string{"Connection", "Keep-Alive", "Proxy-", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}

	// forGateway are the caller's words to the gateway, and a proxy's about the caller.
	forGateway = []string{wallet.HeaderPrefix, headerCallID, "Content-Length", "Expect", "Origin", "Referer",
		"Forwarded", "Via", "X-Forwarded-", "X-Real-Ip", "X-Original-", "X-Auth-Request-", "X-Amzn-Oidc-", "Cf-", "Tailscale-"}

	// forOrigin would have a browser, or a proxy in front, act in the gateway's name.
	forOrigin = []string{"Set-Cookie", "Set-Cookie2", "Access-Control-", "Alt-Svc", "Clear-Site-Data", "Content-Security-Policy",
		"Content-Security-Policy-", "Cross-Origin-", "Nel", "Refresh", "Report-To", "Reporting-Endpoints", "Service-Worker-Allowed",
		"Strict-Transport-Security", "X-Content-Type-Options", "X-Accel-", "X-Sendfile", "X-Lighttpd-",
		"Cache-Control", "Cdn-Cache-Control", "Cloudflare-Cdn-Cache-Control", "Surrogate-Control", "Expires"}
)

// without returns a copy of header with no hop-by-hop header, and none of these.
func without(header http.Header, names []string) http.Header {
	names = slices.Concat(names, hopByHop)
	for named := range strings.SplitSeq(strings.Join(header.Values("Connection"), ","), ",") {
		names = append(names, http.CanonicalHeaderKey(strings.Trim(named, " \t-")))
	}
	kept := header.Clone()
	maps.DeleteFunc(kept, func(name string, _ []string) bool {
		return slices.ContainsFunc(names, func(dropped string) bool {
			return name == dropped || (strings.HasSuffix(dropped, "-") && strings.HasPrefix(name, dropped))
		})
	})
	return kept
}

func forSeller(header http.Header) http.Header { return without(header, forGateway) }

func copyForClient(to http.Header, resp *wallet.Response) {
	maps.Copy(to, without(resp.Header, forOrigin))
	resp.Stamp(to)
	to.Set("X-Accel-Buffering", "no") // or nginx holds a stream back
	if to.Get("Content-Type") == "" {
		to["Content-Type"] = nil // or net/http guesses one
	}
	// A client that went straight there would take its token along.
	if location := to.Get("Location"); location != "" {
		to.Del("Location")
		if base, err := url.Parse(resp.ResourceURL); err == nil {
			if next, err := base.Parse(location); err == nil {
				to.Set("Location", payPrefix+next.String())
			}
		}
	}
}
