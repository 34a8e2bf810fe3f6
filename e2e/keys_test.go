package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/vault"
)

// bareHome returns a world whose home holds only the sandbox's settings.
func (w *world) bareHome() *world {
	other := &world{t: w.t, Sandbox: w.Sandbox, home: &sandbox.Home{Dir: w.t.TempDir(), Password: password, Program: program}}
	must(w.t, w.WriteConfig(other.home.Dir))
	w.t.Cleanup(func() { _, _ = vault.New(other.home.Dir).Lock() })
	return other
}

// killedAt checks that the command dies at the crash point.
func (w *world) killedAt(point string, args ...string) {
	w.t.Helper()
	if r := w.with("VAPI_CRASH_AT=" + point).vapi(args...); r.exit == 0 || r.stdout+r.stderr != "" {
		r.fatalf("it was not killed at %s", point)
	}
}

func TestSessionNeedsOnlyHomeAndPath(t *testing.T) {
	w := newWorld(t)
	user := t.TempDir()
	must(t, os.Rename(w.home.Dir, filepath.Join(user, ".vapi")))
	w.home.Dir = filepath.Join(user, ".vapi")
	pay := func() *result {
		p := &process{t: t, Cmd: w.command("pay", w.MarketURL+"/weather", "--json")}
		p.Env, p.Stdout, p.Stderr = []string{"HOME=" + user, "USERPROFILE=" + user, "PATH=" + os.Getenv("PATH")}, &p.stdout, &p.stderr
		must(t, p.Start())
		return p.wait()
	}
	pay().fails("vault_locked", 1)
	w.vapi("vault", "unlock").ok()
	pay().ok()
	w.vapi("vault", "lock").ok()
	pay().fails("vault_locked", 1)
	equal(t, "spent", w.spent(), cent)
}

func TestKilledVaultWriteLeavesAVaultThatOpens(t *testing.T) {
	box := newWorld(t)
	for i, point := range []string{"locked", "temp-created", "temp-written", "temp-synced", "verified", "renamed", "dir-synced"} {
		w := box.newWallet(0)
		w.feeding(knownKey).killedAt("vault."+point, "accounts", "import", "gift")
		w.feeding(knownKey).json("accounts", "import", "gift").ok().has("address", knownKeyAddress)

		w.with("VAPI_NEW_VAULT_PASSWORD=next").killedAt("vault."+point, "vault", "password")
		if renamed := i >= 5; renamed {
			w = w.with("VAPI_VAULT_PASSWORD=next")
		}
		w.vapi("accounts", "add", "second").ok()
	}
	box.feeding(knownKey).killedAt("import.key-stored", "accounts", "import", "gift")
	box.feeding(knownKey).json("accounts", "import", "gift").ok()
}

// Each kill leaves the home to the next run, so every run but the first is a
// run after a kill. Until the last, there is no wallet and init makes none.
func TestKilledRecoveryRunsAgain(t *testing.T) {
	box := newWorld(t)
	t.Run("phrase", func(t *testing.T) {
		t.Parallel()
		w := (&world{t: t, Sandbox: box.Sandbox}).bareHome().feeding(knownPhrase)
		for _, point := range []string{"vault.locked", "store-before-commit", "vault.temp-written"} {
			w.killedAt(point, "restore", "--accounts", "2")
		}
		w.json("init").fails("no_vault", 1).has("next", "vapi restore")
		w.killedAt("vault.renamed", "restore", "--accounts", "2")
		w.json("restore").fails("vault_exists", 1)
		w.json("accounts").has("length", "2").has("1.address", knownSecond)
		w.vapi("accounts", "add", "third").ok()
	})
	t.Run("file", func(t *testing.T) {
		t.Parallel()
		source, file := (&world{t: t, Sandbox: box.Sandbox}).newWallet(5*cent), filepath.Join(t.TempDir(), "wallet.age")
		source.vapi("pay", box.MarketURL+"/weather", "--request-id", "once").ok()
		source.vapi("backup", "--file", file).ok()
		w := source.with("VAPI_HOME=" + filepath.Join(t.TempDir(), "new"))
		for _, point := range []string{"restore.file-installed", "restore.database-installed"} {
			w.killedAt(point, "restore", "--file", file)
			w.json("vault", "status").has("exists", "false")
		}
		w.vapi("restore", "--file", file).ok()
		w.vapi("pay", box.MarketURL+"/weather", "--request-id", "once").ok()
		w.json("accounts").has("0.spentTodayUsd", "0.01")
		equal(t, "spent", source.spent(), cent)
	})
	t.Run("migrate", func(t *testing.T) {
		t.Parallel()
		w, files := (&world{t: t, Sandbox: box.Sandbox}).bareHome(), clientHome("file", password)
		must(t, writeFiles(w.home.Dir, files))
		w.vapi("config", "set", "routerModel", "small").ok()
		for _, point := range []string{"migrate.accounts", "migrate.ledger", "vault.verified"} {
			w.killedAt(point, "migrate")
			w.json("init").fails("migration_required", 1)
		}
		w.json("migrate").ok().has("migrated", "true")
		w.json("accounts").has("length", "3").has("0.spentTodayUsd", "0.98")
		w.json("receipts", "--account", "main").has("receipts.length", "3")
		for name, want := range files {
			got, err := os.ReadFile(filepath.Join(w.home.Dir, name))
			must(t, err)
			equal(t, name, string(got), want)
		}
	})
}

