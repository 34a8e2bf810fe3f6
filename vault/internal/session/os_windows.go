package session

import (
	"net"

	"golang.org/x/sys/windows"
)

const (
	shortTempDir = "" // the user's own
	errRefused   = windows.WSAECONNREFUSED
)

// harden keeps this process's memory out of Windows Error Reporting.
func harden() error {
	windows.SetErrorMode(windows.SEM_FAILCRITICALERRORS | windows.SEM_NOGPFAULTERRORBOX)
	return nil
}

// checkPeer has nothing to ask: Windows gives no credentials for a socket's
// peer. The access list that [makePrivate] sets is the guard.
func checkPeer(*net.UnixConn) error { return nil }

// makePrivate lets only this user into dir and whatever is made in it.
func makePrivate(dir string) error {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return err
	}
	descriptor, err := windows.SecurityDescriptorFromString("D:P(A;OICI;FA;;;" + user.User.Sid.String() + ")")
	if err != nil {
		return err
	}
	access, _, err := descriptor.DACL()
	if err != nil {
		return err
	}
	return windows.SetNamedSecurityInfo(dir, windows.SE_FILE_OBJECT,
		windows.DACL_SECURITY_INFORMATION|windows.PROTECTED_DACL_SECURITY_INFORMATION, nil, nil, access, nil)
}
