package pipe

import "encoding/binary"

// kind is a packet's first byte. A later format takes new values, which this one ignores.
type kind uint8

const (
	// kindOffer goes to all listeners, with the dialler's inbox as its reply subject.
	kindOffer kind = iota + 1
	// kindAnswer is a listener's. Its id names the pipe, and the inbox of the listener's end.
	kindAnswer
	// kindData carries a chunk of the stream, which may be empty, and the state of its sender.
	kindData
	// kindReset says that its sender has given the pipe up.
	kindReset
)

type flags uint8

const (
	// flagProbe asks for a packet in return.
	flagProbe flags = 1 << iota
	// flagGap asks for all from received on, which was found missing in gapRound.
	flagGap
	// flagLast says that the stream ends with this chunk.
	flagLast
	// flagDone says that flagLast has arrived, with all before it.
	flagDone
)

const headerBytes = 42

type header struct {
	kind  kind
	flags flags
	// round counts how often the sender has gone back. A request to go back names the round in which the
	// gap was seen, so that one loss causes one resending however often it is reported.
	round, gapRound uint32
	id              uint64
	// offset is the chunk's place in the stream. In an offer or answer it is the sender's silence, in nanoseconds.
	offset uint64
	// received is how much of the other stream has arrived in order, and consumed how much of that has been read.
	received, consumed uint64
}

func (h header) append(to []byte) []byte {
	to = append(to, byte(h.kind), byte(h.flags))
	to = binary.LittleEndian.AppendUint32(to, h.round)
	to = binary.LittleEndian.AppendUint32(to, h.gapRound)
	to = binary.LittleEndian.AppendUint64(to, h.id)
	to = binary.LittleEndian.AppendUint64(to, h.offset)
	to = binary.LittleEndian.AppendUint64(to, h.received)
	return binary.LittleEndian.AppendUint64(to, h.consumed)
}

// parse gives a header of no kind for what is too short to be a packet.
func parse(packet []byte) (h header, chunk []byte) {
	if len(packet) < headerBytes {
		return header{}, nil
	}
	return header{
		kind:     kind(packet[0]),
		flags:    flags(packet[1]),
		round:    binary.LittleEndian.Uint32(packet[2:]),
		gapRound: binary.LittleEndian.Uint32(packet[6:]),
		id:       binary.LittleEndian.Uint64(packet[10:]),
		offset:   binary.LittleEndian.Uint64(packet[18:]),
		received: binary.LittleEndian.Uint64(packet[26:]),
		consumed: binary.LittleEndian.Uint64(packet[34:]),
	}, packet[headerBytes:]
}
