//go:build linux

package main

import "context"

func compareHomes(context.Context, options) error { return nil }
