package vault

import (
	"time"

	"github.com/vapi/vapi/internal/fault"
)

// A Store is where a vault's key is kept.
type Store string

// The places for a vault's key.
const (
	StoreKeyring  Store = "keyring"
	StorePassword Store = "password"
)

// statusPatience keeps a silent keyring or session from stalling a status screen.
const statusPatience = 750 * time.Millisecond

// Status is what can be told of a vault without opening it.
type Status struct {
	Exists bool `json:"exists"`
	// Unlocked says that this process can sign without asking anyone. A password
	// in the environment counts, untried: [Vault.Ready] tries it.
	Unlocked  bool  `json:"unlocked"`
	Store     Store `json:"store,omitempty"`
	Protected bool  `json:"protected"`
	// SessionExpiresAt is zero when no session is live.
	SessionExpiresAt time.Time `json:"sessionExpiresAt,omitzero"`
}

// Status describes the vault, with no Argon2 work and no prompt. A home with no
// vault, or a locked one, is no error; a damaged keys.json is.
func (v *Vault) Status() (Status, error) {
	file, err := v.load()
	if fault.Is(err, NoVault) {
		return Status{}, nil
	}
	if err != nil {
		return Status{Exists: true}, err
	}
	status := Status{Exists: true, Store: StoreKeyring, Protected: file.Protected()}
	if status.Protected {
		status.Store = StorePassword
	}
	status.SessionExpiresAt, _ = v.session.ExpiresAt(statusPatience) // one that does not answer is not live
	password, err := passwordFor(file)
	if err != nil {
		return status, err
	}
	status.Unlocked = password != "" || !status.SessionExpiresAt.IsZero() || v.alreadyOpen() != nil
	if !status.Unlocked && !status.Protected {
		key, err := file.KeyFromKeyring(statusPatience)
		clear(key)
		status.Unlocked = err == nil
	}
	return status, nil
}
