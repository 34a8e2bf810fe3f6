package wallet

import (
	"cmp"
	"context"
	"fmt"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
)

// A LinkState is how an account stands at the hosted service.
type LinkState string

// The states. Unknown is a link that the service could not be asked about.
const (
	LinkActive  LinkState = "active"
	LinkPaused  LinkState = "paused"
	LinkRevoked LinkState = "revoked"
	LinkNone    LinkState = "not_linked"
	LinkUnknown LinkState = "unknown"
)

// A LinkStatus is an account's link, and any code that waits for an owner.
type LinkStatus struct {
	Identity
	Linked bool      `json:"linked"`
	Status LinkState `json:"status"`
	*LinkDetails
	Pending *PendingLink `json:"pending,omitempty"`
	// LastError says why the last link failed, or why the service could not be asked.
	LastError string `json:"lastError,omitempty"`
	Message   string `json:"message"`
	Next      string `json:"next,omitempty"`
}

// LinkDetails are what only a linked account has.
type LinkDetails struct {
	Owner          chain.Address `json:"owner"`
	OwnerConfirmed bool          `json:"ownerConfirmed"`
	Service        string        `json:"service"`
	Label          string        `json:"label"`
	Scopes         []string      `json:"scopes"`
	LinkedAt       string        `json:"linkedAt"`
	// Router says whether a Router key is stored, and RouterKey the same in words.
	Router    bool   `json:"router"`
	RouterKey string `json:"routerKey"`
}

// A PendingLink is what an owner needs to approve a link.
type PendingLink struct {
	UserCode                string `json:"userCode"`
	VerificationURI         string `json:"verificationUri"`
	VerificationURIComplete string `json:"verificationUriComplete"`
	ExpiresAt               string `json:"expiresAt"`
}

func pendingOf(g link.Grant) *PendingLink {
	return &PendingLink{g.UserCode, g.VerificationURI, g.VerificationURIComplete, clock.ISO(g.ExpiresAt)}
}

func askOwner(g link.Grant) string {
	return fmt.Sprintf("To link it, the owner opens %s and approves the code %s.", g.VerificationURIComplete, g.UserCode)
}

// LinkStatus asks the service about an account's link, after finishing one that
// the owner has approved. What cannot be asked is told as it is stored.
func (w *Wallet) LinkStatus(ctx context.Context, account string) (LinkStatus, error) {
	a, err := w.Account(account)
	if err != nil {
		return LinkStatus{}, err
	}
	state, trouble := w.askLink(ctx, a.Address, w.Links().Self)
	return w.describeLink(a, state, trouble)
}

// StoredLink is [Wallet.LinkStatus] for a link that has just been made or confirmed.
func (w *Wallet) StoredLink(a accounts.Account) (LinkStatus, error) {
	return w.describeLink(a, LinkActive, nil)
}

// askLink finishes any approved link, and returns what the service says of it.
func (w *Wallet) askLink(ctx context.Context, address chain.Address, ask func(context.Context, chain.Address) (link.Self, error)) (LinkState, error) {
	if err := w.Links().Look(ctx, address); err != nil {
		return LinkUnknown, err
	}
	if stands, err := store.Read(w.db, func(tx *store.Tx) (bool, error) { return link.Stands(tx, address), nil }); !stands {
		return LinkUnknown, err
	}
	switch self, err := ask(ctx, address); {
	case fault.Is(err, link.CodeRevoked):
		return LinkRevoked, nil
	case err != nil:
		return LinkUnknown, err
	case self.Paused:
		return LinkPaused, nil
	}
	return LinkActive, nil
}

// linkState is what the database knows for sure, and otherwise what the service said.
func linkState(tx *store.Tx, address chain.Address, said LinkState) LinkState {
	switch l, linked := link.Get(tx, address); {
	case !linked:
		return LinkNone
	case l.Revoked:
		return LinkRevoked
	}
	return cmp.Or(said, LinkUnknown)
}

