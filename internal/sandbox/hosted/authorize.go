package hosted

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/accounts"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/reply"
)

var (
	labelPattern   = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)
	messagePattern = regexp.MustCompile(`^(\S+) wants you to sign in with your Ethereum account:\n(0x[0-9a-fA-F]{40})\n\n` +
		`Link this wallet to a vAPI account as an agent\.\n\nURI: (\S+)\nVersion: 1\nChain ID: 8453\nNonce: (\w+)\n` +
		`Issued At: \d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$`)
	knownScopes = []string{"mcp:call", "router.use", "call.publish", "tasks:read", "tasks:write"}
)

// A grant is a link that was asked for. Its Agent has an owner once it is approved.
type grant struct {
	Agent
	deviceCode, userCode string
	expires, polled      time.Time
	interval             time.Duration
	denied, collected    bool
}

func (g *grant) undecided() bool {
	return g.Owner == common.Address{} && !g.denied && time.Now().Before(g.expires)
}

type linkRequest struct {
	Message     string      `json:"agent_message"`
	Signature   string      `json:"agent_signature"`
	Label       string      `json:"label"`
	Scope       string      `json:"scope"`
	Device      string      `json:"device"`
	TrustDevice bool        `json:"trust_device"`
	Allowance   json.Number `json:"router_allowance_usd"`
}

func (s *Service) serveNonce(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("purpose") != "link" {
		refuse(w, http.StatusBadRequest, "invalid_request")
		return
	}
	nonce := rand.Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nonces[nonce] = true
	reply.JSON(w, http.StatusOK, object{"nonce": nonce})
}

func readLinkRequest(r *http.Request) (req linkRequest, allowance float64, ok bool) {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		field := r.PostFormValue
		req = linkRequest{
			field("agent_message"), field("agent_signature"), field("label"), field("scope"), field("device"),
			field("trust_device") == "true", json.Number(field("router_allowance_usd")),
		}
	} else if json.NewDecoder(r.Body).Decode(&req) != nil {
		return req, 0, false
	}
	allowance, err := cmp.Or(req.Allowance, "1").Float64()
	return req, allowance, err == nil && allowance >= 0 && allowance <= 1000 && req.Message != "" && req.Signature != "" &&
		labelPattern.MatchString(req.Label) && (req.Device == "" || labelPattern.MatchString(req.Device))
}

func (s *Service) serveAuthorize(w http.ResponseWriter, r *http.Request) {
	req, allowance, ok := readLinkRequest(r)
	if !ok {
		refuse(w, http.StatusBadRequest, "invalid_request")
		return
	}
	scopes := strings.Fields(cmp.Or(req.Scope, "mcp:call router.use"))
	if !covers(knownScopes, scopes) {
		refuse(w, http.StatusBadRequest, "invalid_scope")
		return
	}
	sponsor, sponsored := s.Authenticate(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	wallet, ok := s.signer(req)
	if !ok {
		refuse(w, http.StatusUnauthorized, "invalid_agent_signature")
		return
	}

	code := rand.Text()
	g := &grant{
		Agent:      Agent{Wallet: wallet, Label: req.Label, Device: req.Device, Scopes: scopes, RouterAllowanceUSD: allowance},
		deviceCode: "dc_" + rand.Text(), userCode: code[:4] + "-" + code[4:8],
		expires: time.Now().Add(grantLifetime), polled: time.Now(), interval: PollInterval,
	}
	s.grants = append(s.grants, g)
	issued := object{
		"device_code": g.deviceCode, "user_code": g.userCode, "client_id": clientID(wallet),
		"verification_uri": s.origin + "/link", "verification_uri_complete": s.origin + "/link?code=" + g.userCode,
		"expires_in": grantLifetime.Seconds(), "interval": g.interval.Seconds(),
	}
	trustedUpTo, trusted := s.trusted[device{sponsor.Owner, req.Device}]
	withinAllowance := !slices.Contains(scopes, "router.use") || req.Allowance != "" && allowance <= trustedUpTo
	if sponsored && trusted && req.TrustDevice && sponsor.Device == req.Device && sponsor.Wallet != wallet &&
		covers(sponsor.Scopes, scopes) && withinAllowance && s.hasRoom(sponsor.Owner, wallet) {
		g.Owner, g.polled, issued["auto_approved"] = sponsor.Owner, time.Time{}, true
	}
	reply.JSON(w, http.StatusOK, issued)
}

// signer returns the wallet that signed a link message for this origin, and uses up its nonce.
func (s *Service) signer(req linkRequest) (wallet common.Address, ok bool) {
	parts := messagePattern.FindStringSubmatch(req.Message)
	signature, err := hexutil.Decode(req.Signature)
	if parts == nil || err != nil {
		return wallet, false
	}
	host, address, uri, nonce := parts[1], parts[2], parts[3], parts[4]
	issued := s.nonces[nonce]
	delete(s.nonces, nonce)
	wallet = common.HexToAddress(address)
	return wallet, issued && uri == s.origin && "http://"+host == s.origin && address == wallet.Hex() &&
		facilitator.SignedBy(wallet, accounts.TextHash([]byte(req.Message)), signature)
}

func (s *Service) hasRoom(owner, wallet common.Address) bool {
	return len(slices.DeleteFunc(s.family(owner), func(a Agent) bool { return a.Revoked || a.Wallet == wallet })) < maxAgents
}

func covers(have, want []string) bool {
	return !slices.ContainsFunc(want, func(scope string) bool { return !slices.Contains(have, scope) })
}
