package routing

import (
	"context"
	"slices"
	"time"

	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/manage"
)

// totals are what the engine has counted since it started, beside its stations.
type totals struct {
	started time.Time
	manage.Losses
	refused      map[door.Cause]uint64
	deadLettered map[deadletter.Reason]uint64
	commits      manage.Commits
}

// refusalNames has the causes for which an engine refuses a request. They are labels of metrics, and never change.
var refusalNames = map[door.Cause]string{
	door.Full: "full", door.BadTopic: "bad_topic", door.NeedsStore: "needs_store", door.Invalid: "invalid",
	door.NoSubscribers: "no_subscribers", door.NotAuthorized: "not_authorized", door.TooLarge: "too_large", 0: "other",
}

func newTotals(now time.Time) totals {
	return totals{started: now, refused: map[door.Cause]uint64{}, deadLettered: map[deadletter.Reason]uint64{}}
}

func (t *totals) countRefusal(refusal error) {
	cause := door.CauseOf(refusal)
	if refusalNames[cause] == "" {
		cause = 0
	}
	t.refused[cause]++
}

func (t *totals) countCommit(took time.Duration, bytes int) {
	bucket, _ := slices.BinarySearch(manage.CommitBounds[:], took)
	t.commits.Buckets[bucket]++
	t.commits.Time += took
	t.commits.Bytes += uint64(bytes)
}

const subscriptionEnded = "its subscription or queue has ended"

// countDiscarded follows the decision to drop an item that no consumer has acknowledged.
func (e *Engine) countDiscarded(it *item, why string) {
	it.notes.via.discarded++
	e.totals.Discarded++
	e.noteStep("discarded", it, nil, why)
}

func (e *Engine) countExpired(s *subscription) {
	s.expired++
	e.totals.Expired++
}

// Stats implements manage.Engine.
func (m manager) Stats(context.Context, manage.Scope) ([]manage.Stats, error) {
	stats := manage.Stats{Member: m.options.Member, Refused: map[string]uint64{}, DeadLettered: map[string]uint64{}}
	err := m.locked(func() error {
		t := &m.totals
		stats.Started, stats.Holdings, stats.Losses, stats.Commits = t.started, m.holdings(), t.Losses, t.commits
		for cause, name := range refusalNames {
			stats.Refused[name] = t.refused[cause]
		}
		for _, reason := range deadletter.Reasons() {
			stats.DeadLettered[string(reason)] = t.deadLettered[reason]
		}
		m.stations.describe(&stats)
		m.describeTroubles(&stats)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return []manage.Stats{stats}, nil
}

func (e *Engine) holdings() manage.Holdings {
	h := manage.Holdings{
		Backlog: e.usage.items, BacklogBytes: e.usage.itemBytes,
		Sessions: int64(e.sessions.Len()), Subscriptions: int64(e.listed.Len()), Retained: int64(e.retained.Len()),
		MemoryBytes: e.memoryBytes(), MemoryLimitBytes: e.options.MaxMemoryBytes,
	}
	if e.hasStore() {
		h.StoreBytes, h.StoreLimitBytes = e.storeBytes(), e.publishLimitBytes()
	}
	if queue := e.deadLetters.queue; queue != nil {
		h.DeadLetters = queue.sharing.main.buffered
	}
	if e.cluster != nil {
		for p := range e.cluster.others {
			h.Outbox += p.main.buffered
			h.Backlog, h.BacklogBytes = h.Backlog-p.main.buffered, h.BacklogBytes-p.main.bufferedBytes
		}
	}
	return h
}

func (e *Engine) countDelivery(f *flight) {
	k := f.consumer
	if e.noteStep("delivered", &f.item, k, ""); f.attempts > 1 {
		e.totals.Redelivered++
	}
	if from := f.notes.via.backlog; from.Shared { // which a loan has left
		e.stations.ofBacklog(from).passTo(k.conn.station)
	}
}

// countLetter follows the move of a message to the dead-letter queue or an error destination.
func (e *Engine) countLetter(s *subscription, reason deadletter.Reason, to string) {
	if e.totals.deadLettered[reason]++; s != nil {
		e.stations.ofBacklog(s.backlog).passTo(e.stations.ofDestination(to))
	}
}
