package routing

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/internal/topic"
	"pontoon/qos"
)

const (
	// traceInterval is how often a trace's events are fetched. Nothing wakes its reader, so traffic never waits for one.
	traceInterval = 100 * time.Millisecond
	// maxTracedTextBytes shortens a name or reason, so that a trace's rows bound its memory too.
	maxTracedTextBytes = 1024
)

// tracer gathers the events of one trace.
type tracer struct {
	manage.TraceQuery
	events  []manage.TraceEvent
	skipped uint64
	// allowance is in rows. Only its reader adds to it, so one that is slow gets less and holds nothing up.
	allowance int
	// followed has the topics of the messages that it has told of, and earlier those of the lot before.
	followed, earlier map[message.Serial]string
}

// Trace implements manage.Engine.
func (m manager) Trace(ctx context.Context, query manage.TraceQuery, tell func([]manage.TraceEvent) error) error {
	if err := topic.CheckFilter(query.Filter); err != nil {
		return fmt.Errorf("%w: %.200q is not a filter: %w", manage.ErrInvalid, query.Filter, err)
	}
	t := &tracer{TraceQuery: query, allowance: manage.TraceBurstRows, followed: map[message.Serial]string{}}
	if err := m.locked(func() error { return m.addTracer(t) }); err != nil {
		return err
	}
	defer m.removeTracer(t)
	ticker := time.NewTicker(traceInterval)
	defer ticker.Stop()
	for err := tell(nil); ; {
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		var events []manage.TraceEvent
		if err = m.locked(func() error { events = m.takeTrace(t); return nil }); err == nil && len(events) > 0 {
			// What they tell of is true only once it has been committed.
			if err = m.change(ctx, func() error { return nil }); err == nil {
				err = tell(events)
			}
		}
	}
}

func (e *Engine) addTracer(t *tracer) error {
	if len(e.tracers) >= manage.MaxTraces {
		return fmt.Errorf("%w: %d traces are running, which is the most; end one", manage.ErrInvalid, manage.MaxTraces)
	}
	t.Filter, e.tracers = e.options.Config.Resolve(t.Filter), append(e.tracers, t)
	e.routes.invalidate()
	return nil
}

func (e *Engine) removeTracer(t *tracer) {
	e.lock()
	defer e.unlock()
	e.tracers = slices.DeleteFunc(e.tracers, func(other *tracer) bool { return other == t })
	e.routes.invalidate()
}

func (e *Engine) takeTrace(t *tracer) []manage.TraceEvent {
	if t.skipped > 0 {
		t.add(e, manage.TraceEvent{Gap: &manage.TraceGap{Skipped: t.skipped, Reason: "there is more traffic than a trace follows; narrow its filter"}}, 0)
	}
	events := t.events
	t.events, t.skipped = nil, 0
	t.allowance = min(t.allowance+manage.TraceRowsPerSecond/int(time.Second/traceInterval), manage.TraceBurstRows)
	return events
}

func (t *tracer) add(e *Engine, event manage.TraceEvent, rows int) {
	event.Time = time.UnixMilli(e.nowMs)
	t.events, t.allowance = append(t.events, event), t.allowance-rows
}

// tracersOf returns those that follow a name.
func (e *Engine) tracersOf(name string, targets []target) (tracers []*tracer) {
	for _, t := range e.tracers {
		if topic.Covers(t.Filter, name) || topic.IsQueue(t.Filter) && slices.ContainsFunc(targets, func(to target) bool {
			return to.backlog.isQueue() && topic.Covers(t.Filter, to.backlog.Name.Filter)
		}) {
			tracers = append(tracers, t)
		}
	}
	return tracers
}

// traceDraft tells of a draft that is refused, or else is about to be carried out.
func (e *Engine) traceDraft(d *draft, from *origin, refusal error) {
	var forOthers error
	if refusal != nil && d.several {
		forOthers = fmt.Errorf("a later send of its transaction is refused: %w", refusal)
	}
	for i := 0; i < len(d.sends); {
		first := i
		for i++; i < len(d.sends) && d.sends[i].isOwnCopy; {
			i++
		}
		p, why := &d.sends[first], refusal
		if refusal != nil && i < len(d.sends) {
			why = forOthers
		}
		if e.traceSend(p, d.copies[p.first:d.sends[i-1].end], from, why) {
			for j := first; j < i; j++ {
				d.sends[j].isTraced = true
			}
		}
	}
}

