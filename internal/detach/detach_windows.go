package detach

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// Attributes keep a process alive when the console that started it closes.
func Attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}
