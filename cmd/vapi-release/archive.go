package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"
)

const (
	plain      fs.FileMode = 0o644
	executable fs.FileMode = 0o755
)

// epoch dates every member, so that the same source gives the same checksums.
var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// A member is a file in an archive.
type member struct {
	name string
	data []byte
	mode fs.FileMode
}

// load reads files of the checkout. Modes come from their text, as Windows keeps none.
func load(names ...string) (members []member, _ error) {
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		m := member{name, data, plain}
		if bytes.HasPrefix(data, []byte("#!")) {
			m.mode = executable
		}
		members = append(members, m)
	}
	return members, nil
}

func under(folder string, groups ...[]member) []member {
	members := slices.Concat(groups...)
	for i := range members {
		members[i].name = path.Join(folder, members[i].name)
	}
	return members
}

func packTar(members []member) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, m := range members {
		if err := archive.WriteHeader(&tar.Header{Name: m.name, Size: int64(len(m.data)), Mode: int64(m.mode), ModTime: epoch}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(m.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return packed.Bytes(), err
}

func packZip(members []member) ([]byte, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate, Modified: epoch}
		header.SetMode(m.mode)
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = w.Write(m.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}
