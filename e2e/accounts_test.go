package e2e

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
)

func TestStatusShowsAConfinedCallerOnlyItsOwn(t *testing.T) {
	w := newWorld(t)
	weather := w.MarketURL + "/weather"
	for _, name := range []string{"bot", "other"} {
		w.vapi("accounts", "add", name).ok()
		w.vapi("pay", weather, "--account", name).exits(1) // with no funds, it stays open
		w.vapi("accounts", "caps", name, "--approve-above", "0").ok()
		w.json("pay", weather+"?again", "--account", name).fails("approval_required", 1)
	}
	w.json("status").has("accounts.length", "3").has("openCount", "2").has("approvalCount", "2")

	whole, err := wallet.Open(wallet.Options{Home: w.home.Dir})
	must(t, err)
	defer whole.Close(context.Background())
	confined := whole.As(wallet.Caller{Confine: "bot"})
	status, err := confined.Status(t.Context())
	must(t, err)
	equal(t, "accounts, entries and approvals", [3]int{len(status.Accounts), status.OpenCount, status.ApprovalCount}, [3]int{1, 1, 1})
	equal(t, "their names", status.Accounts[0].Name+status.OpenEntries[0].Wallet+status.Approvals[0].Wallet, "botbotbot")

	list, err := confined.NetAccounts(t.Context(), "")
	must(t, err)
	equal(t, "USDC", *list.Accounts[0].USDCBalance, wallet.TokenBalance{Atomic: "0", Formatted: "0"})
	if _, err := confined.Fund("main", nil); err == nil {
		t.Error("a confined caller learnt another account's address")
	}
}

func TestDoctorEndsWhileTheRPCHangs(t *testing.T) {
	w := newWorld(t)
	w.Chain.SetRPCMode(evm.RPCHanging)
	w.vapi("doctor").exits(1).says("FAIL  rpc", "rpcUrl <url>", "ok    database")
}

func TestRepairKeepsWhatIsStillReadable(t *testing.T) {
	w := newWorld(t)
	w.vapi("accounts", "add", "bot", "--label", "kept").ok()
	w.vapi("accounts", "caps", "bot", "--per-day", "0.05").ok()
	w.vapi("accounts", "use", "bot").ok()
	w.vapi("pay", w.MarketURL+"/weather").exits(1) // open, so the chain knows nothing of it
	must(t, store.Open(w.home.Dir).Update(func(tx *store.Tx) error {
		store.Index("approvals").Put(tx, "row", "{torn")
		return nil
	}))

	w.vapi("doctor").exits(1).says("vapi doctor --repair")
	kept := w.json("doctor", "--repair").ok().get("kept")
	w.json("accounts").has("length", "2").has("1.label", "kept").has("1.default", "true").has("1.paused", "true").
		has("1.caps.perDayUsd", "0.05").has("1.spentTodayUsd", "0.01")
	w.vapi("doctor").ok()

	was, err := os.Stat(kept)
	must(t, err)
	is, err := os.Stat(filepath.Join(w.home.Dir, store.FileName))
	must(t, err)
	equal(t, "the copy's mode", was.Mode(), is.Mode())
}

func TestDoctorsFixForALostVaultWorks(t *testing.T) {
	w := newWorld(t)
	opened, err := secrets.Open(w.home.Dir, password)
	must(t, err)
	w.vapi("pay", w.MarketURL+"/weather").ok()
	must(t, os.Remove(filepath.Join(w.home.Dir, "keys.json")))

	w.vapi("doctor").exits(1).says("accounts but no keys.json", "vapi restore")
	w.feeding(strings.Join(opened.Phrase().Words(), " ")).vapi("restore").ok()
	w.json("status").has("accounts.0.name", "main").has("accounts.0.spentTodayUsd", "0.01").has("warnings", "")
}

// A spoilt page that is free does no harm, and needs no repair.
func TestDoctorMendsADatabaseWithAnyPageSpoilt(t *testing.T) {
	w := newWorld(t)
	w.vapi("pay", w.MarketURL+"/weather").ok()
	path, size := filepath.Join(w.home.Dir, store.FileName), os.Getpagesize()
	sound, err := os.ReadFile(path)
	must(t, err)
	repairs := 0
	for page := 2; page < min(len(sound)/size, 12); page++ {
		spoilt := slices.Clone(sound)
		copy(spoilt[page*size:], bytes.Repeat([]byte{0xa5}, size))
		must(t, os.WriteFile(path, spoilt, 0o600))
		if diagnosis := w.vapi("doctor"); diagnosis.exit != 0 {
			diagnosis.exits(1).says("vapi doctor --repair")
			w.json("doctor", "--repair").has("repaired", "true")
			repairs++
		}
		w.json("status").has("accounts.0.spentTodayUsd", "0.01")
	}
	if repairs == 0 {
		t.Error("no damage was ever found")
	}
}
