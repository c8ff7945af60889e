package message

// Layout names one way of putting a message on the wire. Each protocol numbers its own.
type Layout struct {
	Protocol byte
	Variant  uint16
}

// Encoding is the part of a delivery that is the same for every subscriber with one Layout.
type Encoding struct {
	Head []byte
	Body []byte
}

type layout struct {
	key      Layout
	encoding Encoding
	next     *layout
}

// Encoded returns the encoding that Keep stored for key.
func (m *Message) Encoded(key Layout) (Encoding, bool) {
	for l := m.layouts.Load(); l != nil; l = l.next {
		if l.key == key {
			return l.encoding, true
		}
	}
	return Encoding{}, false
}

// Keep stores an encoding for the message's other subscribers, if it has any. It copies Head.
// Writers may race: the loser's work is only done again.
func (m *Message) Keep(key Layout, encoding Encoding) {
	if m.Shared {
		encoding.Head = append([]byte(nil), encoding.Head...)
		m.layouts.Store(&layout{key, encoding, m.layouts.Load()})
	}
}
