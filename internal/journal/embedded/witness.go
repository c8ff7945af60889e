package embedded

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"pontoon/internal/fields"
)

// The witness file has a count of records and its complement, the store's incarnation, and a byte that
// is 1 after an orderly stop.
const (
	countBytes       = 16
	incarnationBytes = 4
)

// NoWitness warns of a store without a witness.
const NoWitness = "the store's file witness is missing or damaged, so a loss of the store's end would go unnoticed"

// HasWitness reports whether the witness holds a count.
func (d *Dir) HasWitness() bool {
	_, valid, _ := d.readCount()
	return valid
}

func (d *Dir) noteStopped(stopped bool) {
	_, _ = d.witness.WriteAt([]byte{byte(fields.Flags(stopped))}, countBytes+incarnationBytes) // it only decides how much is checked
}

func (d *Dir) wasStopped() bool {
	var stopped [1]byte
	_, _ = d.witness.ReadAt(stopped[:], countBytes+incarnationBytes) // as above
	return stopped[0] == 1
}

// Seen implements journal.Witness. A count that disagrees with its complement was torn, and vouches
// for nothing.
func (d *Dir) Seen() (uint64, error) {
	records, valid, err := d.readCount()
	if !valid {
		return 0, err
	}
	return records, nil
}

func (d *Dir) readCount() (records uint64, valid bool, err error) {
	var content [countBytes]byte
	if _, err := d.witness.ReadAt(content[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return 0, false, fmt.Errorf("read the store's witness: %w", err)
	}
	records = binary.LittleEndian.Uint64(content[:])
	return records, ^records == binary.LittleEndian.Uint64(content[8:]), nil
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
