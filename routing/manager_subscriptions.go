package routing

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pontoon/internal/door"
	"pontoon/internal/label"
	"pontoon/internal/manage"
	"pontoon/internal/topic"
	"pontoon/qos"
)

var errDeleted = door.Refuse(door.Removed, "an operator has deleted a subscription or queue of this connection")

// Subscriptions implements manage.Engine.
func (m manager) Subscriptions(page manage.Page) (manage.List[manage.Subscription], error) {
	return m.listSubscriptions(page, false)
}

// Queues implements manage.Engine.
func (m manager) Queues(page manage.Page) (manage.List[manage.Subscription], error) {
	return m.listSubscriptions(page, true)
}

// listSubscriptions uses that the ids of queues lie together.
func (m manager) listSubscriptions(page manage.Page, queues bool) (list manage.List[manage.Subscription], err error) {
	const firstQueue, afterQueues = string(label.Queue) + ".", string(label.Queue) + "/"
	from := page.Cursor
	if queues {
		from = max(from, firstQueue)
	}
	err = m.locked(func() error {
		cursor := m.listed.Iter()
		for ok, rows := cursor.Seek(from), 0; ok; rows++ {
			s := cursor.Value()
			switch isQueue := s.backlog.isQueue(); {
			case queues && !isQueue:
				return nil
			case !queues && isQueue:
				ok = cursor.Seek(afterQueues)
				continue
			case len(list.Items) >= page.Limit || rows >= maxRowsPerPage:
				list.Next = s.id
				return nil
			}
			if row := m.row(s); mentions(page.Search, row.ID, row.Name, row.ClientID, row.Filter) {
				list.Items = append(list.Items, row)
			}
			ok = cursor.Next()
		}
		return nil
	})
	return list, err
}

func mentions(search string, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, search) })
}

func (e *Engine) row(s *subscription) manage.Subscription {
	b := s.backlog
	row := manage.Subscription{
		ID: s.id, Filter: s.Filter, Selector: s.Selector.String(),
		QoS: s.subscriber().Granted, Durable: b.lasts(), Shared: b.Shared, Declared: e.isDeclared(s), Consumers: len(b.consumers),
		Full:     e.lacksRoom(noDraft, s, qos.Keep) != notShort,
		Buffered: s.buffered, BufferedBytes: s.bufferedBytes, HighWater: s.highWater, InFlight: s.inFlight,
		Published: s.published, Rejected: s.rejected, Discarded: s.discarded, Expired: s.expired, DeadLettered: s.deadLettered,
		MaxMessages: s.settings.MaxMessages, MaxBytes: int64(s.settings.MaxBytes), MaxMessagesBehavior: s.settings.MaxMessagesBehavior,
		Policy: s.policy, User: b.Owner, Revoked: s.revoked, OverThreshold: s.isHigh,
	}
	if row.Kind, row.Name, row.ClientID = s.identity(); b.isQueue() {
		row.Topics = e.declared.queues[s.Filter]
	}
	if b.Shared {
		row.Consumers = b.sharing.active
	} else if b.owner() != nil && s.QoS == 0 {
		row.Full = e.lacksRoom(noDraft, s, qos.Pass) != notShort
	}
	return row
}

// identity returns what operators know a subscription by.
func (s *subscription) identity() (kind, name, clientID string) {
	b := s.backlog
	switch kind, name, clientID = "subscription", b.Name.Name, b.Name.ClientID; {
	case b.peer != nil:
		kind, name, clientID = "outbox", strconv.Itoa(b.peer.member), ""
	case b.work != nil:
		kind, clientID = "work", ""
	case b.link != nil:
		kind, name, clientID = "link", b.link.name, ""
	case b.Session:
		kind, name = "session", s.Filter // as a session knows it
	case b.isQueue():
		kind, name = "queue", strings.TrimPrefix(s.Filter, topic.QueuePrefix)
	case b.Shared:
		kind = "group"
		name, _, _ = topic.SplitShared(b.Name.Filter)
	}
	if k := b.owner(); k != nil && !b.Shared {
		clientID = k.conn.clientID
	}
	return kind, name, clientID
}

