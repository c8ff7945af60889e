// Package deque has a queue whose contents are always one slice, so that they can be searched.
package deque

import "slices"

// keptCapacity is the most that an empty queue holds on to.
const keptCapacity = 256

// Deque is a queue. The zero value is empty.
type Deque[T any] struct {
	items []T
	head  int
}

// Len returns the number of items.
func (d *Deque[T]) Len() int { return len(d.items) - d.head }

// Items returns the contents, front first. The slice is valid until the next change.
func (d *Deque[T]) Items() []T { return d.items[d.head:] }

// Front returns the first item of a queue that is not empty.
func (d *Deque[T]) Front() *T { return &d.items[d.head] }

// Push adds an item at the back.
func (d *Deque[T]) Push(item T) {
	if len(d.items) == cap(d.items) && d.head > len(d.items)/2 {
		n := copy(d.items, d.Items())
		clear(d.items[n:])
		d.items, d.head = d.items[:n], 0
	}
	d.items = append(d.items, item)
}

// Pop removes the first item of a queue that is not empty.
func (d *Deque[T]) Pop() T {
	var zero T
	item := d.items[d.head]
	d.items[d.head] = zero
	d.head++
	d.resetIfEmpty()
	return item
}

// Remove takes out the item at an index. It is quickest near the front.
func (d *Deque[T]) Remove(i int) T {
	items := d.Items()
	item := items[i]
	copy(items[1:], items[:i])
	d.Pop()
	return item
}

// Merge adds sorted items to a sorted queue. It is quickest when they belong near the front.
func (d *Deque[T]) Merge(items []T, less func(a, b *T) bool) {
	if d.head < len(items) {
		d.items = slices.Insert(d.items, 0, make([]T, len(items)-d.head)...)
		d.head = len(items)
	}
	read := d.head
	d.head -= len(items)
	for write := d.head; len(items) > 0; write++ {
		if read < len(d.items) && less(&d.items[read], &items[0]) {
			d.items[write] = d.items[read]
			read++
		} else {
			d.items[write], items = items[0], items[1:]
		}
	}
}

// DeleteFunc removes the items for which drop returns true. It calls drop once for each.
func (d *Deque[T]) DeleteFunc(drop func(T) bool) {
	d.items = d.items[:d.head+len(slices.DeleteFunc(d.Items(), drop))]
	d.resetIfEmpty()
}

func (d *Deque[T]) resetIfEmpty() {
	if d.Len() > 0 {
		return
	}
	d.items, d.head = d.items[:0], 0
	if cap(d.items) > keptCapacity {
		d.items = nil
	}
}
