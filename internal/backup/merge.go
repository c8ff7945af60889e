package backup

import (
	"maps"
	"slices"
	"strings"

	"pontoon/configs"
	"pontoon/internal/cluster/placement"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/message"
)

const counterMask = 1<<message.CounterBits - 1

// joined is the journals of several parts laid end to end. It has only pieces.
type joined struct {
	parts  []*part
	bases  []journal.Position
	extent journal.Extent
}

func (j *joined) Extent() journal.Extent    { return j.extent }
func (*joined) Commits(journal.Visit) error { return nil }

func (j *joined) Pieces(visit journal.Visit) error {
	for i, p := range j.parts {
		if err := p.log.Snapshot().Pieces(func(at journal.Position, data []byte) error { return visit(j.bases[i]+at, data) }); err != nil {
			return err
		}
	}
	return nil
}

// backlogName is the same for the parts of one backlog on all members.
type backlogName struct {
	door.DurableName
	session, shared bool
}

func nameOf(b *entry.BacklogState) backlogName {
	name := backlogName{b.Backlog.Name, b.Backlog.Session, b.Backlog.Shared}
	if isLink(b) { // these two fields are its secret and its state, and no part of its name
		name.User, name.Name = "", ""
	}
	return name
}

// homeOf returns the member of a session or link.
func homeOf(places *placement.Map, b *entry.BacklogState) int {
	if link, found := strings.CutPrefix(b.Backlog.Name.ClientID, entry.LinkClientPrefix); found {
		return places.OfLink(link)
	}
	return places.OfClient(b.Backlog.Name.ClientID, "")
}

// merger makes the state of one gateway out of those of members, which it uses up.
type merger struct {
	places *placement.Map // only its hash counts
	parts  []*part
	state  *entry.State
	named  map[backlogName]*entry.BacklogState
	// lastPlaces has the highest place in each new backlog, those of its loans too.
	lastPlaces map[entry.BacklogID]entry.Place
	// versions are those of the retained values and of their absence.
	versions map[string]message.Version
}

// merge takes the members' own journals first, in their order.
func merge(parts []*part, members int) (Source, *entry.State) {
	m := &merger{
		places: placement.New(&configs.Config{Cluster: configs.Cluster{Members: members}}), parts: parts, state: entry.NewState(),
		named: map[backlogName]*entry.BacklogState{}, lastPlaces: map[entry.BacklogID]entry.Place{}, versions: map[string]message.Version{},
	}
	source := &joined{parts: parts, extent: journal.Extent{Incarnation: parts[0].log.Incarnation()}}
	for _, p := range parts {
		base := source.extent.End
		for ref := range p.state.Refs {
			ref.At += base
		}
		source.bases, source.extent.End = append(source.bases, base), base+p.log.Snapshot().Extent().End
		m.mergeRest(p.state)
	}
	source.extent.ReplayFrom = source.extent.End
	// A session's home gives it its terms and its slots, so homes come before guests.
	for _, p := range parts[:members] {
		for _, b := range inOrder(p.state) {
			if b.Backlog.Session && !m.isGuest(p, b) {
				m.counterpart(b)
			}
		}
	}
	for _, p := range parts {
		m.mergeBacklogs(p)
	}
	return source, m.state
}

func inOrder(state *entry.State) []*entry.BacklogState {
	all := make([]*entry.BacklogState, 0, len(state.Backlogs))
	for _, id := range slices.Sorted(maps.Keys(state.Backlogs)) {
		all = append(all, state.Backlogs[id])
	}
	return all
}

func (m *merger) mergeRest(from *entry.State) {
	to := m.state
	to.Counters.SerialLimit = max(to.Counters.SerialLimit, from.Counters.SerialLimit&counterMask)
	maps.Copy(to.Wills, from.Wills)
	maps.Copy(to.Pauses, from.Pauses)
	for key, untilMs := range from.Dedup {
		to.Dedup[key] = max(to.Dedup[key], untilMs)
	}
	for name, value := range from.Retained {
		if known, found := m.versions[name]; !found || value.Version > known {
			m.versions[name], to.Retained[name] = value.Version, value
			value.Version = 0
		}
	}
	for name, version := range from.Cleared {
		if version > m.versions[name] {
			m.versions[name] = version
			delete(to.Retained, name)
		}
	}
}

