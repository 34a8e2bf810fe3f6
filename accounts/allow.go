package accounts

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
)

// An AllowList names whom an account may pay. A payment needs its host or its
// payee on the list. The empty list allows anyone.
//
// An entry is an address, a host, a host with a port, or "*." and a domain for
// every host under that domain.
type AllowList []string

// ParseAllowed returns an entry as it is stored. A pasted URL gives its host.
func ParseAllowed(entry string) (string, error) {
	entry = strings.TrimSpace(entry)
	if strings.HasPrefix(strings.ToLower(entry), "0x") && !strings.Contains(entry, ".") {
		payee, err := chain.ParseAddress(entry)
		return payee.String(), err
	}
	if !strings.Contains(entry, "://") {
		entry = "https://" + entry
	}
	u, err := url.Parse(entry)
	if err != nil || u.User != nil || hostOf(u) == "" || strings.ContainsAny(strings.TrimPrefix(hostOf(u), "*."), "*,;") {
		return "", fault.Usage(fault.InvalidInput,
			"An allow list takes a host (api.example.com), a domain (*.example.com) or a 0x address.")
	}
	if port := u.Port(); port != "" && port != "443" {
		return hostOf(u) + ":" + port, nil
	}
	return hostOf(u), nil
}

// Allows reports whether the list lets payee be paid at u.
func (l AllowList) Allows(u *url.URL, payee chain.Address) bool {
	if len(l) == 0 || l.covers(payee.String()) {
		return true
	}
	host := hostOf(u)
	return l.covers(host) || l.covers(host+":"+u.Port())
}

// Widens reports whether l allows anyone that old does not.
func (l AllowList) Widens(old AllowList) bool {
	if len(old) == 0 {
		return false
	}
	return len(l) == 0 || slices.ContainsFunc(l, func(entry string) bool { return !old.covers(entry) })
}

func (l AllowList) covers(name string) bool {
	return slices.ContainsFunc(l, func(entry string) bool {
		domain, wild := strings.CutPrefix(entry, "*")
		return entry == name || (wild && strings.HasSuffix(name, domain))
	})
}

// hostOf folds the case of ASCII letters alone: Unicode would fold "İ" to "i",
// and so one host into another.
func hostOf(u *url.URL) string {
	host := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}, strings.TrimSuffix(u.Hostname(), "."))
	if strings.Contains(host, ":") {
		return "[" + host + "]"
	}
	return host
}
