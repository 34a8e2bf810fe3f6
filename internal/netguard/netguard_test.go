package netguard

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vapi/vapi/internal/fault"
)

// A fakeNet resolves every name to the same addresses, and opens no connection
// but to the test's own server.
type fakeNet struct {
	answers string
	server  *httptest.Server
	dialed  []string
}

func (f *fakeNet) LookupNetIP(context.Context, string, string) (addrs []netip.Addr, _ error) {
	for answer := range strings.FieldsSeq(f.answers) {
		addrs = append(addrs, netip.MustParseAddr(answer))
	}
	return addrs, nil
}

func (f *fakeNet) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	f.dialed = append(f.dialed, address)
	if f.server == nil {
		return nil, errors.New("unreachable")
	}
	return new(net.Dialer).DialContext(ctx, network, f.server.Listener.Addr().String())
}

func (f *fakeNet) client(opts Options) *http.Client {
	opts.Resolver, opts.Dialer = f, f
	return New(opts)
}

func request(t *testing.T, method, target string) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, target, nil)
	if err != nil {
		t.Fatal(err)
	}
	return req
}

func send(client *http.Client, req *http.Request) (status int, body string, err error) {
	resp, err := client.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

const public = "93.184.215.14"

func TestPrivateAddressesAreNeverDialed(t *testing.T) {
	t.Parallel()
	for addr := range strings.FieldsSeq(`0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 127.9.9.9 169.254.1.1 172.31.255.255
		192.0.0.8 192.0.2.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
		:: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:100.64.0.1 64:ff9b::a00:1 64:ff9b:1::1 100::1 2001::1 2001:2::1
		2001:db8::1 2002:7f00:1:: 3fff::1 fc00::1 fe80::1 fec0::1 ff02::1`) {
		for _, host := range []string{net.JoinHostPort(addr, "443"), "seller.test"} {
			f := &fakeNet{answers: public + " " + addr}
			if _, _, err := send(f.client(Options{}), request(t, "GET", "https://"+host)); !fault.Is(err, PrivateAddress) || f.dialed != nil {
				t.Errorf("%s as %s: %v after dialing %v", addr, host, err, f.dialed)
			}
		}
	}
}

func TestWhatEachOptionAdmits(t *testing.T) {
	t.Parallel()
	loopback, private := Options{AllowLoopback: true}, Options{AllowPrivate: true}
	for _, test := range []struct {
		opts            Options
		target, answers string
		want            string // what is dialed, or the code
	}{
		{Options{}, "https://seller.test", "2606:4700::1 ::ffff:" + public, public + ":443 [2606:4700::1]:443"},
		{Options{}, "https://seller.test:8443", "64:ff9b::808:808", "[64:ff9b::808:808]:8443"},
		{Options{}, "https://LocalHost.", public, "private_address"},
		{Options{}, "http://a.localhost", public, "private_address"},
		{Options{}, "https://printer.local", public, "private_address"},
		{Options{}, "https://db.INTERNAL.", public, "private_address"},
		{Options{}, "https://[fe80::1%25eth0]", "", "private_address"},
		{Options{}, "https://user:pass@seller.test", public, "invalid_url"},
		{loopback, "http://localhost:81", public, "127.0.0.1:81 [::1]:81"},
		{loopback, "https://seller.test", "127.0.0.1", "private_address"},
		{loopback, "https://10.0.0.1", "", "private_address"},
		{private, "https://db.internal", "10.0.0.1", "10.0.0.1:443"},
		{private, "http://a.localhost", public, "127.0.0.1:80 [::1]:80"},
		{private, "http://10.0.0.1", "", "insecure_url"},
		{private, "http://seller.test", "127.0.0.1", "insecure_url"},
	} {
		f := &fakeNet{answers: test.answers}
		_, _, err := send(f.client(test.opts), request(t, "GET", test.target))
		got := strings.Join(f.dialed, " ")
		if got == "" {
			got = string(fault.From(err).Code)
		}
		if got != test.want {
			t.Errorf("%s with %+v: got %s, want %s", test.target, test.opts, got, test.want)
		}
	}
}

func TestPinnedConnectionStillVerifiesTheName(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	client := (&fakeNet{answers: public, server: server}).client(Options{RootCAs: roots})
	if status, _, err := send(client, request(t, "GET", "https://example.com")); status != http.StatusNotFound {
		t.Errorf("the certificate's own name: %d, %v", status, err)
	}
	if _, _, err := send(client, request(t, "GET", "https://other.test")); !errors.As(err, new(x509.HostnameError)) {
		t.Errorf("another name: %v", err)
	}
}

func TestGuardedClientUsesNoProxy(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://127.0.0.1:1")
	req := request(t, "GET", "https://seller.test")
	for _, opts := range []Options{{}, {AllowLoopback: true}} {
		if proxy, err := opts.route(req); proxy != nil || err != nil {
			t.Errorf("%+v: %v, %v", opts, proxy, err)
		}
	}
	if proxy, err := (Options{AllowPrivate: true}).route(req); proxy == nil {
		t.Errorf("an unguarded client ignored the proxy: %v", err)
	}
}

func TestResponsesPassUntouched(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size := MaxHeaderBytes - 1024
		if r.URL.Path == "/huge" {
			size = MaxHeaderBytes
		}
		w.Header().Set("Payment-Required", strings.Repeat("a", size))
		w.Header().Set("Location", "/huge")
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(http.StatusFound)
		_, _ = io.WriteString(w, "raw"+r.Header.Get("Accept-Encoding"))
	}))
	defer server.Close()
	withPassword := strings.Replace(server.URL, "//", "//user:pass@", 1)
	if status, body, err := send(Own(), request(t, "GET", withPassword)); status != http.StatusFound || body != "raw" {
		t.Errorf("got %d %q, %v", status, body, err)
	}
	if _, _, err := send(Own(), request(t, "GET", server.URL+"/huge")); err == nil {
		t.Error("headers over the limit were read")
	}
}

