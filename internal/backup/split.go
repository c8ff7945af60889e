package backup

import (
	"maps"
	"slices"
	"strings"
	"time"

	"pontoon/internal/cluster/placement"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/label"
	"pontoon/internal/message"
	"pontoon/internal/topic"
)

// byPublisher stands for the member of an item until its message has been read.
const byPublisher = -1

// splitter shares out the state of one gateway. A backlog has the same id on each member that has a part of it.
type splitter struct {
	places   *placement.Map
	state    *entry.State
	builders []*builder
	members  []*entry.State
	// sources has the member of each subscription that a dead letter names.
	sources map[string]int
	wanted  map[journal.Position]want
	// moved has, by member, the new position of each message.
	moved []map[journal.Position]journal.Position
}

// want says which members need a message.
type want struct {
	members uint64
	// byPublisher adds its publisher's, which is then known as publisher.
	byPublisher bool
	publisher   uint8
}

// ImportCluster is Import with a journal for each member.
func ImportCluster(targets []Target, places *placement.Map, file *File, now time.Time, progress Progress) (summary Summary, err error) {
	if len(targets) == 1 {
		return Import(targets[0], file, now, progress)
	}
	source := watched{file, progress}
	s := &splitter{places: places, sources: map[string]int{}, wanted: map[journal.Position]want{}}
	if s.state, err = restored(source, file.Origin, now); err != nil {
		return summary, err
	}
	for member, target := range targets {
		b, err := newBuilder(target, source)
		if err != nil {
			return summary, err
		}
		s.builders, s.members, s.moved = append(s.builders, b), append(s.members, s.newMember(member)), append(s.moved, map[journal.Position]journal.Position{})
	}
	summary.count(s.state)
	s.findSources()
	s.findWanted()
	if err := moveMessages(source, s.state, &summary, needAll(s.take)); err != nil {
		return summary, err
	}
	for _, b := range s.state.Backlogs {
		s.place(b)
	}
	for member, b := range s.builders {
		progress("writing the state", int64(member), int64(len(targets)))
		if _, err := b.finish(s.withRetained(member)); err != nil {
			return summary, err
		}
	}
	return summary, nil
}

func (s *splitter) newMember(member int) *entry.State {
	state := entry.NewState()
	state.Counters, state.Dedup, state.Pauses = s.state.Counters, s.state.Dedup, s.state.Pauses
	state.Counters.SerialLimit = message.Serial(member)<<message.CounterBits | state.Counters.SerialLimit&counterMask
	for clientID, will := range s.state.Wills {
		if s.places.OfClient(clientID, "") == member {
			state.Wills[clientID] = will
		}
	}
	return state
}

// withRetained returns a copy, so that memory holds the retained values of one member at a time.
func (s *splitter) withRetained(member int) *entry.State {
	state := *s.members[member]
	state.Retained = make(map[string]*entry.Retain, len(s.state.Retained))
	for name, value := range s.state.Retained {
		own := *value
		own.Ref.At, state.Retained[name] = s.moved[member][value.Ref.At], &own
	}
	return &state
}

func isMembership(filter string) bool {
	return topic.IsShared(filter) || topic.IsQueue(filter) && !topic.IsTemporary(filter)
}

// sharedName returns the queue or group that a backlog is, or that a durable subscription is a membership of.
func sharedName(b *entry.BacklogState) (string, bool) {
	if !b.Backlog.Session {
		for filter := range b.Subscriptions {
			return filter, isMembership(filter)
		}
	}
	return b.Backlog.Name.Filter, b.Backlog.Shared
}

// owner returns the member that has all of a backlog that is not spread.
func (s *splitter) owner(b *entry.BacklogState) int {
	if name, isShared := sharedName(b); isShared || isWork(b) {
		return s.places.OfName(name)
	} else if b.Backlog.Session {
		return homeOf(s.places, b)
	}
	return s.places.OfDurable(b.Backlog.Name)
}

// subscriptionIDs returns the ids by which dead letters may name a backlog.
func subscriptionIDs(b *entry.BacklogState) []string {
	switch name := b.Backlog.Name; {
	case isLink(b):
		return []string{label.Link.ID(strings.TrimPrefix(name.ClientID, entry.LinkClientPrefix))}
	case b.Backlog.Session:
		var ids []string
		for filter := range b.Subscriptions {
			ids = append(ids, label.Session.ID(name.ClientID, filter))
		}
		return ids
	case b.Backlog.Shared:
		group, filter, _ := topic.SplitShared(name.Filter) // a queue's letters have its name
		return []string{label.Group.ID(group, filter)}
	case name.Filter != "":
		return []string{label.User.ID(name.User, name.Name, name.Filter)}
	default:
		return []string{label.Durable.ID(name.ClientID, name.Name)}
	}
}

func letterOf(item *entry.Item) *entry.Letter {
	if item.History == nil {
		return nil
	}
	return item.History.Letter
}

func (s *splitter) findSources() {
	named := map[string]bool{}
	for _, b := range s.state.Backlogs {
		for item := range b.Items.From(0) {
			if letter := letterOf(item); letter != nil {
				named[letter.Subscription] = true
			}
		}
	}
	for _, b := range s.state.Backlogs {
		for _, id := range subscriptionIDs(b) {
			if named[id] {
				s.sources[id] = s.owner(b)
			}
		}
	}
}

