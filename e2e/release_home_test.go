package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/internal/sandbox/seller"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/wallet"
)

var writeHome = flag.String("write-home", "", "write testdata/homes/`name` with this build")

const (
	releaseHomes = "testdata/homes"
	tidesKey     = "not-a-real-key"
	tidesAPI     = `{"openapi":"3.1.0","info":{"title":"Tides","version":"1"},"servers":[{"url":"/tides"}],"security":[{"bearer":[]}],
		"paths":{"/next":{"get":{"operationId":"next"}}},"components":{"securitySchemes":{"bearer":{"type":"http","scheme":"bearer"}}}}`
)

// homeFacts are what was random when a home was written.
type homeFacts struct {
	Written time.Time `json:"written"`
	Market  string    `json:"market"`
	Token   string    `json:"token"`
	Run     string    `json:"run"`
	// Receipts has an id for each state.
	Receipts map[string]string `json:"receipts"`
}

// emptyHome returns the world with a home that has no wallet yet.
func (w *world) emptyHome() *world {
	return &world{t: w.t, Sandbox: w.Sandbox,
		home: &sandbox.Home{Dir: w.t.TempDir(), Password: password, Program: program, Address: common.HexToAddress(knownFirst)}}
}

func (w *world) fundNamed(names ...string) {
	for _, name := range names {
		must(w.t, w.Chain.Fund(w.t.Context(), w.addressNamed(name), 2*chain.Dollar))
	}
}

func TestWriteReleaseHome(t *testing.T) {
	if *writeHome == "" {
		t.Skip("runs with -write-home")
	}
	w := newWorld(t).emptyHome()
	must(t, w.WriteConfig(w.home.Dir))
	w.feeding(knownPhrase).json("import", "--phrase").ok().says(knownFirst)
	w.feeding(knownKey).json("import", "--key", "--account", "gift").ok()
	w.vapi("accounts", "add", "scout", "--label", "Research agent").ok()
	w.vapi("accounts", "caps", "scout", "--per-call", "0.25", "--per-day", "2", "--approve-above", "0.20").ok()
	w.vapi("accounts", "allow", "scout", "api.example.com").ok()
	w.offering("wares", &seller.Seller{Price: cent})
	w.thinking(inference.Steps(searching("wares"), payingFor("wares"), inference.Call("finish", arguments{"answer": "Bought."})))
	w.withCrew(chain.Dollar, chain.Dollar).fundNamed("main", "gift")
	w.MarketMux.HandleFunc("/tides.json", func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, tidesAPI) })
	w.feeding(tidesKey).vapi("apis", "add", "tides", w.MarketURL+"/tides.json", "--key").ok()

	weather := w.Seller("/weather").URL
	facts := homeFacts{Written: time.Now().UTC(), Market: w.MarketURL,
		Token: w.json("tokens", "create", "ci", "--account", "main", "--per-day", "0.01").ok().get("token"),
		Run:   w.json("swarm", "run", "crew", "Buy wares").ok().get("runId"),
		Receipts: map[string]string{
			"paid":        w.json("pay", weather).ok().get("receipt"),
			"stored":      w.json("pay", w.Seller("/tide").URL, "--request-id", "order-1").ok().get("receipt"),
			"undelivered": w.json("pay", w.Seller("/lost").URL).exits(3).get("receipt"),
			"transfer":    w.json("send", "0.05", "--to", "scout").ok().get("receipt"),
			"expired":     w.json("pay", w.hoarder().URL).get("receipt"),
			"open":        w.json("pay", w.hoarder().URL).get("receipt"),
		}}
	w.json("accounts", "distribute", "0.02", "--to", "scout,gift").ok()
	must(t, w.Chain.AdvanceTime(3*time.Minute))
	w.json("pay", "--resume", facts.Receipts["undelivered"]).ok().has("state", "settled")
	w.json("pay", "--resume", facts.Receipts["expired"]).ok().has("state", "expired")

	dir := filepath.Join(releaseHomes, *writeHome)
	text, err := json.MarshalIndent(facts, "", "  ")
	must(t, errors.Join(err, os.RemoveAll(dir), os.CopyFS(filepath.Join(dir, "home"), os.DirFS(w.home.Dir))))
	must(t, os.WriteFile(filepath.Join(dir, "facts.json"), append(text, '\n'), 0o600))
	for _, pattern := range []string{"*.lock", "*/*.lock", "*/.pruned"} {
		leftovers, _ := filepath.Glob(filepath.Join(dir, "home", pattern))
		for _, path := range leftovers {
			must(t, os.Remove(path))
		}
	}
}

