// Package sorted has a list in the order of its items' keys. It is as quick as a queue at its two
// ends, and a change anywhere else moves at most one small chunk.
package sorted

import (
	"iter"
	"slices"
	"sort"
)

const chunkItems = 256

// Keyed is an item with a key, which is unique in its list and does not change while it is there.
type Keyed interface{ Key() uint64 }

// List is a sorted list. The zero value is empty. Pointers into it are good until its next change.
// Not even reading is safe for concurrent use.
type List[T Keyed] struct {
	chunks []chunk[T] // none is empty, unless the list is
	length int
	// recent is the chunk that was last searched for, which is mostly the next too.
	recent int
}

type chunk[T Keyed] struct {
	items []T
	head  int // items before it have been taken
}

func (c *chunk[T]) live() []T { return c.items[c.head:] }

// Len returns the number of items.
func (l *List[T]) Len() int { return l.length }

// locate returns the chunk and index of the first item at or after key. The chunk is past the last
// if there is no such item.
func (l *List[T]) locate(key uint64) (at, index int) {
	if l.length == 0 {
		return len(l.chunks), 0
	} else if first := &l.chunks[0]; first.items[first.head].Key() >= key {
		return 0, first.head
	}
	reaches := func(i int) bool { return l.chunks[i].items[len(l.chunks[i].items)-1].Key() >= key }
	if !reaches(len(l.chunks) - 1) {
		return len(l.chunks), 0
	} else if at = l.recent; at >= len(l.chunks) || !reaches(at) || at > 0 && reaches(at-1) {
		at = sort.Search(len(l.chunks), reaches)
		l.recent = at
	}
	live := l.chunks[at].live()
	return at, l.chunks[at].head + sort.Search(len(live), func(i int) bool { return live[i].Key() >= key })
}

// Seek returns the first item at or after key, or nil.
func (l *List[T]) Seek(key uint64) *T {
	if at, index := l.locate(key); at < len(l.chunks) {
		return &l.chunks[at].items[index]
	}
	return nil
}

// Get returns the item with a key, or nil.
func (l *List[T]) Get(key uint64) *T {
	if item := l.Seek(key); item != nil && (*item).Key() == key {
		return item
	}
	return nil
}

// From yields the items at or after key. The list must not change meanwhile.
func (l *List[T]) From(key uint64) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		first, index := l.locate(key)
		for at := first; at < len(l.chunks); at++ {
			c := &l.chunks[at]
			if at > first {
				index = c.head
			}
			for ; index < len(c.items); index++ {
				if !yield(&c.items[index]) {
					return
				}
			}
		}
	}
}

// Insert adds an item whose key is not in the list.
func (l *List[T]) Insert(item T) {
	if len(l.chunks) == 0 {
		l.chunks = make([]chunk[T], 1)
	}
	last := &l.chunks[len(l.chunks)-1]
	switch {
	case l.length > 0 && last.items[len(last.items)-1].Key() > item.Key():
		l.insertWithin(item)
	case len(last.items) < chunkItems:
		last.items = append(last.items, item)
	default:
		l.chunks = append(l.chunks, chunk[T]{items: append(make([]T, 0, chunkItems), item)})
	}
	l.length++
}

func (l *List[T]) insertWithin(item T) {
	at, index := l.locate(item.Key())
	c := &l.chunks[at]
	if c.head > 0 {
		copy(c.items[c.head-1:], c.items[c.head:index])
		c.head--
		c.items[index-1] = item
		return
	}
	// A run of items that goes between two chunks, as a checkpoint's does at replay, moves no others.
	if index == 0 && at > 0 && len(l.chunks[at-1].items) < chunkItems {
		l.chunks[at-1].items = append(l.chunks[at-1].items, item)
		return
	} else if index == 0 && len(c.items) >= chunkItems/2 {
		l.chunks = slices.Insert(l.chunks, at, chunk[T]{items: append(make([]T, 0, chunkItems), item)})
		return
	}
	if c.items = slices.Insert(c.items, index, item); len(c.items) > chunkItems {
		upper := slices.Clone(c.items[chunkItems/2:])
		c.items = slices.Clone(c.items[:chunkItems/2])
		l.chunks = slices.Insert(l.chunks, at+1, chunk[T]{items: upper})
	}
}

// Remove takes out the item with a key, if there is one.
func (l *List[T]) Remove(key uint64) (item T, found bool) {
	at, index := l.locate(key)
	if at == len(l.chunks) || l.chunks[at].items[index].Key() != key {
		return item, false
	}
	c := &l.chunks[at]
	item, l.length = c.items[index], l.length-1
	copy(c.items[c.head+1:], c.items[c.head:index])
	clear(c.items[c.head : c.head+1])
	switch c.head++; {
	case c.head < len(c.items):
		if index >= c.head {
			c.shrink()
		}
	case l.length == 0:
		c.items, c.head = c.items[:0], 0 // a queue that keeps running empty allocates nothing
	case at == 0:
		*c, l.chunks = chunk[T]{}, l.chunks[1:]
	default:
		l.chunks = slices.Delete(l.chunks, at, at+1)
	}
	return item, true
}

// shrink keeps a few items that are passed over from holding on to a whole chunk.
func (c *chunk[T]) shrink() {
	if len(c.live()) < cap(c.items)/4 {
		c.items, c.head = slices.Clone(c.live()), 0
	}
}

// DeleteFunc removes the items for which drop returns true. It calls drop once for each, in order.
func (l *List[T]) DeleteFunc(drop func(*T) bool) {
	for at := range l.chunks {
		c := &l.chunks[at]
		end := c.head
		for i := c.head; i < len(c.items); i++ {
			if !drop(&c.items[i]) {
				c.items[end] = c.items[i]
				end++
			}
		}
		l.length -= len(c.items) - end
		clear(c.items[end:])
		c.items = c.items[:end]
		c.shrink()
	}
	l.chunks = slices.DeleteFunc(l.chunks, func(c chunk[T]) bool { return len(c.live()) == 0 })
}
