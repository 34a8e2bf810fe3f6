package gateway

import (
	"net/url"
	"testing"
)

// A path names one web URL, and the same one when a client sends it as the gateway spells it.
func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"https://a.example/a%2Fb?c=d#e", "https:/a.example:8443/{x}", "https%3A%2F%2Fa.example%2Fx%3Fy?z", "ftp://a.example"} {
		f.Add(seed)
	}
	read := func(path string) (*url.URL, error) {
		u, err := url.ParseRequestURI(payPrefix + path)
		if err != nil {
			return nil, err
		}
		return targetOf(u)
	}
	f.Fuzz(func(t *testing.T, path string) {
		target, err := read(path)
		if err != nil {
			return
		}
		target.Fragment = ""
		again, err := read(target.String())
		if err != nil || again.Host != target.Host || again.RequestURI() != target.RequestURI() || target.Scheme != "http" && target.Scheme != "https" {
			t.Fatalf("%q is read as %q, and that as %q: %v", path, target, again, err)
		}
	})
}
