package backup

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"pontoon/configs"
	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/message"
)

// The backup of a cluster is that of a lone gateway with the same content: export merges the members,
// and import splits by the target's own count. So the file knows nothing of members.

// maxHops bounds how often a message that arrives may lead to another that crosses.
const maxHops = 8

// Member is the journal of one member of a cluster, which no longer changes.
type Member struct {
	Log *journal.Log
	// Since is a position that the journal had reached before any member's was taken, with the checkpoint
	// that it has now. What has left its outboxes after that may be missing from the other journals.
	Since journal.Position
}

// Arrival is a message from another member's outbox.
type Arrival struct {
	From    int
	Message *message.Message
}

// Courier has an engine route the messages that were between members, since only that knows who gets what.
type Courier interface {
	// Scratch returns an empty journal that lasts as long as the export.
	Scratch(member int) (*journal.Log, error)
	// Deliver runs a member on a journal until it has committed all arrivals. next returns nil after the last.
	Deliver(member int, log *journal.Log, next func() (*Arrival, error)) error
}

// part is a member's journal, or one with just what has arrived for it.
type part struct {
	member    int
	isArrived bool
	log       *journal.Log
	state     *entry.State
}

// ExportCluster writes one backup of all members, with what was in their outboxes delivered.
func ExportCluster(out io.Writer, members []Member, courier Courier, origin Origin, progress Progress) (Summary, error) {
	parts, err := replayMembers(members, progress)
	if err != nil {
		return Summary{}, err
	}
	for hop, senders := 0, parts; len(senders) > 0; hop++ {
		if hop == maxHops {
			return Summary{}, errors.New("the messages between the members do not come to rest; run the cluster until `pontoon status` shows empty outboxes")
		}
		progress("delivering the outboxes", 0, 0)
		var arrived []*part
		for _, receiver := range parts[:len(members)] {
			p, err := deliver(courier, receiver, senders)
			if err != nil {
				return Summary{}, fmt.Errorf("deliver the outboxes for member %d: %w", receiver.member, err)
			} else if p != nil {
				arrived = append(arrived, p)
			}
		}
		parts, senders = slices.Concat(parts, arrived), arrived
	}
	source, state := merge(parts, len(members))
	return write(out, watched{source, progress}, state, origin)
}

func replayMembers(members []Member, progress Progress) (parts []*part, err error) {
	for i, m := range members {
		state, err := replayMember(m, progress)
		if err != nil {
			return nil, fmt.Errorf("member %d: %w", i, err)
		}
		parts = append(parts, &part{member: i, log: m.Log, state: state})
	}
	return parts, nil
}

// replayMember leaves in the outboxes what left them lately. The receivers' journals say what has arrived.
func replayMember(m Member, progress Progress) (*entry.State, error) {
	source := watched{m.Log.Snapshot(), progress}
	if m.Since >= source.Extent().End {
		return entry.Replay(source)
	}
	state := entry.NewState()
	err := source.Commits(func(at journal.Position, data []byte) error {
		return entry.Read(at, data, func(e any) {
			if settle, isSettle := e.(entry.Settle); !isSettle || at < m.Since || outboxFor(state.Backlogs[settle.Backlog]) < 0 {
				state.Apply(e)
			}
		})
	})
	state.FollowCopies()
	return state, err
}

// inbox reads the messages that are on their way to one member, sender by sender and each in its order.
type inbox struct {
	receiver *part
	senders  []*part
	outbox   *entry.BacklogState // of the first sender, once it is found
	after    entry.Place
}

func (in *inbox) next() (*Arrival, error) {
	for ; len(in.senders) > 0; in.senders, in.outbox = in.senders[1:], nil {
		sender := in.senders[0]
		if in.outbox == nil && !in.open(sender) {
			continue
		}
		for item := range in.outbox.Items.From(uint64(in.after) + 1) {
			in.after = item.Place
			stored, err := sender.log.Read(item.Ref.At, int(item.Ref.Size))
			if err != nil {
				return nil, err
			} else if m, err := message.ParseStored(stored); err != nil {
				return nil, fmt.Errorf("%w: member %d, at position %d: %w", journal.ErrDamaged, sender.member, item.Ref.At, err)
			} else if !strings.HasPrefix(m.Topic, "\x00") { // members announce afresh after an import
				return &Arrival{sender.member, m}, nil
			}
		}
	}
	return nil, nil
}

func (in *inbox) open(sender *part) bool {
	for _, b := range sender.state.Backlogs {
		if outboxFor(b) == in.receiver.member {
			if in.outbox, in.after = b, 0; !sender.isArrived {
				in.after = in.receiver.state.Received[sender.member].Place
			}
			return true
		}
	}
	return false
}

// deliver returns what the senders' outboxes add to a member, or nil if they have nothing for it.
func deliver(courier Courier, receiver *part, senders []*part) (*part, error) {
	in := inbox{receiver: receiver, senders: senders}
	if first, err := new(in).next(); first == nil {
		return nil, err
	}
	log, err := courier.Scratch(receiver.member)
	if err != nil {
		return nil, err
	} else if err := errors.Join(log.Adopt(receiver.log.Incarnation()), log.Fence()); err != nil {
		return nil, err
	} else if err := newCommitter(0, log.Commit).restate(subscriptionsOf(receiver.state)); err != nil {
		return nil, err
	} else if err := courier.Deliver(receiver.member, log, in.next); err != nil {
		return nil, err
	}
	state, err := entry.Replay(log.Snapshot())
	if err != nil {
		return nil, err
	}
	receiver.state.Counters = state.Counters
	return &part{member: receiver.member, isArrived: true, log: log, state: state}, nil
}

// subscriptionsOf returns all of a state that decides where a message goes, without the messages.
func subscriptionsOf(state *entry.State) *entry.State {
	bare := entry.NewState()
	bare.Counters, bare.Pauses, bare.Interests = state.Counters, state.Pauses, state.Interests
	for id, b := range state.Backlogs {
		if !isWork(b) {
			bare.Backlogs[id] = &entry.BacklogState{Backlog: b.Backlog, Subscriptions: b.Subscriptions, Visits: b.Visits}
		}
	}
	for member := range state.Received {
		bare.Received[member] = entry.Received{Member: member, Greeted: true}
	}
	return bare
}

// IsUnused reports whether members hold nothing but what a start on a configuration would make again.
func IsUnused(members []Member, config *configs.Config) (bool, error) {
	parts, err := replayMembers(members, func(string, int64, int64) {})
	if err != nil {
		return false, err
	}
	for _, p := range parts {
		if first, err := (&inbox{receiver: p, senders: parts}).next(); first != nil || err != nil || len(p.state.Retained)+len(p.state.Pauses) > 0 {
			return false, err
		}
		for _, b := range p.state.Backlogs {
			name := b.Backlog.Name
			isDeclared := func(s configs.Subscription) bool { return s.ClientID == name.ClientID && s.Name == name.Name }
			if outboxFor(b) < 0 && (b.Items.Len() > 0 || !b.Backlog.Shared && !isLink(b) && !slices.ContainsFunc(config.Subscriptions, isDeclared)) {
				return false, nil
			}
		}
	}
	return true, nil
}
