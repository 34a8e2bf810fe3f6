// Change makes one change to a vault, for a test to kill it part way.
//
// Usage: change KEYRING HOME CHANGE
package main

import (
	"log"
	"os"

	"github.com/vapi/vapi/vault/internal/keyfile"
	"github.com/vapi/vapi/vault/internal/oskeyring"
	. "github.com/vapi/vapi/vault/internal/vaulttest"
	"github.com/vapi/vapi/vault/secrets"
)

func main() {
	oskeyring.Backend = Keyring(os.Args[1])
	keyfile.DefaultCost = keyfile.MinCost
	if err := change(os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func change(home, name string) error {
	switch name {
	case "create":
		return Err(secrets.Create(home, Must(secrets.ParsePhrase(Phrase)), secrets.Options{}))
	case "protect":
		return Must(secrets.Open(home, "")).Protect("new")
	case "unprotect":
		return Must(secrets.Open(home, Password)).Unprotect()
	case "password":
		return Must(secrets.Open(home, Password)).ChangePassword("new")
	default:
		return Err(Must(secrets.Open(home, Password)).Import(Must(secrets.ParseKey(Key))))
	}
}
