package bench

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"
)

// minHorizon is the fewest messages of a publisher that its ledger remembers.
const minHorizon = 100_000

var errForeign = errors.New("the server delivered a message that was changed on its way, or that its publisher did not send")

// flow is one publisher and its subscribers.
type flow struct {
	*Options
	index int
	// start is the zero of the run's times.
	start       time.Time
	publisher   *connection
	subscribers []*connection
	// filler follows the stamp in every body. Each flow has its own, so that a misrouted message shows.
	filler []byte
	// moved wakes the publisher when it may have room again.
	moved chan struct{}

	mu     sync.Mutex
	ledger *ledger
	// latency is of the deliveries since the run last took it.
	latency histogram
	// lastNews is the time of the last answer or first delivery.
	lastNews time.Duration
	refusal  string
}

func newFlow(o *Options, index int) *flow {
	word := fmt.Appendf(nil, "%d abcdefghijklmnopqrstuvwxyz ", index)
	filler := bytes.Repeat(word, o.BodyBytes/len(word)+1)[:o.BodyBytes-stampBytes]
	return &flow{Options: o, index: index, filler: filler, subscribers: make([]*connection, o.Subscribers), moved: make(chan struct{}, 1),
		ledger: newLedger(max(minHorizon, 2*o.Lead), o.Subscribers, o.QoS == 0, o.Queue)}
}

// due returns when a message is to be sent under a rate. The publishers take turns.
func (f *flow) due(s sequence) time.Duration {
	return time.Duration((float64(s)*float64(f.Publishers) + float64(f.index)) / float64(f.Rate) * float64(time.Second))
}

// reserve enters as many of the wanted messages as the window and the lead allow, and returns that number.
//
// If the last messages were all dropped, no delivery will shorten the lead. A probe is then one
// message past it, whose arrival shows that the others are not worth waiting for.
func (f *flow) reserve(wanted, window int, probe bool) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := f.ledger
	room := f.Lead - l.lead()
	if probe {
		l.skipGaps()
		room = max(f.Lead-l.lead(), 1)
	}
	if f.QoS > 0 {
		room = min(room, window-int(l.next-l.unanswered))
	}
	count := max(min(wanted, room), 0)
	for range count {
		l.publish()
	}
	return count
}

// publish sends batches until ctx ends.
func (f *flow) publish(ctx context.Context) error {
	window, perBatch := min(f.Window, f.publisher.terms().window), max(batchBytes/f.BodyBytes, 1)
	body := append(make([]byte, stampBytes, f.BodyBytes), f.filler...)
	timer := time.NewTimer(0)
	defer timer.Stop()
	var batch []byte
	var next sequence
	var lastRoom, lastProbe time.Duration
	for probeInterval := f.patience / 10; ctx.Err() == nil; {
		now, wanted := time.Since(f.start), perBatch
		if f.Rate > 0 {
			for wanted = 0; wanted < perBatch && f.due(next+sequence(wanted)) <= now; {
				wanted++
			}
		}
		if wanted == 0 {
			lastRoom = f.due(next)
			wait(ctx, timer, lastRoom-now, nil)
			continue
		}
		count := f.reserve(wanted, window, false)
		if count > 0 {
			lastRoom = now
		} else if now-lastRoom > f.patience {
			return f.stalled()
		} else if now-max(lastRoom, lastProbe) >= probeInterval {
			count, lastProbe = f.reserve(wanted, window, true), now
		}
		if count == 0 {
			wait(ctx, timer, probeInterval, f.moved)
			continue
		}
		batch = batch[:0]
		for range count {
			// Under a rate, a message that the server held up counts as sent when it was due.
			if f.Rate > 0 {
				now = f.due(next)
			}
			binary.BigEndian.PutUint64(body, uint64(next))
			binary.BigEndian.PutUint64(body[8:], uint64(now))
			batch = f.publisher.publish(batch, packetID(next), body)
			next++
		}
		if err := f.publisher.write(batch); err != nil {
			return err
		}
	}
	return nil
}

func wait(ctx context.Context, timer *time.Timer, d time.Duration, wake <-chan struct{}) {
	timer.Reset(d)
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-wake:
	}
}

func (f *flow) stalled() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if l := f.ledger; l.unanswered < l.next {
		return fmt.Errorf("%w for %v", errSilent, f.patience)
	} else if l.Delivered == 0 {
		return errNoDelivery
	}
	return fmt.Errorf("the server stopped delivering for %v", f.patience)
}

func (f *flow) wake() {
	select {
	case f.moved <- struct{}{}:
	default:
	}
}

// hearAnswers reads the publisher's connection until it ends.
func (f *flow) hearAnswers() (err error) {
	type answer struct {
		id       uint16
		accepted bool
	}
	var batch []answer
	var refusal string
	var left bool
	collect := func(e *event) {
		if e.kind == refused && refusal == "" {
			refusal = string(e.data)
		}
		if e.kind == accepted || e.kind == refused {
			batch = append(batch, answer{e.id, e.kind == accepted})
		}
		left = left || e.kind == confirmed
	}
	for ; err == nil && !left; batch = batch[:0] {
		err = f.publisher.read(collect)
		now := time.Since(f.start)
		f.mu.Lock()
		f.refusal = refusal
		for _, a := range batch {
			if f.ledger.answer(a.id, a.accepted) {
				f.lastNews = max(f.lastNews, now)
			}
		}
		f.mu.Unlock()
		f.wake()
	}
	return err
}

// stamp is the start of a body.
type stamp struct {
	sequence sequence
	sent     time.Duration
}

// receive reads a subscriber's connection until it ends.
func (f *flow) receive(subscriber int) (err error) {
	var batch []stamp
	var now time.Duration
	var left, foreign bool
	collect := func(e *event) {
		switch {
		case e.kind != delivered:
			left = left || e.kind == confirmed
		case len(e.data) != f.BodyBytes || !bytes.Equal(e.data[stampBytes:], f.filler):
			foreign = true
		default:
			if len(batch) == 0 {
				now = time.Since(f.start)
			}
			batch = append(batch, stamp{sequence(binary.BigEndian.Uint64(e.data)), time.Duration(binary.BigEndian.Uint64(e.data[8:]))})
		}
	}
	for ; err == nil && !left; batch = batch[:0] {
		err = f.subscribers[subscriber].read(collect)
		if !f.enter(subscriber, batch, now) || foreign {
			return errForeign
		}
		f.wake()
	}
	return err
}

// enter reports whether all of a batch of deliveries had been published.
func (f *flow) enter(subscriber int, batch []stamp, now time.Duration) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range batch {
		if s.sequence >= f.ledger.next {
			return false
		} else if f.ledger.deliver(subscriber, s.sequence) {
			f.latency.add(now - s.sent)
			f.lastNews = max(f.lastNews, now)
		}
	}
	return true
}

// outstanding reports what the server still owes, and when it last made progress.
func (f *flow) outstanding() (answers, deliveries bool, lastNews time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ledger.unanswered < f.ledger.next, f.ledger.missing() > 0, f.lastNews
}
