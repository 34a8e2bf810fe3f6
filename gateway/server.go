// Package gateway serves a wallet over HTTP to agents that hold a token and no
// key: its tools at /mcp, and a proxy that pays at /pay/<url>.
package gateway

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/plainjson"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/swarm/agent"
	"github.com/vapi/vapi/wallet"
)

// CodeNoRoute is a path that the gateway does not serve.
const CodeNoRoute fault.Code = "not_found"

const (
	headerToken  = "X-Vapi-Token"
	headerCallID = "X-Call-Id"

	maxCallID = 128
)

// A handler answers the gateway's requests.
type handler struct {
	wallet  *wallet.Wallet
	workers agent.Workers
	hosts   hosts
	log     *slog.Logger

	load  load
	calls calls
}

// A visit is one request, and what the log will say of it.
type visit struct {
	http.ResponseWriter
	request *http.Request

	token  Token
	secret string
	wallet *wallet.Wallet // as the token sees it
	share  *share

	status int
	facts  []slog.Attr
}

func (v *visit) note(key, value string) {
	if value != "" {
		v.facts = append(v.facts, slog.String(key, value))
	}
}

func (v *visit) WriteHeader(status int) {
	v.status = status
	v.ResponseWriter.WriteHeader(status)
}

func (v *visit) Unwrap() http.ResponseWriter { return v.ResponseWriter }

// expectReader gives the client this long to take what is written next.
func (v *visit) expectReader(within time.Duration) {
	_ = http.NewResponseController(v).SetWriteDeadline(time.Now().Add(within)) // if the connection is gone, the write says so
}

func (v *visit) writeJSON(status int, value any) {
	v.expectReader(writePatience)
	v.Header().Set("Content-Type", "application/json")
	v.WriteHeader(status)
	_ = plainjson.NewEncoder(v).Encode(value) // there is nobody else to tell
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v, started := &visit{ResponseWriter: w, request: r, status: http.StatusOK}, time.Now()
	// No path, query or header is logged: any of them may hold a key.
	defer func() {
		if v.facts != nil {
			h.log.LogAttrs(context.Background(), slog.LevelInfo, "request", append(v.facts, slog.Int("status", v.status),
				slog.Int64("ms", time.Since(started).Milliseconds()), slog.String("client", r.RemoteAddr))...)
		}
	}()
	// Whatever a seller sends, a browser must not run it, and nothing may cache it.
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if err := h.route(v); err != nil {
		v.refuse(fault.From(err))
	}
}

// route does without [http.ServeMux], which would tidy the URL after /pay/.
func (h *handler) route(v *visit) error {
	if err := h.hosts.check(v.request); err != nil {
		return err
	}
	switch path := v.request.URL.Path; {
	case path == "/healthz":
		v.writeJSON(http.StatusOK, map[string]string{"status": "ok"})
		return nil
	case path == "/mcp" || path == "/mcp/":
		v.note("route", "/mcp")
		return h.admit(v, h.serveMCP)
	case strings.HasPrefix(path+"/", payPrefix):
		v.note("route", "/pay")
		return h.admit(v, (*visit).servePay)
	}
	return fault.New(CodeNoRoute, "This gateway serves /mcp, /pay/<url> and /healthz.")
}

// admit runs serve for the holder of a token, if there is room. The token is
// read afresh each time, so a revocation needs no word to the server.
func (h *handler) admit(v *visit, serve func(*visit) error) (err error) {
	if v.secret = takeSecret(v.request.Header); v.secret == "" {
		return invalidToken("Send a token of this wallet as `Authorization: Bearer %s…`.", secretPrefix)
	}
	v.token, err = verify(h.wallet.DB(), v.secret)
	if v.note("token", v.token.ID); err != nil {
		return err
	}

	callID := v.request.Header.Get(headerCallID)
	if len(callID) > maxCallID || callID != safetext.Line(callID) {
		return fault.Usage(fault.InvalidInput, "%s is one line of at most %d characters. Nothing was done.", headerCallID, maxCallID)
	}
	v.note("callId", callID)
	v.wallet = h.wallet.As(v.token.caller(callID))

	v.share = &share{load: &h.load, token: v.token.ID}
	defer v.share.release()
	if err := v.share.take(usage{requests: 1}); err != nil {
		return err
	}
	return serve(v)
}

// takeSecret returns the caller's token, and removes every header that holds
// any token, so that no later step can pass one on.
func takeSecret(header http.Header) (secret string) {
	// SDKs put their API key in one of the last two.
	for _, name := range []string{headerToken, "Authorization", "X-Api-Key"} {
		if words := strings.Fields(header.Get(name)); secret == "" && len(words) > 0 && strings.HasPrefix(words[len(words)-1], secretPrefix) {
			secret = words[len(words)-1]
		}
	}
	user, password, _ := (&http.Request{Header: header}).BasicAuth()
	if holdsSecret(user + password) {
		header.Del("Authorization")
	}
	for name, values := range header {
		if holdsSecret(name + strings.Join(values, "")) {
			delete(header, name)
		}
	}
	return secret
}

func holdsSecret(text string) bool { return strings.Contains(strings.ToLower(text), secretPrefix) }
