package session

import (
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/vapi/vapi/internal/detach"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/safefile"
)

// A handover is what a new holder reads from its standard input.
type handover struct {
	Home      string    `json:"home"`
	VaultKey  []byte    `json:"vaultKey"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// Start runs exe, which must call [Hold], in place of any earlier holder. It
// returns once the new one is listening.
func Start(home, exe string, args []string, vaultKey []byte, expiresAt time.Time) error {
	home, err := filepath.Abs(home)
	if err != nil {
		return notStarted(err)
	}
	client := NewClient(home)
	return safefile.Locked(client.socket, func() error {
		if _, err := client.end(); err != nil {
			return err
		}
		if err := spawn(exe, args, handover{Home: home, VaultKey: vaultKey, ExpiresAt: expiresAt}); err != nil {
			return notStarted(err)
		}
		return nil
	})
}

func spawn(exe string, args []string, h handover) error {
	holder := exec.Command(exe, args...)
	holder.SysProcAttr = detach.Attributes()
	// The caller's own environment may hold the password.
	holder.Env = []string{"VAPI_HOME=" + h.Home}
	stdin, err := holder.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := holder.StdoutPipe()
	if err != nil {
		return err
	}
	if err := holder.Start(); err != nil {
		return err
	}
	stop := func() { _ = holder.Process.Kill() }
	defer time.AfterFunc(patience, stop).Stop()

	var ready reply
	if err = send(stdin, h); err == nil {
		if err = receive(stdout, &ready); err == nil {
			err = ready.err()
		}
	}
	if err != nil {
		stop()
	}
	go func() { _ = holder.Wait() }() // leaves no zombie if we outlive it
	return err
}

// leaveWorkingDirectory lets the folder that `vault unlock` ran in be deleted
// or unmounted.
func leaveWorkingDirectory(home string) error {
	return os.Chdir(filepath.VolumeName(home) + string(filepath.Separator))
}

func notStarted(err error) error {
	return fault.New(Failed, "the vault session did not start: %w", err).WithNext("vapi doctor")
}
