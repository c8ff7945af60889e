package routing

import (
	"strings"

	"pontoon/internal/manage"
	"pontoon/internal/topic"
)

// station counts what passes a listener, link, topic, queue or group. Connections, routes and backlogs
// remember theirs, so that counting a message needs no look-up.
type station struct {
	manage.Station
	index int
	// to counts the messages that have gone on, by the index of the next station.
	to []uint64
	// traffic is used only by listeners and links.
	traffic manage.Traffic
}

// stations are never removed, so no total falls. The configuration bounds listeners and links.
type stations struct {
	all    []*station
	byName map[manage.Station]*station
	named  map[string]int // by kind
	away   *station
}

func newStations() stations {
	s := stations{byName: map[manage.Station]*station{}, named: map[string]int{}}
	s.away = s.get("away", "")
	return s
}

func (s *stations) get(kind, name string) *station {
	found := s.byName[manage.Station{Kind: kind, Name: name}]
	if found == nil {
		found = &station{Station: manage.Station{Kind: kind, Name: strings.Clone(name)}, index: len(s.all)}
		s.all, s.byName[found.Station] = append(s.all, found), found
		s.named[kind]++
	}
	return found
}

// bounded is get for a name that clients choose.
func (s *stations) bounded(kind, name string) *station {
	const maxNameBytes = 200
	if found := s.byName[manage.Station{Kind: kind, Name: name}]; found != nil {
		return found
	} else if s.named[kind] >= manage.MaxStations || len(name) > maxNameBytes {
		name = ""
	}
	return s.get(kind, name)
}

// ofDestination takes a topic, queue or group, named as MQTT does.
func (s *stations) ofDestination(name string) *station {
	switch {
	case topic.IsTemporary(name):
		return s.get("queue", "")
	case topic.IsQueue(name):
		return s.bounded("queue", strings.TrimPrefix(name, topic.QueuePrefix))
	case topic.IsShared(name):
		group, _, _ := topic.SplitShared(name)
		return s.bounded("group", group)
	}
	if end := strings.IndexByte(name[min(1, len(name)):], '/'); end >= 0 { // a leading slash goes with the level after it
		name = name[:end+1]
	}
	return s.bounded("topic", name)
}

// ofConnection returns one that is not listed for a connection between members.
func (s *stations) ofConnection(c *connection) *station {
	var found *station
	switch {
	case c.peer != nil:
		return new(station)
	case c.link != nil:
		found = s.get("link", c.link.link.name)
		found.traffic.Protocol = manage.LinkProtocol
	default:
		if found = s.get("listener", c.listener); found.traffic.Protocol == "" {
			found.traffic.Protocol, _, _ = strings.Cut(strings.ToLower(c.protocol), " ") // without its version
		}
	}
	return found
}

// ofBacklog returns where a copy for a backlog goes.
func (s *stations) ofBacklog(b *backlog) *station {
	switch {
	case b.station != nil:
	case b.link != nil:
		b.station = s.get("link", b.link.name)
	case b.Shared:
		b.station = s.ofDestination(b.Name.Filter)
	case len(b.consumers) > 0:
		return b.consumers[0].conn.station
	default:
		return s.away
	}
	return b.station
}

func (s *stations) ofRoute(r *route) *station {
	if r.station == nil { // only for a publish that is accepted, so that no other can use the names up
		r.station = s.ofDestination(r.topic)
	}
	return r.station
}

func (s *station) passTo(next *station) {
	if next.index >= len(s.to) {
		s.to = append(s.to, make([]uint64, next.index+1-len(s.to))...)
	}
	s.to[next.index]++
}

// countConnection leaves out a guest, which its home has counted, and a link, which attaches for each direction and try.
func (c *connection) countConnection(sign int64) {
	if t := &c.station.traffic; c.guest == nil && t.Protocol != manage.LinkProtocol {
		t.Connections += sign
		t.Connects += uint64(max(sign, 0))
	}
}

func addVolume(v *manage.Volume, guaranteed bool, bytes int) {
	if v.Bytes += uint64(bytes); guaranteed {
		v.Guaranteed++
	} else {
		v.Direct++
	}
}

// countAccepted counts a publish on the member that its client has sent it to.
func (e *Engine) countAccepted(from *origin, p *sendPlan) {
	if m := p.message; from.conn != nil && !p.isOwnCopy {
		if addVolume(&from.conn.station.traffic.Received, m.Level.Guaranteed(), len(m.Body)); p.route != nil {
			from.conn.station.passTo(e.stations.ofRoute(p.route))
		}
	}
}

// countCopy leaves out a message that is sent straight to its queue, which is the station of its route too.
func (e *Engine) countCopy(r *route, b *backlog) {
	if from, to := e.stations.ofRoute(r), e.stations.ofBacklog(b); from != to {
		from.passTo(to)
	}
}

func (s *stations) describe(stats *manage.Stats) {
	for _, from := range s.all {
		if from.traffic.Protocol != "" {
			from.traffic.Name = from.Name
			stats.Traffic = append(stats.Traffic, from.traffic)
		}
		for index, messages := range from.to {
			if messages > 0 {
				stats.Flows = append(stats.Flows, manage.Flow{From: from.Station, To: s.all[index].Station, Messages: messages})
			}
		}
	}
}
