package gateway

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// The ways in which a token cannot be made, found or used.
const (
	CodeTokenName    fault.Code = "invalid_token_name"
	CodeTokenExists  fault.Code = "token_exists"
	CodeTokenUnknown fault.Code = "token_not_found"
	CodeInvalidToken fault.Code = "invalid_token"
)

// The states of a token.
const (
	Active  = "active"
	Expired = "expired"
	Revoked = "revoked"
)

// secretPrefix starts every secret, so that one is known wherever it turns up.
const secretPrefix = "vapi_gw_"

var (
	// tokens keeps dead tokens too, so that no id is given out twice.
	tokens = store.Table[Token]("tokens")
	// tokenIDs maps the hash of a secret to its token.
	tokenIDs = store.Index("token-hashes")
)

// A Grant is what the holder of a token may do.
type Grant struct {
	Name string `json:"name"`
	// Account confines the holder to that account and those made from it.
	Account chain.Address `json:"account"`
	// PerDay, if set, is the most that it may spend in a UTC day, from all of them.
	PerDay *chain.Amount `json:"perDay,omitempty"`
	// Toolsets, unless empty, are the only ones that it may use.
	Toolsets []string  `json:"toolsets,omitempty"`
	ReadOnly bool      `json:"readOnly,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`
}

// A Token is a grant as it is stored. Only the hash of its secret is kept.
type Token struct {
	// ID goes on receipts, and keeps one token's purchases from another's. It is
	// the name, with a number if an earlier token had that name: ci, ci.2.
	ID string `json:"id"`
	Grant
	Created time.Time `json:"created"`
	Revoked time.Time `json:"revoked,omitzero"`
}

func (t Token) state() string {
	switch {
	case !t.Revoked.IsZero():
		return Revoked
	case !t.Expires.IsZero() && !clock.Now().Before(t.Expires):
		return Expired
	}
	return Active
}

func (t Token) budget() string { return "token/" + t.ID }

func (t Token) caller(callID string) wallet.Caller {
	return wallet.Caller{Confine: t.Account.String(), Origin: receipts.Origin{Token: t.ID, CallID: callID}, Budgets: []string{t.budget()}}
}

// A TokenInfo is a token as people and programs read it.
type TokenInfo struct {
	// Secret is set once, by [Create].
	Secret string `json:"token,omitempty"`
	ID     string `json:"id"`
	Name   string `json:"name"`
	State  string `json:"state"`
	wallet.Identity
	PerDayUSD     *chain.USD `json:"perDayUsd"`
	SpentTodayUSD *chain.USD `json:"spentTodayUsd,omitempty"`
	// Toolsets is nil for all of them.
	Toolsets  []string `json:"toolsets"`
	ReadOnly  bool     `json:"readOnly"`
	CreatedAt string   `json:"createdAt"`
	ExpiresAt string   `json:"expiresAt,omitempty"`
	RevokedAt string   `json:"revokedAt,omitempty"`
}

func (t Token) info(tx *store.Tx) TokenInfo {
	account, _ := accounts.At(tx, t.Account)
	info := TokenInfo{ID: t.ID, Name: t.Name, State: t.state(), Identity: wallet.IdentityOf(account),
		PerDayUSD: (*chain.USD)(t.PerDay), Toolsets: t.Toolsets, ReadOnly: t.ReadOnly, CreatedAt: clock.ISO(t.Created)}
	if _, spent, ok := receipts.GetBudget(tx, t.budget(), clock.Now()); ok {
		info.SpentTodayUSD = new(chain.USD(spent))
	}
	if !t.Expires.IsZero() {
		info.ExpiresAt = clock.ISO(t.Expires)
	}
	if !t.Revoked.IsZero() {
		info.RevokedAt = clock.ISO(t.Revoked)
	}
	return info
}

// A Person is whoever is at the command line.
type Person interface {
	// Authorize returns nil if it is a person indeed, and not an agent.
	Authorize(act string) error
	// Record adds what they did to the audit trail.
	Record(*store.Tx, audit.Event)
}

