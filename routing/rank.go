package routing

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"strings"

	"pontoon/configs"
	"pontoon/convert"
	"pontoon/internal/entry"
	"pontoon/internal/message"
	"pontoon/routing/internal/records"
)

const (
	// maxRankedTextBytes is how much of a text counts.
	maxRankedTextBytes = 128
	defaultPriority    = "4"
)

// sorting gives messages ranks: bytes whose order is that of the keys. Ranks are stored, so that a backlog
// is sorted after a restart without reading its messages.
type sorting struct {
	keys []configs.SortKey
	// tag starts each rank, and tells those that other keys have made.
	tag string
}

func newSorting(written *configs.Sorting) *sorting {
	if written == nil || len(written.Keys) == 0 {
		return nil
	}
	var text []byte
	for _, key := range written.Keys {
		text = fmt.Appendf(text, "%q %s %t,", key.Key, key.Type, key.Descending)
	}
	return &sorting{written.Keys, string(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(text)))}
}

func (s *sorting) tagOrNone() string {
	if s == nil {
		return ""
	}
	return s.tag
}

// rank puts a message that lacks a key, or has no value of its type, after those that have one.
func (s *sorting) rank(m *message.Message) string {
	if s == nil {
		return ""
	}
	rank := append(make([]byte, 0, 32), s.tag...)
	for _, key := range s.keys {
		start := len(rank)
		var valid bool
		if rank, valid = appendKey(append(rank, 0), key, m); !valid {
			rank = append(rank[:start], 1)
		}
		for i := start + 1; key.Descending && i < len(rank); i++ {
			rank[i] = ^rank[i]
		}
	}
	return string(rank)
}

func appendKey(rank []byte, key configs.SortKey, m *message.Message) (_ []byte, valid bool) {
	var text string
	switch key.Key {
	case "JMSTimestamp":
		return appendInteger(rank, m.TimestampMs), true
	case "JMSExpiration":
		if m.ExpiresMs == 0 {
			return appendInteger(rank, math.MaxInt64), true
		}
		return appendInteger(rank, m.ExpiresMs), true
	case "JMSMessageID":
		return appendInteger(rank, int64(m.ID.Serial)), true
	case "JMSPriority":
		if text, _ = m.User("priority"); strings.TrimSpace(text) == "" {
			text = defaultPriority
		}
		return appendValue(rank, "int", text)
	case "JMSCorrelationID":
		if valid = m.Properties != nil && m.Properties.Correlation != nil; valid {
			text = string(m.Properties.Correlation)
		}
	case "JMSType":
		text, valid = m.User("type")
	default:
		text, valid = m.User(key.Key)
	}
	if !valid {
		return rank, false
	}
	return appendValue(rank, key.Type, text)
}

func appendValue(rank []byte, kind, text string) (_ []byte, valid bool) {
	switch trimmed := strings.TrimSpace(text); kind {
	case "string": // a NUL, which only correlation data can hold, would end it early
		text = strings.ReplaceAll(text[:min(len(text), maxRankedTextBytes)], "\x00", "\x01")
		return append(append(rank, text...), 0), true
	case "boolean":
		value, err := convert.ParseBool(trimmed)
		if value {
			return append(rank, 1), true
		}
		return append(rank, 0), err == nil
	case "float", "double":
		value, err := strconv.ParseFloat(trimmed, 64)
		bits := math.Float64bits(value + 0) // which has no negative zero
		if value < 0 {
			bits = ^bits
		} else {
			bits |= 1 << 63
		}
		return binary.BigEndian.AppendUint64(rank, bits), err == nil && !math.IsNaN(value)
	default:
		value, err := strconv.ParseInt(trimmed, 10, 64)
		return appendInteger(rank, value), err == nil
	}
}

func appendInteger(rank []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(rank, uint64(n)^1<<63)
}

// isRanked reports whether an item has the rank that its subscription would give it now.
func (it *item) isRanked() bool {
	tag := it.settings().sorting.tagOrNone()
	return it.goesFirst() || strings.HasPrefix(it.notes.Rank, tag) && (tag != "" || it.notes.Rank == "")
}

// rankSoon has a chore rank a waiting item, since that needs its message.
func (e *Engine) rankSoon(b *backlog, place entry.Place) {
	if b.order.unranked == nil {
		b.order.unranked = map[entry.Place]struct{}{}
		e.later(nil, func([]*message.Message) { e.rankSome(b, place-1) })
	}
	b.order.unranked[place] = struct{}{}
}

// rankSome goes through the backlog in order, in which its messages are read back fastest, and begins
// again for those that have come in behind it.
func (e *Engine) rankSome(b *backlog, after entry.Place) {
	if b.dropped {
		return
	} else if len(b.order.unranked) == 0 {
		b.order.unranked = nil
		e.stir(b)
		return
	}
	var places []entry.Place
	var wanted []*records.Record
	var through entry.Place
	rows, bytes := 0, 0
	for it := range b.waiting.From(uint64(after) + 1) {
		if _, found := b.order.unranked[it.place]; found {
			places, wanted, bytes = append(places, it.place), append(wanted, it.record), bytes+int(it.record.Size)
		}
		if rows++; rows >= maxRowsPerPage || len(places) >= maxChoreMessages || bytes >= maxChoreBytes {
			through = it.place
			break
		}
	}
	e.later(wanted, func(messages []*message.Message) {
		for i, place := range places {
			if it, found := b.take(place); found {
				rank := it.settings().sorting.rank(e.view(&it, messages[i]))
				e.amend(b, &it, func(n *notes) { n.Rank = rank })
				e.putBack(b, it)
			}
		}
		e.rankSome(b, through)
	})
}

// resort has a backlog's waiting items ranked anew where its keys have changed.
func (e *Engine) resort(b *backlog) {
	for _, it := range b.takeWaiting(func(it *item) bool { return !it.isRanked() }) {
		e.putBack(b, it)
	}
}
