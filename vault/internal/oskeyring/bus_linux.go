package oskeyring

import "github.com/godbus/dbus/v5"

// findBus fails where there is no session bus. Left to itself, go-keyring
// would run dbus-launch there, and talk to a stray bus that outlives us.
func findBus() error {
	conn, err := dbus.SessionBusPrivateNoAutoStartup()
	if err != nil {
		return err
	}
	return conn.Close()
}