// traceSend reports whether any tracer has taken the message.
func (e *Engine) traceSend(p *sendPlan, copies []copyPlan, from *origin, refusal error) bool {
	var tracers []*tracer
	if p.route != nil {
		tracers = p.route.tracers
	} else {
		tracers = e.tracersOf(p.message.Topic, nil)
	}
	var told *manage.TracedMessage
	for _, t := range tracers {
		if t.ClientID != "" && t.ClientID != from.publisher(p.message) {
			continue
		} else if t.allowance <= 0 {
			t.skipped++
			continue
		} else if told == nil {
			told = e.describeSend(p, copies, from, refusal)
		}
		if t.add(e, manage.TraceEvent{Message: told}, 1+len(told.Fates)); len(t.followed) >= manage.TraceBurstRows {
			t.earlier, t.followed = t.followed, map[message.Serial]string{}
		}
		t.followed[p.message.ID.Serial] = cmp.Or(t.topicOf(p.message.ID.Serial), told.Topic) // an error topic gets it under the same id
	}
	return told != nil
}

func (e *Engine) describeSend(p *sendPlan, copies []copyPlan, from *origin, refusal error) *manage.TracedMessage {
	m := p.message
	told := &manage.TracedMessage{
		Topic: shortened(m.Topic), Publisher: shortened(from.publisher(m)), Crossed: from.crossing != nil,
		Guaranteed: m.Level.Guaranteed(), Persistent: m.Level.Persistent(), Retain: m.Retain,
		Body: bytes.Clone(m.Body[:min(len(m.Body), manage.MaxTracedBodyBytes)]), Size: len(m.Body),
		Outcome: "accepted", Reason: shortened(p.remark()),
	}
	if m.ID.Serial != 0 {
		told.ID = m.ID.String()
	}
	if from.client != nil {
		told.User = shortened(from.client.User)
	}
	if from.conn != nil {
		told.Protocol, told.Listener = from.conn.station.traffic.Protocol, from.conn.station.Name
	}
	if refusal != nil {
		told.Outcome, told.Reason = "refused", shortened(refusal.Error())
	}
	all := copies
	if p.route != nil && (len(copies) > 0 || refusal == nil && !p.repeat && p.work == nil && !p.isSalvaged()) {
		all = slices.Concat(copies, unselected(p.route, copies))
	}
	for _, usual := range []bool{false, true} {
		for i := 0; i < len(all) && len(told.Fates) < manage.MaxTracedFates; i++ {
			if c := &all[i]; usual == (c.short == notShort && (c.fate == qos.Keep || c.fate == qos.Pass || c.unwanted)) {
				fate, reason := e.foresee(c, p, from, refusal != nil)
				told.Fates = append(told.Fates, tracedFate(c.notes.via, fate, reason))
			}
		}
	}
	told.MoreFates = len(all) - len(told.Fates)
	return told
}

// unselected returns what a thorough draft would also have had.
func unselected(r *route, copies []copyPlan) (others []copyPlan) {
	var copied map[*backlog]bool
	for i := range r.targets {
		t := &r.targets[i]
		if t.selective && copied == nil {
			copied = make(map[*backlog]bool, len(copies))
			for j := range copies {
				copied[copies[j].notes.via.backlog] = true
			}
		}
		if t.selective && !copied[t.backlog] && !r.isPartitioned {
			others = append(others, copyPlan{grant: t.all, unwanted: true})
		}
	}
	return others
}

func shortened(name string) string {
	if len(name) <= maxTracedTextBytes {
		return name
	}
	return fmt.Sprintf("%.*s…", maxTracedTextBytes/4, name)
}

func tracedFate(s *subscription, fate, reason string) manage.TracedFate {
	kind, name, clientID := s.identity()
	return manage.TracedFate{ID: s.id, Kind: kind, Name: shortened(name), ClientID: shortened(clientID), Fate: fate, Reason: shortened(reason)}
}

// topicOf returns nothing for a message that it does not follow.
func (t *tracer) topicOf(serial message.Serial) string {
	return cmp.Or(t.followed[serial], t.earlier[serial])
}

// traceFlag is for a further item of a message that has been published before.
func (e *Engine) traceFlag(serial message.Serial) itemFlags {
	return flagIf(slices.ContainsFunc(e.tracers, func(t *tracer) bool { return t.topicOf(serial) != "" }), flagTraced)
}

// traceStep may overdraw an allowance, so that new messages do not crowd out the rest of one that has been told of.
func (e *Engine) traceStep(step string, it *item, k *consumer, reason string) {
	serial := it.record.Serial
	for _, t := range e.tracers {
		if name := t.topicOf(serial); name != "" && t.allowance <= -2*manage.TraceBurstRows {
			t.skipped++
		} else if name != "" {
			told := &manage.TracedStep{MessageID: e.idOf(serial), Topic: name, TracedFate: tracedFate(it.notes.via, step, reason)}
			if k != nil {
				told.ClientID = shortened(k.conn.clientID)
			}
			t.add(e, manage.TraceEvent{Step: told}, 1)
		}
	}
}
