package accounts

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
)

const (
	maxAllowed = 1000
	// maxHostLabel is DNS's limit. It also keeps a pasted private key off the list.
	maxHostLabel = 63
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
	if err != nil || u.User != nil || !storable(hostOf(u)) || strings.ContainsAny(strings.TrimPrefix(hostOf(u), "*."), "*,;") ||
		slices.ContainsFunc(strings.Split(hostOf(u), "."), func(label string) bool { return label == "" || len(label) > maxHostLabel }) {
		return "", fault.Usage(fault.InvalidInput,
			"An allow list takes a host (api.example.com), a domain (*.example.com) or a 0x address.")
	}
	if port := u.Port(); port != "" && port != "443" {
		return hostOf(u) + ":" + port, nil
	}
	return hostOf(u), nil
}

// storable reports whether a host is safe to print, and would be read back as itself.
func storable(host string) bool {
	looksLikePayee := strings.HasPrefix(host, "0x") && !strings.Contains(host, ".")
	return host != "" && host == safetext.Line(host) && !strings.Contains(host, "%") && !looksLikePayee
}

// Allows reports whether the list lets payee be paid at u.
func (l AllowList) Allows(u *url.URL, payee chain.Address) bool {
	if len(l) == 0 || l.covers(payee.String()) {
		return true
	}
	host := hostOf(u)
	port := u.Port()
	if port == "" && u.Scheme == "http" {
		port = "80"
	}
	return l.covers(host) || l.covers(host+":"+port)
}

// With returns the list with these entries added, each once.
func (l AllowList) With(entries ...string) (AllowList, error) {
	l = slices.Clone(l)
	for _, typed := range entries {
		entry, err := ParseAllowed(typed)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(l, entry) {
			l = append(l, entry)
		}
		if len(l) > maxAllowed {
			return nil, fault.Usage(fault.InvalidInput, "An allow list holds at most %d entries. *.example.com covers a whole domain.", maxAllowed)
		}
	}
	return l, nil
}

// Without returns the list less these entries. It never empties the list,
// since whoever strikes off a name does not mean to allow everyone.
func (l AllowList) Without(entries ...string) (AllowList, error) {
	struck, err := AllowList{}.With(entries...)
	if err != nil {
		return nil, err
	}
	kept := slices.DeleteFunc(slices.Clone(l), func(entry string) bool { return slices.Contains(struck, entry) })
	for _, entry := range struck {
		if kept.covers(entry) {
			return nil, fault.New(fault.InvalidInput, "A * entry covers %s, so it would still be allowed. Remove that entry too. Nothing was changed.", entry)
		}
		if !slices.Contains(l, entry) {
			return nil, fault.New(fault.InvalidInput, "%s is not on the allow list. Nothing was changed.", entry)
		}
	}
	if len(kept) == 0 {
		return nil, fault.New(fault.InvalidInput,
			"That would empty the allow list, and an empty one allows anyone. Use --clear for that, or pause the account to allow nobody. Nothing was changed.")
	}
	return kept, nil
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
