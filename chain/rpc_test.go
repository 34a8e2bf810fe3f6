package chain

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/vapi/vapi/internal/fault"
)

func TestBalancesFitTheEndpointsBatchLimit(t *testing.T) {
	t.Parallel()
	accounts := make([]Address, 25)
	for i := range accounts {
		accounts[i] = Address{19: byte(i)}
	}
	// The endpoint runs no program, which takes the first trips to find out.
	for limit, wantTrips := range map[int]int{10: 1 + 3, 3: 1 + 1 + 13, 1: 4 + 50} {
		n := &node{maxBatch: limit}
		balances, err := serve(t, n).Balances(t.Context(), accounts)
		if err != nil || len(balances) != len(accounts) || n.trips != wantTrips {
			t.Fatalf("limit %d: %v, %v in %d trips; want %d", limit, balances, err, n.trips, wantTrips)
		}
		for i, balance := range balances {
			if balance != Amount(i) {
				t.Errorf("limit %d: balance %d is %d", limit, i, balance)
			}
		}
	}
}

func TestHugeBalanceIsCapped(t *testing.T) {
	t.Parallel()
	if got, err := serve(t, &node{}).Balances(t.Context(), []Address{{0xff}}); err != nil || got[0] != MaxAmount {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWrongChain(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{10, 1} {
		c := serve(t, &node{maxBatch: limit})
		c.network.ChainID = 1
		if _, err := c.Balances(t.Context(), []Address{{}}); !fault.Is(err, WrongChain) {
			t.Errorf("limit %d: %v", limit, err)
		}
	}
}

func TestNoRPC(t *testing.T) {
	t.Parallel()
	_, err := Dial(Network{Name: "anvil"}, nil).Head(t.Context())
	if !fault.Is(err, NoRPC) || fault.From(err).Next != "vapi config set networks.anvil.rpcUrl <url>" {
		t.Errorf("got %v", err)
	}
}

func TestRateLimitIsRetried(t *testing.T) {
	t.Parallel()
	n := &node{}
	n.override = func(string) map[string]any {
		if n.trips == 1 {
			return refusal("over rate limit")
		}
		return nil
	}
	if head, err := serve(t, n).Head(t.Context()); err != nil || head != (Block{headAt, blockTime(headAt)}) {
		t.Errorf("got %v, %v", head, err)
	}
}

func TestBrokenEndpointsFailWithoutLeakingTheKey(t *testing.T) {
	t.Parallel()
	text := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	closed := httptest.NewServer(nil)
	closed.Close()
	clients := map[string]*Client{
		"empty":       serve(t, text(200, "")),
		"no answers":  serve(t, text(200, "[]")),
		"null":        serve(t, text(200, "null")),
		"page":        serve(t, text(502, "<html>"+testLink)),
		"redirect":    serve(t, text(307, "")),
		"too large":   serve(t, text(200, strings.Repeat(" ", maxReplyBytes+1))),
		"echo":        serve(t, text(401, `{"id":null,"error":{"code":1,"message":"\u001b[2Jbad key `+testKey+`"}}`)),
		"hang up":     serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })),
		"down":        Dial(Network{RPCURL: strings.Replace(closed.URL, "//", "//"+testKey+":"+testKey+"@", 1) + testLink}, nil),
		"invalid URL": Dial(Network{RPCURL: closed.URL + "/%zz" + testLink}, nil),
	}
	for name, c := range clients {
		_, err := c.Head(t.Context())
		if !fault.Is(err, RPCUnavailable) {
			t.Fatalf("%s: %v", name, err)
		}
		if shown, _ := json.Marshal(err); strings.Contains(string(shown), testKey) || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%s: %s", name, shown)
		}
	}
}
