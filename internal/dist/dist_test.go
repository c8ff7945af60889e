package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestOnlyDocumentsAndExamplesAreShipped(t *testing.T) {
	source := fstest.MapFS{}
	want := []string{"README.md", "LICENSE", "SECURITY.md", "configs/a.yaml", "deploy/monitoring/a.json", "docs/a.md"}
	for _, name := range append([]string{"go.mod", "configs/a.go", "configs/server.key", "deploy/.env", "deploy/.old/a.yaml", "deploy/users.txt", "configs/mine.yaml"}, want...) {
		source[name] = &fstest.MapFile{}
	}
	files, err := sharedFiles(source, []string{"configs/mine.yaml"})
	var got []string
	for _, f := range files {
		got = append(got, f.name)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAZipHoldsItsFilesInOneDirectory(t *testing.T) {
	packed, err := packZip("release", earliest, []file{{"docs/a.md", 0o644, []byte("text")}})
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		t.Fatal(err)
	}
	if content, err := fs.ReadFile(archive, "release/docs/a.md"); string(content) != "text" || !archive.File[0].Modified.Equal(earliest) {
		t.Errorf("got %q of %v, %v", content, archive.File[0].Modified, err)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for _, test := range []struct{ version, platforms, phrase string }{
		{"", "", "name a platform"},
		{"", "linux/amd64,linux", `"linux" is not a platform`},
		{"../1", "linux/amd64", `"../1" is not a version`},
		{"1 -X a=b", "linux/amd64", "is not a version"},
	} {
		if err := run(test.version, strings.Fields(test.platforms)); err == nil || !strings.Contains(err.Error(), test.phrase) {
			t.Errorf("%+v gives %v", test, err)
		}
	}
}
