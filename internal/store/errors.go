package store

import (
	"errors"
	"strings"

	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/vapi/vapi/internal/fault"
)

// The ways in which the database fails.
const (
	CodeUnavailable fault.Code = "store_unavailable"
	CodeDamaged     fault.Code = "store_damaged"
	CodeTooNew      fault.Code = "newer_version"
)

func unusable(path string, err error) error {
	if errors.Is(err, bolterrors.ErrInvalid) || errors.Is(err, bolterrors.ErrChecksum) ||
		errors.Is(err, bolterrors.ErrVersionMismatch) || strings.Contains(err.Error(), "file size too small") {
		return damaged(path, err)
	}
	return fault.New(CodeUnavailable, "Cannot use %s: %w. Check that the disk has room and the folder is writable.", path, err).
		WithNext("vapi doctor")
}

func damaged(path string, cause any) error {
	return fault.New(CodeDamaged, "%s is damaged (%v). Your keys are in another file and are not affected.", path, cause).
		WithNext("vapi doctor")
}

func tooNew(path string, stored int) error {
	return fault.New(CodeTooNew, "%s has format version %d, and this vapi reads up to %d. Upgrade vapi; the file was left as it is.",
		path, stored, version)
}
