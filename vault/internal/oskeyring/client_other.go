//go:build !linux && !windows

package oskeyring

import "github.com/zalando/go-keyring"

func clientEntry(entry string) (string, error) { return keyring.Get(clientService, entry) }
