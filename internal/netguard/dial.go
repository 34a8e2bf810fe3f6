package netguard

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/vapi/vapi/internal/fault"
)

const (
	lookupTimeout = 5 * time.Second
	// connectTimeout is shared among a host's addresses, down to minConnectTimeout each.
	connectTimeout    = 20 * time.Second
	minConnectTimeout = 2 * time.Second
)

// dial connects only to addresses that it has checked, so a name cannot give
// one answer to the check and another to the connection.
func (o Options) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := o.admit(ctx, host)
	if err != nil {
		return nil, err
	}
	dialer := o.Dialer
	if dialer == nil {
		dialer = &net.Dialer{}
	}
	var firstErr error
	for _, addr := range addrs {
		attempt, cancel := context.WithTimeout(ctx, max(connectTimeout/time.Duration(len(addrs)), minConnectTimeout))
		conn, err := dialer.DialContext(attempt, network, net.JoinHostPort(addr.String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, firstErr
}

// admit returns host's addresses if the options allow every one of them.
func (o Options) admit(ctx context.Context, host string) ([]netip.Addr, error) {
	if o.AllowPrivate || (o.AllowLoopback && isLoopbackHost(host)) {
		return o.resolve(ctx, host)
	}
	if inDomain(host, "local") || inDomain(host, "internal") {
		return nil, privateAddress(host)
	}
	addrs, err := o.resolve(ctx, host)
	if slices.ContainsFunc(addrs, isPrivate) {
		return nil, privateAddress(host)
	}
	return addrs, err
}

func privateAddress(host string) error {
	return fault.New(PrivateAddress, "%q is not on the public internet, so nothing was sent to it", host).
		WithNext("vapi config set allowPrivateNetwork true")
}

func (o Options) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr.Unmap()}, nil
	}
	// Plain HTTP is allowed to these names, so DNS gets no say in them.
	if inDomain(host, "localhost") {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	resolver := o.Resolver
	if resolver == nil {
		resolver = net.DefaultResolver
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, err := resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("lookup %s: no address", host)
	}
	addrs := make([]netip.Addr, len(found))
	for i, addr := range found {
		addrs[i] = addr.Unmap()
	}
	// IPv4 goes first: a missing IPv4 route fails at once, while broken IPv6 tends to hang.
	slices.SortStableFunc(addrs, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return addrs, nil
}

type addressPlan struct {
	nat64, sixToFour, globalIPv6 netip.Prefix
	reserved                     []netip.Prefix
}

// ranges follows the IANA registries of special-purpose addresses.
var ranges = sync.OnceValue(func() addressPlan {
	prefix := netip.MustParsePrefix
	return addressPlan{
		nat64:      prefix("64:ff9b::/96"),
		sixToFour:  prefix("2002::/16"),
		globalIPv6: prefix("2000::/3"),
		reserved: []netip.Prefix{
			prefix("0.0.0.0/8"),       // this network
			prefix("100.64.0.0/10"),   // carrier-grade NAT
			prefix("192.0.0.0/24"),    // protocol assignments
			prefix("192.0.2.0/24"),    // documentation
			prefix("192.88.99.0/24"),  // 6to4 relays
			prefix("198.18.0.0/15"),   // benchmarking
			prefix("198.51.100.0/24"), // documentation
			prefix("203.0.113.0/24"),  // documentation
			prefix("240.0.0.0/4"),     // reserved
			prefix("2001::/23"),       // protocol assignments, Teredo, benchmarking
			prefix("2001:db8::/32"),   // documentation
			prefix("3fff::/20"),       // documentation
		},
	}
})

// isPrivate reports whether addr is anything but a public unicast address. An
// IPv6 address that leads to an IPv4 one is judged by that.
func isPrivate(addr netip.Addr) bool {
	plan, b := ranges(), addr.As16()
	switch {
	case plan.nat64.Contains(addr):
		addr = netip.AddrFrom4([4]byte(b[12:]))
	case plan.sixToFour.Contains(addr):
		addr = netip.AddrFrom4([4]byte(b[2:6]))
	case addr.Is6() && !plan.globalIPv6.Contains(addr):
		return true
	}
	return !addr.IsGlobalUnicast() || addr.IsPrivate() ||
		slices.ContainsFunc(plan.reserved, func(p netip.Prefix) bool { return p.Contains(addr) })
}
