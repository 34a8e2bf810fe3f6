package agent

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps a worker alive when the console that started it closes.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}
