package backup

import (
	"maps"
	"slices"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/qos"
)

// strays finds the messages that are whole and that no entry refers to. Only a checkpoint says whose an
// old message is, so these belonged to what was lost of one, unless they had been consumed.
type strays struct {
	unclaimed map[message.Serial]entry.Item
	claimed   map[message.Serial]struct{}
}

func newStrays() *strays {
	return &strays{map[message.Serial]entry.Item{}, map[message.Serial]struct{}{}}
}

func (s *strays) claim(serial message.Serial) {
	s.claimed[serial] = struct{}{}
	delete(s.unclaimed, serial)
}

func (s *strays) meet(at journal.Position, stored []byte) error {
	m, err := message.ParseStored(stored)
	if err != nil {
		return err
	} else if _, claimed := s.claimed[m.ID.Serial]; !claimed {
		ref := entry.Ref{At: at, Size: uint32(len(stored)), Serial: m.ID.Serial, ExpiresMs: m.ExpiresMs}
		s.unclaimed[ref.Serial] = entry.Item{Ref: ref, QoS: m.Level.Delivery(qos.Subscriber{Granted: 2, Promotes: true})}
	}
	return nil
}

// gather gives them, oldest first, to a new backlog that has no name.
func (s *strays) gather(state *entry.State) {
	id := state.Counters.LastBacklog + 1
	for i, serial := range slices.Sorted(maps.Keys(s.unclaimed)) {
		item := s.unclaimed[serial]
		item.Backlog, item.Place = id, entry.Place(i+1)
		state.Apply(item)
		state.Counters.SerialLimit = max(state.Counters.SerialLimit, serial)
	}
}
