//go:build unix

package agent

import "syscall"

// detached keeps a worker alive when the terminal or client that started it goes.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
