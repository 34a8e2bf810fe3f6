//go:build !linux

package oskeyring

func findBus() error { return nil }
