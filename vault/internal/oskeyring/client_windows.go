package oskeyring

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/zalando/go-keyring"
	"golang.org/x/sys/windows"
)

// clientEntry reads a file that DPAPI protects for the current user.
func clientEntry(entry string) (string, error) {
	sealed, err := os.ReadFile(filepath.Join(os.Getenv("LOCALAPPDATA"), clientService, "secrets", entry+".bin"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", keyring.ErrNotFound
	} else if err != nil {
		return "", err
	}
	in, out := windows.DataBlob{Size: uint32(len(sealed)), Data: unsafe.SliceData(sealed)}, windows.DataBlob{}
	if err := windows.CryptUnprotectData(&in, nil, nil, 0, nil, windows.CRYPTPROTECT_UI_FORBIDDEN, &out); err != nil {
		return "", err
	}
	defer func() { _, _ = windows.LocalFree(windows.Handle(unsafe.Pointer(out.Data))) }()
	return string(unsafe.Slice(out.Data, out.Size)), nil
}
