package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/store"
)

func TestRestoreGivesNoSecondDaysRoom(t *testing.T) {
	box, file := newWorld(t), filepath.Join(t.TempDir(), "wallet.age")
	source := box.bareHome().feeding(knownPhrase)
	source.vapi("restore", "--accounts", "1").ok().says("The chain was not asked")
	must(t, box.Chain.Fund(t.Context(), common.HexToAddress(knownFirst), 5*cent))
	source.vapi("backup", "--file", file).ok()
	source.vapi("pay", box.MarketURL+"/weather").ok()

	fromPhrase, fromFile := box.bareHome().feeding(knownPhrase), box.bareHome()
	fromPhrase.vapi("restore").ok()
	fromFile.killedAt("restore.database-installed", "restore", "--file", file)
	fromFile.vapi("restore", "--file", file).ok()
	for _, w := range []*world{fromPhrase, fromFile} {
		w.json("accounts").has("0.spentTodayUsd", "0.01")
	}

	// Keys come back with no network too.
	offline := box.bareHome()
	down := httptest.NewServer(http.NotFoundHandler())
	defer down.Close()
	offline.vapi("config", "set", "networks.sandbox.rpcUrl", down.URL).ok()
	offline.vapi("restore", "--file", file).ok().says("could not be read from the chain")
}

// A wallet comes back from its phrase, without its imported key, and its
// nightly backup runs again.
func TestBackupNeverReplacesTheLastCopyOfAKey(t *testing.T) {
	box, file := newWorld(t), filepath.Join(t.TempDir(), "wallet.age")
	first, second := box.bareHome(), box.bareHome()
	for _, w := range []*world{first, second} {
		w.feeding(knownPhrase).vapi("restore", "--accounts", "1").ok()
	}
	first.feeding(knownKey).vapi("accounts", "import", "gift").ok()
	first.with("VAPI_BACKUP_PASSWORD=earlier").vapi("backup", "--file", file).ok()
	second.json("backup", "--file", file, "--force").fails("file_exists", 1).says("does not open")
	first.vapi("backup", "--file", file, "--force").ok()
	second.json("backup", "--file", file, "--force").fails("file_exists", 1).says(knownKeyAddress)
	box.json("backup", "--file", file, "--force").fails("file_exists", 1).says("another wallet")

	// The home's own database stays, and gains the account that it lacked.
	second.vapi("accounts", "add", "gift").ok()
	must(t, os.Remove(filepath.Join(second.home.Dir, "keys.json")))
	second.vapi("restore", "--file", file).ok()
	must(t, box.Chain.Fund(t.Context(), common.HexToAddress(knownKeyAddress), cent))
	second.vapi("pay", box.MarketURL+"/weather", "--account", "recovered-"+strings.ToLower(knownKeyAddress[2:8])).ok()
	second.vapi("backup", "--file", file, "--force").ok()
}

func TestBackupHoldsDocumentsAndLeavesNoDrafts(t *testing.T) {
	w, folder := newWorld(t), t.TempDir()
	carried := map[string]string{"apis/maps.json": "{}", "responses/kept": "paid for"}
	left := map[string]string{"bin/vapi": "x", "runs/a.lock": "", "links/a.lock": "", "callers/a": "", "state.db.damaged-1": "x"}
	must(t, writeFiles(w.home.Dir, carried))
	must(t, writeFiles(w.home.Dir, left))
	w.killedAt("backup.verified", "backup", "--file", filepath.Join(folder, "monday.age"))
	w.vapi("backup", "--file", filepath.Join(folder, "tuesday.age")).ok()
	equal(t, "files in the folder", len(globOrNone(filepath.Join(folder, "*"))), 1)
	equal(t, "drafts in the home", len(globOrNone(filepath.Join(w.home.Dir, "*.tmp"))), 0)

	other := w.bareHome()
	other.vapi("restore", "--file", filepath.Join(folder, "tuesday.age")).ok()
	for name, want := range carried {
		got, err := os.ReadFile(filepath.Join(other.home.Dir, name))
		must(t, err)
		equal(t, name, string(got), want)
	}
	for name := range left {
		equal(t, "copies of "+name, len(globOrNone(filepath.Join(other.home.Dir, name))), 0)
	}
}

func TestRepairKeepsOpenPayments(t *testing.T) {
	w := newWorld(t)
	id := w.json("pay", w.MarketURL+"/lost").exits(3).get("receipt")
	must(t, store.Open(w.home.Dir).Update(func(tx *store.Tx) error {
		store.Index("approvals").Put(tx, "row", "{torn")
		return nil
	}))
	w.json("doctor", "--repair").ok().has("accounts.0.spentTodayUsd", "0.05")
	w.vapi("pay", "--resume", id, "--json").says("settled")
	w.json("receipts").has("receipts.length", "1")
	w.json("accounts").has("0.spentTodayUsd", "0.05")
}

func TestAuditShowsSessionsAndAnAccountsRefusals(t *testing.T) {
	w := newWorld(t)
	agent := w.with("AGENT=1")
	agent.vapi("accounts", "caps", "main", "--per-day", "9").exits(1)
	agent.vapi("export-key").exits(1)
	w.json("audit", "--account", "main", "--event", "refused").has("events.length", "2")

	w.with("VAPI_VAULT_PASSWORD=guess").vapi("vault", "unlock").exits(1)
	w.vapi("vault", "unlock").ok()
	w.json("audit", "--limit", "2").has("events.0.code", "wrong_password").says("vault.unlock")
	w.vapi("audit", "--limit", "0").exits(2)
}
