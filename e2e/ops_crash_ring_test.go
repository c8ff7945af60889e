package e2e

import (
	"math/rand/v2"
	"strconv"
	"strings"
)

const (
	opsRingQueue = "\nqueues: [{name: ring, redelivery_delay: 0s, redelivery_limit: unlimited}]"
	opsRingSize  = 16
	opsRingBatch = 8 // the most messages that one transaction takes
)

// opsRing is a queue of consecutive numbers. Each transaction takes some from its head and adds as
// many to its tail, so one that is lost, repeated or applied in part breaks the sequence.
type opsRing struct {
	*opsLedger
	random *rand.Rand
	head   int // changes under the ledger's lock
	// inDoubt is how many messages the COMMIT without a receipt takes, if there is one.
	inDoubt int
}

func opsFillRing(g *gateway, l *opsLedger, random *rand.Rand) *opsRing {
	c := stompConnect(g.t, g)
	for n := range opsRingSize {
		c.send("/queue/ring", opsBody(n, opsLoadBodyBytes), "persistent:true")
	}
	return &opsRing{opsLedger: l, random: random}
}

func opsRingWorker(g *gateway) *stompClient {
	return stompConnect(g.t, g).subscribe("ring", "/queue/ring", "ack:client-individual")
}

func (r *opsRing) committed() {
	r.update(func() { r.head, r.inDoubt = r.head+r.inDoubt, 0 })
}

// resolve learns from the first message after a restart whether the last COMMIT took effect.
func (r *opsRing) resolve(first stompFrame) {
	if first.body == opsBody(r.head+r.inDoubt, opsLoadBodyBytes) {
		r.committed()
	}
	r.inDoubt = 0
}

// turn runs transactions until the connection ends.
func (r *opsRing) turn(c *stompClient) {
	const tx = "transaction:t"
	for {
		count, frames := 1+r.random.IntN(opsRingBatch), []string{stompEncode("BEGIN", "", tx)}
		for i := range count {
			for len(c.early) == 0 {
				if !r.read(c) {
					return
				}
			}
			f := c.early[0]
			if c.early = c.early[1:]; i == 0 {
				r.resolve(f)
			}
			if f.body != opsBody(r.head+i, opsLoadBodyBytes) {
				r.t.Errorf("the queue gave %.20q in place of %d", f.body, r.head+i)
				return
			}
			frames = append(frames, stompEncode("ACK", "", "id:"+f.get("ack"), tx),
				stompEncode("SEND", opsBody(r.head+i+opsRingSize, opsLoadBodyBytes), "destination:/queue/ring", "persistent:true", tx))
		}
		r.inDoubt = count
		_ = c.tryRaw(strings.Join(frames, "") + stompEncode("COMMIT", "", tx, "receipt:"+strconv.Itoa(r.head)))
		for r.inDoubt > 0 {
			if !r.read(c) {
				return
			}
		}
	}
}

// read deals with one frame, and returns whether more may come.
func (r *opsRing) read(c *stompClient) bool {
	switch f, err := c.read(); {
	case err != nil:
		return false
	case f.command == "MESSAGE":
		c.early = append(c.early, f)
	case f.command == "RECEIPT" && f.get("receipt-id") == strconv.Itoa(r.head):
		r.committed()
	default:
		r.t.Errorf("the queue's worker got %v", f)
		return false
	}
	return true
}

// drain proves that the queue holds one whole ring, and nothing else.
func (r *opsRing) drain(g *gateway) {
	c := opsRingWorker(g)
	c.send("/queue/ring", "sentinel")
	first := c.next()
	r.resolve(first)
	c.early = append([]stompFrame{first}, c.early...)
	for i := range opsRingSize {
		c.message(opsBody(r.head+i, opsLoadBodyBytes))
	}
	c.message("sentinel")
}
