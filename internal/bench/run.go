package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

// drainPoll is how often a run that has stopped publishing looks whether all has arrived.
const drainPoll = 10 * time.Millisecond

// Progress is told once a second how long the run has lasted, and the rates of that second.
type Progress func(elapsed time.Duration, rates Rates)

// run is one load, from its first connection to its last.
type run struct {
	*Options
	// id keeps the names of this run apart from any other's.
	id    string
	flows []*flow
	start time.Time

	mu sync.Mutex
	// durable are the clients that leave something on the server.
	durable []client
}

// Run publishes until the duration is over or ctx ends, waits for what is on its way, and removes its
// durable subscriptions. If only that removal fails, it returns both a result and an error.
func Run(ctx context.Context, o Options, progress Progress) (*Result, error) {
	publishAt, publishErr := parseServer(o.PublishURL)
	subscribeAt, subscribeErr := parseServer(cmp.Or(o.SubscribeURL, o.PublishURL))
	if err := cmp.Or(publishErr, subscribeErr, o.check()); err != nil {
		return nil, err
	}
	o.patience = cmp.Or(o.patience, defaultPatience)
	r := &run{Options: &o, id: strings.ToLower(rand.Text()[:8])}
	for i := range o.Publishers {
		r.flows = append(r.flows, newFlow(&o, i))
	}
	var result *Result
	err := r.connect(ctx, publishAt, subscribeAt)
	if ctx.Err() != nil {
		err = errors.New("stopped before the first message")
	} else if err == nil {
		result, err = r.measure(ctx, progress)
	}
	r.eachConnection((*connection).close)
	removal := r.removeDurable(context.WithoutCancel(ctx))
	if err != nil && removal != nil {
		return nil, fmt.Errorf("%w; %w", err, removal)
	}
	return result, cmp.Or(err, removal)
}

func (r *run) eachConnection(do func(*connection)) {
	for _, f := range r.flows {
		for _, c := range append([]*connection{f.publisher}, f.subscribers...) {
			if c != nil {
				do(c)
			}
		}
	}
}

func (r *run) measure(stopped context.Context, progress Progress) (*Result, error) {
	// alive ends with the first failure, and takes the connections with it.
	alive, fail := context.WithCancelCause(context.WithoutCancel(stopped))
	var readers, others sync.WaitGroup
	defer others.Wait()
	defer readers.Wait()
	defer fail(nil)
	others.Go(func() {
		<-alive.Done()
		r.eachConnection((*connection).close)
	})
	read := func(c *connection, loop func() error) {
		others.Go(func() { c.keepAlive(alive) })
		readers.Go(func() {
			// An MQTT server answers DISCONNECT by closing.
			if err := loop(); err != nil && (!c.leaving.Load() || errors.Is(err, errSilent) || errors.Is(err, errForeign)) {
				fail(err)
			}
		})
	}
	r.start = time.Now()
	for _, f := range r.flows {
		f.start = r.start
		read(f.publisher, f.hearAnswers)
		for i, c := range f.subscribers {
			read(c, func() error { return f.receive(i) })
		}
	}
	others.Go(func() { r.report(alive, progress) })
	published := r.publish(stopped, alive, fail)
	if err := r.drain(alive, published); err != nil {
		return nil, err
	}
	r.eachConnection(func(c *connection) { others.Go(c.leave) })
	if readers.Wait(); alive.Err() != nil {
		return nil, context.Cause(alive)
	}
	return r.result(published), nil
}

// publish returns the time at which the last publisher stopped.
func (r *run) publish(stopped, alive context.Context, fail context.CancelCauseFunc) time.Duration {
	ctx, cancel := context.WithDeadline(alive, r.start.Add(r.Duration))
	defer cancel()
	defer context.AfterFunc(stopped, cancel)()
	var publishers sync.WaitGroup
	for _, f := range r.flows {
		publishers.Go(func() {
			// When a write fails, the reader may be about to learn why.
			if err := f.publish(ctx); err != nil && sleep(alive, r.patience/20) {
				fail(err)
			}
		})
	}
	publishers.Wait()
	return time.Since(r.start)
}

// drain waits for the messages that are on their way, for as long as some keep coming.
func (r *run) drain(alive context.Context, published time.Duration) error {
	for _, f := range r.flows {
		for {
			answers, deliveries, lastNews := f.outstanding()
			overdue := time.Since(r.start)-max(lastNews, published) > r.patience
			if answers && overdue {
				return fmt.Errorf("%w for %v", errSilent, r.patience)
			} else if overdue || !answers && !deliveries || !sleep(alive, drainPoll) {
				break
			}
		}
	}
	return context.Cause(alive)
}

func (r *run) counts() (total Counts) {
	for _, f := range r.flows {
		f.mu.Lock()
		total.add(f.ledger.Counts)
		f.mu.Unlock()
	}
	return total
}

func (r *run) report(ctx context.Context, progress Progress) {
	var before Counts
	for then := time.Since(r.start); sleep(ctx, time.Second-time.Since(r.start)%time.Second); {
		counts, now := r.counts(), time.Since(r.start)
		progress(now, ratesBetween(before, counts, now-then))
		before, then = counts, now
	}
}

// result needs the publishers and the readers to have ended.
func (r *run) result(elapsed time.Duration) *Result {
	result, latency := &Result{Counts: r.counts()}, new(histogram)
	for _, f := range r.flows {
		result.Lost += f.ledger.missing()
		result.Refusal = cmp.Or(result.Refusal, f.refusal)
		latency.merge(&f.latency)
		elapsed = max(elapsed, f.lastNews)
	}
	result.Seconds, result.PerSecond, result.Latency = elapsed.Seconds(), ratesBetween(Counts{}, result.Counts, elapsed), latencyOf(latency)
	return result
}
