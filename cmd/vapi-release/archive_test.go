package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"testing"
)

// interop/packaging.js covers the other formats, which this machine can run.
func TestZipHoldsItsMembers(t *testing.T) {
	t.Parallel()
	packed, err := packZip(under("vapi_1.0.0", []member{{"vapi.exe", []byte("MZ"), executable}}))
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		t.Fatal(err)
	}
	if data, err := fs.ReadFile(archive, "vapi_1.0.0/vapi.exe"); string(data) != "MZ" {
		t.Errorf("got %q, %v", data, err)
	}
}
