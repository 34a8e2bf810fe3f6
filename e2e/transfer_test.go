package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/store"
)

// viaFacilitator and viaGas each give the wallet one carrier.
func viaFacilitator(w *world) { w.vapi("config", "set", "facilitatorUrl", w.FacilitatorURL).ok() }

func viaGas(w *world) { must(w.t, w.Chain.FundGas(context.Background(), w.home.Address)) }

var localCarriers = map[string]func(*world){"facilitator": viaFacilitator, "gas": viaGas}

// addRecipients adds n accounts that only ever receive, and so need no keys.
func (w *world) addRecipients(n int) (addresses []common.Address) {
	must(w.t, store.Open(w.home.Dir).Update(func(tx *store.Tx) error {
		for i := range n {
			a := accounts.Account{Name: fmt.Sprint("r", i), Imported: true, CreatedAt: time.Now().Add(time.Duration(i)), Policy: accounts.DefaultPolicy()}
			a.Address, a.Address[0] = chain.Address(w.home.Address), w.home.Address[0]+byte(i+1)
			if addresses = append(addresses, common.Address(a.Address)); accounts.Add(tx, a) != nil {
				return fmt.Errorf("cannot add %s", a.Name)
			}
		}
		return nil
	}))
	return addresses
}

func (w *world) eachGotOnce(amount chain.Amount, recipients ...common.Address) {
	w.t.Helper()
	for _, to := range recipients {
		if got := w.Chain.TransfersTo(to); len(got) != 1 || got[0].Amount != amount {
			w.t.Fatalf("%s got %+v, want %s once", to, got, amount)
		}
	}
}

func TestDistributionSurvivesAKillAnywhere(t *testing.T) {
	points := []string{"transfer-after-plan", "transfer-after-sign", "transfer-after-sign:20", "transfer-after-reserve", "transfer-after-reserve:20",
		"transfer-after-send", "transfer-after-send:11", "transfer-after-send:20", "transfer-before-receipt", "transfer-after-phase",
		"store-before-commit", "store-before-commit:2", "store-before-commit:3", "store-before-commit:4"}
	t.Parallel()
	for name, carry := range localCarriers {
		t.Run(name, func(t *testing.T) {
			shared := newWorld(t)
			for i, point := range points {
				w := shared.newWallet(chain.Dollar)
				carry(w)
				recipients := w.addRecipients(20)
				distribute := []string{"accounts", "distribute", "1.00"}
				w.with("VAPI_CRASH_AT=" + point).json(distribute...).exits(-1)
				w.json("status").ok() // learning the outcome must not make the repeat a new movement
				if id := w.json("accounts", "movements").get("movements.0.movementId"); i%2 == 1 && id != "" {
					distribute = []string{"accounts", "distribute", "--resume", id}
				}
				w.json(distribute...).ok().has("sentUsd", "1").has("legs.length", "20")
				w.eachGotOnce(5*cent, recipients...)
				w.json("accounts").has("0.spentTodayUsd", "1.00")
			}
		})
	}
}

func TestLegsGoOutTogether(t *testing.T) {
	t.Parallel()
	for name, carry := range localCarriers {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			carry(w)
			recipients := w.addRecipients(20)
			w.Chain.SetBlockTime(2 * time.Second)
			w.json("accounts", "distribute", "1").ok()
			w.eachGotOnce(5*cent, recipients...)
			w.landedTogether()
		})
	}
}

// landedTogether checks that main's transfers are within three blocks.
func (w *world) landedTogether() {
	w.t.Helper()
	sent := w.Chain.TransfersFrom(w.home.Address)
	blocks := sent[len(sent)-1].Block - sent[0].Block + 1
	if w.t.Logf("%d legs in %d blocks", len(sent), blocks); blocks >= 3 {
		w.t.Fatalf("the legs took %d blocks", blocks)
	}
}

func TestKilledSendIsNotSentTwice(t *testing.T) {
	shared := newWorld(t)
	for _, carry := range localCarriers {
		for _, point := range []string{"transfer-after-sign", "transfer-after-reserve", "transfer-after-send", "transfer-before-receipt"} {
			w := shared.newWallet(chain.Dollar)
			carry(w)
			to := w.addRecipients(1)
			w.with("VAPI_CRASH_AT="+point).json("send", "0.05", "--to", "r0").exits(-1)
			w.json("send", "$.05", "--to", to[0].Hex()).ok().has("replayed", fmt.Sprint(point != "transfer-after-sign"))
			w.eachGotOnce(5*cent, to...)
			w.json("send", "0.05", "--to", "r0").ok().has("replayed", "false")
			equal(t, "sent", w.spent(), 10*cent)
		}
	}
}

