// Package timers has timers that run on a clock that their owner advances.
package timers

import "container/heap"

// Timer is one pending call.
type Timer struct {
	DueMs int64
	order uint64 // breaks ties, so that runs repeat exactly
	index int    // in the heap; negative once it has fired or stopped
	fire  func()
}

// Queue holds timers. The zero value is empty. It is not safe for concurrent use.
type Queue struct {
	pending byDue
	added   uint64
}

// At arranges for fire to be called by the first Run at or after dueMs.
func (q *Queue) At(dueMs int64, fire func()) *Timer {
	q.added++
	t := &Timer{DueMs: dueMs, order: q.added, fire: fire}
	heap.Push(&q.pending, t)
	return t
}

// Stop cancels a timer, which may be nil or spent.
func (q *Queue) Stop(t *Timer) {
	if t != nil && t.index >= 0 {
		heap.Remove(&q.pending, t.index)
	}
}

// Run fires the timers that are due, earliest first.
func (q *Queue) Run(nowMs int64) {
	for len(q.pending) > 0 && q.pending[0].DueMs <= nowMs {
		t := q.pending[0]
		heap.Pop(&q.pending)
		t.fire()
	}
}

type byDue []*Timer

func (h byDue) Len() int { return len(h) }

func (h byDue) Less(i, j int) bool {
	return h[i].DueMs < h[j].DueMs || h[i].DueMs == h[j].DueMs && h[i].order < h[j].order
}

func (h byDue) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *byDue) Push(x any) {
	t := x.(*Timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *byDue) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	t.index = -1
	return t
}
