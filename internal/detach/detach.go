// Package detach starts processes that outlive their parent and its terminal.
package detach

import "os/exec"

// Start runs c on its own, and does not wait for it.
func Start(c *exec.Cmd) error {
	c.SysProcAttr = Attributes()
	if err := c.Start(); err != nil {
		return err
	}
	go func() { _ = c.Wait() }() // leaves no zombie if we outlive it
	return nil
}
