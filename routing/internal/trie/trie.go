// Package trie finds the filters that match a topic.
package trie

import "strings"

// Trie maps filters to values. The zero value is empty. It is not safe for concurrent use.
type Trie[V any] struct{ root node[V] }

// Entry is one value in a trie.
type Entry[V any] struct {
	value V
	node  *node[V]
	index int
}

// A wildcard is a child like any other, since no topic has a level that spells one.
type node[V any] struct {
	parent  *node[V]
	level   string
	only    *node[V] // the child of a node that has never had two; a map costs 250 bytes
	many    map[string]*node[V]
	entries []*Entry[V]
}

func (n *node[V]) child(level string) *node[V] {
	if n.only != nil && n.only.level == level {
		return n.only
	}
	return n.many[level]
}

func (n *node[V]) addChild(level string) *node[V] {
	child := &node[V]{parent: n, level: strings.Clone(level)}
	switch {
	case n.many != nil:
		n.many[child.level] = child
	case n.only != nil:
		n.many, n.only = map[string]*node[V]{n.only.level: n.only, child.level: child}, nil
	default:
		n.only = child
	}
	return child
}

// Add files a value under a valid filter.
func (t *Trie[V]) Add(filter string, value V) *Entry[V] {
	n := &t.root
	for level := range strings.SplitSeq(filter, "/") {
		child := n.child(level)
		if child == nil {
			child = n.addChild(level)
		}
		n = child
	}
	entry := &Entry[V]{value, n, len(n.entries)}
	n.entries = append(n.entries, entry)
	return entry
}

// Remove takes the entry out of its trie, with the nodes that only it needed.
func (e *Entry[V]) Remove() {
	n := e.node
	last := len(n.entries) - 1
	n.entries[e.index] = n.entries[last]
	n.entries[e.index].index = e.index
	n.entries[last], n.entries = nil, n.entries[:last]
	for ; n.parent != nil && len(n.entries) == 0 && n.only == nil && len(n.many) == 0; n = n.parent {
		n.parent.only = nil
		delete(n.parent.many, n.level)
	}
}

// Match calls visit with each value whose filter matches a valid topic.
func (t *Trie[V]) Match(topic string, visit func(V)) {
	// MQTT-4.7.2-1: a filter that starts with a wildcard does not match a topic that starts with $.
	t.root.match(topic, true, !strings.HasPrefix(topic, "$"), visit)
}

func (n *node[V]) match(rest string, more, wildcards bool, visit func(V)) {
	if n == nil {
		return
	}
	if all := n.child("#"); all != nil && wildcards {
		all.visit(visit)
	}
	if !more {
		n.visit(visit)
		return
	}
	level, rest, more := strings.Cut(rest, "/")
	n.child(level).match(rest, more, true, visit)
	if wildcards {
		n.child("+").match(rest, more, true, visit)
	}
}

func (n *node[V]) visit(visit func(V)) {
	for _, entry := range n.entries {
		visit(entry.value)
	}
}
