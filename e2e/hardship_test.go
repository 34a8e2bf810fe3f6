package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

func TestADamagedLedgerSignsNothing(t *testing.T) {
	page := os.Getpagesize()
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":             func([]byte) []byte { return nil },
		"cut after its heads": func(db []byte) []byte { return db[:2*page] },
		"zeroed":              func(db []byte) []byte { return make([]byte, len(db)) },
		"noise for pages":     func(db []byte) []byte { return append(db[:2*page], bytes.Repeat([]byte{0xa5}, len(db)-2*page)...) },
		"a garbled tally":     func(db []byte) []byte { return bytes.ReplaceAll(db, []byte(`"100000"`), []byte(`"1000x0"`)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			viaFacilitator(w)
			w.addRecipients(1)
			s := w.Sell(&seller.Seller{Price: 10 * cent})
			w.json("pay", s.URL).ok()
			path := filepath.Join(w.home.Dir, "state.db")
			sound, err := os.ReadFile(path)
			must(t, err)
			damaged := damage(slices.Clone(sound))
			must(t, os.WriteFile(path, damaged, 0o600))

			w.json("pay", s.URL).fails("store_damaged", 1).says("vapi doctor")
			w.json("send", "0.01", "--to", "r0").fails("store_damaged", 1)
			equal(t, "signatures", s.Signatures(), 1)
			equal(t, "spent", w.spent(), 10*cent)
			left, err := os.ReadFile(path)
			must(t, err)
			equal(t, "the file is as it was found", bytes.Equal(left, damaged), true)
		})
	}
}

func TestAClockJumpGivesNoRoomAndEndsNoRequestID(t *testing.T) {
	for _, jump := range []string{"-8760h", "-24h", "24h", "8760h"} {
		t.Run(jump, func(t *testing.T) {
			w := newWorld(t).at(12 * time.Hour)
			hoarder, honest := w.hoarder(), w.Sell(&seller.Seller{Price: 10 * cent})
			w.vapi("accounts", "caps", "main", "--per-day", "0.20").ok()
			w.json("pay", honest.URL, "--request-id", "served").ok()
			open := w.json("pay", hoarder.URL, "--request-id", "open").get("receipt")

			by, err := time.ParseDuration(jump)
			must(t, err)
			jumped := w.with("VAPI_CLOCK_OFFSET=" + (time.Until(w.Chain.Now()) + by).String())
			jumped.json("pay", "--resume", open).ok().has("state", "pending")
			jumped.json("pay", hoarder.URL, "--request-id", "open").has("receipt", open)
			jumped.json("pay", honest.URL, "--request-id", "served").ok()
			if by < 0 {
				jumped.json("pay", hoarder.URL).has("receipt", open)
				// Yesterday's cap has room, but only for signatures that have run out.
				jumped.json("pay", w.Sell(&seller.Seller{Price: 10 * cent}).URL).fails("payment_rejected", 1)
			}

			w.json("pay", honest.URL).fails("per_day_cap_exceeded", 1)
			equal(t, "signatures", hoarder.Signatures()+honest.Signatures(), 2)
			equal(t, "spent", w.spent(), 10*cent)
		})
	}
}

// at sets the chain's clock and vapi's to this long after the next UTC midnight but one.
func (w *world) at(d time.Duration) *world {
	when := time.Now().Truncate(24 * time.Hour).Add(48*time.Hour + d)
	must(w.t, w.Chain.AdvanceTime(when.Sub(w.Chain.Now())))
	return w.with("VAPI_CLOCK_OFFSET=" + time.Until(when).String())
}

func TestARaceAcrossMidnightFillsEachDayOnce(t *testing.T) {
	w := newWorld(t)
	w.vapi("accounts", "caps", "main", "--per-day", "0.30").ok()
	s := w.Sell(&seller.Seller{Price: 10 * cent, MaxTimeoutSeconds: 600})
	after, before := w.at(5*time.Minute), w.at(-5*time.Minute)
	// The third clock strikes midnight while its processes are starting.
	midnight := w.Chain.Now().Add(time.Hour).Truncate(24 * time.Hour)
	crossing := w.with("VAPI_CLOCK_OFFSET=" + (time.Until(midnight) - 50*time.Millisecond).String())

	var racing []*process
	for range 6 {
		for _, racer := range []*world{crossing, before, after} {
			racing = append(racing, racer.start("pay", s.URL, "--json"))
		}
	}
	codes := map[string]int{}
	for _, p := range racing {
		codes[p.wait().get("code")]++
	}
	equal(t, "outcomes", fmt.Sprint(codes), "map[:6 per_day_cap_exceeded:12]")
	equal(t, "spent", w.spent(), 60*chain.Cent)
	before.json("accounts").has("0.spentTodayUsd", "0.30")
	after.json("accounts").has("0.spentTodayUsd", "0.30")
}

func TestARepeatAfterMidnightIsStillARepeat(t *testing.T) {
	w := newWorld(t)
	s := w.flaky()
	first := w.at(-10*time.Minute).json("pay", s.URL).exits(3).get("receipt")
	tomorrow := w.with("VAPI_CLOCK_OFFSET=" + (time.Until(w.Chain.Now()) + 20*time.Minute).String())
	tomorrow.json("pay", s.URL).ok().has("receipt", first)
	tomorrow.json("accounts").has("0.spentTodayUsd", "0.00")
	w.paidOnce(s)
}
