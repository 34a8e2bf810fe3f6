package vault

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/keyfile"
)

// The variables that open a protected vault for one process.
const (
	PasswordVariable     = "VAPI_VAULT_PASSWORD"
	PasswordFileVariable = "VAPI_VAULT_PASSWORD_FILE"
)

const maxPasswordFileSize = 4 << 10

// EnvPassword returns the password in VAPI_VAULT_PASSWORD, else the one in the
// file that VAPI_VAULT_PASSWORD_FILE names, else "".
func EnvPassword() (string, error) { return PasswordIn(PasswordVariable) }

// PasswordIn returns the password in an environment variable, else the one in
// the file that the same variable with _FILE names, else "".
func PasswordIn(variable string) (string, error) {
	if password := os.Getenv(variable); password != "" {
		return password, nil
	}
	path := os.Getenv(variable + "_FILE")
	if path == "" {
		return "", nil
	}
	password, err := readPasswordFile(path)
	if err != nil {
		// The path is left out: the password itself is easily put in the wrong variable.
		if pathErr, ok := errors.AsType[*os.PathError](err); ok {
			err = pathErr.Err
		}
		return "", fault.New(InvalidPassword, "cannot use the file that %s_FILE names: %w", variable, err)
	}
	return password, nil
}

// passwordFor ignores the environment for a vault that has no password.
func passwordFor(file *keyfile.File) (string, error) {
	if !file.Protected() {
		return "", nil
	}
	return EnvPassword()
}

// NormalizePassword returns the one spelling of password that is used as a key.
func NormalizePassword(password string) string { return keyfile.Normalize(password) }

// piped remembers each password that came through a pipe, as with <(pass show
// vapi), because a pipe gives it only once.
var piped = struct {
	sync.Mutex

	byPath map[string]string
}{byPath: map[string]string{}}

func readPasswordFile(path string) (string, error) {
	piped.Lock()
	defer piped.Unlock()
	if password, ok := piped.byPath[path]; ok {
		return password, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(bom.NewReader(file), maxPasswordFileSize+1))
	password := strings.TrimSpace(string(text))
	switch {
	case err != nil:
		return "", err
	case len(text) > maxPasswordFileSize:
		return "", errors.New("it is over 4 KiB, and must hold only the password")
	case password == "":
		return "", errors.New("it is empty")
	case strings.ContainsAny(password, "\r\n"):
		return "", errors.New("it has several lines, and must hold only the password")
	}
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		piped.byPath[path] = password
	}
	return password, nil
}