// memberOf returns where each of a backlog's items goes. In a spread group that is where later messages of
// its unit or publisher will, so they stay in order. A dead letter goes where it can be replayed.
func (s *splitter) memberOf(b *entry.BacklogState) func(*entry.Item) int {
	owner, name := s.owner(b), b.Backlog.Name.Filter
	isSpread := b.Backlog.Shared && s.places.IsSpread(name)
	return func(item *entry.Item) int {
		switch letter := letterOf(item); {
		case loanOf(item) != nil && b.Backlog.Session && !isLink(b):
			return s.memberOfLoan(b, item.PacketID, owner)
		case !isSpread:
		case topic.IsShared(name) && item.History != nil && item.History.Unit != 0:
			return s.places.OfHash(uint64(item.History.Unit))
		case topic.IsShared(name):
			return byPublisher
		case letter == nil:
		case letter.Queue != "":
			return s.places.OfName(letter.Queue)
		default:
			if member, found := s.sources[letter.Subscription]; found {
				return member
			}
		}
		return owner
	}
}

// memberOfLoan keeps a QoS 2 exchange at home, unless one of its session's guests could give its packet id
// to another message.
func (s *splitter) memberOfLoan(session *entry.BacklogState, id door.PacketID, home int) int {
	for member := range s.members {
		if first, last := s.places.PacketIDs(member, false); first <= id && id <= last {
			for filter := range session.Subscriptions {
				if isMembership(filter) && s.places.Holds(member, filter) {
					return member
				}
			}
		}
	}
	return home
}

func (s *splitter) findWanted() {
	for _, b := range s.state.Backlogs {
		memberOf := s.memberOf(b)
		for item := range b.Items.From(0) {
			w := s.wanted[item.Ref.At]
			if member := memberOf(item); member == byPublisher {
				w.byPublisher = true
			} else {
				w.members |= 1 << member
			}
			s.wanted[item.Ref.At] = w
		}
	}
	for _, value := range s.state.Retained {
		w := s.wanted[value.Ref.At]
		w.members = ^uint64(0)
		s.wanted[value.Ref.At] = w
	}
}

// take leaves the state's references as they are, since each member has its own position for a message.
func (s *splitter) take(ref entry.Ref, stored []byte) (_ journal.Position, err error) {
	w := s.wanted[ref.At]
	if w.byPublisher {
		m, _ := message.ParseStored(stored) // needAll has checked it
		w.publisher = uint8(s.places.OfClient(m.Publisher, ""))
		w.members |= 1 << w.publisher
		s.wanted[ref.At] = w
	} else {
		delete(s.wanted, ref.At)
	}
	for member, b := range s.builders {
		if w.members&(1<<member) != 0 && err == nil {
			s.moved[member][ref.At], err = b.take(ref, stored)
		}
	}
	return ref.At, err
}

func (s *splitter) partOn(member int, b *entry.BacklogState) *entry.BacklogState {
	if s.members[member].Backlogs[b.Backlog.ID] == nil {
		s.members[member].Backlogs[b.Backlog.ID] = &entry.BacklogState{Backlog: b.Backlog, Subscriptions: map[string]entry.Subscribe{}}
	}
	return s.members[member].Backlogs[b.Backlog.ID]
}

func (s *splitter) place(b *entry.BacklogState) {
	owner, memberOf := s.owner(b), s.memberOf(b)
	s.partOn(owner, b).Inbound = b.Inbound
	if b.Backlog.Session {
		s.placeSubscriptions(b, owner)
	} else {
		name, isShared := sharedName(b)
		for member := range s.members {
			if member == owner || isShared && s.places.IsSpread(name) {
				s.partOn(member, b).Subscriptions = b.Subscriptions
			}
		}
	}
	for b.Items.Len() > 0 {
		item, _ := b.Items.Remove(b.Items.Seek(0).Key())
		member := memberOf(&item)
		if member == byPublisher {
			member = int(s.wanted[item.Ref.At].publisher)
		}
		item.Ref.At = s.moved[member][item.Ref.At]
		s.partOn(member, b).Items.Insert(item)
	}
}

// placeSubscriptions makes a session a guest wherever it belongs to a queue or group. A link joins its
// queues by itself, at each start.
func (s *splitter) placeSubscriptions(b *entry.BacklogState, home int) {
	id, elsewhere := b.Backlog.ID, map[int]bool{}
	for filter, subscription := range b.Subscriptions {
		for member := range s.members {
			switch holds := isMembership(filter) && s.places.Holds(member, filter); {
			case member == home && (holds || !isMembership(filter)):
				s.partOn(member, b).Subscriptions[filter] = subscription
			case holds && !isLink(b):
				guest := s.partOn(member, b)
				guest.Subscriptions[filter], guest.Visits, elsewhere[member] = subscription, entry.Visits{Backlog: id, Guest: true, Home: id}, true
			}
		}
	}
	if len(elsewhere) > 0 {
		s.partOn(home, b).Visits = entry.Visits{Backlog: id, Elsewhere: slices.Sorted(maps.Keys(elsewhere))}
	}
}
