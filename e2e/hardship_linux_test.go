package e2e

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vapi/vapi/internal/sandbox/seller"
)

// onAReadOnlyHome runs vapi on a copy of the home that it may read and not
// write. Root may write anything, so it runs vapi as the user nobody.
func (w *world) onAReadOnlyHome() func(args ...string) *result {
	const nobody = 65534
	dir, err := os.MkdirTemp("", "vapi-read-only") // unlike a test's own, it has no parent that is shut
	must(w.t, err)
	home, linked := filepath.Join(dir, "home"), filepath.Join(dir, "vapi")
	must(w.t, errors.Join(os.CopyFS(home, os.DirFS(w.home.Dir)), os.Link(program, linked), os.Chmod(dir, 0o755)))
	setModes := func(folders, files fs.FileMode) error {
		return filepath.WalkDir(home, func(path string, d fs.DirEntry, err error) error {
			if err == nil && os.Getuid() == 0 {
				err = os.Chown(path, nobody, nobody)
			}
			if err == nil && d.IsDir() {
				return os.Chmod(path, folders)
			}
			return errors.Join(err, os.Chmod(path, files))
		})
	}
	w.t.Cleanup(func() { _ = errors.Join(setModes(0o700, 0o600), os.RemoveAll(dir)) })
	must(w.t, setModes(0o500, 0o400))

	return func(args ...string) *result {
		p := &process{t: w.t, Cmd: w.with("VAPI_HOME="+home, "HOME="+home).command(append(args, "--json")...)}
		p.Path, p.Dir, p.Stdout, p.Stderr = linked, dir, &p.stdout, &p.stderr
		if os.Getuid() == 0 {
			p.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		if err := p.Start(); err != nil {
			w.t.Skip("root cannot run vapi as another user here:", err)
		}
		return p.wait()
	}
}

func TestAReadOnlyHomeCanBeReadAndSignsNothing(t *testing.T) {
	w := newWorld(t)
	viaFacilitator(w)
	w.addRecipients(1)
	earlier, s := w.flaky(), w.Sell(&seller.Seller{Price: cent})
	receipt := w.json("pay", earlier.URL).exits(3).get("receipt")
	vapi := w.onAReadOnlyHome()

	vapi("receipts").ok().says(receipt)
	vapi("accounts").ok().has("0.spentTodayUsd", "0.01")
	vapi("pay", s.URL).fails("store_unavailable", 1).says("Nothing was paid")
	vapi("send", "0.01", "--to", "r0").fails("store_unavailable", 1)
	vapi("accounts", "distribute", "0.01").fails("store_unavailable", 1)
	vapi("pay", earlier.URL).fails("store_unavailable", 1).has("receipt", receipt).says("may have paid")
	vapi("pay", earlier.URL, "--request-id", "late").fails("store_unavailable", 1).has("receipt", receipt)
	vapi("doctor").exits(1).says("permissions")
	equal(t, "signatures", s.Signatures()+earlier.Signatures(), 1)
	equal(t, "spent", w.spent(), cent)
}

// A disk fills up under one running vapi, when a seller or carrier says so.
type disk struct {
	pid  chan int
	once sync.Once
}

func newDisk() *disk { return &disk{pid: make(chan int, 1)} }

func (d *disk) fill() {
	d.once.Do(func() {
		if err := unix.Prlimit(<-d.pid, unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil); err != nil {
			panic(err)
		}
	})
}

func (d *disk) under(w *world, args ...string) *result {
	p := w.start(args...)
	d.pid <- p.Process.Pid
	return p.wait()
}

func TestADiskThatFillsAfterPaymentLosesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		then seller.Hook
		exit int
	}{
		"and the seller serves":   {func(*seller.Sale) bool { return false }, 0},
		"and the seller hangs up": {seller.Drop, 3},
	} {
		t.Run(name, func(t *testing.T) {
			w, d := newWorld(t), newDisk()
			s := w.Sell(&seller.Seller{Price: cent, ServeResend: true, AfterSettle: seller.Once(func(sale *seller.Sale) bool {
				d.fill()
				return c.then(sale)
			})})
			receipt := d.under(w, "pay", s.URL, "--json").exits(c.exit).get("receipt")
			w.json("receipts").ok().says(receipt, `"open"`)
			w.json("accounts").has("0.spentTodayUsd", "0.01")
			w.json("pay", s.URL).ok().has("receipt", receipt)
			w.paidOnce(s)
		})
	}
}

func TestADiskThatFillsDuringATransferSendsItOnce(t *testing.T) {
	for _, command := range []string{"send 0.05 --to r0 --json", "accounts distribute 0.05 --to r0 --json"} {
		t.Run(command, func(t *testing.T) {
			w, d, args := newWorld(t), newDisk(), strings.Fields(command)
			carrier := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/settle" {
					d.fill()
				}
				w.FacilitatorMux.ServeHTTP(out, r)
			}))
			defer carrier.Close()
			w.vapi("config", "set", "facilitatorUrl", carrier.URL).ok()
			recipients := w.addRecipients(1)

			w.onAFullDisk(0, args...).fails("store_unavailable", 1)
			equal(t, "spent with no room to record it", w.spent(), 0)
			d.under(w, args...).exits(3)
			w.eachGotOnce(5*cent, recipients...)
			w.vapi(args...).ok().has("status", "sent").has("replayed", "true")
			w.eachGotOnce(5*cent, recipients...)
		})
	}
}

func TestAFullDiskLeavesTheVaultAsItWas(t *testing.T) {
	w := newWorld(t)
	path := filepath.Join(w.home.Dir, "keys.json")
	before, err := os.ReadFile(path)
	must(t, err)
	pasting := w.feeding(knownKey)
	for blocks := range 2 { // no room at all, and room for a part
		pasting.onAFullDisk(blocks, "import", "--key", "--account", "gift", "--json").exits(1)
		after, err := os.ReadFile(path)
		must(t, err)
		equal(t, "keys.json", string(after), string(before))
	}
	w.json("accounts").ok().has("length", "1")
	w.json("pay", w.Sell(&seller.Seller{Price: cent}).URL).ok()
	pasting.json("import", "--key", "--account", "gift").ok().says(knownKeyAddress)
}