func TestNoSecretLeaks(t *testing.T) {
	box, scratch := newWorld(t), t.TempDir()
	const phrase = "legal winner thank year wave sausage worth useful legal winner thank yellow"
	first, second, forBackup, wrong := rand.Text(), rand.Text(), rand.Text(), rand.Text()
	rawKey := common.Hex2Bytes(knownKey)
	secrets := []string{"sausage", knownKey, strings.ToUpper(knownKey), string(rawKey), base64.StdEncoding.EncodeToString(rawKey), first, second, forBackup, wrong}
	clean := func(where string, text []byte) {
		t.Helper()
		for i, secret := range secrets {
			if bytes.Contains(text, []byte(secret)) {
				t.Errorf("secret %d is in %s", i, where)
			}
		}
	}
	run := func(w *world, exit int, args ...string) {
		t.Helper()
		r := w.vapi(args...).exits(exit)
		clean("the output of vapi "+args[0], []byte(r.stdout+r.stderr))
	}

	w := box.bareHome().with("VAPI_VAULT_PASSWORD="+first, "VAPI_BACKUP_PASSWORD="+forBackup, "TMPDIR="+scratch)
	run(w.feeding(strings.Replace(phrase, "sausage", "sausagee", 1)), 2, "restore")
	run(w, 2, "restore", phrase)
	run(w.feeding(phrase), 0, "restore")
	run(w.feeding(knownKey+"0"), 2, "accounts", "import", "gift")
	run(w, 2, "accounts", "import", knownKey)
	run(w, 2, "accounts", "import", "gift", knownKey)
	run(w, 2, "accounts", "import", "gift", "--key-file", knownKey)
	run(w, 2, "import", "--key="+knownKey)
	run(w, 1, "export-key", "--account", knownKey)
	run(w.feeding(knownKey), 0, "accounts", "import", "gift")
	run(w, 1, "backup")
	run(w, 1, "export-key", "--account", "gift", "--json")
	run(w, 0, "backup", "--file", filepath.Join(scratch, "wallet.age"))
	run(w.with("VAPI_VAULT_PASSWORD="+wrong), 1, "vault", "unlock")
	run(w.with("VAPI_VAULT_PASSWORD=", "VAPI_VAULT_PASSWORD_FILE="+first), 1, "vault", "unlock")
	w.with("VAPI_NEW_VAULT_PASSWORD="+second).killedAt("vault.temp-synced", "vault", "password")
	run(w.with("VAPI_NEW_VAULT_PASSWORD="+second), 0, "vault", "password")
	w = w.with("VAPI_VAULT_PASSWORD=" + second)
	run(w, 0, "vault", "unlock")
	must(t, box.Chain.Fund(t.Context(), common.HexToAddress(knownKeyAddress), cent))
	run(w.with("VAPI_VAULT_PASSWORD="), 0, "pay", box.MarketURL+"/weather", "--account", "gift")
	run(w, 0, "audit")

	// The session's holder is the one process that vapi starts.
	for _, entry := range globOrNone("/proc/[0-9]*/exe") {
		if exe, _ := os.Readlink(entry); exe == program {
			arguments, _ := os.ReadFile(filepath.Join(filepath.Dir(entry), "cmdline"))
			environment, _ := os.ReadFile(filepath.Join(filepath.Dir(entry), "environ"))
			if bytes.HasSuffix(arguments, []byte("vault\x00hold\x00")) || bytes.Contains(environment, []byte(w.home.Dir)) {
				clean("a process", append(arguments, environment...))
			}
		}
	}
	for _, dir := range []string{w.home.Dir, scratch} {
		must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			text, err := os.ReadFile(path)
			clean(path, text)
			return err
		}))
	}
}

func globOrNone(pattern string) []string {
	paths, _ := filepath.Glob(pattern) // fails only for a bad pattern
	return paths
}

// Its first twelve words pass the checksum by themselves, and it has CRLF endings.
func TestLongPhrasePastedOneWordALine(t *testing.T) {
	w := newWorld(t).bareHome()
	words := strings.Fields(knownPhrase + strings.Repeat(" abandon", 11) + " almost")
	screen, _, err := converse(w.command("restore", "--accounts", "1"), []string{"Recovery phrase", strings.Join(words, "\r\n") + "\r\n"})
	must(t, err)
	if strings.Contains(screen, "abandon") || strings.Contains(screen, knownFirst) || !strings.Contains(screen, "account-1") {
		t.Fatal(screen)
	}
}

func TestDamagedBackupRestoresNothing(t *testing.T) {
	w, file := newWorld(t), filepath.Join(t.TempDir(), "wallet.age")
	noise := make([]byte, 300<<10) // so that the middle of the file is in no chunk that opening reads
	_, _ = rand.Read(noise)
	must(t, writeFiles(w.home.Dir, map[string]string{"responses/large": string(noise)}))
	w.json("backup", "--file", file).ok().has("verified", "true")
	good, err := os.ReadFile(file)
	must(t, err)
	flipped := bytes.Clone(good)
	flipped[len(good)/2] ^= 1
	for _, damaged := range [][]byte{flipped, good[:len(good)-1], bytes.Replace(good, []byte(" 17\n"), []byte(" 30\n"), 1)} {
		must(t, os.WriteFile(file, damaged, 0o600))
		home := t.TempDir()
		w.with("VAPI_HOME="+home).json("restore", "--file", file).fails("backup_damaged", 1)
		equal(t, "files in the home", len(globOrNone(filepath.Join(home, "*"))), 0)
	}
}
