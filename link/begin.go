package link

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/x402"
)

const (
	statement = "Link this wallet to a vAPI account as an agent."
	// signInChain is Base, which the service expects whatever networks are on.
	signInChain = 8453
	maxLabel    = 32
	// MaxRouterAllowance is the most that a link may suggest.
	MaxRouterAllowance = 1000 * chain.Dollar
)

// A Request asks for a link.
type Request struct {
	Address chain.Address
	// Sign signs a digest with Address's key.
	Sign    func(chain.Hash) ([]byte, error)
	APIBase string
	// Label and Device are made to fit, as by [Slug].
	Label, Device string
	Scopes        []string
	// RouterAllowance is a suggestion, per day. The owner decides.
	RouterAllowance *chain.Amount
	// Sponsor is another linked account, if there is one. On a device that its
	// owner trusts, its token gets the link approved with no browser.
	Sponsor chain.Address
	// Replace lets the request take the place of a link, or of one that is pending.
	Replace bool
}

// Slug returns text as the service takes a label or a device: at most 32 of a-z,
// 0-9 and inner dashes. It is empty if text has nothing to keep.
func Slug(text string) string {
	slug := strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	}), "-")
	return strings.TrimRight(slug[:min(len(slug), maxLabel)], "-")
}

// Begin asks the service for a code that the owner approves, and stores it so
// that any process can finish the link. Without req.Replace it returns a grant
// that is already pending, and refuses an account that is linked.
func (c *Client) Begin(ctx context.Context, req Request) (g Grant, err error) {
	var bearer string
	if !req.Sponsor.IsZero() && req.Sponsor != req.Address {
		if t, err := c.freshTokens(ctx, req.Sponsor); err == nil && t.Link.APIBase == req.APIBase {
			bearer = t.Access
		}
	}
	err = c.locked(ctx, req.Address, func(context.Context) error {
		if !req.Replace {
			if g, err = c.standingGrant(req.Address); err != nil || g.Pending() {
				return err
			}
		}
		var deviceCode string
		if g, deviceCode, err = c.authorizeDevice(ctx, req, bearer); err != nil {
			return err
		}
		if err := seal(c.Secrets, deviceCodeName(req.Address), deviceCode); err != nil {
			return err
		}
		return c.DB.Update(func(tx *store.Tx) error {
			record(tx, req.Address, "link.begin", strings.Join(g.Scopes, " "))
			g.save(tx)
			return nil
		})
	})
	return g, err
}

// standingGrant returns the account's last grant, unless the account is linked.
func (c *Client) standingGrant(address chain.Address) (Grant, error) {
	return store.Read(c.DB, func(tx *store.Tx) (Grant, error) {
		if l, linked := Standing(tx, address); linked {
			name := nameOf(tx, address)
			return Grant{}, fault.New(CodeAlreadyLinked, "The account %s is already linked to the owner %s. Only a person can replace a link, in a terminal.",
				name, l.Owner).WithNext("vapi login --account %s", name)
		}
		g, _ := GrantOf(tx, address)
		return g, nil
	})
}

func (c *Client) authorizeDevice(ctx context.Context, req Request, bearer string) (g Grant, deviceCode string, err error) {
	message, signature, err := c.signIn(ctx, req)
	if err != nil {
		return g, "", err
	}
	g = Grant{Address: req.Address, APIBase: req.APIBase, Label: cmp.Or(Slug(req.Label), "agent"), Scopes: req.Scopes}
	body := map[string]any{
		"agent_message": message, "agent_signature": signature, "label": g.Label, "scope": strings.Join(req.Scopes, " "),
		"device": cmp.Or(Slug(req.Device), "device"), "trust_device": true,
	}
	if req.RouterAllowance != nil {
		body["router_allowance_usd"] = json.Number(min(*req.RouterAllowance, MaxRouterAllowance).USD())
	}
	reply, err := c.send(ctx, req.APIBase, bearer, Call{Method: http.MethodPost, Path: "/oauth/device_authorization", Body: body}, signature)
	switch {
	case err != nil:
		return g, "", err
	case bearer != "" && (reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden):
		return c.authorizeDevice(ctx, req, "") // the sponsor's token may be what was refused
	case reply.Status == http.StatusBadRequest || reply.Status == http.StatusUnauthorized:
		return g, "", fault.New(CodeFailed, "The service would not start a link (%s).", reply.describe())
	}
	deviceCode, err = g.read(reply)
	return g, deviceCode, err
}

// read fills g from the service's reply, and returns the secret that goes with it.
func (g *Grant) read(reply Reply) (deviceCode string, err error) {
	var issued struct {
		DeviceCode   string  `json:"device_code"`
		UserCode     string  `json:"user_code"`
		URI          string  `json:"verification_uri"`
		URIComplete  string  `json:"verification_uri_complete"`
		ExpiresIn    seconds `json:"expires_in"`
		Interval     seconds `json:"interval"`
		AutoApproved bool    `json:"auto_approved"`
	}
	if err := reply.Decode(&issued); err != nil {
		return "", err
	}
	// These are printed and opened in a browser, so they must be web addresses.
	page, err := netguard.ParseURL(issued.URI)
	filledIn, errFilledIn := netguard.ParseURL(cmp.Or(issued.URIComplete, issued.URI))
	if err != nil || errFilledIn != nil || issued.DeviceCode == "" || issued.UserCode == "" {
		return "", errGarbled()
	}
	now := clock.Now()
	g.UserCode, g.AutoApproved = safetext.Brief(issued.UserCode, 64), issued.AutoApproved
	g.VerificationURI, g.VerificationURIComplete = safetext.Line(page.String()), safetext.Line(filledIn.String())
	g.ExpiresAt, g.Interval = now.Add(issued.ExpiresIn.or(20*time.Minute)), issued.Interval.or(5*time.Second)
	if g.NextPoll = now; !g.AutoApproved {
		g.NextPoll = now.Add(g.Interval)
	}
	return issued.DeviceCode, nil
}

// signIn proves to the service that this wallet holds the account's key.
func (c *Client) signIn(ctx context.Context, req Request) (message, signature string, err error) {
	base, err := netguard.ParseEndpoint(req.APIBase)
	if err != nil {
		return "", "", err
	}
	reply, err := c.Send(ctx, req.APIBase, Call{Method: http.MethodGet, Path: "/api/auth/siwe-nonce?purpose=link"})
	if err != nil {
		return "", "", err
	}
	var issued struct {
		Nonce string `json:"nonce"`
	}
	if err := reply.Decode(&issued); err != nil {
		return "", "", err
	}
	message, err = x402.SignInMessage{
		Domain: netguard.Host(base), Address: req.Address, Statement: statement, URI: netguard.Origin(base),
		ChainID: signInChain, Nonce: issued.Nonce, IssuedAt: clock.ISO(clock.Now()),
	}.Text()
	if err != nil {
		return "", "", fault.New(CodeFailed, "The service's sign-in request was not signed, because %w.", err)
	}
	signed, err := req.Sign(x402.PersonalDigest(message))
	return message, hexutil.Encode(signed), err
}
