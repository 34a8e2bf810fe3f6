package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/token"
	"github.com/vapi/vapi/vault"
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
	file, err := os.OpenFile(config.Path(dir), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, configFormat, b.RegistryURL, evm.Name, evm.ChainID, b.RPCURL, evm.USDC.Hex(), token.Name, token.Version)
	return errors.Join(err, file.Close())
}

// A Home is a throwaway wallet. Its vault has a password, so it never uses the keyring.
type Home struct {
	Dir      string
	Password string
	Address  common.Address // of the account "main"
	Program  string         // the path of vapi
}

// NewHome makes a wallet in dir with the vapi at program, and funds it.
func (b *Sandbox) NewHome(ctx context.Context, program, dir string, funds chain.Amount) (*Home, error) {
	if err := b.WriteConfig(dir); err != nil {
		return nil, err
	}
	h := &Home{Dir: dir, Password: rand.Text(), Program: program}

	var complaints strings.Builder
	initialize := h.Command(ctx, "init", "--json")
	initialize.Stderr = &complaints
	out, err := initialize.Output()
	var account struct {
		Address common.Address `json:"address"`
	}
	if err == nil {
		err = json.Unmarshal(out, &account)
	}
	if err != nil {
		return nil, fmt.Errorf("vapi init: %w: %s%s", err, out, complaints.String())
	}
	h.Address = account.Address
	return h, b.Chain.Fund(ctx, h.Address, funds)
}

// Variables returns the environment variables that point vapi at this home.
func (h *Home) Variables() map[string]string {
	return map[string]string{"VAPI_HOME": h.Dir, vault.PasswordVariable: h.Password}
}

// Command returns a vapi command on this home. It inherits almost nothing, so
// that no variable of the user's can lead it to their wallet, keyring, proxy or
// a real network.
func (h *Home) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, h.Program, args...)
	cmd.Env = []string{"HOME=" + h.Dir, "USERPROFILE=" + h.Dir}
	for _, name := range []string{"TMPDIR", "TEMP", "TMP", "GOCOVERDIR", "GORACE"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range h.Variables() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}
