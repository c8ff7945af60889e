package mqtt

import (
	"sync"
	"sync/atomic"
)

// quota counts an MQTT 5 client's publishes that await their last answer, for Receive Maximum
// (section 4.9). The reader takes places, and the writer gives them back.
type quota struct {
	taken atomic.Int32

	mu sync.Mutex
	// exchanges are the ids of its QoS 2 publishes. A repeat takes no second place, and the PUBREL
	// of a publish that this connection never made frees none.
	exchanges map[uint16]struct{}
}

// take counts a publish at QoS 1 or 2, and returns how many places are taken.
func (q *quota) take(qos uint8, id uint16) int {
	if qos == 2 {
		q.mu.Lock()
		defer q.mu.Unlock()
		if _, repeat := q.exchanges[id]; repeat {
			return int(q.taken.Load())
		}
		if q.exchanges == nil {
			q.exchanges = map[uint16]struct{}{}
		}
		q.exchanges[id] = struct{}{}
	}
	return int(q.taken.Add(1))
}

// giveBack frees the place of a publish that is being answered for the last time.
func (q *quota) giveBack(qos uint8, id uint16) {
	if qos == 2 {
		q.mu.Lock()
		defer q.mu.Unlock()
		if _, open := q.exchanges[id]; !open {
			return
		}
		delete(q.exchanges, id)
	}
	q.taken.Add(-1)
}
