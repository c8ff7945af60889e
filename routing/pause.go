package routing

import (
	"context"
	"fmt"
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
	// configured are the configuration's, which it has had since configuredAtMs.
	configured     []pauseOrder
	configuredAtMs int64
	// changes counts the times that any of this has changed.
	changes uint64
	gated   []*backlog // that may have items behind a gate
}

type pauseOrder struct {
	destination string
	what        configs.Pauses
	resumes     bool
	// isOld marks a resume from before the start, which no longer lifts what the configuration pauses.
	isOld bool
	atMs  int64 // zero from before the start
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
			pauseOrder{destination: p.Destination, what: configs.Pauses(p.What)}, pauseOrder{destination: p.Destination, what: configs.Pauses(p.Resumed), resumes: true, isOld: true})
	}
	e.pauses.orders = slices.DeleteFunc(e.pauses.orders, func(o pauseOrder) bool { return o.what == 0 })
	e.pauses.configured = configuredPauses(e.options.Config)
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
		o.atMs = m.nowMs
		m.addOrder(o)
		if m.applyPauses(); o.resumes {
			m.openGates()
		}
		paused = m.pausedAt(o.destination, m.settingsFor(o.destination))
		return nil
	})
	return paused, err
}

func (o pauseOrder) overrules(earlier pauseOrder) bool {
	return earlier.what&o.what != 0 && reaches(o.destination, earlier.destination)
}

// addOrder takes its activities out of the earlier orders that it overrules whole.
func (e *Engine) addOrder(o pauseOrder) {
	p := &e.pauses
	for i := range p.orders {
		if earlier := &p.orders[i]; o.overrules(*earlier) {
			earlier.what &^= o.what
			e.storePause(earlier.destination)
		}
	}
	if o.resumes {
		o.what &= p.liftedBy(o)
	}
	p.orders = slices.DeleteFunc(append(p.orders, o), func(kept pauseOrder) bool { return kept.what == 0 })
	e.storePause(o.destination)
}

// liftedBy returns the activities for which a resume is an exception to something, and so must be kept.
func (p *pauses) liftedBy(resume pauseOrder) (what configs.Pauses) {
	for _, o := range slices.Concat(p.orders, p.configured) {
		if !o.resumes && (o.destination == "#" || topic.Overlaps(o.destination, resume.destination) || reaches(o.destination, resume.destination) || reaches(resume.destination, o.destination)) {
			what |= o.what
		}
	}
	return what
}

func configuredPauses(config *configs.Config) (list []pauseOrder) {
	for _, t := range config.Topics {
		list = append(list, pauseOrder{destination: t.Topic, what: config.AttributesFor(t.Topic).Paused})
	}
	for _, q := range config.Queues {
		list = append(list, pauseOrder{destination: topic.QueuePrefix + q.Name, what: config.AttributesFor(topic.QueuePrefix + q.Name).Paused})
	}
	return slices.DeleteFunc(list, func(o pauseOrder) bool { return o.what == 0 })
}

// reconfigurePauses has a changed list of paused destinations hold as it would at a start.
func (e *Engine) reconfigurePauses() {
	if p, configured := &e.pauses, configuredPauses(e.options.Config); !slices.Equal(configured, p.configured) {
		p.configured, p.configuredAtMs = configured, e.nowMs
		for i := range p.orders {
			p.orders[i].isOld = p.orders[i].resumes
		}
	}
	e.applyPauses()
	e.openGates()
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

// applyPauses follows any change of what is paused.
func (e *Engine) applyPauses() {
	p := &e.pauses
	was := p.somewhere
	p.somewhere, p.changes = e.options.Config.Paused(), p.changes+1
	for _, o := range p.orders {
		if !o.resumes {
			p.somewhere |= o.what
		}
	}
	if was|p.somewhere == 0 {
		return
	}
	e.routes.invalidate()
	for _, b := range sortedValues(e.shared) {
		if b.isQueue() {
			e.pauseQueue(b)
		}
	}
}

func (e *Engine) pauseQueue(b *backlog) {
	if b.paused&closedToSends == 0 {
		b.closedAtChange = e.pauses.changes
	}
	b.paused = e.pausedAt(b.Name.Filter, e.settingsFor(b.Name.Filter))
	e.stir(b)
}

// isClosedTo reports whether a queue takes no copy from a draft. A transaction gets in if all its sends came
// before the pause.
func (b *backlog) isClosedTo(d *draft) bool {
	return b.paused&closedToSends != 0 && (!d.several || d.stagedAtChange >= b.closedAtChange)
}

// insertionPausedAtMs returns since when insertion has been paused for a name for which it is.
func (e *Engine) insertionPausedAtMs(name string) int64 {
	sinceMs := e.nowMs
	if e.settingsFor(name).Paused&configs.Insertion != 0 {
		sinceMs = e.pauses.configuredAtMs
	}
	for _, o := range e.pauses.orders {
		if !o.resumes && o.what&configs.Insertion != 0 && reaches(o.destination, name) {
			sinceMs = min(sinceMs, o.atMs)
		}
	}
	return sinceMs
}
