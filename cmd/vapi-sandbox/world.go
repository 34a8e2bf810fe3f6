package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/inference"
)

// funds is what the throwaway wallet starts with.
const funds chain.Amount = 5_000_000

// A world is a running sandbox with a funded home, which has a model and a carrier of transfers.
type world struct {
	*sandbox.Sandbox
	home *sandbox.Home
}

// withWorld runs use in a new world, and then removes every trace of it.
func withWorld(ctx context.Context, use func(*world) error) (err error) {
	dir, err := os.MkdirTemp("", "vapi-sandbox-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	program := filepath.Join(dir, "bin", vapiName())
	if err := copySelf(program); err != nil {
		return fmt.Errorf("install vapi for the sandbox: %w", err)
	}
	box, err := sandbox.Start()
	if err != nil {
		return err
	}
	defer box.Close()
	home, err := box.NewHome(ctx, program, filepath.Join(dir, "home"), funds)
	if err != nil {
		return err
	}
	if err := errors.Join(box.UseModel(home.Dir, inference.DefaultModel), config.Set(home.Dir, "facilitatorUrl", box.FacilitatorURL)); err != nil {
		return err
	}
	return use(&world{box, home})
}

func vapiName() string {
	if runtime.GOOS == "windows" {
		return "vapi.exe"
	}
	return "vapi"
}

// copySelf makes a copy and not a symbolic link, because vapi starts itself
// again by its real path, as for a vault session.
func copySelf(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	target, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = target.ReadFrom(source)
	return errors.Join(err, target.Close())
}
