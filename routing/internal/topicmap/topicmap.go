// Package topicmap maps topics to values, and finds the topics that match a filter.
package topicmap

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"
)

// In a key, NUL ends every level. No topic holds one and it sorts first, so the topics below a
// node lie together, and a search can jump over a subtree that cannot match.
const (
	endOfLevel = "\x00"
	afterLevel = "\x01"
)

// Map is a sorted map of topics. The zero value is empty. It is not safe for concurrent use.
type Map[V any] struct{ tree btree.Map[string, V] }

func keyOf(topic string) string { return strings.ReplaceAll(topic, "/", endOfLevel) + endOfLevel }

// Len returns the number of topics.
func (m *Map[V]) Len() int { return m.tree.Len() }

// Get returns a topic's value.
func (m *Map[V]) Get(topic string) (V, bool) { return m.tree.Get(keyOf(topic)) }

// Set gives a topic its value.
func (m *Map[V]) Set(topic string, value V) { m.tree.Set(keyOf(topic), value) }

// Delete removes a topic.
func (m *Map[V]) Delete(topic string) { m.tree.Delete(keyOf(topic)) }

// From yields the values of a topic and of all that sort after it. The empty topic sorts first.
func (m *Map[V]) From(topic string) iter.Seq[V] {
	return func(yield func(V) bool) {
		m.tree.Ascend(keyOf(topic), func(_ string, value V) bool { return yield(value) })
	}
}

// Match yields the values of the topics that a valid filter matches. The map must not change
// meanwhile.
func (m *Map[V]) Match(filter string) iter.Seq[V] { return m.MatchFrom(filter, "") }

// MatchFrom is Match for a topic and those that sort after it. The empty filter matches every topic.
func (m *Map[V]) MatchFrom(filter, topic string) iter.Seq[V] {
	if filter == "" {
		return m.From(topic)
	}
	levels := strings.Split(filter, "/")
	return func(yield func(V) bool) {
		cursor := m.tree.Iter()
		for ok := cursor.Seek(keyOf(topic)); ok; {
			matches, next := compare(levels, cursor.Key())
			switch {
			case matches:
				ok = yield(cursor.Value()) && cursor.Next()
			case next == "":
				return
			default:
				ok = cursor.Seek(next)
			}
		}
	}
}

// compare reports whether a key matches. If not, next is a later key below which none can match,
// or is empty if no later key can.
func compare(levels []string, key string) (matches bool, next string) {
	if (levels[0] == "+" || levels[0] == "#") && key[0] == '$' {
		return false, string('$' + rune(1)) // MQTT-4.7.2-1
	}
	offset := 0
	for _, want := range levels {
		if want == "#" {
			return true, ""
		}
		level, _, found := strings.Cut(key[offset:], endOfLevel)
		switch {
		case !found:
			return false, key + endOfLevel // too short, so try its children
		case want != "+" && level < want:
			return false, key[:offset] + want
		case want != "+" && level > want:
			return false, pastSubtree(key[:offset])
		}
		offset += len(level) + 1
	}
	if offset == len(key) {
		return true, ""
	}
	return false, pastSubtree(key[:offset])
}

func pastSubtree(node string) string {
	if node == "" {
		return ""
	}
	return node[:len(node)-1] + afterLevel
}
