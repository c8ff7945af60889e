package remote

import "pontoon/internal/door"

// Windows count weights, which are about what requests and events cost in memory. The sender states them.
const (
	itemBytes = 128
	// windowBytes may be under way for an attachment, in each direction, and one item or batch more.
	windowBytes = 256 << 10
	// peerWindowBytes takes its place for all the traffic between two members.
	peerWindowBytes = 2 << 20
	// creditBytes is the least that is given back at a time, and so the least that a window can be.
	creditBytes = 16 << 10
	// crowdedBytes is how much all of a conn's attachments may have under way before their windows are the least.
	crowdedBytes = 32 << 20
)

// window is the sender's count for one attachment and direction.
type window struct {
	limitBytes, usedBytes int64
	// connBytes is the sum for the conn. It leaves out what may stay uncredited while an attachment is idle.
	connBytes *int64
}

func newWindow(hello *door.Hello, connBytes *int64) window {
	if hello.Peer != nil {
		return window{limitBytes: peerWindowBytes, connBytes: new(int64)} // clients do not crowd it
	}
	return window{limitBytes: windowBytes, connBytes: connBytes}
}

func (w *window) add(bytes int64) {
	*w.connBytes += max(w.usedBytes+bytes, creditBytes) - max(w.usedBytes, creditBytes)
	w.usedBytes += bytes
}

// credit ignores what is beyond the weight under way, as after the attachment's end.
func (w *window) credit(bytes int64) { w.add(-min(bytes, w.usedBytes)) }

func (w *window) isFull() bool {
	return w.usedBytes >= w.limitBytes || w.usedBytes >= creditBytes && *w.connBytes >= crowdedBytes
}

func requestWeight(r *door.Request) int64 {
	bytes := itemBytes + len(r.Receipt)
	if r.Message != nil {
		bytes += r.Message.Size()
	}
	if r.Consume != nil {
		bytes += subscriptionBytes(&r.Consume.Subscription)
	}
	for i := range r.Subscriptions {
		bytes += subscriptionBytes(&r.Subscriptions[i])
	}
	return int64(bytes)
}

func subscriptionBytes(s *door.Subscription) int {
	return itemBytes + len(s.Filter) + len(s.Selector.String())
}

func eventWeight(e *door.Event) int64 {
	bytes := itemBytes + len(e.Receipt)
	if e.Message != nil {
		bytes += e.Message.Size()
	}
	if e.Outcome != nil {
		bytes += itemBytes * len(e.Outcome.Parts)
	}
	return int64(bytes)
}
