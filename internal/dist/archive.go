package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

var (
	shippedPaths = []string{"README.md", "LICENSE", "SECURITY.md", "configs", "deploy", "docs"}
	// shippedKinds leave out code, and the keys and users files that someone may have put beside the examples.
	shippedKinds = []string{".md", ".yaml", ".yml", ".json", ".service", ".svg", ".png"}
)

type file struct {
	name    string // with slashes
	mode    fs.FileMode
	content []byte
}

// sharedFiles returns those that are the same in every archive. An untracked one may be someone's own, with secrets.
func sharedFiles(source fs.FS, untracked []string) (files []file, err error) {
	for _, root := range shippedPaths {
		err := fs.WalkDir(source, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.Contains(name, "/.") || name != root && !slices.Contains(shippedKinds, path.Ext(name)) {
				return err
			} else if slices.Contains(untracked, name) {
				return nil
			}
			content, err := fs.ReadFile(source, name)
			files = append(files, file{name, 0o644, content})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func packTarGz(dir string, modified time.Time, files []file) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: path.Join(dir, f.name), Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: modified}); err != nil {
			return nil, err
		} else if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressed.Close())
	return packed.Bytes(), err
}

func packZip(dir string, modified time.Time, files []file) ([]byte, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, f := range files {
		header := &zip.FileHeader{Name: path.Join(dir, f.name), Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		if entry, err := archive.CreateHeader(header); err != nil {
			return nil, err
		} else if _, err := entry.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}