// Create makes a token, which only a person may do. The result is the only
// place where its secret ever is.
func Create(db *store.DB, by Person, g Grant) (TokenInfo, error) {
	var err error
	if g.Name, err = accounts.ParseName(g.Name); err != nil {
		return TokenInfo{}, fault.Usage(CodeTokenName, "A token is named as an account is. %v", err)
	}
	if err := by.Authorize("make a token"); err != nil {
		return TokenInfo{}, err
	}
	secret := secretPrefix + rand.Text()
	return store.Write(db, func(tx *store.Tx) (TokenInfo, error) {
		t := Token{ID: g.Name, Grant: g, Created: clock.Now()}
		if last, count := latest(tx, g.Name); count > 0 {
			if last.state() == Active {
				return TokenInfo{}, fault.New(CodeTokenExists, "A token named %s is in use. Choose another name, or revoke that one.", g.Name).
					WithNext("vapi tokens revoke %s", g.Name)
			}
			t.ID = nthID(g.Name, count+1)
		}
		tokens.Put(tx, t.ID, t)
		tokenIDs.Put(tx, hashOf(secret), t.ID)
		receipts.PutBudget(tx, t.budget(), receipts.Budget{Owner: "the token " + t.ID, Limit: g.PerDay, Daily: true, Until: g.Expires, Next: "vapi tokens list"})
		by.Record(tx, t.event(tx, "token.create"))
		info := t.info(tx)
		info.Secret = secret
		return info, nil
	})
}

// Revoke ends the token with this name or id. Its budget ends in the same
// commit, so nothing that it started can sign again. Anyone may revoke.
func Revoke(db *store.DB, by Person, name string) (TokenInfo, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	return store.Write(db, func(tx *store.Tx) (TokenInfo, error) {
		t, count := latest(tx, name)
		if count == 0 {
			return TokenInfo{}, fault.New(CodeTokenUnknown, "No token has that name. Nothing was revoked.").WithNext("vapi tokens list")
		}
		if t.Revoked.IsZero() {
			t.Revoked = clock.Now()
			tokens.Put(tx, t.ID, t)
			receipts.EndBudget(tx, t.budget())
			by.Record(tx, t.event(tx, "token.revoke"))
		}
		return t.info(tx), nil
	})
}

// List returns the active tokens or, with all, every token, oldest first.
func List(db *store.DB, all bool) ([]TokenInfo, error) {
	return store.Read(db, func(tx *store.Tx) ([]TokenInfo, error) {
		list := []TokenInfo{}
		for _, t := range tokens.Scan(tx, store.Range{}) {
			if all || t.state() == Active {
				list = append(list, t.info(tx))
			}
		}
		slices.SortStableFunc(list, func(a, b TokenInfo) int { return strings.Compare(a.CreatedAt, b.CreatedAt) })
		return list, nil
	})
}

// latest returns the newest token of a name, and how many have had the name.
func latest(tx *store.Tx, name string) (last Token, count int) {
	for {
		t, ok := tokens.Get(tx, nthID(name, count+1))
		if !ok {
			return last, count
		}
		last, count = t, count+1
	}
}

func nthID(name string, n int) string {
	if n == 1 {
		return name
	}
	return fmt.Sprintf("%s.%d", name, n)
}

func (t Token) event(tx *store.Tx, name string) audit.Event {
	account, _ := accounts.At(tx, t.Account)
	detail := t.ID
	if t.PerDay != nil {
		detail += ", " + t.PerDay.String() + " a day"
	}
	if len(t.Toolsets) > 0 {
		detail += ", toolsets " + strings.Join(t.Toolsets, " ")
	}
	if t.ReadOnly {
		detail += ", read-only"
	}
	if !t.Expires.IsZero() {
		detail += ", until " + clock.ISO(t.Expires)
	}
	return account.Event(name, detail)
}

// hashOf needs no salt or stretching, since a secret is 128 random bits.
func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// verify returns the active token that has this secret.
func verify(db *store.DB, secret string) (Token, error) {
	return store.Read(db, func(tx *store.Tx) (Token, error) {
		id, ok := tokenIDs.Get(tx, hashOf(secret))
		if !ok {
			return Token{}, invalidToken("This wallet has no such token.")
		}
		t, ok := tokens.Get(tx, id)
		if !ok || t.state() != Active {
			return t, invalidToken("The token %s is %s.", id, t.state())
		}
		return t, nil
	})
}

func invalidToken(format string, args ...any) error {
	return fault.New(CodeInvalidToken, format+" Nothing was done.", args...).WithNext("vapi tokens create <name> --account <account>")
}
