package vault_test

import (
	"bytes"
	"os"
	"regexp"
	"testing"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
	. "github.com/vapi/vapi/vault/internal/vaulttest"
	"github.com/vapi/vapi/vault/secrets"
)

func TestDamageHasItsOwnCodeAndChangesNothing(t *testing.T) {
	t.Parallel()
	home := protectedHome(t)
	sound := Must(os.ReadFile(keysPath(home)))
	for _, c := range []struct {
		old, replacement string
		code             fault.Code
	}{
		{`(?s).*`, ``, vault.Truncated},
		{`(?s)"payload".*`, ``, vault.Truncated},
		{`(?s).*`, `[]`, vault.Altered},
		{`(?s).*`, `{}`, vault.Altered},
		{`"salt": "`, `"salt": "AAAA`, vault.Altered},
		{`"wrappedKey": "`, `"wrappedKey": "AAAA`, vault.Altered},
		{`"payload": "`, `"payload": "AAAA`, vault.Altered},
		{`"passes": 1`, `"passes": 2`, vault.Altered},
		{`(?s)"password": .*\},`, ``, vault.Altered},
		{`"memoryKiB": \d+`, `"memoryKiB": 4000000000`, vault.AbsurdKDF},
		{`"memoryKiB": \d+`, `"memoryKiB": 1e30`, vault.AbsurdKDF},
		{`"memoryKiB": \d+`, `"memoryKiB": 8`, vault.AbsurdKDF},
		{`"passes": 1`, `"passes": 1000000`, vault.AbsurdKDF},
		{`"passes": 1`, `"passes": -1`, vault.AbsurdKDF},
		{`"lanes": 1`, `"lanes": 0`, vault.AbsurdKDF},
		{`"version": 1`, `"version": 2`, vault.NewerVersion},
		{`(?s).*`, `{"shares": [], "payload": {}, "version": 2}`, vault.NewerVersion},
	} {
		damaged := regexp.MustCompile(c.old).ReplaceAll(sound, []byte(c.replacement))
		OK(t, os.WriteFile(keysPath(home), damaged, 0o600))
		v := prompted(home)
		if err := v.Ready(); !fault.Is(err, c.code) {
			t.Errorf("%s to %s: got %v, want %s", c.old, c.replacement, err, c.code)
		}
		WantCode(t, Err(v.Status()), c.code)
		WantCode(t, Err(secrets.Create(home, secrets.NewPhrase(), secrets.Options{})), vault.AlreadyExists)
		if !v.Exists() || !bytes.Equal(Must(os.ReadFile(keysPath(home))), damaged) {
			t.Errorf("%s to %s: the file was not left as it was", c.old, c.replacement)
		}
	}
}

func TestNoDamageReadsAsAWrongPassword(t *testing.T) {
	t.Parallel()
	home := protectedHome(t)
	sound := bytes.TrimSpace(Must(os.ReadFile(keysPath(home))))
	for i := range sound {
		OK(t, os.WriteFile(keysPath(home), sound[:i], 0o600))
		WantCode(t, prompted(home).Ready(), vault.Truncated)

		flipped := bytes.Clone(sound)
		flipped[i] ^= 0x10
		OK(t, os.WriteFile(keysPath(home), flipped, 0o600))
		v := prompted(home)
		switch err := v.Ready(); {
		case err == nil: // the spare bits at the end of base64
			wantSigns(t, v, first)
		case !fault.Is(err, vault.Altered) && !fault.Is(err, vault.Truncated):
			t.Errorf("a flip in byte %d gave %v", i, err)
		}
	}
}

func TestOpensAfterAnEditorSavesIt(t *testing.T) {
	t.Parallel()
	home := protectedHome(t)
	saved := "\ufeff" + string(bytes.ReplaceAll(Must(os.ReadFile(keysPath(home))), []byte("\n"), []byte("\r\n\t")))
	OK(t, os.WriteFile(keysPath(home), []byte(saved), 0o600))
	wantSigns(t, prompted(home), first)
}

// testdata/v1 was written by the first release of the format. Every later
// release must open it.
func TestOpensVersion1(t *testing.T) {
	t.Parallel()
	v := prompted("testdata/v1")
	wantSigns(t, v, first)
	wantSigns(t, v, imported)
	if got := Must(v.Credentials().Get("token")); string(got) != "kept" {
		t.Errorf("the credential is %q", got)
	}
}
