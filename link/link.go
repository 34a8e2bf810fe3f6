// Package link ties an account to an owner at the hosted service, and makes the
// requests that need such a link: the owner's other agents and relayed transfers.
//
// What anyone may read about a link is in the database, keyed by address. Its
// tokens and Router keys are sealed, and go only to the origin that gave them.
package link

import (
	"net/url"
	"slices"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
)

// Codes of what goes wrong with a link.
const (
	CodeNotLinked     fault.Code = "not_linked"
	CodeAlreadyLinked fault.Code = "already_linked"
	CodeRevoked       fault.Code = "link_revoked"
	CodeDenied        fault.Code = "link_denied"
	CodeExpired       fault.Code = "link_expired"
	// CodeFailed is a link that the service would not start or finish.
	CodeFailed       fault.Code = "link_failed"
	CodeOwnerChanged fault.Code = "owner_changed"

	// CodeUnavailable is a service that did not answer, or asked for a later try.
	CodeUnavailable fault.Code = "service_unavailable"
	// CodeNotReady is an owner who has not finished setting up their account.
	CodeNotReady fault.Code = "account_not_ready"
	// CodeUnsupported is a service that lacks a route.
	CodeUnsupported fault.Code = "service_unsupported"
	// CodeService is any other refusal, or a reply that makes no sense.
	CodeService fault.Code = "service_error"
)

// What a link may be allowed to do.
const (
	ScopeCall    = "mcp:call"
	ScopeRouter  = "router.use"
	ScopePublish = "call.publish"
)

var links = store.Table[Link]("links")

// A Link is an account's standing at the hosted service. It holds no secret.
type Link struct {
	Address chain.Address `json:"address"`
	// APIBase is the service that the link was made with, whatever the settings say now.
	APIBase string        `json:"apiBase"`
	Owner   chain.Address `json:"owner"`
	Label   string        `json:"label"`
	Scopes  []string      `json:"scopes"`
	// RouterBaseURL is set while a Router key is stored.
	RouterBaseURL string    `json:"routerBaseUrl,omitempty"`
	LinkedAt      time.Time `json:"linkedAt"`
	// ConfirmedAt is when a person said that Owner is theirs. Anyone who sees a
	// link's code can become its owner, so until then Owner may be a stranger.
	ConfirmedAt time.Time `json:"confirmedAt,omitzero"`
	// Revoked is set once the service has said that the link is gone.
	Revoked bool `json:"revoked,omitempty"`
}

// Confirmed reports whether the link stands and a person has confirmed its owner.
func (l Link) Confirmed() bool { return !l.Revoked && !l.ConfirmedAt.IsZero() }

// Origin returns the service's origin, which unlike APIBase never holds a password.
func (l Link) Origin() string {
	base, err := url.Parse(l.APIBase)
	if err != nil {
		return ""
	}
	return netguard.Origin(base)
}

// Allows reports whether the link has every one of scopes.
func (l Link) Allows(scopes ...string) bool {
	return !slices.ContainsFunc(scopes, func(scope string) bool { return !slices.Contains(l.Scopes, scope) })
}

// Get returns an account's link, which may be revoked.
func Get(tx *store.Tx, address chain.Address) (Link, bool) {
	return links.Get(tx, accounts.Key(address))
}

// Standing returns an account's link, unless it has none or that is revoked.
func Standing(tx *store.Tx, address chain.Address) (Link, bool) {
	l, found := Get(tx, address)
	return l, found && !l.Revoked
}

// Stands reports whether an account has a link that is not revoked.
func Stands(tx *store.Tx, address chain.Address) bool {
	_, stands := Standing(tx, address)
	return stands
}

// Active returns an account's link, or the error that says how to get one.
func Active(tx *store.Tx, address chain.Address) (Link, error) {
	l, linked := Get(tx, address)
	if linked && !l.Revoked {
		return l, nil
	}
	name := nameOf(tx, address)
	if g, asked := GrantOf(tx, address); asked && g.Pending() {
		return l, fault.New(CodeNotLinked, "The account %s is not linked yet. Its owner has to approve the code %s at %s",
			name, g.UserCode, g.VerificationURIComplete).WithNext("vapi whoami --account %s", name)
	}
	if linked {
		return l, fault.New(CodeRevoked, "The link of the account %s was revoked or has expired.", name).WithNext("vapi login --account %s", name)
	}
	return l, fault.New(CodeNotLinked, "The account %s is not linked to an owner.", name).WithNext("vapi login --account %s", name)
}

// Absent reports whether err says that an account has no link that stands.
func Absent(err error) bool { return fault.Is(err, CodeNotLinked) || fault.Is(err, CodeRevoked) }

// ConfirmedOwner returns the owner to whom an account's money may go outside its caps.
func ConfirmedOwner(tx *store.Tx, address chain.Address) (owner chain.Address, ok bool) {
	if l, _ := Get(tx, address); l.Confirmed() {
		return l.Owner, true
	}
	return owner, false
}

// Confirm records that a person vouches for the owner that they were shown.
// The caller has checked that a person asks.
func Confirm(tx *store.Tx, address, shown chain.Address) error {
	l, err := Active(tx, address)
	if err != nil {
		return err
	}
	if l.Owner != shown {
		name := nameOf(tx, address)
		return fault.New(CodeOwnerChanged, "The owner of the account %s is %s, not %s. Nothing was confirmed.", name, l.Owner, shown).
			WithNext("vapi owner --account %s", name)
	}
	l.ConfirmedAt = clock.Now()
	l.save(tx)
	return nil
}

func (l Link) save(tx *store.Tx) { links.Put(tx, accounts.Key(l.Address), l) }

// nameOf returns the account's name as a command takes it.
func nameOf(tx *store.Tx, address chain.Address) string {
	if a, ok := accounts.At(tx, address); ok {
		return safetext.Quote(a.Name)
	}
	return address.String()
}

func record(tx *store.Tx, address chain.Address, event, detail string) {
	a, _ := accounts.At(tx, address)
	a.Address = address
	audit.Record(tx, a.Event(event, detail))
}
