package sandbox_test

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/sandbox/evm"
)

func TestAHomeKnowsOnlyTheSandbox(t *testing.T) {
	t.Parallel()
	box, dir := start(t), t.TempDir()
	check(t, box.WriteConfig(dir))

	watcher := config.Watch(dir)
	watcher.Getenv = func(string) string { return "" }
	settings := must(watcher.Current())
	equal(t, "registry", settings.RegistryURL, box.RegistryURL)
	equal(t, "Base enabled", *settings.Networks["base"].Enabled, false)
	equal(t, "RPC", settings.Networks[evm.Name].RPCURL, box.RPCURL)

	if err := box.WriteConfig(dir); !errors.Is(err, fs.ErrExist) {
		t.Errorf("over existing settings: %v", err)
	}
}
