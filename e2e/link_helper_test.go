package e2e

import (
	"context"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/hosted"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/wallet"
)

// stranger is an owner whom no person confirmed.
var stranger = common.HexToAddress("0x6666666666666666666666666666666666666666")

// link links an account to hosted.Owner, whom a person has confirmed.
func (w *world) link(account string) {
	w.t.Helper()
	must(w.t, linkAccount(w.Sandbox, w.home.Dir, account, hosted.Owner, true))
}

// linkUnconfirmed links an account to an owner as an agent could, with no person's say.
func (w *world) linkUnconfirmed(account string, owner common.Address) {
	w.t.Helper()
	must(w.t, linkAccount(w.Sandbox, w.home.Dir, account, owner, false))
}

func init() {
	// link main [unconfirmed] links an account, and sets $OWNER.
	scriptCommands["link"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(linkAccount(sandboxOf(ts), ts.Getenv("VAPI_HOME"), args[0], hosted.Owner, !slices.Contains(args[1:], "unconfirmed")))
		ts.Setenv("OWNER", hosted.Owner.Hex())
	}
}

func linkAccount(box *sandbox.Sandbox, home, name string, owner common.Address, confirmed bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	w, err := wallet.Open(wallet.Options{Home: home, Prompt: func() (string, error) { return password, nil }})
	if err != nil {
		return err
	}
	defer w.Close(ctx)
	account, err := w.Account(name)
	if err != nil {
		return err
	}
	grant, err := w.BeginLink(ctx, account, wallet.LinkOptions{Replace: true})
	if err == nil && !grant.AutoApproved {
		err = box.Hosted.Approve(grant.UserCode, hosted.Approval{Owner: owner})
	}
	if err != nil {
		return err
	}
	linked, err := w.Links().Await(ctx, grant)
	if err != nil || !confirmed {
		return err
	}
	return w.DB().Update(func(tx *store.Tx) error { return link.Confirm(tx, account.Address, linked.Owner) })
}
