package bench

import (
	"errors"
	"fmt"
	"time"
)

var errNoDelivery = errors.New("the server delivered nothing; if it has dots in its STOMP topics, add --separator '.'")

// Counts are of messages. From Delivered on, a message counts once for each subscriber of a topic,
// and once for a queue.
type Counts struct {
	Published    uint64 `json:"published"`
	Acknowledged uint64 `json:"acknowledged"`
	Refused      uint64 `json:"refused"`
	// Delivered leaves out duplicates.
	Delivered uint64 `json:"delivered"`
	// Lost were acknowledged, or Direct, and did not arrive.
	Lost       uint64 `json:"lost"`
	Duplicated uint64 `json:"duplicated"`
	// OutOfOrder reached a subscriber after a later message of their publisher.
	OutOfOrder uint64 `json:"out_of_order"`
}

func (c *Counts) add(other Counts) {
	c.Published += other.Published
	c.Acknowledged += other.Acknowledged
	c.Refused += other.Refused
	c.Delivered += other.Delivered
	c.Lost += other.Lost
	c.Duplicated += other.Duplicated
	c.OutOfOrder += other.OutOfOrder
}

// Rates are in messages a second.
type Rates struct {
	Published    float64 `json:"published"`
	Acknowledged float64 `json:"acknowledged"`
	Refused      float64 `json:"refused"`
	Delivered    float64 `json:"delivered"`
}

func ratesBetween(before, after Counts, elapsed time.Duration) Rates {
	rate := func(count uint64) float64 { return float64(count) / max(elapsed, time.Microsecond).Seconds() }
	return Rates{rate(after.Published - before.Published), rate(after.Acknowledged - before.Acknowledged),
		rate(after.Refused - before.Refused), rate(after.Delivered - before.Delivered)}
}

// Latency is the time from publisher to subscriber, in milliseconds.
type Latency struct {
	P50 float64 `json:"p50"`
	P90 float64 `json:"p90"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
	// WorstP99 is the highest p99 of the deliveries of any one second. It shows a stall that a long run hides.
	WorstP99 float64 `json:"worst_second_p99"`
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func latencyOf(h *histogram, worstP99 time.Duration) Latency {
	at := func(share float64) float64 { return milliseconds(h.quantile(share)) }
	return Latency{at(0.5), at(0.9), at(0.99), at(1), milliseconds(worstP99)}
}

// Result is what a run measured.
type Result struct {
	// Seconds run until publishing ended, or to the last acknowledgement or delivery if that was later.
	Seconds float64 `json:"seconds"`
	Counts
	PerSecond Rates   `json:"per_second"`
	Latency   Latency `json:"latency_ms"`
	// Refusal is the reason for one of the refused messages.
	Refusal string `json:"refusal,omitempty"`

	// manyTopics excuses disorder, as MQTT promises order only within a topic (MQTT-4.6.0-6).
	manyTopics bool
}

// Verdict is an error if the server broke a promise, or passed on no message. Direct messages have no promise.
func (r *Result) Verdict() error {
	switch {
	case r.Delivered == 0 && r.Lost > 0:
		return errNoDelivery
	case r.Acknowledged > 0 && (r.Lost > 0 || r.OutOfOrder > 0 && !r.manyTopics):
		return fmt.Errorf("the server acknowledged messages and then lost %d and delivered %d out of order", r.Lost, r.OutOfOrder)
	case r.Acknowledged == 0 && r.Refused > 0:
		return fmt.Errorf("the server refused every message with %s", r.Refusal)
	}
	return nil
}
