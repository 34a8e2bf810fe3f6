// Package tshome reads the home of the TypeScript client, vapi-network. It
// writes nothing, takes none of the client's locks, and opens no secret.
package tshome

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/internal/fault"
)

// The ways in which a client's home cannot be read.
const (
	CodeAbsent     fault.Code = "nothing_to_migrate"
	CodeUnreadable fault.Code = "client_home_unreadable"
)

const maxFileSize = 64 << 20

// A Home is all of a client's home but its receipts.
type Home struct {
	dir string

	// SealedPhrase is under the device key. That key is WrappedKey, else
	// FiledKey, else in the OS keyring.
	SealedPhrase string
	WrappedKey   string
	FiledKey     *FiledKey

	// Accounts has the live ones first, then those in the trash.
	Accounts  []Account
	Default   string
	NextIndex uint32
	Spending  []Spending
	// Settings are config.json's, in order, under the keys of config.toml.
	Settings []Setting
	// Notes tell a person of what does not come along.
	Notes []string
}

// An Account is one of the client's, with its key if it was imported.
type Account struct {
	accounts.Account
	SealedKey string
}

// A FiledKey is the device key as secrets.json holds it, under the password.
type FiledKey struct{ Salt, Nonce, Ciphertext, Tag []byte }

// Spending is what counted against an account's cap on one UTC day.
type Spending struct {
	Account chain.Address
	Day     time.Time
	Amount  chain.Amount
}

// Present reports whether dir holds a client's vault.
func Present(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "vault.json"))
	return err == nil
}

// Owns reports whether a name in a home belongs to the client.
func Owns(name string) bool {
	return slices.Contains([]string{"vault.json", "secrets.json", "secret-store.json", "keystore.json", "wallets.json", "config.json",
		"spend-ledger.json", "receipts.jsonl", "searches.jsonl", "audit.log", "wallets", "wallets.migrated"}, name)
}

// Read returns the client's home in dir.
func Read(dir string) (*Home, error) {
	if !Present(dir) {
		return nil, fault.New(CodeAbsent, "%s has no vault.json of the TypeScript client. Name its folder with --from. "+
			"A keystore from before its version 0.6 is imported instead.", dir).WithNext("vapi accounts import <name> --keystore <path>")
	}
	h := &Home{dir: dir}
	for _, read := range []func() error{h.readVault, h.readFiledKey, h.readRegistry, h.readTrash, h.readSpending, h.readSettings} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	if len(h.list(".", "keystore.json"))+len(h.list("wallets", "*.json")) > 0 {
		h.Notes = append(h.Notes, "Legacy keystores (keystore.json, wallets/*.json) have passphrases of their own. "+
			"Bring each over with `vapi accounts import <name> --keystore <path>`.")
	}
	if len(h.list("swarms", "*.json"))+len(h.list("agents", "*.json"))+len(h.list("movements", "*.json")) > 0 {
		h.Notes = append(h.Notes, "Swarms, agent profiles and unfinished movements stay behind. Their accounts and money come along.")
	}
	return h, nil
}

// A record is an account as vault.json and the trash hold it.
type record struct {
	Name, Kind, Key string
	Index           uint32
	Address         chain.Address
	CreatedAt       time.Time
}

func (r record) account() (Account, error) {
	name, err := accounts.ParseName(r.Name)
	if err != nil || r.Address.IsZero() || (r.Kind != "derived" && r.Kind != "imported") {
		return Account{}, errors.New("an account lacks its name, kind or address")
	}
	return Account{accounts.Account{Address: r.Address, Name: name, Index: r.Index, Imported: r.Kind == "imported",
		CreatedAt: r.CreatedAt, Policy: accounts.DefaultPolicy()}, r.Key}, nil
}

func (h *Home) readVault() error {
	const name = "vault.json"
	var file struct {
		Version            int
		Phrase, WrappedKey string
		NextDerivedIndex   uint32
		Accounts           []record
	}
	if err := cmp.Or(h.decode(name, &file), h.checkVersion(name, file.Version, 2)); err != nil {
		return err
	}
	h.SealedPhrase, h.WrappedKey, h.NextIndex = file.Phrase, file.WrappedKey, file.NextDerivedIndex
	for _, r := range file.Accounts {
		a, err := r.account()
		if err != nil {
			return h.unreadable(name, err)
		}
		h.Accounts = append(h.Accounts, a)
	}
	return nil
}

func (h *Home) readFiledKey() error {
	var pin struct{ Backend string }
	if err := h.decode("secret-store.json", &pin); err != nil || pin.Backend != "file" || h.WrappedKey != "" {
		return err
	}
	const name = "secrets.json"
	var file struct {
		V       int
		Salt    []byte
		Entries map[string]*FiledKey
	}
	if err := cmp.Or(h.decode(name, &file), h.checkVersion(name, file.V, 1)); err != nil {
		return err
	}
	if h.FiledKey = file.Entries["vault-key"]; h.FiledKey == nil {
		return h.unreadable(name, errors.New("it does not hold the vault's key"))
	}
	h.FiledKey.Salt = file.Salt
	return nil
}

