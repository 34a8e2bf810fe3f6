package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// A treasuryWorld has a treasury that main funds, and two members.
type treasuryWorld struct {
	*world
	api                      *wallet.Wallet
	main, treasury, ant, bee chain.Address
}

func newTreasuryWorld(t *testing.T) *treasuryWorld {
	w := &treasuryWorld{world: newWorld(t)}
	viaFacilitator(w.world)
	var err error
	w.api, err = wallet.Open(wallet.Options{Home: w.home.Dir, Prompt: func() (string, error) { return password, nil }})
	must(t, err)
	t.Cleanup(func() { w.api.Close(context.Background()) })
	w.main = chain.Address(w.home.Address)
	add := func(name string, funder chain.Address) chain.Address {
		a, err := w.api.AddAccount(wallet.NewAccount{Name: name})
		must(t, err)
		if !funder.IsZero() {
			w.treasury, a.Ceiling = a.Address, nil
		}
		a.Swarm = accounts.Place{Name: "hive", Treasury: w.treasury, Funder: funder}
		must(t, w.api.DB().Update(func(tx *store.Tx) error { return accounts.Save(tx, a) }))
		return a.Address
	}
	add("treasury", w.main)
	w.ant, w.bee = add("ant", chain.Address{}), add("bee", chain.Address{})
	return w
}

func (w *treasuryWorld) request(legs ...receipts.Leg) wallet.MoveRequest {
	return wallet.MoveRequest{Reason: "test", Swarm: "hive", Again: true, Accounts: []chain.Address{w.main, w.treasury, w.ant, w.bee},
		Plan: func(map[chain.Address]wallet.Funds) ([]receipts.Leg, error) { return legs, nil }}
}

func (w *treasuryWorld) refuses(code fault.Code, r wallet.MoveRequest) {
	w.t.Helper()
	if _, err := w.api.Move(w.t.Context(), r); !fault.Is(err, code) {
		w.t.Fatalf("got %v, want %s", err, code)
	}
}

func (w *treasuryWorld) holding(account chain.Address) chain.Amount {
	held, err := w.Chain.Balance(common.Address(account))
	must(w.t, err)
	return held
}

func (w *treasuryWorld) give(account chain.Address, amount chain.Amount) {
	must(w.t, w.Chain.Fund(w.t.Context(), common.Address(account), amount))
}

func TestMoveSpendsWhatAnEarlierPhaseBrings(t *testing.T) {
	w := newTreasuryWorld(t)
	w.give(w.ant, 3*chain.Dollar)
	gather := receipts.Leg{From: w.ant, To: w.treasury, Amount: 3 * chain.Dollar, Purpose: receipts.Sweep}
	topUp := receipts.Leg{From: w.treasury, To: w.bee, Amount: 10 * cent, Purpose: receipts.Send}
	giveBack := receipts.Leg{From: w.treasury, To: w.main, Amount: 290 * cent, Purpose: receipts.Sweep, Phase: 1}
	w.refuses(wallet.CodeInsufficientBalance, w.request(gather, topUp))

	topUp.Phase = 1
	m, err := w.api.Move(t.Context(), w.request(topUp, giveBack, gather))
	must(t, err)
	must(t, m.Err())
	equal(t, "bee", w.holding(w.bee), 10*cent)
	equal(t, "main", w.holding(w.main), 490*cent)
	listed, err := w.api.Movements("hive", 10)
	must(t, err)
	equal(t, "listed", listed[0].ID, m.ID)
}

