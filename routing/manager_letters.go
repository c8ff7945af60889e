package routing

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"pontoon/deadletter"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/internal/topic"
)

// maxCauses bounds the causes that the result of a replay tells apart.
const maxCauses = 100

var errBeingConsumed = errors.New("a consumer has taken it")

// letterFilter is a manage.Selection in two parts: what an item tells, and what needs its message.
type letterFilter struct {
	queue   *backlog
	serials map[message.Serial]bool // nil picks any
	match   deadletter.Match
}

func (m manager) newLetterFilter(s manage.Selection) (*letterFilter, error) {
	if err := topic.CheckFilter(s.Topic); s.Topic != "" && err != nil {
		return nil, fmt.Errorf("%w: topic: %w", manage.ErrInvalid, err)
	}
	f := &letterFilter{match: deadletter.Match{Reason: s.Reason, Topic: s.Topic, Subscription: s.Subscription}}
	if len(s.IDs) > 0 {
		f.serials = map[message.Serial]bool{}
	}
	for _, text := range s.IDs {
		if id, valid := message.ParseID(text); valid && id.Incarnation == m.incarnation {
			f.serials[id.Serial] = true
		}
	}
	return f, m.locked(func() error {
		f.queue = cmp.Or(m.deadLetters.queue, new(backlog)) // where there is none, it has nothing to list
		if s.Queue == "" {
			return nil
		}
		other, err := m.find(manage.Ref{Queue: true, ID: s.Queue})
		if err == nil {
			f.queue = other.backlog
		}
		return err
	})
}

// letterOf gives a message that was sent straight to the queue a letter that says nothing.
func letterOf(it *item) *deadletter.Letter {
	if it.notes.Letter == nil {
		return new(deadletter.Letter)
	}
	return &it.notes.Letter.Letter
}

func (f *letterFilter) picksItem(it *item) bool {
	match, l := f.match, it.notes.Letter
	match.Topic = ""
	return (f.serials == nil || f.serials[it.record.Serial] || l != nil && f.serials[l.Serial]) && match.Matches(letterOf(it), "")
}

func (f *letterFilter) picksMessage(s *sighting) bool {
	return f.match.Topic == "" || f.match.Matches(letterOf(&s.item), s.message.Topic)
}

// DeadLetters implements manage.Engine.
func (m manager) DeadLetters(ctx context.Context, s manage.Selection, page manage.Page) (manage.List[manage.Held], error) {
	f, err := m.newLetterFilter(s)
	if err != nil {
		return manage.List[manage.Held]{}, err
	}
	return m.page(ctx, f.queue, page, f.picksItem, f.picksMessage)
}

// PurgeDeadLetters implements manage.Engine.
func (m manager) PurgeDeadLetters(ctx context.Context, s manage.Selection) (int, error) {
	f, err := m.newLetterFilter(s)
	if err != nil {
		return 0, err
	}
	return m.purge(ctx, walk{backlog: f.queue, wants: func(it *item) (bool, bool) { return f.picksItem(it), s.Topic != "" }}, f.picksMessage)
}

// Replay implements manage.Engine. Once a subscription has had no room, its later letters stay too,
// so that it gets them oldest first.
func (m manager) Replay(ctx context.Context, selection manage.Selection) (result manage.Replayed, err error) {
	f, err := m.newLetterFilter(selection)
	if err != nil {
		return result, err
	}
	blocked := map[string]error{}
	_, err = m.run(ctx, walk{
		backlog: f.queue,
		wants: func(it *item) (bool, bool) {
			return f.picksItem(it), selection.Topic != "" || letterOf(it).Subscription == ""
		},
		visit: func(s *sighting) bool {
			if !f.picksMessage(s) {
				return true
			}
			source := letterOf(&s.item).Subscription
			failure := blocked[source]
			if failure == nil {
				failure = m.replayFrom(f.queue, s)
			}
			if failure != nil && source != "" && !errors.Is(failure, errBeingConsumed) {
				blocked[source] = failure
			}
			countReplay(&result, failure)
			return true
		},
	})
	return result, err
}

func (e *Engine) replayFrom(queue *backlog, s *sighting) error {
	it, idle := e.takeIdle(queue, s.place)
	if !idle {
		return errBeingConsumed
	}
	err := e.replay(&it, s.message)
	if err == nil {
		e.finish(queue, &it)
	} else {
		e.putBack(queue, it)
	}
	e.stir(queue)
	return err
}

func countReplay(result *manage.Replayed, failure error) {
	if failure == nil {
		result.Replayed++
		return
	}
	if result.Remaining++; result.Why == nil {
		result.Why = map[string]int{}
	}
	cause := failure.Error()
	if result.Why[cause] == 0 && len(result.Why) >= maxCauses {
		cause = "other causes"
	}
	result.Why[cause]++
}