func TestProcessesShareAGasAccountAndACap(t *testing.T) {
	w := newWorld(t)
	viaGas(w)
	w.addRecipients(8)
	w.vapi("accounts", "caps", "--per-day", "0.50").ok()
	var running []*process
	for i := range 8 {
		running = append(running, w.start("send", "0.10", "--to", fmt.Sprint("r", i), "--json"))
	}
	var outcomes []string
	for _, p := range running {
		r := p.wait()
		outcomes = append(outcomes, r.get("status")+r.get("code"))
	}
	slices.Sort(outcomes)
	equal(t, "outcomes", strings.Join(outcomes, " "), strings.Repeat("approval_required ", 3)+"sent sent sent sent sent")
	equal(t, "sent", w.spent(), 50*cent)
}

func TestRacingResumesPayEachLegOnce(t *testing.T) {
	w := newWorld(t)
	viaFacilitator(w)
	recipients := w.addRecipients(10)
	w.with("VAPI_CRASH_AT=transfer-after-reserve").json("accounts", "distribute", "0.50").exits(-1)
	id := w.json("accounts", "movements").get("movements.0.movementId")
	// The signatures that never left expire, and are replaced.
	must(t, w.Chain.AdvanceTime(11*time.Minute))
	w = w.with("VAPI_CLOCK_OFFSET=11m")
	var running []*process
	for range 4 {
		running = append(running, w.start("accounts", "distribute", "--resume", id, "--json"))
	}
	for _, p := range running {
		p.wait().ok().has("sentUsd", "0.5")
	}
	w.eachGotOnce(5*cent, recipients...)
}

// newArcWorld calls the sandbox's chain Arc, where main pays its own gas.
func newArcWorld(t *testing.T) *world {
	w := newWorld(t)
	for key, value := range map[string]string{"chainId": fmt.Sprint(evm.ChainID), "usdc": evm.USDC.Hex(), "eip712Name": "USD Coin"} {
		w.vapi("config", "set", "networks.arc."+key, value).ok()
	}
	w.vapi("config", "set", "networks."+evm.Name+".enabled", "false").ok()
	w.vapi("config", "set", "networks.arc.rpcUrl", w.RPCURL).ok()
	// Two ether stand for the two dollars, which on Arc are one balance.
	viaGas(w)
	viaGas(w)
	return w
}

func TestGasOnArcPassesNoCapWithoutAPerson(t *testing.T) {
	w := newArcWorld(t)
	to := w.addRecipients(1)
	w.vapi("accounts", "caps", "--per-day", "0.10").ok()
	w.json("send", "0.10", "--to", "r0").fails("no_carrier", 1).says("past its per-day cap")

	// The room goes between the signature and the transaction.
	w.with("VAPI_CRASH_AT=transfer-after-reserve").json("send", "0.05", "--to", "r0").exits(-1)
	viaFacilitator(w)
	for range 5 {
		w.json("send", "0.01", "--to", "r0").ok()
	}
	w.vapi("config", "set", "facilitatorUrl", w.brokenFacilitator()).ok()
	w.json("send", "0.05", "--to", "r0").exits(3).says("past its per-day cap")
	w.json("accounts").has("0.spentTodayUsd", "0.10")

	w.vapi("approve", w.json("send", "0.20", "--to", "r0").fails("approval_required", 1).get("approval")).ok()
	w.json("send", "0.20", "--to", "r0").ok()
	equal(t, "transfers", len(w.Chain.TransfersTo(to[0])), 6)
}

func TestSweepOnArcKeepsItsGas(t *testing.T) {
	w := newArcWorld(t)
	outsider := common.Address{0xaa}
	w.with("VAPI_ARC_GAS_HEADROOM_USDC=0.25").json("sweep", outsider.Hex()).ok().has("results.0.amountAtomic", "1750000")
	w.eachGotOnce(175*cent, outsider)
	if spent := w.json("accounts").get("0.spentTodayUsd"); spent == "0.00" {
		t.Fatal("the fee is not counted against the day's cap")
	}
}

func TestSweepOfGas(t *testing.T) {
	w := newWorld(t)
	viaGas(w)
	to := w.json("accounts", "add", "spare", "--no-link").ok().get("address")
	w.with("CLAUDECODE=1").json("sweep", to, "--asset", "eth").fails("person_required", 1)
	if wei := w.json("sweep", to, "--asset", "eth").ok().get("results.0.amountAtomic"); len(wei) != 18 || !strings.HasPrefix(wei, "99999") {
		t.Fatalf("swept %s wei of one ether", wei)
	}
	// Only the account that now holds the gas can carry this.
	w.json("send", "0.05", "--to", "spare").ok()
	w.eachGotOnce(5*cent, common.HexToAddress(to))
}
