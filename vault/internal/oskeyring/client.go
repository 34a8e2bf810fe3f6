package oskeyring

import (
	"errors"
	"strings"

	"github.com/zalando/go-keyring"

	"github.com/vapi/vapi/internal/fault"
)

const clientService = "vapi-network"

// ClientEntry returns a short value that the TypeScript client keeps in the
// operating system's store.
func ClientEntry(entry string) (string, error) {
	value, err := call(Patience, func(Keyring) (string, error) { return clientEntry(entry) })
	switch {
	case errors.Is(err, keyring.ErrNotFound):
		return "", fault.New(EntryMissing,
			"the OS keyring holds no key for the TypeScript client's vault (service %s, entry %s); migrate on the machine and as the user that made it, or restore its phrase",
			clientService, entry).WithNext("vapi restore")
	case err != nil:
		return "", fault.New(Unreachable, "cannot reach the OS keyring, which holds the key of the TypeScript client's vault (%w); unlock it and try again", err).
			WithNext("vapi migrate")
	}
	return strings.TrimSpace(value), nil
}