func (w *Wallet) describeLink(a accounts.Account, said LinkState, trouble error) (LinkStatus, error) {
	return store.Read(w.db, func(tx *store.Tx) (LinkStatus, error) {
		l, linked := link.Get(tx, a.Address)
		g, _ := link.GrantOf(tx, a.Address)
		s := LinkStatus{Identity: IdentityOf(a), Linked: linked, Status: linkState(tx, a.Address, said), LastError: g.Reason}
		if linked {
			s.LinkDetails = &LinkDetails{l.Owner, l.Confirmed(), l.Origin(), l.Label, l.Scopes, clock.ISO(l.LinkedAt), l.RouterBaseURL != "", "missing"}
			if s.Router {
				s.RouterKey = "stored"
			}
		}
		switch {
		case g.Pending():
			s.Pending, s.Message = pendingOf(g), askOwner(g)
		case !linked:
			s.Message, s.Next = "The account is not linked to an owner.", "vapi login --account "+a.Name
		case l.Revoked:
			s.Message, s.Next = "The link was revoked or has expired.", "vapi login --account "+a.Name
		case !l.Confirmed():
			s.Message = "Linked. Until a person confirms this owner in a terminal, it gets no money outside the caps."
			s.Next = confirmCommand(a.Name)
		default:
			s.Message = "Linked to a confirmed owner."
		}
		if trouble != nil {
			s.LastError, s.Next = trouble.Error(), cmp.Or(fault.From(trouble).Next, s.Next)
		}
		return s, nil
	})
}

func confirmCommand(account string) string { return "vapi owner confirm --account " + account }

// An AccountLink is an account's link as a list of accounts shows it.
type AccountLink struct {
	Link LinkState `json:"link"`
	// Owner and OwnerConfirmed are set while the link stands.
	Owner          *chain.Address `json:"owner,omitempty"`
	OwnerConfirmed *bool          `json:"ownerConfirmed,omitempty"`
	PendingLink    *PendingLink   `json:"pendingLink,omitempty"`
}

func accountLink(tx *store.Tx, address chain.Address, said LinkState) AccountLink {
	shown := AccountLink{Link: linkState(tx, address, said)}
	if l, linked := link.Standing(tx, address); linked {
		shown.Owner, shown.OwnerConfirmed = &l.Owner, new(l.Confirmed())
	}
	if g, _ := link.GrantOf(tx, address); g.Pending() {
		shown.PendingLink = pendingOf(g)
	}
	return shown
}

// A StatusOwner is the owner that a status names.
type StatusOwner struct {
	Address   chain.Address `json:"address"`
	Linked    bool          `json:"linked"`
	Confirmed bool          `json:"confirmed"`
	Console   string        `json:"console"`
}

func statusOwner(tx *store.Tx, of []accounts.Account) *StatusOwner {
	for _, a := range of {
		if l, linked := link.Standing(tx, a.Address); linked {
			return &StatusOwner{l.Owner, true, l.Confirmed(), l.Origin()}
		}
	}
	return nil
}

// glanceAtLinks finishes approved links and asks about the others, all at once.
// It opens no vault that would need a prompt.
func (w *Wallet) glanceAtLinks(ctx context.Context, of []accounts.Account) []LinkState {
	states := make([]LinkState, len(of))
	var worthAsking []int
	_ = w.db.View(func(tx *store.Tx) error { // the caller's own read reports a broken database
		for i, a := range of {
			if g, _ := link.GrantOf(tx, a.Address); g.Open() || link.Stands(tx, a.Address) {
				worthAsking = append(worthAsking, i)
			}
		}
		return nil
	})
	if len(worthAsking) == 0 || !w.unlocked() {
		return states
	}
	// A poll or a refresh outlives ctx, and is then left to land in the background.
	type answer struct {
		i     int
		state LinkState
	}
	answers := make(chan answer, len(worthAsking))
	for _, i := range worthAsking {
		w.linkWork.start(func(context.Context) {
			state, _ := w.askLink(ctx, of[i].Address, w.Links().Glance)
			answers <- answer{i, state}
		})
	}
	for range worthAsking {
		select {
		case a := <-answers:
			states[a.i] = a.state
		case <-ctx.Done():
			return states
		}
	}
	return states
}
