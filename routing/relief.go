package routing

import (
	"cmp"
	"slices"

	"pontoon/internal/budget"
	"pontoon/internal/door"
)

// reliefIntervalMs paces the search for hoarders, which looks at every connection.
const reliefIntervalMs = 250

var (
	errNotReading = door.Refuse(door.Full, "%s", budget.Reason("is not reading"))
	errLeftOpen   = door.Refuse(door.Full, "%s", budget.Reason("has left a large transaction open"))
)

// hoard is memory that only a client's own inaction keeps from being freed. Backlogs are not, since
// their messages were accepted: they become full instead.
type hoard struct {
	conn  *connection
	bytes int64
	cause error
}

func (c *connection) hoard() hoard {
	h := hoard{conn: c, cause: errLeftOpen}
	if c.stall == nil { // or else it is the gateway that keeps a commit waiting
		for _, t := range c.transactions {
			if c.engine.nowMs-t.usedAtMs > budget.Grace.Milliseconds() {
				h.bytes += t.memoryBytes()
			}
		}
	}
	if unread := c.directBytes + c.replyBytes; unread > 0 && c.account.IsNotReading() {
		if h.bytes += unread; 2*unread > h.bytes {
			h.cause = errNotReading
		}
	}
	return h
}

// relieve calls in what the pools have borrowed, and ends the largest hoarders while memory is full.
// It leaves them alone if all that they have would make little difference.
func (e *Engine) relieve() {
	e.usage.othersBytes = e.options.Budget.NoteData(e.options.Member, e.dataBytes())
	if e.nowMs < e.relievedAtMs+reliefIntervalMs || !e.memoryIsFull() {
		return
	}
	e.relievedAtMs = e.nowMs
	var hoards []hoard
	var hoardedBytes int64
	e.connections.Scan(func(_ uint64, c *connection) bool {
		if h := c.hoard(); h.bytes > 0 {
			hoards, hoardedBytes = append(hoards, h), hoardedBytes+h.bytes
		}
		return true
	})
	slices.SortStableFunc(hoards, func(a, b hoard) int { return cmp.Compare(b.bytes, a.bytes) })
	limit := e.options.MaxMemoryBytes
	for _, h := range hoards {
		if hoardedBytes < limit/16 || e.memoryBytes() < limit/4*3 {
			return
		}
		if hoardedBytes -= h.bytes; !h.conn.ended {
			h.conn.discardOutbox()
			e.end(h.conn, door.Parting{Cause: h.cause}, "")
		}
	}
}

// discardOutbox frees at once what the writer would otherwise come for only when its write has failed.
// No later reply goes out either, so the client sees no gap in them.
func (c *connection) discardOutbox() {
	c.dropsReplies = true
	for list := c.oldest(); list.first != nil; list = c.oldest() {
		if out := list.front(); out.flight == nil { // a flight goes back to its backlog with the consumer
			c.leave(out, out.weightBytes())
		}
		list.pop()
	}
}

// admitConnection keeps connections from filling memory, and the last places for clients that may
// have something to drain.
func (e *Engine) admitConnection(hello *door.Hello) error {
	if hello.Peer == nil && !e.cluster.isGreeted() {
		return errNotGreeted
	} else if hello.Link != "" || e.options.Lease != nil && hello.Account == nil { // which another node has admitted
		return nil
	}
	known := hello.ClientID != ""
	if hello.Session != nil {
		_, known = e.sessions.Get(hello.ClientID)
	}
	return door.AdmitAmong(e.options.Budget, known)
}
