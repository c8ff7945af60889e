package embedded

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// The witness file has a count of records and its complement, and then the store's incarnation.
const (
	countBytes       = 16
	incarnationBytes = 4
)

// Seen implements journal.Witness. A count that disagrees with its complement was torn, and vouches
// for nothing.
func (d *Dir) Seen() (uint64, error) {
	var content [countBytes]byte
	if _, err := d.witness.ReadAt(content[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return 0, fmt.Errorf("read the store's witness: %w", err)
	}
	records := binary.LittleEndian.Uint64(content[:])
	if ^records != binary.LittleEndian.Uint64(content[8:]) {
		return 0, nil
	}
	return records, nil
}

// Note implements journal.Witness.
func (d *Dir) Note(records uint64) error {
	var content [countBytes]byte
	binary.LittleEndian.PutUint64(content[:], records)
	binary.LittleEndian.PutUint64(content[8:], ^records)
	if _, err := d.witness.WriteAt(content[:], 0); err != nil {
		return fmt.Errorf("write the store's witness: %w", err)
	}
	return nil
}

func (d *Dir) noteIncarnation(incarnation uint32) {
	_, _ = d.witness.WriteAt(binary.LittleEndian.AppendUint32(nil, incarnation), countBytes) // Note fails too, and reports it
}

// Holds reports whether a directory that is in use has the store of an incarnation open.
func Holds(path string, incarnation uint32) bool {
	content, err := os.ReadFile(filepath.Join(path, witnessName))
	return err == nil && len(content) >= countBytes+incarnationBytes && binary.LittleEndian.Uint32(content[countBytes:]) == incarnation
}
