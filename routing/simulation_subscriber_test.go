package routing

import (
	"slices"

	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/topic/topictest"
)

// simSubscriber is a durable MQTT session or STOMP subscription, which checks each delivery.
type simSubscriber struct {
	sim          *simulation
	name, filter string
	isSession    bool
	qos          uint8
	cumulative   bool

	conn     *actor
	window   int
	unacked  []door.Event
	got      map[*simMessage]*simReceipt
	holds    map[door.PacketID]bool // QoS 2 deliveries that await PUBREL
	latest   map[int]int            // the highest number from each publisher
	stalling int
}

type simReceipt struct {
	packetIDs map[message.ID]door.PacketID // a publisher's repeat has an id of its own
	settled   map[message.ID]bool
}

func (c *simSubscriber) join() {
	c.connect()
	if c.isSession {
		c.conn.do(subscribeTo(c.filter, c.qos))
	}
	c.sim.flush()
}

func (c *simSubscriber) connect() {
	s := c.sim
	c.window, c.unacked = 1+s.random.IntN(30), nil
	hello := door.Hello{ClientID: c.name}
	if c.isSession {
		hello = lasting(c.name)
		hello.Session.ExpirySeconds, hello.Session.Window = 1e6, c.window
	}
	conn, err := s.tryAttach(hello)
	if err != nil || c.isSession && c.conn != nil && !conn.SessionPresent {
		s.Fatalf("%s cannot come back: %v", c.name, err)
	}
	if c.conn = conn; !c.isSession {
		wanted := &door.Consume{Subscription: door.Subscription{Filter: c.filter, QoS: 1}, Window: c.window,
			Durable: &door.DurableName{ClientID: c.name, Name: "d"}}
		if c.cumulative {
			wanted.Ack = door.AckCumulative
		}
		conn.do(door.Request{Op: door.OpConsume, Consumer: 1, Consume: wanted})
	}
}

func (c *simSubscriber) act() {
	s := c.sim
	n := s.random.IntN(1000)
	if s.finishing {
		n, c.stalling = 500+n/2, 0
	}
	switch {
	case c.stalling > 0:
		c.stalling--
	case c.conn == nil || n < 10:
		c.connect() // a takeover, if it is connected
	case n < 15:
		c.conn.do(leaving)
		c.stalling = s.random.IntN(200)
	case n < 700:
		c.read()
	default:
		for range s.random.IntN(20) {
			c.answerOne()
		}
	}
}

func (c *simSubscriber) read() {
	if c.conn == nil {
		return
	}
	for _, event := range c.conn.ready() {
		switch {
		case event.Kind == door.KindEnd:
			c.conn = nil
			return
		case event.Kind == door.KindDelivery:
			c.receive(event)
		case event.Op == door.OpReceived:
			delete(c.holds, event.PacketID)
			c.conn.do(door.Request{Op: door.OpComplete, Tag: door.Tag(event.PacketID)})
		case event.Op == door.OpAck && !event.Outcome.Missing:
			id, _ := message.ParseID(event.Receipt)
			c.got[c.sim.byID[id]].settled[id] = true
		}
	}
}

func (c *simSubscriber) receive(event door.Event) {
	s, id := c.sim, event.Message.ID
	m := s.published[string(event.Message.Body)]
	if m == nil || m.refused || m.topic != event.Message.Topic || !topictest.Matches(c.filter, m.topic) {
		s.Fatalf("%s got %.20s, which is %+v", c.name, event.Message.Body, m)
	}
	if other := s.byID[id]; other != nil && other != m {
		s.Fatalf("the id %v names two messages", id)
	}
	s.byID[id] = m
	if c.unacked = append(c.unacked, event); len(c.unacked) > c.window {
		s.Fatalf("%s has more than its window of %d", c.name, c.window)
	}
	receipt := c.got[m]
	if receipt == nil {
		// A message that was refused unseen, and then accepted when sent again, comes late.
		if m.number < c.latest[m.publisher] && !m.unsure {
			s.Fatalf("%s got %.20s after number %d", c.name, m.body, c.latest[m.publisher])
		}
		receipt = &simReceipt{map[message.ID]door.PacketID{}, map[message.ID]bool{}}
		c.got[m], c.latest[m.publisher] = receipt, max(m.number, c.latest[m.publisher])
	} else if event.QoS == 2 && !c.holds[event.PacketID] {
		s.Fatalf("%s got %.20s twice at QoS 2", c.name, m.body)
	}
	packetID, seen := receipt.packetIDs[id]
	if receipt.settled[id] || seen && (event.Attempt < 2 || packetID != event.PacketID) {
		s.Fatalf("%s got %.20s again as %+v, after %+v", c.name, m.body, event, receipt)
	}
	if !seen && c.holds[event.PacketID] {
		s.Fatalf("%s would take %.20s for a repeat", c.name, m.body)
	}
	receipt.packetIDs[id] = event.PacketID
	if event.QoS == 2 {
		c.holds[event.PacketID] = true
	}
}

func (c *simSubscriber) answerOne() {
	if len(c.unacked) == 0 || c.conn == nil {
		return
	}
	i := c.sim.random.IntN(len(c.unacked))
	event := c.unacked[i]
	request := door.Request{Op: door.OpAck, Reply: true, Receipt: event.Message.ID.String(), PacketID: event.PacketID, Tag: door.Tag(event.PacketID)}
	if c.cumulative {
		c.unacked = c.unacked[i+1:]
	} else {
		c.unacked = slices.Delete(c.unacked, i, i+1)
	}
	if !c.isSession {
		request.Consumer, request.Tag = 1, door.Tag(event.Message.ID.Serial)
		if !c.sim.finishing && c.sim.random.IntN(10) == 0 {
			request.Op = door.OpNack
		}
	} else if event.QoS == 2 {
		request.Op = door.OpReceived
	}
	c.conn.do(request)
}
