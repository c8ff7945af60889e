package journal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"pontoon/internal/fields"
)

// FormatVersion covers the parts of this package, and the entries and messages inside them.
// Each version only adds to the one before, so a log may hold records of any up to this one.
const FormatVersion = 3

const (
	// Magic starts every record. It and the checksum have the same place in every version.
	Magic         = "PNTN"
	checksumBytes = 4
	// maxHeaderBytes leaves room in a record for the header, less the cluster's name.
	maxHeaderBytes = 192
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// commitID numbers commits, whole or not, from 1.
type commitID uint64

// header starts every record. Each one is complete, so that any record may be the first that is
// left after compaction, or the last after a crash.
type header struct {
	identity    Identity
	incarnation uint32
	epoch       Epoch
	ordinal     uint64 // counts records from 1, since a stream may skip sequences
	commit      commitID
	predecessor commitID // the last whole commit before this one
	index       int      // of this part in its commit
	count       int      // of the commit's parts
	start       Position // of this part's first byte

	// The latest checkpoint. A record that changes these is the checkpoint's end record.
	replayFrom  Position
	keepOrdinal uint64
}

// part is one record: a commit, or a numbered piece of one.
type part struct {
	header
	sequence Sequence
	data     []byte
	offset   int // of data in a record that has been read
}

func (h *header) endsCommit() bool { return h.index == h.count-1 }

// lastWhole returns the last whole commit in a log that ends with this record.
func (h *header) lastWhole() commitID {
	if h.endsCommit() {
		return h.commit
	}
	return h.predecessor
}

func (p *part) end() Position { return p.start + Position(len(p.data)) }

func (p *part) span() span { return span{start: p.start, end: p.end(), sequence: p.sequence} }

func (p *part) append(dst []byte) []byte {
	dst = fields.AppendUint(append(dst, Magic...), FormatVersion)
	dst = fields.AppendText(dst, p.identity.Cluster)
	for _, n := range [...]uint64{
		uint64(p.identity.Members), uint64(p.identity.Member), uint64(p.identity.HashVersion),
		uint64(p.incarnation), uint64(p.epoch), p.ordinal, uint64(p.commit), uint64(p.predecessor),
		uint64(p.index), uint64(p.count), uint64(p.start), uint64(p.replayFrom), p.keepOrdinal,
	} {
		dst = fields.AppendUint(dst, n)
	}
	dst = append(dst, p.data...)
	return binary.LittleEndian.AppendUint32(dst, crc32.Checksum(dst, castagnoli))
}

func parsePart(sequence Sequence, record []byte) (*part, error) {
	if len(record) < len(Magic)+checksumBytes || !bytes.HasPrefix(record, []byte(Magic)) {
		return nil, damaged("record %d is not a journal record", sequence)
	}
	covered, checksum := record[:len(record)-checksumBytes], record[len(record)-checksumBytes:]
	if crc32.Checksum(covered, castagnoli) != binary.LittleEndian.Uint32(checksum) {
		return nil, damaged("record %d fails its checksum", sequence)
	}
	r := fields.NewReader(covered[len(Magic):])
	if version := r.Uint(); version < 1 || version > FormatVersion {
		return nil, fmt.Errorf("%w: it has format version %d, and this version of Pontoon reads 1 to %d",
			ErrMismatch, version, FormatVersion)
	}
	p := &part{sequence: sequence, header: header{
		identity:    Identity{r.Text(), int(r.Uint()), int(r.Uint()), int(r.Uint())},
		incarnation: uint32(r.Uint()),
		epoch:       Epoch(r.Uint()),
		ordinal:     r.Uint(),
		commit:      commitID(r.Uint()),
		predecessor: commitID(r.Uint()),
		index:       int(r.Uint()),
		count:       int(r.Uint()),
		start:       Position(r.Uint()),
		replayFrom:  Position(r.Uint()),
		keepOrdinal: r.Uint(),
	}}
	if err := r.Err(); err != nil {
		return nil, damaged("record %d: %v", sequence, err)
	}
	p.data, p.offset = r.Rest(), len(covered)-len(r.Rest())
	return p, nil
}

// follows reports why p cannot be the record after previous.
func (p *part) follows(previous *part) error {
	switch {
	case p.ordinal != previous.ordinal+1:
		return damaged("record %d is followed by record %d", previous.ordinal, p.ordinal)
	case p.incarnation != previous.incarnation || p.epoch < previous.epoch:
		return damaged("record %d is from another store or an earlier writer", p.ordinal)
	case p.index > 0 && (p.commit != previous.commit || p.index != previous.index+1 || p.start != previous.end()):
		return damaged("record %d does not continue its commit", p.ordinal)
	case p.index == 0 && p.predecessor != previous.lastWhole():
		return damaged("commit %d follows commit %d, not %d", p.commit, previous.lastWhole(), p.predecessor)
	case p.index == 0 && !previous.endsCommit() && p.epoch == previous.epoch:
		// Only a new writer may leave a commit unfinished behind it.
		return damaged("commit %d is unfinished", previous.commit)
	}
	return nil
}