func TestMoveSignsNoPhaseBeforeTheLastHasLanded(t *testing.T) {
	w := newTreasuryWorld(t)
	w.give(w.ant, chain.Dollar)
	w.vapi("config", "set", "facilitatorUrl", w.brokenFacilitator()).ok()
	m, err := w.api.Move(t.Context(), w.request(
		receipts.Leg{From: w.ant, To: w.treasury, Amount: chain.Dollar, Purpose: receipts.Sweep},
		receipts.Leg{From: w.treasury, To: w.main, Amount: chain.Dollar, Purpose: receipts.Sweep, Phase: 1}))
	must(t, err)
	equal(t, "status", m.Status, wallet.Unknown)
	equal(t, "the later leg's receipt", m.Legs[1].Receipt, "")
	network, err := w.api.TransferNetwork("")
	must(t, err)
	funds, err := w.api.Funds(t.Context(), network, w.ant)
	must(t, err)
	equal(t, "spendable", funds[w.ant].Spendable(), 0)

	viaFacilitator(w.world)
	finished, err := w.api.FinishMovements(t.Context(), w.treasury)
	must(t, err)
	must(t, finished[0].Err())
	equal(t, "main", w.holding(w.main), 3*chain.Dollar)
}

func TestMoveKeepsMoneyWhereItMayGo(t *testing.T) {
	w := newTreasuryWorld(t)
	outsider := chain.Address(w.addRecipients(1)[0])
	w.give(w.ant, chain.Dollar)
	w.give(w.treasury, chain.Dollar)
	w.linkUnconfirmed("treasury", stranger)
	for leg, code := range map[struct {
		from, to chain.Address
		purpose  receipts.Purpose
	}]fault.Code{
		{w.ant, w.bee, receipts.Sweep}:                        receipts.CodeRecipient,
		{w.ant, w.main, receipts.Sweep}:                       receipts.CodeRecipient,
		{w.main, w.treasury, receipts.Sweep}:                  receipts.CodeRecipient,
		{w.treasury, w.ant, receipts.Sweep}:                   receipts.CodeRecipient,
		{w.treasury, chain.Address(stranger), receipts.Sweep}: receipts.CodeRecipient,
		{w.treasury, chain.Address(stranger), receipts.Send}:  receipts.CodeTreasury,
		{w.treasury, outsider, receipts.Send}:                 receipts.CodeTreasury,
		{w.ant, w.ant, receipts.Send}:                         receipts.CodeRecipient,
	} {
		w.refuses(code, w.request(receipts.Leg{From: leg.from, To: leg.to, Amount: cent, Purpose: leg.purpose, Clearance: receipts.ByLink}))
	}
	w.json("pay", w.Seller("/weather").URL, "--account", "treasury").fails("treasury_refused", 1)
	w.api = w.api.As(wallet.Caller{Confine: "bee"})
	w.refuses(wallet.CodeConfined, w.request(receipts.Leg{From: w.ant, To: w.bee, Amount: cent, Purpose: receipts.Send}))
	equal(t, "transfers", len(w.Chain.Transfers()), 0)
}

func TestMoveIsHeldToItsBudgetAsAWhole(t *testing.T) {
	w := newTreasuryWorld(t)
	w.give(w.treasury, chain.Dollar)
	must(t, w.api.DB().Update(func(tx *store.Tx) error {
		receipts.PutBudget(tx, "draw", receipts.Budget{Owner: "the draw", Limit: new(15 * cent)})
		return nil
	}))
	leg := receipts.Leg{From: w.treasury, To: w.ant, Amount: 10 * cent, Purpose: receipts.Send}
	twice, once := w.request(leg, leg), w.request(leg)
	twice.Budgets, once.Budgets = []string{"draw"}, []string{"draw"}
	w.refuses(receipts.CodeBudget, twice)
	_, err := w.api.Move(t.Context(), once)
	must(t, err)
	w.refuses(receipts.CodeBudget, once)
	equal(t, "ant", w.holding(w.ant), 10*cent)
}

func TestMoveIsPlannedAgainIfAnotherOvertakesIt(t *testing.T) {
	w := newTreasuryWorld(t)
	w.give(w.ant, chain.Dollar)
	r, planned := w.request(), 0
	r.Plan = func(funds map[chain.Address]wallet.Funds) ([]receipts.Leg, error) {
		if planned++; planned == 1 {
			w.json("accounts", "distribute", "0.10", "--from", "ant", "--to", "bee").ok()
		}
		return []receipts.Leg{{From: w.ant, To: w.treasury, Amount: funds[w.ant].Spendable(), Purpose: receipts.Sweep}}, nil
	}
	m, err := w.api.Move(t.Context(), r)
	must(t, err)
	must(t, m.Err())
	equal(t, "treasury", w.holding(w.treasury), 90*cent)
}

