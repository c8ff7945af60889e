package remote

import (
	"errors"
	"time"

	"pontoon/internal/fields"
	"pontoon/internal/message"
)

// paddedBytes is the size of a length that is filled in afterwards: a variable-length integer with leading zeros.
const paddedBytes = 5

// appendMessage carries the stored form, and then what that leaves out.
func appendMessage(to []byte, m *message.Message) []byte {
	start := len(to)
	to = m.AppendStored(append(to, make([]byte, paddedBytes)...))
	size := len(to) - start - paddedBytes
	for i := range paddedBytes {
		to[start+i] = byte(size>>(7*i)) | 0x80
	}
	to[start+paddedBytes-1] &^= 0x80
	p := m.Properties
	hasLooseType := p != nil && !p.HasContentType && p.ContentType != ""
	to = fields.AppendUint(to, fields.Flags(m.Shared, m.WasDirect, m.Body == nil, p != nil, hasLooseType))
	if to = fields.AppendUint(to, m.BatchWaitMs); p != nil {
		to = fields.AppendUint(fields.AppendUint(to, p.DelayMs), p.Alias)
	}
	if hasLooseType {
		to = fields.AppendText(to, p.ContentType)
	}
	return to
}

// message never returns nil, even when it fails.
func (d *decoder) message() *message.Message {
	m, err := message.ParseStored(d.Bytes())
	if err != nil {
		d.fail(err)
		return new(message.Message)
	}
	var hasNoBody, hasProperties, hasLooseType bool
	if d.Flags(&m.Shared, &m.WasDirect, &hasNoBody, &hasProperties, &hasLooseType); hasNoBody {
		m.Body = nil
	}
	if m.BatchWaitMs = uint16(d.Uint()); !hasProperties {
		return m
	}
	if m.Properties == nil {
		m.Properties = new(message.Properties)
	}
	if m.Properties.DelayMs, m.Properties.Alias = int64(d.Uint()), message.Serial(d.Uint()); hasLooseType {
		m.Properties.ContentType = d.Text()
	}
	return m
}

// The table of shared messages is emptied when it reaches a limit, or sharedTime after its first entry.
const (
	maxShared      = 4096
	maxSharedBytes = 8 << 20
	sharedTime     = time.Second
)

// How a delivery's message is carried. Higher values are places in the table, from sharedKnown on.
const (
	sharedNot   = iota // in full
	sharedFirst        // in full, and it replaces all that is in the table
	sharedNext         // in full, and it is added to the table
	sharedKnown
)

// sentMessages is the server's side of the table. It changes in the order of the frames, under the writer's lock.
type sentMessages struct {
	places map[*message.Message]int
	bytes  int
}

func (t *sentMessages) append(to []byte, m *message.Message) []byte {
	if !m.Shared {
		return appendMessage(append(to, sharedNot), m)
	} else if place, ok := t.places[m]; ok {
		return fields.AppendUint(to, sharedKnown+place)
	}
	if t.places == nil {
		t.places = map[*message.Message]int{}
	}
	how := byte(sharedNext)
	if len(t.places) >= maxShared || t.bytes >= maxSharedBytes {
		clear(t.places)
		how, t.bytes = sharedFirst, 0
	}
	t.places[m], t.bytes = len(t.places), t.bytes+m.Size()
	return appendMessage(append(to, how), m)
}

// receivedMessages is the client's side of the table.
type receivedMessages []*message.Message

func (t *receivedMessages) read(d *decoder) *message.Message {
	switch how := d.Uint(); {
	case how == sharedNot:
		return d.message()
	case how == sharedFirst:
		clear(*t)
		*t = append((*t)[:0], d.message())
		return (*t)[0]
	case how == sharedNext && len(*t) < maxShared:
		*t = append(*t, d.message())
		return (*t)[len(*t)-1]
	case how >= sharedKnown && how-sharedKnown < uint64(len(*t)):
		return (*t)[how-sharedKnown]
	}
	d.fail(errors.New("no such shared message"))
	return nil
}
