package bridge

import (
	"bytes"
	"crypto/sha256"
	"io"
	"maps"
	"os"
	"time"
)

const (
	// smallFileBytes is the size up to which a file is read at every look. Size and time alone would
	// miss a rewrite within one tick of the file system's clock.
	smallFileBytes = 128 << 10
	// coarsestTick is for how long after a change a larger file is read again for the same reason.
	coarsestTick = 3 * time.Second
	// maxDigestBytes is more than any file that the gateway takes.
	maxDigestBytes = 256 << 20
)

// snapshot is the state of some files, by path.
type snapshot map[string]fileState

// fileState is that of the file that a path leads to, through any links.
type fileState struct {
	info   os.FileInfo // nil if there is no such file
	digest [sha256.Size]byte
	// blank says that it has nothing but white space and comments.
	blank bool
	// firstSeen is when it was first found with this size and time.
	firstSeen time.Time
	trusted   bool // it was read so long after that, that any change will show in its time
}

// again returns the present state of the same files.
func (s snapshot) again() snapshot {
	now := make(snapshot, len(s))
	for path, before := range s {
		now[path] = look(path, before)
	}
	return now
}

func (s snapshot) equal(other snapshot) bool {
	return maps.EqualFunc(s, other, func(a, b fileState) bool { return sameInfo(a.info, b.info) && a.digest == b.digest })
}

// hasEmptied reports whether a file is blank that was not so before.
func (s snapshot) hasEmptied(before snapshot) bool {
	for path, state := range s {
		if state.blank && !before[path].blank {
			return true
		}
	}
	return false
}

func sameInfo(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	} else if !a.Mode().IsRegular() {
		return a.Mode() == b.Mode() // the time of a pipe or terminal says nothing
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

func look(path string, before fileState) fileState {
	info, err := os.Stat(path)
	if err != nil {
		return fileState{}
	}
	state := fileState{info: info, firstSeen: time.Now()}
	if sameInfo(info, before.info) {
		if before.trusted && info.Size() > smallFileBytes {
			return before
		}
		state.firstSeen, state.trusted = before.firstSeen, time.Since(before.firstSeen) > coarsestTick
	}
	if info.Mode().IsRegular() { // to read a pipe would block, or take what is in it
		state.read(path)
	}
	return state
}

// read leaves the digest zero if it fails. A reload then says why.
func (f *fileState) read(path string) {
	file, err := os.Open(path) //nolint:gosec // The operator names the file.
	if err != nil {
		f.trusted = false
		return
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	head, err := io.ReadAll(io.TeeReader(io.LimitReader(file, smallFileBytes), hash))
	if err == nil && len(head) == smallFileBytes {
		_, err = io.Copy(hash, io.LimitReader(file, maxDigestBytes))
	}
	if err == nil {
		f.digest, f.blank = [sha256.Size]byte(hash.Sum(nil)), len(head) < smallFileBytes && isBlank(head)
	}
}

func isBlank(text []byte) bool {
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte("\uFEFF"))) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' && string(line) != "---" {
			return false
		}
	}
	return true
}
