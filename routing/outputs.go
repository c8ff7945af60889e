package routing

import "sync"

// chunk is a piece of a list of outputs. Chunks are pooled, so an idle connection holds none.
type chunk struct {
	outputs    [64]output
	head, tail int
	next       *chunk
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// outputs is a list that is taken in the order in which it was added to.
type outputs struct{ first, last *chunk }

func (o *outputs) add(out *output) {
	if o.last == nil || o.last.tail == len(o.last.outputs) {
		next := chunks.Get().(*chunk)
		if o.last == nil {
			o.first = next
		} else {
			o.last.next = next
		}
		o.last = next
	}
	o.last.outputs[o.last.tail] = *out
	o.last.tail++
}

func (o *outputs) front() *output { return &o.first.outputs[o.first.head] }

func (o *outputs) pop() {
	first := o.first
	*o.front() = output{}
	if first.head++; first.head < first.tail {
		return
	}
	if o.first = first.next; o.first == nil {
		o.last = nil
	}
	first.head, first.tail, first.next = 0, 0, nil
	chunks.Put(first)
}

func (o *outputs) all(yield func(*output) bool) {
	for piece := o.first; piece != nil; piece = piece.next {
		for i := piece.head; i < piece.tail; i++ {
			if !yield(&piece.outputs[i]) {
				return
			}
		}
	}
}
