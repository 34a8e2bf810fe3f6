package e2e

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/scrypt"

	"github.com/vapi/vapi/internal/sandbox/evm"
)

// Well-known test secrets, with the addresses that MetaMask gives them. Never
// fund these on a real network.
const (
	knownPhrase = "abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon about"
	knownFirst  = "0x9858EfFD232B4033E47d90003D41EC34EcaEda94"
	knownSecond = "0x6Fac4D18c912343BF86fa7049364Dd4E424Ab9C0"

	knownKey          = "ac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80"
	knownKeyAddress   = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266"
	trashedKey        = "59c6995e998f97a5a0044966f0945389dc9e86dae88c7a8412f4603b6b78690d"
	trashedKeyAddress = "0x70997970C51812dc3A010C7d01b50e0d17dc79C8"

	clientDeviceKey = "0123456789abcdef0123456789abcdef"
)

func init() {
	// client-home protected|file|keyring puts the TypeScript client's files in $VAPI_HOME.
	scriptCommands["client-home"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(writeFiles(ts.Getenv("VAPI_HOME"), clientHome(args[0], password)))
	}
}

// clientHome returns the files of a TypeScript client that has three accounts
// and one in the trash, and has spent $0.98 of main's $1 today.
func clientHome(mode, password string) map[string]string {
	salt := []byte(rand.Text() + "......")
	stretched, err := scrypt.Key([]byte(password), salt, 1<<15, 8, 1, 32)
	if err != nil {
		panic(err)
	}
	dotted := func(parts ...[]byte) string {
		texts := make([]string, len(parts))
		for i, part := range parts {
			texts[i] = base64.RawURLEncoding.EncodeToString(part)
		}
		return strings.Join(texts, ".")
	}
	sealed := func(plain []byte) string { return dotted(sealGCM([]byte(clientDeviceKey), plain)) }
	now := time.Now().UTC()
	payment := func(id int, at time.Time, outcome string, status int) string {
		return fmt.Sprintf(`{"id":"00000000-0000-4000-8000-%012d","timestamp":%q,"wallet":"main","resourceUrl":"https://api.example/%[1]d","method":"GET","source":"direct",`+
			`"outcome":%[3]q,"status":%d,"quote":{"network":"eip155:%d","asset":%q,"amountAtomic":"20000","payTo":%q},"paymentId":"pay_Client%016[1]d",`+
			`"authorization":{"from":%[8]q,"nonce":"0x%064[1]x","validBefore":"%[9]d"}}`,
			id, at.Format(time.RFC3339Nano), outcome, status, evm.ChainID, evm.USDC.Hex(), knownKeyAddress, knownFirst, at.Add(-time.Hour).Unix())
	}
	transfer := func(status string) string {
		return fmt.Sprintf(`{"id":"t-1","timestamp":"2026-02-01T00:00:00.000Z","resourceUrl":"vapi:send","kind":"transfer","transfer":{"to":%q,"toName":"work",`+
			`"toKind":"account","amountAtomic":"500000","network":"eip155:8453","nonce":"0x%064x","status":%q,"txHash":null,"replayed":false}}`, knownSecond, 99, status)
	}
	files := map[string]string{
		"wallets.json": `{"version":1,"default":"work","wallets":{
			"main":{"spendCaps":{"perCallAtomic":"50000","perDayAtomic":"1000000"},"ceilingAtomic":null},
			"work":{"label":"Day job","spendCaps":{"perCallAtomic":"250000","perDayAtomic":"3000000"},"ceilingAtomic":"7000000","link":{"owner":"0x"}}}}`,
		"config.json": `{"device":"old-laptop","networks":{"eip155:8453":{"rpcUrl":"http://127.0.0.1:9"}},"spendCaps":{}}`,
		"spend-ledger.json": fmt.Sprintf(`{"version":1,"rows":[{"date":"2026-01-01","spentAtomic":"70000"},{"date":%q,"spentAtomic":"980000"}]}`,
			now.Format(time.DateOnly)),
		"receipts.jsonl": strings.Join([]string{
			payment(1, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), "paid", 200), transfer("unknown"),
			`{"id":"d-1","timestamp":"2026-03-01T00:00:00.000Z","resourceUrl":"https://api.example","outcome":"declined_policy"}`,
			transfer("sent"), payment(2, now, "settlement_unknown", 502), `{"id":"cut sho`,
		}, "\n"),
		"wallets/.trash/old-1.json": fmt.Sprintf(`{"name":"old","kind":"imported","address":%q,"key":%q,"createdAt":"2026-01-04T00:00:00.000Z"}`,
			trashedKeyAddress, sealed(common.Hex2Bytes(trashedKey))),
	}
	protection := `"protected":false`
	switch mode {
	case "protected":
		nonce, ciphertext, tag := sealGCM(stretched, []byte(clientDeviceKey))
		protection = fmt.Sprintf(`"protected":true,"wrappedKey":%q`, dotted(salt, nonce, ciphertext, tag))
	case "file":
		b64 := base64.StdEncoding.EncodeToString
		nonce, ciphertext, tag := sealGCM(stretched, []byte(b64([]byte(clientDeviceKey))))
		files["secret-store.json"] = `{"v":1,"backend":"file"}`
		files["secrets.json"] = fmt.Sprintf(`{"v":1,"salt":%q,"entries":{"vault-key":{"nonce":%q,"ciphertext":%q,"tag":%q}}}`,
			b64(salt), b64(nonce), b64(ciphertext), b64(tag))
	}
	files["vault.json"] = fmt.Sprintf(`{"version":2,"kdf":"device-key","cipher":"aes-256-gcm","phrase":%q,"nextDerivedIndex":3,%s,"accounts":[
		{"name":"main","kind":"derived","index":0,"address":%q,"createdAt":"2026-01-01T00:00:00.000Z"},
		{"name":"work","kind":"derived","index":1,"address":%q,"createdAt":"2026-01-02T00:00:00.000Z"},
		{"name":"gift","kind":"imported","address":%q,"key":%q,"createdAt":"2026-01-03T00:00:00.000Z"}]}`,
		sealed([]byte(knownPhrase)), protection, knownFirst, knownSecond, knownKeyAddress, sealed(common.Hex2Bytes(knownKey)))
	return files
}

func sealGCM(key, plain []byte) (nonce, ciphertext, tag []byte) {
	block, err := aes.NewCipher(key)
	if err != nil {
		panic(err)
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err)
	}
	sealed := gcm.Seal(nil, nil, plain, nil)
	return sealed[:12], sealed[12 : len(sealed)-16], sealed[len(sealed)-16:]
}

func writeFiles(dir string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
