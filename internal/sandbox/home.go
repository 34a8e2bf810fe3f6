package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/token"
)

const configFormat = `version = 1
allowPrivateNetwork = true
registryUrl = %q

[networks.base]
enabled = false

[networks.%s]
chainId = %d
rpcUrl = %q
usdc = %q
eip712Name = %q
eip712Version = %q
`

// WriteConfig gives the home at dir settings that know only this sandbox. It
// refuses a home that already has settings.
func (b *Sandbox) WriteConfig(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, "config.toml"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, configFormat, b.RegistryURL, evm.Name, evm.ChainID, b.RPCURL, evm.USDC.Hex(), token.Name, token.Version)
	return errors.Join(err, file.Close())
}