func (m *merger) isGuest(p *part, b *entry.BacklogState) bool {
	return b.Backlog.Session && homeOf(m.places, b) != p.member
}

// isLeftOver reports whether a guest belongs to a session that has ended at home.
func (m *merger) isLeftOver(p *part, b *entry.BacklogState) bool {
	if !m.isGuest(p, b) {
		return false
	}
	home := m.parts[homeOf(m.places, b)].state.Backlogs[b.Visits.Home]
	return m.named[nameOf(b)] == nil || b.Visits.Home != 0 && (home == nil || nameOf(home) != nameOf(b))
}

// counterpart returns the new backlog of a name. The first of the old ones gives it all but its items.
func (m *merger) counterpart(b *entry.BacklogState) *entry.BacklogState {
	to := m.named[nameOf(b)]
	if to == nil {
		to = &entry.BacklogState{Backlog: b.Backlog, Subscriptions: map[string]entry.Subscribe{}, Inbound: b.Inbound}
		m.state.Counters.LastBacklog++
		to.Backlog.ID = m.state.Counters.LastBacklog
		for filter, s := range b.Subscriptions {
			s.Backlog = to.Backlog.ID
			to.Subscriptions[filter] = s
		}
		m.named[nameOf(b)], m.state.Backlogs[to.Backlog.ID] = to, to
	}
	return to
}

// mergeBacklogs puts a part's items behind those that its backlogs' counterparts have.
func (m *merger) mergeBacklogs(p *part) {
	var kept []*entry.BacklogState
	for _, b := range inOrder(p.state) {
		if m.isLeftOver(p, b) {
			returnLoans(p.state, b)
		} else if outboxFor(b) < 0 && (!p.isArrived || b.Items.Len() > 0) {
			kept = append(kept, b)
		}
	}
	bases := map[entry.BacklogID]entry.Place{}
	for _, b := range kept {
		bases[b.Backlog.ID] = m.lastPlaces[m.counterpart(b).Backlog.ID]
	}
	for _, b := range kept {
		to := m.counterpart(b)
		for b.Items.Len() > 0 {
			item, _ := b.Items.Remove(b.Items.Seek(0).Key())
			item.Backlog, item.Place = to.Backlog.ID, bases[b.Backlog.ID]+item.Place
			if loan := loanOf(&item); loan != nil {
				m.moveLoan(loan, p.state.Backlogs[loan.Lender], bases[loan.Lender])
			}
			m.lastPlaces[item.Backlog] = max(m.lastPlaces[item.Backlog], item.Place)
			to.Items.Insert(item)
		}
		if !p.isArrived && m.isGuest(p, b) {
			addMemberships(to, b)
		}
	}
}

func loanOf(item *entry.Item) *entry.Loan {
	if item.History == nil {
		return nil
	}
	return item.History.Loan
}

// moveLoan keeps a loan's place free in its lender. That is nil if it has gone, or is on another member.
func (m *merger) moveLoan(loan *entry.Loan, lender *entry.BacklogState, base entry.Place) {
	if loan.Lender = 0; lender != nil {
		loan.Lender, loan.Place = m.counterpart(lender).Backlog.ID, base+loan.Place
		m.lastPlaces[loan.Lender] = max(m.lastPlaces[loan.Lender], loan.Place)
	}
}

// returnLoans gives back what a session that has ended may not have received.
func returnLoans(state *entry.State, session *entry.BacklogState) {
	for item := range session.Items.From(0) {
		if loan := loanOf(item); loan != nil && !item.Released && state.Backlogs[loan.Lender] != nil {
			item.Backlog, item.Place, item.PacketID, item.SubscriptionIDs, item.History.Loan = loan.Lender, loan.Place, 0, nil, nil
			state.Apply(*item)
		}
	}
}

// addMemberships gives a session those of its guest, in slots that it has never used.
func addMemberships(session, guest *entry.BacklogState) {
	var last entry.Slot
	for _, s := range session.Subscriptions {
		last = max(last, s.Slot)
	}
	for item := range session.Items.From(0) {
		last = max(last, item.Slot)
	}
	for _, filter := range slices.Sorted(maps.Keys(guest.Subscriptions)) {
		if _, known := session.Subscriptions[filter]; !known {
			last++
			session.Subscriptions[filter] = entry.Subscribe{Backlog: session.Backlog.ID, Slot: last, Subscription: guest.Subscriptions[filter].Subscription}
		}
	}
}
