package netguard

import "testing"

// A URL goes to the same place once it has been stored and read again.
func FuzzURL(f *testing.F) {
	for _, seed := range []string{"https://api.example.com/a%2Fb?c=d#e", " HTTP://[::1]:80 ", "http://a.localhost./", "https://u:p@example.com"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		u, err := ParseURL(typed)
		if err != nil {
			return
		}
		again, err := ParseURL(u.String())
		if err != nil || !SameOrigin(u, again) || IsLoopback(u) != IsLoopback(again) || u.Scheme != "http" && u.Scheme != "https" {
			t.Fatalf("%q is stored as %q, which is read as %v: %v", typed, u, again, err)
		}
		if e, err := ParseEndpoint(typed); err == nil && e.Scheme != "https" && !IsLoopback(e) {
			t.Fatalf("%q would carry a secret in the clear", typed)
		}
	})
}
