//go:build unix

package detach

import "syscall"

// Attributes keep a process alive when the terminal that started it closes.
func Attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
