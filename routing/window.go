package routing

import (
	"slices"

	"pontoon/internal/door"
)

// The bounds on deliveries that need no acknowledgement, which pace them.
const (
	autoWindow      = 1024
	autoWindowBytes = 4 << 20
)

// window bounds the flights of one kind.
type window struct {
	flights, limit    int
	bytes, limitBytes int64 // a limit of zero is none
	// starved are the consumers that have something to send when there is room, longest first.
	starved []*consumer
}

func (w *window) hasRoom() bool {
	return w.flights < w.limit && (w.limitBytes == 0 || w.bytes < w.limitBytes)
}

// windows are a STOMP subscription's own, or shared by all consumers of an MQTT session.
type windows struct {
	acked, auto window
	byTag       map[door.Tag]*flight // the flights that await an acknowledgement
}

func (c *connection) newWindows(limit int, limitBytes int64) *windows {
	return &windows{
		acked: window{limit: limit, limitBytes: limitBytes},
		auto:  window{limit: autoWindow, limitBytes: min(autoWindowBytes, c.maxDirectBytes/2+1)},
	}
}

// starve takes a consumer out of its backlog's turns until a window has room.
func (k *consumer) starve(w *window) {
	k.backlog.ready.remove(k)
	k.starvedIn, w.starved = w, append(w.starved, k)
}

// rest takes a consumer out of its backlog's turns for good.
func (k *consumer) rest() {
	k.backlog.ready.remove(k)
	if w := k.starvedIn; w != nil {
		k.starvedIn, w.starved = nil, slices.DeleteFunc(w.starved, func(other *consumer) bool { return other == k })
	}
}

// refill gives the room in a window to the consumers that wait for it.
func (e *Engine) refill(w *window) {
	for turns := len(w.starved); turns > 0 && len(w.starved) > 0 && w.hasRoom(); turns-- {
		k := w.starved[0]
		k.starvedIn, w.starved = nil, slices.Delete(w.starved, 0, 1)
		e.resume(k)
	}
}

// ring has the consumers of a backlog that take turns.
type ring struct {
	turn  *consumer
	count int
}

// add puts a consumer last.
func (r *ring) add(k *consumer) {
	if r.count++; r.turn == nil {
		r.turn, k.next, k.previous = k, k, k
		return
	}
	k.next, k.previous = r.turn, r.turn.previous
	k.next.previous, k.previous.next = k, k
}

func (r *ring) remove(k *consumer) {
	if k.next == nil {
		return
	}
	k.next.previous, k.previous.next = k.previous, k.next
	if r.count--; r.count == 0 {
		r.turn = nil
	} else if r.turn == k {
		r.turn = k.next
	}
	k.next, k.previous = nil, nil
}
