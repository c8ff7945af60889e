package backup

import (
	"fmt"
	"maps"
	"slices"

	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/topic"
)

// serialsPerGap is skipped for the reservations of message ids that a gap may have held.
const serialsPerGap = 1 << 40

// Salvage fills a journal with all that is left of a damaged one, and reports what is not.
func Salvage(target Target, remains *journal.Remains, progress Progress) (*Report, error) {
	source := watched{remains, progress}
	r := newGapReplay(remains)
	if err := source.Commits(r.commit); err != nil {
		return nil, err
	}
	r.finish()
	state, report := r.state, &Report{Gaps: r.gaps}
	state.Counters.SerialLimit = max(state.Counters.SerialLimit, r.newest.ID.Serial) + serialsPerGap
	dropSuperseded(state)

	b, err := newBuilder(target, source)
	if err != nil {
		return nil, err
	} else if err := moveMessages(source, state, &b.summary, b.take); err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(state.Backlogs)) {
		backlog := state.Backlogs[id]
		loss := Loss{Holder: describe(backlog), Known: dropLost(backlog), Estimated: r.unaccounted(id)}
		if isNameless(backlog) && backlog.Items.Len() > 0 {
			loss.Orphans, loss.Queue = backlog.Items.Len(), fmt.Sprintf("salvaged-%d", id)
			turnIntoQueue(id, backlog, loss.Queue)
		} else if isNameless(backlog) {
			delete(state.Backlogs, id)
		}
		if freeReusedPacketIDs(backlog); loss.Known+loss.Estimated+loss.Orphans > 0 {
			report.Losses = append(report.Losses, loss)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(state.Retained)) {
		if state.Retained[name].Ref.At == 0 {
			delete(state.Retained, name)
			report.Retained = append(report.Retained, name)
		}
	}
	report.Kept, err = b.finish(state)
	return report, err
}

// dropSuperseded removes each backlog whose name a newer one has. It was deleted in a gap.
func dropSuperseded(state *entry.State) {
	newest := map[backlogName]entry.BacklogID{}
	for _, id := range slices.Sorted(maps.Keys(state.Backlogs)) {
		b := state.Backlogs[id]
		if b.Backlog.ID == 0 {
			continue
		}
		key := nameOf(b)
		delete(state.Backlogs, newest[key])
		newest[key] = id
	}
}

// freeReusedPacketIDs leaves each packet id to the newest delivery that has it. The others were
// probably settled in a gap, and are made again.
func freeReusedPacketIDs(b *entry.BacklogState) {
	holders := map[door.PacketID]*entry.Item{}
	for item := range b.Items.From(0) {
		if item.PacketID == 0 {
			continue
		} else if earlier := holders[item.PacketID]; earlier != nil {
			earlier.PacketID, earlier.Released = 0, false
		}
		holders[item.PacketID] = item
	}
}

func dropLost(b *entry.BacklogState) (lost int) {
	before := b.Items.Len()
	b.Items.DeleteFunc(func(item *entry.Item) bool { return item.Ref.At == 0 })
	return before - b.Items.Len()
}

func turnIntoQueue(id entry.BacklogID, b *entry.BacklogState, name string) {
	b.Backlog = entry.Backlog{ID: id, Shared: true, Name: door.DurableName{Filter: topic.QueuePrefix + name}}
	b.Subscriptions, b.Inbound = nil, nil
	for item := range b.Items.From(0) {
		*item = entry.Item{Progress: entry.Progress{Backlog: id, Place: item.Place, Attempts: item.Attempts}, Ref: item.Ref, QoS: item.QoS}
	}
}
