package vault

import (
	"github.com/vapi/vapi/vault/internal/keychain"
	"github.com/vapi/vapi/vault/internal/keyfile"
	"github.com/vapi/vapi/vault/internal/oskeyring"
	"github.com/vapi/vapi/vault/internal/safefile"
	"github.com/vapi/vapi/vault/internal/session"
)

// Codes of the errors that this package and package secrets return.
const (
	// NoVault is a home with no keys.json, and nothing else.
	NoVault = keyfile.NoVault
	// AlreadyExists is an attempt to create a second vault in a home.
	AlreadyExists = keyfile.Exists
	// Locked is a protected vault with no password and no session.
	Locked = keyfile.Locked
	// WrongPassword is a sound vault that the password does not open.
	WrongPassword = keyfile.WrongPassword
	// InvalidPassword is a blank password, or a password file that cannot be used.
	InvalidPassword = keyfile.BadPassword
	// Unreadable is a file that the operating system does not let us read.
	Unreadable = keyfile.Unreadable
	// Truncated is a keys.json that ends early.
	Truncated = keyfile.Truncated
	// Altered is a file that is not as it was written.
	Altered = keyfile.Altered
	// AbsurdKDF is a keys.json whose Argon2 cost is outside the allowed range.
	AbsurdKDF = keyfile.AbsurdKDF
	// NewerVersion is something that a later release wrote.
	NewerVersion = keyfile.NewerVersion
	// Replaced is a change to a vault that got a new key after it was opened.
	Replaced = keyfile.Replaced
	// WriteFailed is a change that could not be put on disk.
	WriteFailed = safefile.WriteFailed
	// KeyringUnreachable is an OS keyring that is absent, locked or silent.
	KeyringUnreachable = oskeyring.Unreachable
	// KeyringEntryMissing is an OS keyring that answers and lacks this vault's key.
	KeyringEntryMissing = oskeyring.EntryMissing
	// SessionFailed is a session holder that does not start or does not answer.
	SessionFailed = session.Failed
	// UnknownKey is a [Key] whose address no key in the vault gives.
	UnknownKey = keychain.UnknownKey
	// BrokenSeal is a value that this wallet did not seal under this label.
	BrokenSeal = keychain.BrokenSeal
)
