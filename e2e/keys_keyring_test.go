package e2e

import (
	"bufio"
	"encoding/base64"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/rogpeppe/go-internal/testscript"
	secretservice "github.com/zalando/go-keyring/secret_service"
)

// TestKeyring runs the transcripts that need gnome-keyring and dbus-daemon.
func TestKeyring(t *testing.T) {
	if os.Getenv("VAPI_TEST_KEYRING") != "1" {
		t.Skip("set VAPI_TEST_KEYRING=1 to run against gnome-keyring")
	}
	t.Parallel()
	commands := maps.Clone(scriptCommands)
	commands["keyring"] = startKeyring
	testscript.Run(t, testscript.Params{Dir: "testdata/keyring", Setup: setUpScript, Cmds: commands})
}

// startKeyring gives a transcript a bus and a gnome-keyring of its own, which
// holds the TypeScript client's device key.
func startKeyring(ts *testscript.TestScript, _ bool, _ []string) {
	dir, err := os.MkdirTemp("", "bus") // short enough for a socket
	ts.Check(err)
	ts.Defer(func() { _ = os.RemoveAll(dir) })
	run := func(daemon *exec.Cmd, address string) {
		daemon.Env = []string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir, "DBUS_SESSION_BUS_ADDRESS=" + address}
		ts.Check(daemon.Start())
		ts.Defer(func() { _, _ = daemon.Process.Kill(), daemon.Wait() })
	}
	// No service folders, so that the bus starts nothing by itself.
	config := filepath.Join(dir, "bus.conf")
	ts.Check(os.WriteFile(config, []byte(`<busconfig><listen>unix:dir=`+dir+`</listen><policy context="default">
		<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`), 0o600))
	bus := exec.Command("dbus-daemon", "--config-file", config, "--nofork", "--print-address")
	out, err := bus.StdoutPipe()
	ts.Check(err)
	run(bus, "")
	address, err := bufio.NewReader(out).ReadString('\n')
	ts.Check(err)
	address = strings.TrimSpace(address)
	keyring := exec.Command("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	keyring.Stdin = strings.NewReader("login password")
	run(keyring, address)
	ts.Setenv("DBUS_SESSION_BUS_ADDRESS", address)

	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := storeClientKey(address); err == nil || time.Now().After(deadline) {
			ts.Check(err)
			return
		}
	}
}

// storeClientKey uses the attributes that the client gives secret-tool.
func storeClientKey(bus string) error {
	conn, err := dbus.Connect(bus)
	if err != nil {
		return err
	}
	defer conn.Close()
	const name, api = "org.freedesktop.secrets", "org.freedesktop.Secret."
	var session, item, prompt dbus.ObjectPath
	err = conn.Object(name, "/org/freedesktop/secrets").Call(api+"Service.OpenSession", 0, "plain", dbus.MakeVariant("")).Store(new(dbus.Variant), &session)
	if err != nil {
		return err
	}
	return conn.Object(name, "/org/freedesktop/secrets/collection/login").Call(api+"Collection.CreateItem", 0, map[string]dbus.Variant{
		api + "Item.Label":      dbus.MakeVariant("vapi-network"),
		api + "Item.Attributes": dbus.MakeVariant(map[string]string{"service": "vapi-network", "account": "vault-key"}),
	}, secretservice.NewSecret(session, base64.StdEncoding.EncodeToString([]byte(clientDeviceKey))+"\n"), true).Store(&item, &prompt)
}
