package bridge

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestARewriteOfTheSameSizeAndTimeIsNoticed(t *testing.T) {
	for _, size := range []int{1, 2 * smallFileBytes} {
		path, text := filepath.Join(t.TempDir(), "f"), bytes.Repeat([]byte("a"), size)
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		before := snapshot{path: {}}.again()
		if !before.again().equal(before) {
			t.Errorf("a file of %d bytes seems to have changed", size)
		}
		text[size-1] = 'b'
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, before[path].info.ModTime(), before[path].info.ModTime()); err != nil {
			t.Fatal(err)
		}
		if before.again().equal(before) {
			t.Errorf("a change in a file of %d bytes is missed", size)
		}
	}
}
