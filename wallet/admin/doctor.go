package admin

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/mcpclients"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// doctorPatience bounds each check, even one that waits on a lock or a dialog.
const doctorPatience = 10 * time.Second

// A Result grades a finding.
type Result string

// The grades. Only a failure stops payments or puts keys at risk.
const (
	Pass Result = "pass"
	Warn Result = "warn"
	Fail Result = "fail"
)

// A Finding is what one check saw. Any but a pass comes with its fix.
type Finding struct {
	Check  string     `json:"check"`
	Result Result     `json:"result"`
	Detail string     `json:"detail"`
	Code   fault.Code `json:"code,omitempty"`
	Fix    string     `json:"fix,omitempty"`
}

// A Diagnosis is the findings of every check.
type Diagnosis struct {
	OK       bool      `json:"ok"`
	Findings []Finding `json:"findings"`
}

// A checkup examines one part of a wallet, and changes nothing.
type checkup struct {
	name string
	// run's findings take the checkup's name unless they have their own.
	run func(context.Context) []Finding
	// ifStuck is the fix for a checkup that does not end in time.
	ifStuck string
}

// Doctor runs every check at once.
func (a *Admin) Doctor(ctx context.Context) Diagnosis {
	const slowDisk = "Check the disk that holds the wallet's folder."
	checks := []checkup{
		{"permissions", a.checkPermissions, slowDisk},
		{"settings", a.checkSettings, slowDisk},
		{"vault", a.checkVault, "Unlock the OS keyring, and run `vapi vault lock` to end a stuck session."},
		{"database", a.checkDatabase, "Another vapi holds state.db.lock. Resume or end that process."},
		{"network", a.checkNetworks, "vapi config list"},
		{"mcp clients", checkClients, "Check the disks that hold your home folder and this one."},
	}

	found := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { found[i] = check.findings(ctx) })
	}
	running.Wait()
	all := slices.Concat(found...)
	return Diagnosis{!slices.ContainsFunc(all, func(f Finding) bool { return f.Result == Fail }), all}
}

func (c checkup) findings(ctx context.Context) (found []Finding) {
	ctx, cancel := context.WithTimeout(ctx, doctorPatience)
	defer cancel()
	done := make(chan []Finding, 1)
	go func() { done <- c.run(ctx) }()
	select {
	case found = <-done:
	case <-ctx.Done():
		found = []Finding{{Result: Fail, Detail: "The check did not end in time.", Fix: c.ifStuck}}
	}
	for i := range found {
		found[i].Check = cmp.Or(found[i].Check, c.name)
	}
	return found
}

func passed(check, format string, args ...any) Finding {
	return Finding{Check: check, Result: Pass, Detail: fmt.Sprintf(format, args...)}
}

// failed reports err. Its fix is the error's own next command, or else this one.
func failed(check string, err error, fix string) Finding {
	cause := fault.From(err)
	if cause.Next != "vapi doctor" {
		fix = cmp.Or(cause.Next, fix)
	}
	return Finding{Check: check, Result: Fail, Detail: err.Error(), Code: cause.Code, Fix: fix}
}

func (a *Admin) checkPermissions(context.Context) []Finding {
	home := a.w.Home()
	if _, err := os.Stat(home); os.IsNotExist(err) {
		return nil // the vault's check says that there is no wallet
	}
	probe, err := os.CreateTemp(home, ".doctor-")
	if err != nil {
		return []Finding{failed("", fmt.Errorf("Nothing can be written in %s: %w", home, err), "Make that folder yours and writable, on a disk with room.")}
	}
	_ = probe.Close()
	_ = os.Remove(probe.Name())
	if runtime.GOOS == "windows" {
		return []Finding{passed("", "The folder is writable. Its access lists are not examined.")}
	}

	// Only our own files count: the folder may hold another wallet's too.
	var open []string
	exposed := Finding{Result: Warn, Detail: "Other users can list the wallet's folder."}
	for _, name := range []string{".", "keys.json", "credentials.json", store.FileName, "config.toml", "responses", "session", "callers"} {
		path := filepath.Join(home, name)
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
			open = append(open, safetext.Quote(path))
			if name != "." || info.Mode().Perm()&0o022 != 0 {
				exposed = Finding{Result: Fail, Detail: "Other users have access to the wallet's files."}
			}
		}
	}
	if len(open) > 0 {
		exposed.Fix = "chmod go-rwx " + strings.Join(open, " ")
		return []Finding{exposed}
	}
	return []Finding{passed("", "Only you have access to the wallet's files.")}
}

func (a *Admin) checkSettings(context.Context) (found []Finding) {
	networks, err := a.w.Networks()
	if err != nil {
		return []Finding{failed("", err, "Correct that in "+config.Path(a.w.Home())+" or the variable named. The file holds no key and no limit.")}
	}
	cfg, err := a.w.Settings()
	if err != nil {
		return []Finding{failed("", err, "vapi config list")}
	}
	for _, lack := range chain.Incomplete(cfg) {
		f := failed("", lack, "vapi config list")
		f.Result = Warn
		found = append(found, f)
	}
	slices.SortFunc(found, func(a, b Finding) int { return strings.Compare(a.Detail, b.Detail) })
	if len(networks) == 0 {
		found = append(found, Finding{Result: Fail, Detail: "No network is switched on.", Fix: "vapi config set networks.base.enabled true"})
	}
	if found == nil {
		return []Finding{passed("", "They are valid.")}
	}
	return found
}

// checkClients looks for MCP clients that would start the public npm package,
// which is another program and keeps none of this wallet's limits.
func checkClients(context.Context) (found []Finding) {
	clients, err := mcpclients.Clients()
	if err != nil {
		return []Finding{{Result: Warn, Detail: err.Error(), Fix: "Set HOME, and run this in a folder that exists."}}
	}
	for _, client := range clients {
		places, err := client.Fetchers()
		if err != nil {
			found = append(found, Finding{Result: Warn, Detail: err.Error(), Fix: "Correct that file, so that it can be checked."})
		}
		for _, place := range places {
			found = append(found, Finding{Result: Fail, Fix: "vapi mcp install " + client.Name,
				Detail: fmt.Sprintf("The server %q in %s fetches vapi-network from npm, which is not this program.", place.Name, place.Path)})
		}
	}
	if found == nil {
		return []Finding{passed("", "None fetches another program in place of this one.")}
	}
	return found
}

func (a *Admin) checkDatabase(context.Context) []Finding {
	err := a.examineDatabase()
	switch {
	case err == nil:
		return []Finding{passed("", "No damage was found.")}
	case fault.Is(err, store.CodeDamaged):
		return []Finding{failed("", err, "vapi doctor --repair")}
	case fault.Is(err, store.CodeTooNew):
		return []Finding{failed("", err, "Install the latest vapi.")}
	}
	return []Finding{failed("", err, "Make state.db and state.db.lock yours and writable, on a disk with room.")}
}

// examineDatabase checks every page, and the rows that a payment depends on.
func (a *Admin) examineDatabase() error {
	if err := a.w.DB().Check(); err != nil {
		return err
	}
	return a.w.DB().View(func(tx *store.Tx) error {
		// A row that cannot be decoded fails the transaction.
		for _, account := range accounts.Ever(tx) {
			receipts.Spent(tx, account.Address, clock.Now())
		}
		accounts.Default(tx)
		receipts.OpenEntries(tx, chain.Address{})
		a.w.Ledger().Approvals(tx)
		return nil
	})
}