// An entry is an account's label and limits, as wallets.json and the trash hold them.
type entry struct {
	Label         string
	SpendCaps     *struct{ PerCallAtomic, PerDayAtomic chain.Amount }
	CeilingAtomic json.RawMessage // null is no ceiling, and absent the default
	Link          json.RawMessage
}

func (e entry) applyTo(a *Account) (err error) {
	if e.SpendCaps != nil {
		a.PerCall, a.PerDay = e.SpendCaps.PerCallAtomic, e.SpendCaps.PerDayAtomic
	}
	if e.CeilingAtomic != nil {
		if err := json.Unmarshal(e.CeilingAtomic, &a.Ceiling); err != nil {
			return err
		}
	}
	a.Label, err = accounts.ParseLabel(e.Label)
	return err
}

func (h *Home) readRegistry() error {
	const name = "wallets.json"
	var file struct {
		Version int
		Default string
		Wallets map[string]entry
	}
	if err := cmp.Or(h.decode(name, &file), h.checkVersion(name, file.Version, 1)); err != nil {
		return err
	}
	h.Default = file.Default
	for i, a := range h.Accounts {
		e := file.Wallets[a.Name]
		if err := e.applyTo(&h.Accounts[i]); err != nil {
			return h.unreadable(name, err)
		}
		if e.Link != nil {
			h.Notes = append(h.Notes, "The link of "+a.Name+" to its owner stays behind: `vapi login --account "+a.Name+"` makes a new one.")
		}
	}
	return nil
}

// readTrash brings removed accounts along, since an imported one's key is nowhere else.
func (h *Home) readTrash() error {
	for _, name := range slices.Backward(h.list("wallets/.trash", "*.json")) {
		if strings.HasSuffix(name, ".entry.json") {
			continue
		}
		var r record
		var e entry
		info, statErr := os.Stat(filepath.Join(h.dir, name))
		readErr := errors.Join(statErr, h.decode(name, &r), h.decode(strings.TrimSuffix(name, ".json")+".entry.json", &e))
		a, err := r.account()
		if errors.Join(readErr, err, e.applyTo(&a)) != nil {
			h.Notes = append(h.Notes, name+" is not a removed vault account, and stays behind.")
			continue
		}
		a.RemovedAt = info.ModTime().UTC()
		h.Accounts = append(h.Accounts, a)
	}
	return nil
}

func (h *Home) readSpending() error {
	const name = "spend-ledger.json"
	type row struct {
		Date, Wallet string
		SpentAtomic  chain.Amount
	}
	var file struct {
		row     // stands alone while only main has spent
		Version int
		Rows    []row
	}
	if err := cmp.Or(h.decode(name, &file), h.checkVersion(name, file.Version, 1)); err != nil {
		return err
	}
	for _, r := range append(file.Rows, file.row) {
		account, known := h.address(r.Wallet)
		if !known || r.SpentAtomic == 0 {
			continue
		}
		day, err := time.Parse(time.DateOnly, r.Date)
		if err != nil {
			return h.unreadable(name, err)
		}
		h.Spending = append(h.Spending, Spending{account, day, r.SpentAtomic})
	}
	return nil
}

// address returns the account with this name. Records with none belong to main.
func (h *Home) address(name string) (chain.Address, bool) {
	for _, a := range h.Accounts {
		if a.Name == cmp.Or(name, "main") {
			return a.Address, true
		}
	}
	return chain.Address{}, false
}

// list returns the files in a folder of the home that match pattern, in order.
func (h *Home) list(folder, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(h.dir), filepath.ToSlash(filepath.Join(folder, pattern))) // fails only for a bad pattern
	return names
}

// decode leaves into as it is if the file does not exist.
func (h *Home) decode(name string, into any) error {
	file, err := os.Open(filepath.Join(h.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return h.unreadable(name, err)
	}
	defer file.Close()
	if err := json.NewDecoder(io.LimitReader(bom.NewReader(file), maxFileSize)).Decode(into); err != nil {
		return h.unreadable(name, err)
	}
	return nil
}

func (h *Home) checkVersion(name string, version, known int) error {
	if version > known {
		return h.unreadable(name, errors.New("its format is newer than this vapi knows"))
	}
	return nil
}

func (h *Home) unreadable(name string, err error) error {
	return fault.New(CodeUnreadable, "Cannot read the TypeScript client's %s: %w. No wallet was made. Repair the file, or restore the phrase alone.",
		filepath.Join(h.dir, name), err).WithNext("vapi restore")
}
