package admin

import "github.com/vapi/vapi/internal/config"

// Set changes a setting. Any setting can loosen: an RPC URL decides what the
// chain is believed to show.
func (a *Admin) Set(key, value string) error {
	return a.editSetting("config.set", key, func() error { return config.Set(a.w.Home(), key, value) })
}

// Unset returns a setting to its default.
func (a *Admin) Unset(key string) error {
	return a.editSetting("config.unset", key, func() error { return config.Unset(a.w.Home(), key) })
}

func (a *Admin) editSetting(event, key string, edit func() error) error {
	if err := a.Authorize("change a setting"); err != nil {
		return err
	}
	if err := edit(); err != nil {
		return err
	}
	return a.note(event, key) // a value may hold an API key
}
