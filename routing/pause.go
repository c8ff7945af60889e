package routing

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/manage"
	"pontoon/internal/topic"
)

const (
	maxPauses = 1000
	// closedToSends are the activities whose pause refuses a new message.
	closedToSends = configs.Production | configs.Insertion
)

// pauses is what operators have said, over what the configuration does.
type pauses struct {
	// orders are oldest first, and a later one wins.
	orders []pauseOrder
	// somewhere has all activities that may be paused, so that most engines look no further.
	somewhere configs.Pauses
	// insertionSinceMs is when insertion came to be among those. What was due before then is visible.
	insertionSinceMs int64
	gated            []*backlog // that may have items behind a gate
}

type pauseOrder struct {
	destination string
	what        configs.Pauses
	resumes     bool
	// isOld marks a resume from before the start, which no longer lifts what the configuration pauses.
	isOld bool
}

// reaches reports whether what is said of a queue or of a node of the topic tree holds for a name.
func reaches(destination, name string) bool {
	if topic.IsQueue(destination) || topic.IsQueue(name) {
		return topic.IsQueue(destination) && topic.Covers(destination, name)
	}
	return topic.Covers(destination, name) || topic.Covers(destination+"/#", name)
}

// pausedAt returns the activities that are paused for a topic or queue with these settings.
func (e *Engine) pausedAt(name string, s *settings) configs.Pauses {
	configured, ordered := s.Paused, configs.Pauses(0)
	for _, o := range e.pauses.orders {
		switch {
		case !reaches(o.destination, name):
		case !o.resumes:
			ordered |= o.what
		case o.isOld:
			ordered &^= o.what
		default:
			configured, ordered = configured&^o.what, ordered&^o.what
		}
	}
	return configured | ordered
}

// restorePauses puts the wider first, since a later order leaves nothing of those that it covers.
func (e *Engine) restorePauses(saved []entry.Pause) {
	slices.SortStableFunc(saved, func(a, b entry.Pause) int { return narrowness(a.Destination) - narrowness(b.Destination) })
	for _, p := range saved {
		e.pauses.orders = append(e.pauses.orders,
			pauseOrder{destination: p.Destination, what: configs.Pauses(p.What)}, pauseOrder{p.Destination, configs.Pauses(p.Resumed), true, true})
	}
	e.pauses.orders = slices.DeleteFunc(e.pauses.orders, func(o pauseOrder) bool { return o.what == 0 })
	e.applyPauses()
}

func errPaused(name string) *door.Refusal {
	if queue, isQueue := strings.CutPrefix(name, topic.QueuePrefix); isQueue {
		return door.Refuse(door.Full, "the queue %.200q is paused, and takes no messages", queue)
	}
	return door.Refuse(door.Full, "the topic %.200q is paused, and takes no messages", name)
}

// Pause implements manage.Engine.
func (m manager) Pause(ctx context.Context, destination string, what configs.Pauses) (configs.Pauses, error) {
	return m.order(ctx, pauseOrder{destination: destination, what: what})
}

// Resume implements manage.Engine.
func (m manager) Resume(ctx context.Context, destination string, what configs.Pauses) (configs.Pauses, error) {
	return m.order(ctx, pauseOrder{destination: destination, what: what, resumes: true})
}

// Pauses implements manage.Engine.
func (m manager) Pauses() (list []manage.Pause, err error) {
	err = m.locked(func() error {
		for _, o := range m.pauses.orders {
			if !o.resumes {
				list = append(list, manage.Pause{Destination: o.destination, What: o.what})
			}
		}
		return nil
	})
	return list, err
}

func (m manager) order(ctx context.Context, o pauseOrder) (paused configs.Pauses, err error) {
	if err := topic.CheckFilter(o.destination); err != nil {
		return 0, fmt.Errorf("%w: %w", manage.ErrInvalid, err)
	} else if topic.IsShared(o.destination) || o.destination == topic.QueuePrefix {
		return 0, fmt.Errorf("%w: %.200q is no topic or queue", manage.ErrInvalid, o.destination)
	}
	err = m.change(ctx, func() error {
		o.destination = m.options.Config.Resolve(o.destination)
		if len(m.pauses.orders) >= maxPauses && !slices.ContainsFunc(m.pauses.orders, o.overrules) {
			return fmt.Errorf("%w: there are %d pauses and exceptions already; resume some, or pause a topic above them", manage.ErrInvalid, maxPauses)
		}
		m.addOrder(o)
		m.applyPauses()
		paused = m.pausedAt(o.destination, m.settingsFor(o.destination))
		return nil
	})
	return paused, err
}