func TestOnceReusesAConnectionButNeverResends(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		method string
		once   bool
		want   int32
	}{{"GET", false, 2}, {"GET", true, 1}, {"POST", false, 2}, {"POST", true, 1}} {
		var copies atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/paid" && copies.Add(1) == 1 {
				panic(http.ErrAbortHandler)
			}
		}))
		t.Cleanup(server.Close)
		f := &fakeNet{server: server}
		client := f.client(Options{AllowLoopback: true})
		if _, _, err := send(client, Once(request(t, "GET", server.URL))); err != nil {
			t.Fatal(err)
		}
		req := request(t, test.method, server.URL+"/paid")
		req.Header.Set("Idempotency-Key", "1")
		if test.once {
			req = Once(req)
		}
		_, _, err := send(client, req)
		if copies.Load() != test.want || len(f.dialed) != int(test.want) || errors.Is(err, errConnectionLost) != test.once {
			t.Errorf("%+v: %d copies over %d connections, %v", test, copies.Load(), len(f.dialed), err)
		}
	}
}

func TestParseURL(t *testing.T) {
	t.Parallel()
	for raw, want := range map[string]fault.Code{
		" HTTPS://seller.test/a\n": "", "http://[::1]:8080": "", "http://127.0.0.2": "",
		"http://localhost.seller.test": InsecureURL, "http://notlocalhost": InsecureURL,
		"seller.test/a": InvalidURL, "ftp://seller.test": InvalidURL, "https://": InvalidURL, "https://a:99999": InvalidURL,
		"https://u:hunter2@seller.test": InvalidURL, "https://a b/hunter2": InvalidURL,
	} {
		_, err := ParseURL(raw)
		if (err == nil) != (want == "") || err != nil && (!fault.Is(err, want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("ParseURL(%q): %v; want %q", raw, err, want)
		}
	}
}

func TestSameOrigin(t *testing.T) {
	t.Parallel()
	a, _ := url.Parse("https://seller.test/a")
	for raw, want := range map[string]bool{
		"https://SELLER.test:443/b": true, "http://seller.test:443": false, "https://seller.test:444": false,
		"https://api.seller.test": false, "https://ſeller.test": false,
	} {
		if b, _ := url.Parse(raw); SameOrigin(a, b) != want {
			t.Errorf("%s: want %v", raw, want)
		}
	}
}

func TestReadAll(t *testing.T) {
	t.Parallel()
	if data, err := ReadAll(strings.NewReader("1234"), 4, "the body"); string(data) != "1234" || err != nil {
		t.Errorf("at the limit: %q, %v", data, err)
	}
	if _, err := ReadAll(strings.NewReader("12345"), 4, "the body"); !fault.Is(err, TooLarge) {
		t.Errorf("over the limit: %v", err)
	}
}
