package e2e

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/sandbox/inference"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

const keystoreOfTrashedKey = `{"version":3,"crypto":{"cipher":"aes-128-ctr","cipherparams":{"iv":"a56dd52de62913cd5274ab7834479e1e"},
"ciphertext":"1260be84be6172512cc0b62c27a1d1cf6eb6f4a54ef9dcc3affaaae0bc7e3a5d","kdf":"pbkdf2",
"kdfparams":{"c":1000,"dklen":32,"prf":"hmac-sha256","salt":"5a99b50544a523eec244c59bfc451181"},
"mac":"2e429330cec5e21d1ce49168b4e50158fc8abe96ca46731d31e91a2931c55606"}}`

// pageSetUps give a page what it takes for granted, beyond the account main with $2.
var pageSetUps = map[string]func(r *reader){
	"README.md":          (*reader).firstPayment,
	"getting-started.md": (*reader).firstPayment,
	"paying.md":          func(r *reader) { r.spends(3 * cent) },
	"limits.md": func(r *reader) {
		r.before("vapi approve", func() {
			r.vapi("accounts", "caps", "main", "--approve-above", "0").ok()
			next := r.json("pay", r.Seller("/weather").URL).fails("approval_required", 1).get("next")
			r.swap("vapi approve ap_3f9c01d27b44", next)
		})
	},
	"keys.md": func(r *reader) {
		r.before("vapi accounts import", func() { r.stdin = knownKey })
		r.write("key.txt", strings.Repeat("12", 32))
		r.write("keystore.json", keystoreOfTrashedKey)
		r.env = append(r.env, "VAPI_KEYSTORE_PASSWORD=test")
		r.before("vapi import --phrase", func() { r.stdin = knownPhrase })

		r.swap("/etc/vapi", r.dir)
		r.write("password", password)
		r.write("next", "another long password")
		r.before("export VAPI_VAULT_PASSWORD_FILE", func() {
			r.noWallet()
			r.shell("VAPI_VAULT_PASSWORD=").ok()
		})
	},
	"settings.md": func(r *reader) {
		r.swap("https://rpc.example.com", r.RPCURL)
		r.swap("https://explorer.example.com", r.RegistryURL)
	},
	"discovery.md": func(r *reader) {
		tides := r.Sell(&seller.Seller{Price: cent, Description: "Tide tables"})
		r.Registry.Add(sandbox.Listing("tide-tables", tides))
		r.spends(cent)
	},
	"receipts.md": func(r *reader) { r.vapi("pay", r.Seller("/weather").URL).ok() },
	"migrating.md": func(r *reader) {
		r.noWallet()
		must(r.t, writeFiles(r.home.Dir, clientHome("protected", password)))
		r.before("vapi migrate --from", func() {
			r.noWallet()
			r.swap("/old", r.dir)
			must(r.t, writeFiles(r.dir, clientHome("protected", password)))
		})
	},
	"transfers.md": func(r *reader) {
		r.swap("https://facilitator.example", r.FacilitatorURL)
		for _, name := range []string{"scout", "writer", "critic"} {
			r.vapi("accounts", "add", name).ok()
		}
		r.spends(40 * cent)
	},
	"linking.md": func(r *reader) { r.ownerApproves() },
	"router.md": func(r *reader) {
		r.link("main")
		r.swap("http://localhost:11434", r.ModelURL)
		r.swap("llama3.2", inference.DefaultModel)
	},
	"serving.md": func(r *reader) { r.spends(cent) },
	"apis.md": func(r *reader) {
		tides := r.Sell(&seller.Seller{Price: cent})
		r.swap("https://api.example.com/openapi.json", r.MarketURL+"/tides.yaml")
		r.MarketMux.HandleFunc("GET /tides.yaml", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "openapi: 3.1.0\nservers: [{url: '"+tides.URL+"'}]\npaths: {/tide: {get: "+
				"{operationId: getTide, parameters: [{name: port, in: query, schema: {type: string}}]}}}")
		})
		r.write("salon.yaml", strings.Replace(bookingDocument, "url: /v1", "url: '"+r.MarketURL+"'", 1))
		r.before("vapi apis add salon", func() { r.stdin = bookingKey })
		r.spends(cent)
	},
	"swarms.md": func(r *reader) {
		r.fund("main", 3*chain.Dollar)
		r.swap("facilitatorUrl <url>", "facilitatorUrl "+r.FacilitatorURL)
		r.swap("routerUrl <url>", "routerUrl "+r.ModelURL)
		r.swap("<id>", inference.DefaultModel)
		r.vapi("accounts", "caps", "main", "--per-call", "5", "--per-day", "5").ok()
	},
	"sandbox.md": func(r *reader) { r.fitForSwarms() },
	"agents.md": func(r *reader) {
		r.fitForSwarms()
		r.write("scout.md", "Be brief.")
		r.before("vapi swarm run", func() {
			r.vapi("swarm", "create", "research").ok()
			r.fund("research-lead-1", chain.Dollar)
			r.fund("research-helper-1", chain.Dollar)
		})
		r.before("vapi runs", func() {
			for _, run := range r.runs() {
				r.settled(run.RunID)
			}
			r.vapi("agent", "set", "scout", "--approve-above", "0").ok()
			r.swap("<run>", r.json("agent", "run", "scout", "What is the weather?").exits(1).get("runId"))
			r.vapi("agent", "set", "scout", "--approve-above", "0.50").ok()
		})
	},
}

// noWallet leaves the reader a home with nothing but the sandbox's settings.
func (r *reader) noWallet() {
	entries, err := os.ReadDir(r.home.Dir)
	must(r.t, err)
	for _, entry := range entries {
		must(r.t, os.RemoveAll(filepath.Join(r.home.Dir, entry.Name())))
	}
	must(r.t, r.WriteConfig(r.home.Dir))
}

func (r *reader) firstPayment() {
	r.noWallet()
	r.before("vapi pay", func() {
		r.home.Address = r.addressNamed("main")
		r.fund("main", chain.Dollar)
	})
	r.spends(cent)
}

func (r *reader) fund(account string, amount chain.Amount) {
	must(r.t, r.Chain.Fund(context.Background(), r.addressNamed(account), amount))
}

// spends says what the chain must show to have left main by the page's end.
func (r *reader) spends(amount chain.Amount) {
	r.finally = func() { equal(r.t, "spent", r.spent(), amount) }
}

// ownerApproves answers main's code as soon as there is one.
func (r *reader) ownerApproves() {
	go func() {
		for ctx := r.t.Context(); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if code := r.Hosted.PendingCode(r.home.Address); code != "" {
				_ = r.Hosted.Approve(code, hosted.Approval{}) // if this fails, so does the login
				return
			}
		}
	}()
}
