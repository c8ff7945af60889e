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

var errStopped = errors.New("stopped before there was anything to measure")

// Progress is told once a second how long the run has lasted, and the rates and p99 latency of that second.
type Progress func(elapsed time.Duration, rates Rates, p99Milliseconds float64)

// run is one load, from its first connection to its last.
type run struct {
	*Options
	// id keeps the names of this run apart from any other's.
	id    string
	flows []*flow
	// idle are the connections that no message is for.
	idle  []*connection
	start time.Time

	// The reporter owns these while it runs. second is its scratch space.
	latency, second histogram
	worstP99        time.Duration

	mu sync.Mutex
	// durable are the clients that leave something on the server.
	durable []client
}

// Run publishes until the duration is over or ctx ends, waits for what is on its way, and removes its
// durable subscriptions. If only that removal fails, it returns both a result and an error.
func Run(ctx context.Context, o Options, progress Progress) (*Result, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	if err := o.checkLoad(); err != nil {
		return nil, err
	}
	r := newRun(o)
	for i := range o.Publishers {
		r.flows = append(r.flows, newFlow(r.Options, i))
	}
	var result *Result
	err := r.connect(ctx)
	if ctx.Err() != nil {
		err = errStopped
	} else if err == nil {
		result, err = r.measure(ctx, progress)
	}
	return result, r.finish(ctx, err)
}

func newRun(o Options) *run {
	o.patience = cmp.Or(o.patience, defaultPatience)
	return &run{Options: &o, id: strings.ToLower(rand.Text()[:8])}
}

// finish takes the run off the server, and adds any failure of that to err.
func (r *run) finish(ctx context.Context, err error) error {
	r.eachConnection((*connection).close)
	removal := r.removeDurable(context.WithoutCancel(ctx))
	if err != nil && removal != nil {
		return fmt.Errorf("%w; %w", err, removal)
	}
	return cmp.Or(err, removal)
}

func (r *run) eachConnection(do func(*connection)) {
	for _, c := range r.idle {
		do(c)
	}
	for _, f := range r.flows {
		for _, c := range append([]*connection{f.publisher}, f.subscribers...) {
			if c != nil {
				do(c)
			}
		}
	}
}

func (r *run) measure(stopped context.Context, progress Progress) (*Result, error) {
	crew := newCrew(stopped)
	r.start = time.Now()
	for _, f := range r.flows {
		f.start = r.start
		crew.read(f.publisher, f.hearAnswers)
		for i, c := range f.subscribers {
			crew.read(c, func() error { return f.receive(i) })
		}
	}
	for _, c := range r.idle {
		crew.read(c, c.expectNothing)
	}
	crew.others.Go(func() { r.report(crew.alive, progress) })
	published := r.publish(stopped, crew.alive, crew.fail)
	err := r.drain(crew.alive, published)
	if err == nil {
		err = crew.leave(r)
	}
	if crew.dismiss(r); err != nil {
		return nil, err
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

// closeSecond moves the latest latencies from the flows to the run, and returns their p99.
func (r *run) closeSecond() time.Duration {
	for _, f := range r.flows {
		f.mu.Lock()
		r.second.take(&f.latency)
		f.mu.Unlock()
	}
	p99 := r.second.quantile(0.99)
	r.worstP99 = max(r.worstP99, p99)
	r.latency.take(&r.second)
	return p99
}

func (r *run) report(ctx context.Context, progress Progress) {
	var before Counts
	for then := time.Since(r.start); sleep(ctx, time.Second-time.Since(r.start)%time.Second); {
		counts, now := r.counts(), time.Since(r.start)
		progress(now, ratesBetween(before, counts, now-then), milliseconds(r.closeSecond()))
		before, then = counts, now
	}
}

// result needs the publishers and the crew to have ended.
func (r *run) result(elapsed time.Duration) *Result {
	r.closeSecond()
	result := &Result{Counts: r.counts(), manyTopics: r.Topics > 1}
	for _, f := range r.flows {
		result.Lost += f.ledger.missing()
		result.Refusal = cmp.Or(result.Refusal, f.refusal)
		elapsed = max(elapsed, f.lastNews)
	}
	result.Seconds, result.PerSecond = elapsed.Seconds(), ratesBetween(Counts{}, result.Counts, elapsed)
	result.Latency = latencyOf(&r.latency, r.worstP99)
	return result
}
