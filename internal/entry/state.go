package entry

import (
	"fmt"

	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/internal/sorted"
)

// State is what a run of entries adds up to.
type State struct {
	Counters Counters
	Backlogs map[BacklogID]*BacklogState
	Retained map[string]*Retain
	Wills    map[string]Will
	Dedup    map[DedupKey]int64
	Pauses   map[string]Pause
	// These are a cluster's. Cleared has the versions of the topics that have lost their retained value.
	Cleared   map[string]message.Version
	Received  map[int]Received
	Interests map[int]map[InterestKey]Terms
	copies    map[journal.Position]journal.Position
}

// BacklogState is one backlog with all that it holds.
type BacklogState struct {
	// Backlog.ID is zero until the backlog's own entry is met, which in a checkpoint may come after
	// entries that mention it.
	Backlog       Backlog
	Subscriptions map[string]Subscribe
	Items         sorted.List[Item]
	Inbound       map[door.PacketID]struct{}
	Visits        Visits // zero unless it is a session with parts on several members
}

// NewState returns the state of an empty journal.
func NewState() *State {
	return &State{
		Backlogs:  map[BacklogID]*BacklogState{},
		Retained:  map[string]*Retain{},
		Wills:     map[string]Will{},
		Dedup:     map[DedupKey]int64{},
		Pauses:    map[string]Pause{},
		Cleared:   map[string]message.Version{},
		Received:  map[int]Received{},
		Interests: map[int]map[InterestKey]Terms{},
		copies:    map[journal.Position]journal.Position{},
	}
}

// Source is a journal that can be replayed.
type Source interface {
	Extent() journal.Extent
	Commits(journal.Visit) error
}

// Replay returns the state of a journal that is whole, and else says what is wrong with it.
func Replay(source Source) (*State, error) {
	s := NewState()
	if err := source.Commits(func(at journal.Position, data []byte) error { return Read(at, data, s.Apply) }); err != nil {
		return nil, err
	}
	for id, b := range s.Backlogs {
		if b.Backlog.ID == 0 {
			return nil, fmt.Errorf("%w: no entry describes backlog %d", journal.ErrDamaged, id)
		}
	}
	s.FollowCopies()
	extent := source.Extent()
	for ref := range s.Refs {
		if ref.At < extent.Start || ref.At > extent.End || journal.Position(ref.Size) > extent.End-ref.At {
			return nil, fmt.Errorf("%w: the message at position %d is gone", journal.ErrDamaged, ref.At)
		}
	}
	return s, nil
}

// Refs yields every reference to a message, in no order.
func (s *State) Refs(yield func(*Ref) bool) {
	for _, b := range s.Backlogs {
		for item := range b.Items.From(0) {
			if !yield(&item.Ref) {
				return
			}
		}
	}
	for _, value := range s.Retained {
		if !yield(&value.Ref) {
			return
		}
	}
}

// FollowCopies points every reference to its message's latest copy, once all entries are applied.
func (s *State) FollowCopies() {
	for ref := range s.Refs {
		for s.copies[ref.At] > ref.At {
			ref.At = s.copies[ref.At]
		}
	}
	s.copies = nil
}

func (s *State) backlog(id BacklogID) *BacklogState {
	b := s.Backlogs[id]
	if b == nil {
		b = &BacklogState{Subscriptions: map[string]Subscribe{}, Inbound: map[door.PacketID]struct{}{}}
		s.Backlogs[id] = b
		s.Counters.LastBacklog = max(s.Counters.LastBacklog, id)
	}
	return b
}

// Apply takes in one entry from Read.
func (s *State) Apply(entry any) {
	switch e := entry.(type) {
	case Item:
		items := &s.backlog(e.Backlog).Items
		if stated := items.Get(e.Key()); stated != nil {
			*stated = e
		} else {
			items.Insert(e)
		}
	case Progress:
		if item := s.backlog(e.Backlog).Items.Get(uint64(e.Place)); item != nil {
			item.Progress = e
		}
	case Settle:
		s.backlog(e.Backlog).Items.Remove(uint64(e.Place))
	case Backlog:
		s.backlog(e.ID).Backlog = e
	case Drop:
		delete(s.Backlogs, e.Backlog)
	case Subscribe:
		s.backlog(e.Backlog).Subscriptions[e.Filter] = e
	case Unsubscribe:
		delete(s.backlog(e.Backlog).Subscriptions, e.Filter)
	case Inbound:
		if e.Held {
			s.backlog(e.Backlog).Inbound[e.PacketID] = struct{}{}
		} else {
			delete(s.backlog(e.Backlog).Inbound, e.PacketID)
		}
	case Retain:
		s.Retained[e.Topic] = &e
		delete(s.Cleared, e.Topic)
	case Unretain:
		if delete(s.Retained, e.Topic); e.Version != 0 {
			s.Cleared[e.Topic] = e.Version
		}
	case Visits:
		s.backlog(e.Backlog).Visits = e
	case Received:
		s.Received[e.Member] = e
	case Interest:
		s.applyInterest(e)
	case Will:
		s.Wills[e.ClientID] = e
	case Unwill:
		delete(s.Wills, e.ClientID)
	case Dedup:
		s.Dedup[e.Key] = e.UntilMs
	case Pause:
		if s.Pauses[e.Destination] = e; e.What|e.Resumed == 0 {
			delete(s.Pauses, e.Destination)
		}
	case Copy:
		s.copies[e.From] = e.To
	case Counters:
		s.Counters = Counters{max(s.Counters.SerialLimit, e.SerialLimit), max(s.Counters.LastBacklog, e.LastBacklog)}
	}
}

func (s *State) applyInterest(e Interest) {
	if e.Terms == (Terms{}) {
		delete(s.Interests[e.Member], e.InterestKey)
		return
	} else if s.Interests[e.Member] == nil {
		s.Interests[e.Member] = map[InterestKey]Terms{}
	}
	s.Interests[e.Member][e.InterestKey] = e.Terms
}