func TestMoveThatFoundNothingToSendIsPlannedAgainIfOvertaken(t *testing.T) {
	w := newTreasuryWorld(t)
	w.give(w.ant, chain.Dollar)
	r, planned := w.request(), 0
	r.Plan = func(funds map[chain.Address]wallet.Funds) ([]receipts.Leg, error) {
		if planned++; planned == 1 {
			w.json("accounts", "distribute", "0.10", "--from", "ant", "--to", "bee").ok()
		}
		return []receipts.Leg{{From: w.bee, To: w.treasury, Amount: funds[w.bee].Spendable(), Purpose: receipts.Sweep}}, nil
	}
	m, err := w.api.Move(t.Context(), r)
	must(t, err)
	must(t, m.Err())
	equal(t, "treasury", w.holding(w.treasury), 10*cent)
}

func TestRefusedTransfersAreNoDeclinedCalls(t *testing.T) {
	w := newTreasuryWorld(t)
	w.vapi("accounts", "pause", "main").ok()
	w.json("send", "0.10", "--from", "main", "--to", "ant").exits(1)
	w.json("accounts", "distribute", "0.10", "--from", "main", "--to", "bee").exits(1)
	w.json("audit", "--event", "transfer.refused", "--account", "main").ok().has("events.length", "2")
	w.json("stats").ok().has("totals.calls", "0").has("totals.policyDeclines", "0")
}

func TestCeilingSweepsAfterAPayment(t *testing.T) {
	w := newWorld(t).newWallet(8 * chain.Dollar)
	pay := func(w *world) (rpcRequests int) {
		before := w.Chain.RPCRequests()
		w.json("pay", w.Seller("/weather").URL).ok()
		return w.Chain.RPCRequests() - before
	}
	viaFacilitator(w)
	equal(t, "RPC requests with nowhere to sweep to", pay(w), 0)

	w.link("main")
	pay(w)
	w.eachGotOnce(298*cent, hosted.Owner)
	must(t, w.Chain.Fund(t.Context(), w.home.Address, chain.Dollar))
	equal(t, "RPC requests just after a sweep", pay(w), 0)
	pay(w.with("VAPI_CLOCK_OFFSET=2m"))
	w.eachGotOnce(298*cent, hosted.Owner)
}

func TestCeilingSweepThatFailsIsTakenUpOrDropped(t *testing.T) {
	w := newWorld(t).newWallet(8 * chain.Dollar)
	w.link("main")
	w.Hosted.Inject(hosted.Relay, hosted.Fault{Status: 503})
	w.json("pay", w.Seller("/weather").URL).ok()
	w.json("accounts", "movements").has("movements.0.reason", "ceiling").has("movements.0.status", "unknown")
	w.with("VAPI_CLOCK_OFFSET=2m").json("pay", w.Seller("/weather").URL).ok()
	w.eachGotOnce(299*cent, hosted.Owner)

	// A signature that has expired is not replaced: its amount is out of date.
	w = w.newWallet(8 * chain.Dollar)
	w.link("main")
	w.Hosted.Inject(hosted.Relay, hosted.Fault{Status: 503})
	w.json("pay", w.Seller("/weather").URL).ok()
	must(t, w.Chain.AdvanceTime(11*time.Minute))
	w.with("VAPI_CLOCK_OFFSET=11m").json(sendToOwner...).ok()
	equal(t, "spent", w.spent(), 6*cent)
}

func TestCeilingsOfMembersGoToTheTreasury(t *testing.T) {
	w := newTreasuryWorld(t)
	w.give(w.ant, 7*chain.Dollar)
	w.give(w.bee, 509*cent)
	w.give(w.main, 9*chain.Dollar)
	w.vapi("vault", "unlock").ok()
	equal(t, "sweeps", len(w.api.SweepCeilings(t.Context())), 1)
	equal(t, "treasury", w.holding(w.treasury), 2*chain.Dollar)
	equal(t, "ant", w.holding(w.ant), 5*chain.Dollar)
}