func (o pauseOrder) overrules(earlier pauseOrder) bool {
	return earlier.what&o.what != 0 && reaches(o.destination, earlier.destination)
}

// addOrder takes its activities out of the earlier orders that it overrules whole. A resume is kept only
// while something that it lifts may be paused.
func (e *Engine) addOrder(o pauseOrder) {
	p := &e.pauses
	var still configs.Pauses
	for i := range p.orders {
		earlier := &p.orders[i]
		if o.overrules(*earlier) {
			earlier.what &^= o.what
			e.storePause(earlier.destination)
		}
		if !earlier.resumes {
			still |= earlier.what
		}
	}
	if o.resumes {
		o.what &= still | e.options.Config.Paused()
	}
	p.orders = slices.DeleteFunc(append(p.orders, o), func(kept pauseOrder) bool { return kept.what == 0 })
	e.storePause(o.destination)
}

func (e *Engine) pauseEntry(destination string) entry.Pause {
	stated := entry.Pause{Destination: destination}
	for _, o := range e.pauses.orders {
		if o.destination == destination && o.resumes {
			stated.Resumed |= uint8(o.what)
		} else if o.destination == destination {
			stated.What |= uint8(o.what)
		}
	}
	return stated
}

func (e *Engine) storePause(destination string) {
	if e.hasStore() {
		e.write().Pause(e.pauseEntry(destination))
	}
}

// applyPauses follows any change of what is paused. All that was behind a gate waits again, and meets
// the gate once more on its way out if it is still closed.
func (e *Engine) applyPauses() {
	p := &e.pauses
	was := p.somewhere
	p.somewhere = e.options.Config.Paused()
	for _, o := range p.orders {
		if !o.resumes {
			p.somewhere |= o.what
		}
	}
	if was|p.somewhere == 0 {
		return
	} else if was&configs.Insertion == 0 && e.lastConnection > 0 {
		p.insertionSinceMs = e.nowMs
	}
	e.routes.invalidate()
	for _, b := range sortedValues(e.shared) {
		if b.isQueue() {
			e.pauseQueue(b)
		}
	}
	gated := p.gated
	p.gated = nil
	for _, b := range gated {
		b.isGated = false
		e.recallUnsent(b) // or they would pass older ones
		for _, it := range e.takeAllAside(b, func(a *asideItem) bool { return a.gated }) {
			e.putBack(b, it)
		}
		e.stir(b)
	}
}

func (e *Engine) pauseQueue(b *backlog) {
	b.paused = e.pausedAt(b.Name.Filter, e.settingsFor(b.Name.Filter))
	e.stir(b)
}

func (e *Engine) recallUnsent(b *backlog) {
	for _, k := range slices.Clone(b.consumers) {
		for f := k.newest; f != nil && !f.sent && !k.browses && f.notes.Loan == nil; f = k.newest {
			it := k.land(f)
			if it.attempts--; f.fresh {
				it.packetID = 0
			}
			e.putBack(b, it)
			defer e.refill(k.windowFor(f.level))
		}
	}
}

// isUninserted reports whether an item became due, by its delay or its transaction, while insertion
// may have been paused.
func (e *Engine) isUninserted(it *item) bool {
	return it.notes.NotBeforeMs != 0 && it.notes.NotBeforeMs >= e.pauses.insertionSinceMs && it.notes.Failures == 0 && it.notes.Letter == nil
}

// isStopped reports whether these pauses keep an item from consumers.
func (e *Engine) isStopped(it *item, paused configs.Pauses) bool {
	return paused&configs.Consumption != 0 || paused&configs.Insertion != 0 && e.isUninserted(it)
}

// meetsGate reports whether a delivery of a topic or queue must wait. A backlog may hold messages of many
// topics, which only here are all at hand.
func (e *Engine) meetsGate(f *flight, name string) bool {
	if e.pauses.somewhere&^configs.Production == 0 || f.consumer.browses || f.notes.Loan != nil {
		return false
	}
	r, err := e.route(name)
	return err == nil && e.isStopped(&f.item, r.paused)
}

// gate sets an item aside until pauses change, or it expires.
func (e *Engine) gate(b *backlog, it item) {
	e.delay(b, it, math.MaxInt64).gated = true
	p := &e.pauses
	if b.isGated {
		return
	} else if len(p.gated) == cap(p.gated) { // subscriptions come and go while a pause lasts
		p.gated = slices.DeleteFunc(p.gated, func(other *backlog) bool { return other.dropped })
	}
	b.isGated, p.gated = true, append(p.gated, b)
}