func (e *Engine) find(ref manage.Ref) (*subscription, error) {
	if s, found := e.listed.Get(ref.ID); found && s.backlog.isQueue() == ref.Queue {
		return s, nil
	} else if b := e.shared[topic.QueuePrefix+ref.ID]; ref.Queue && b != nil {
		return b.sharing.main, nil
	} else if ref.Queue {
		return nil, fmt.Errorf("%w: there is no queue %.200q", manage.ErrNotFound, ref.ID)
	}
	var named []*subscription
	e.listed.Scan(func(id string, s *subscription) bool {
		if !s.backlog.isQueue() && label.Names(id, ref.ID) {
			named = append(named, s)
		}
		return len(named) < 2
	})
	switch len(named) {
	case 0:
		return nil, fmt.Errorf("%w: there is no subscription %.200q", manage.ErrNotFound, ref.ID)
	case 1:
		return named[0], nil
	}
	return nil, fmt.Errorf("%w: %.200q names several subscriptions; use an id, such as %s or %s", manage.ErrInvalid, ref.ID, named[0].id, named[1].id)
}

func (m manager) lookUp(ref manage.Ref) (s *subscription, err error) {
	err = m.locked(func() (err error) {
		s, err = m.find(ref)
		return err
	})
	return s, err
}

// Subscription implements manage.Engine.
func (m manager) Subscription(ref manage.Ref) (row manage.Subscription, err error) {
	err = m.locked(func() error {
		s, err := m.find(ref)
		if err == nil {
			row = m.row(s)
		}
		return err
	})
	return row, err
}

// brought also counts what an earlier subscription of a session to the same filter has left.
func (s *subscription) brought(it *item) bool { return it.notes.via.id == s.id }

func everything(*sighting) bool { return true }

// Browse implements manage.Engine.
func (m manager) Browse(ctx context.Context, ref manage.Ref, page manage.Page) (manage.List[manage.Held], error) {
	s, err := m.lookUp(ref)
	if err != nil {
		return manage.List[manage.Held]{}, err
	}
	return m.page(ctx, s.backlog, page, s.brought, everything)
}

// Purge implements manage.Engine.
func (m manager) Purge(ctx context.Context, ref manage.Ref) (int, error) {
	s, err := m.lookUp(ref)
	if err != nil {
		return 0, err
	}
	return m.purge(ctx, walk{backlog: s.backlog, wants: func(it *item) (bool, bool) { return s.brought(it), false }}, everything)
}

// Delete implements manage.Engine.
func (m manager) Delete(ctx context.Context, ref manage.Ref) error {
	return m.change(ctx, func() error {
		s, err := m.find(ref)
		if err != nil {
			return err
		}
		b := s.backlog
		switch m.evict(b, nil, errDeleted); {
		case b.dropped:
		case b.link != nil:
			m.endLinkConnections(b, errDeleted)
			m.drop(b)
			m.declareLinks()
		case b.Shared:
			m.deleteShared(b)
		case b.Session:
			m.discardIdle(b, subscriptionEnded, func(it *item) bool { return s.brought(it) && (it.qos < 2 || it.packetID == 0) })
			m.unsubscribe(s)
			m.declareSession(b.Name.ClientID)
		default:
			m.deleteDurable(b, nil, errDeleted)
		}
		return nil
	})
}

// deleteShared ends a queue or group that has no consumer, with all its memberships.
func (e *Engine) deleteShared(b *backlog) {
	members := sortedByID(slices.Collect(maps.Keys(b.sharing.members)))
	for _, member := range members {
		if member.backlog.Session {
			e.unsubscribe(member)
		} else {
			e.drop(member.backlog)
		}
	}
	if !b.dropped {
		e.drop(b)
	}
	e.declareQueue(b.Name.Filter)
	e.declareLinks()
	for _, member := range members {
		if own := member.backlog; own.Session {
			e.declareSession(own.Name.ClientID)
		} else {
			e.declareDurable(own.Name)
		}
	}
}
