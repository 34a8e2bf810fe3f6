package secrets_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/accounts/keystore"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
	. "github.com/vapi/vapi/vault/internal/vaulttest"
	"github.com/vapi/vapi/vault/secrets"
)

func gethKeystore(hexKey, password string) string {
	key := Must(crypto.HexToECDSA(hexKey))
	return string(Must(keystore.EncryptKey(&keystore.Key{Address: crypto.PubkeyToAddress(key.PublicKey), PrivateKey: key}, password, 16, 2)))
}

func TestKeystoreReadsWhatGoEthereumWrites(t *testing.T) {
	t.Parallel()
	for i, password := range []string{Password, "", " spaced ", "\ufb01ve"} {
		for _, hexKey := range []string{Key[2:], fmt.Sprintf("%064x", i+1)} {
			file := Must(secrets.ParseKeystore(gethKeystore(hexKey, password)))
			if got := Must(file.Decrypt(password)).Reveal(); got != "0x"+hexKey {
				t.Errorf("under %q: got %s, want %s", password, got, hexKey)
			}
			WantCode(t, Err(file.Decrypt(password+"x")), vault.WrongPassword)
		}
	}
}

// Node's crypto module wrote these files.
func TestKeystoreOfTheTypeScriptClient(t *testing.T) {
	t.Parallel()
	for version, want := range map[int]string{1: KeyAddress, 2: KeyAddress, 3: "0x9858EfFD232B4033E47d90003D41EC34EcaEda94"} {
		file := Must(secrets.ParseKeystore(Must(secrets.ReadFile(fmt.Sprintf("testdata/client/v%d.json", version)))))
		if got := Must(file.Decrypt(Password)).Address().String(); got != want {
			t.Errorf("version %d gives %s, want %s", version, got, want)
		}
	}
}

func TestBrokenKeystores(t *testing.T) {
	t.Parallel()
	good := gethKeystore(Key[2:], Password)
	for _, c := range []struct {
		old, new string
		want     fault.Code
	}{
		{`"n":16`, `"n":1073741824`, vault.AbsurdKDF},
		{`"n":16`, `"n":1e30`, vault.AbsurdKDF},
		{`"p":2`, `"p":60000`, vault.AbsurdKDF},
		{`"r":8`, `"r":0`, vault.AbsurdKDF},
		{`"dklen":32`, `"dklen":16`, vault.AbsurdKDF},
		{`"kdf":"scrypt","kdfparams":{`, `"kdf":"pbkdf2","kdfparams":{"prf":"hmac-sha256","c":2000000000,`, vault.AbsurdKDF},
		{`"n":16`, `"n":15`, secrets.InvalidKeystore},
		{`"scrypt"`, `"argon2"`, secrets.InvalidKeystore},
		{`"version":3`, `"version":4`, secrets.InvalidKeystore},
		{`"iv":"`, `"iv":"00`, secrets.InvalidKeystore},
		{`"address":"f`, `"address":"e`, secrets.InvalidKeystore},
		{`"version":3}`, ``, secrets.InvalidKeystore},
		{`"mac":"`, `"mac":"00`, vault.WrongPassword},
	} {
		file, err := secrets.ParseKeystore(strings.Replace(good, c.old, c.new, 1))
		if err == nil {
			_, err = file.Decrypt(Password)
		}
		if !fault.Is(err, c.want) {
			t.Errorf("%s: got %v, want %s", c.new, err, c.want)
		}
	}
}