// openCopy copies a committed home, and points it at this sandbox. The ports
// that it was written against may be anyone's by now.
func (w *world) openCopy(dir string) *world {
	w = w.emptyHome()
	must(w.t, os.CopyFS(w.home.Dir, os.DirFS(filepath.Join(dir, "home"))))
	must(w.t, filepath.WalkDir(w.home.Dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			return os.Chmod(path, 0o700)
		}
		return errors.Join(err, os.Chmod(path, 0o600))
	}))
	w.fitForSwarms()
	for key, url := range map[string]string{"registryUrl": w.RegistryURL, "networks." + evm.Name + ".rpcUrl": w.RPCURL} {
		must(w.t, config.Set(w.home.Dir, key, url))
	}
	return w
}

func TestHomesOfEveryReleaseOpen(t *testing.T) {
	t.Parallel()
	dirs, err := filepath.Glob(filepath.Join(releaseHomes, "v*"))
	must(t, err)
	equal(t, "there is a home", len(dirs) > 0, true)
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			var facts homeFacts
			text, err := os.ReadFile(filepath.Join(dir, "facts.json"))
			must(t, errors.Join(err, json.Unmarshal(text, &facts)))
			w := newWorld(t).openCopy(dir)
			w.with("VAPI_CLOCK_OFFSET=" + time.Until(facts.Written).String()).readsAsWritten(facts)

			later := slices.MaxFunc([]time.Time{time.Now(), facts.Written}, time.Time.Compare).Truncate(24 * time.Hour).Add(60 * time.Hour)
			must(t, w.Chain.AdvanceTime(time.Until(later)))
			w.with("VAPI_CLOCK_OFFSET=" + time.Until(later).String()).goesOnFrom(facts)
		})
	}
}

func (w *world) readsAsWritten(facts homeFacts) {
	t := w.t
	must(t, store.Open(w.home.Dir).Check())
	w.json("accounts").ok().has("length", "7").
		has("0.address", knownFirst).has("0.spentTodayUsd", "0.2325").has("1.address", knownKeyAddress).
		has("2.address", knownSecond).has("2.label", "Research agent").has("2.caps.perCallUsd", "0.25")
	w.json("accounts", "allow", "scout").ok().says("api.example.com")
	w.json("accounts", "movements").ok().has("movements.0.sentUsd", "0.02")
	w.json("swarm", "status", "crew").ok().says("crew-treasury", "crew-helper-2")
	w.json("runs", "list", facts.Run).ok().has("runs.0.state", "finished").has("runs.0.answer", "Bought.").has("runs.0.spentUsd", "0.01")
	w.json("runs", "logs", facts.Run).ok().says("wares")
	w.json("apis", "list").ok().says("tides", "next")
	w.json("audit").ok().says("token.create", "account.import")

	var rows []struct {
		ID, State string
		Delivered bool
	}
	must(t, json.Unmarshal([]byte(w.json("receipts", "export", "--all-wallets").ok().stdout), &rows))
	states := map[string]string{}
	for _, row := range rows {
		if states[row.ID] = row.State; row.State == "paid" && !row.Delivered {
			states[row.ID] = "undelivered"
		}
	}
	equal(t, "receipts", len(states), 9)
	for name, id := range facts.Receipts {
		equal(t, name, states[id], strings.NewReplacer("stored", "paid", "transfer", "paid").Replace(name))
	}

	keys := vault.New(w.home.Dir)
	keys.Prompt = func() (string, error) { return password, nil }
	key, err := keys.Credentials().Get(wallet.APICredential("tides", facts.Market))
	must(t, err)
	equal(t, "the API's key", string(key), tidesKey)
}

func (w *world) goesOnFrom(facts homeFacts) {
	w.json("pay", "--resume", facts.Receipts["open"]).ok().has("state", "expired")
	w.json("pay", "--resume", "order-1").ok().has("receipt", facts.Receipts["stored"]).says("high")

	w.fundNamed("main", "gift")
	s := w.Sell(&seller.Seller{Price: cent})
	w.json("pay", s.URL, "--request-id", "order-1").fails("request_conflict", 1)
	w.json("pay", s.URL, "--account", "gift").ok()
	ci := holder{w.serve(), facts.Token}
	ci.pay(s.URL).bought()
	ci.pay(s.URL).has("code", "budget_exceeded")
	equal(w.t, "paid by the phrase's key", w.spent(), cent)
	equal(w.t, "paid by the imported key", len(w.Chain.TransfersFrom(common.HexToAddress(knownKeyAddress))), 1)
}
