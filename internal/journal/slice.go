package journal

import "hash/crc32"

const (
	// pageBytes is the unit in which a piece of a record is read and checked.
	pageBytes = 4 << 10
	// minSlicedBytes is the smallest record that is worth reading in pieces.
	minSlicedBytes = 4 * pageBytes
)

// Slicer is a Stream that can read a piece of a record for less than the whole.
type Slicer interface {
	// ReadAt may fail for any reason, and may return wrong bytes.
	ReadAt(sequence Sequence, offset int, into []byte) error
}

// pages lets a record that has once been read whole be read in pieces. Its own checksum covers only
// the whole, so each page of its data gets one.
type pages struct {
	offset    int // of the data in the record
	checksums []uint32
}

func pagesOf(p *part) *pages {
	found := &pages{offset: p.offset, checksums: make([]uint32, 0, (len(p.data)+pageBytes-1)/pageBytes)}
	for at := 0; at < len(p.data); at += pageBytes {
		found.checksums = append(found.checksums, crc32.Checksum(p.data[at:min(at+pageBytes, len(p.data))], castagnoli))
	}
	return found
}

// slice returns some bytes of a record from a position on, with all of size that it has, or else nil.
func (s span) slice(from Slicer, at Position, size int) []byte {
	first := int(at-s.start) / pageBytes
	start := s.start + Position(first*pageBytes)
	length := min((int(at-start)+size+pageBytes-1)/pageBytes*pageBytes, int(s.end-start))
	data := make([]byte, length)
	if from.ReadAt(s.sequence, s.pages.offset+first*pageBytes, data) != nil {
		return nil
	}
	for i := 0; i < length; i += pageBytes {
		if crc32.Checksum(data[i:min(i+pageBytes, length)], castagnoli) != s.pages.checksums[first+i/pageBytes] {
			return nil
		}
	}
	return data[at-start:]
}
