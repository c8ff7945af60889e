package e2e

import (
	"bufio"
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

const (
	faultsMaxBurst = 12
	// faultsMaxLead is how far a publisher runs ahead of its slowest subscriber.
	faultsMaxLead = 200
	// faultsPacketIDs are few, so that one which a member fails to forget loses a message.
	faultsPacketIDs = 2 * faultsMaxBurst
	faultsRingSize  = 16
	faultsRingBatch = 4
)

// overMQTT resumes a session, and runs work on it. Work returns when the connection is to end.
func (l *faultsLoad) overMQTT(id string, work func(c *mqttClient)) {
	l.keepConnected("mqtt", func(line *faultsLine) {
		c := &mqttClient{conn: line.TCPConn, input: bufio.NewReader(line), version: mqtt5}
		_ = c.tryWrite(mqttLasting(mqtt5, id).encode())
		if p, err := c.read(); err != nil || p.kind != mqttCONNACK || p.code != 0 {
			return
		} else if !p.present {
			l.find("%s has lost its session", id)
		}
		defer line.keepSending(mqttFrame(mqttPINGREQ, ""))()
		work(c)
	})
}

// faultsNextPacket passes over the answers to pings, and reports false at the end of the connection.
func faultsNextPacket(c *mqttClient) (mqttPacket, bool) {
	for {
		if p, err := c.read(); err != nil || p.kind != mqttPINGRESP {
			return p, err == nil && p.kind != mqttDISCONNECT
		}
	}
}

// overSTOMP is overMQTT for a STOMP connection, with the headers of a subscription if it is to have one.
func (l *faultsLoad) overSTOMP(id string, subscription []string, work func(c *stompClient)) {
	l.keepConnected("stomp", func(line *faultsLine) {
		c := &stompClient{socket: line, reader: bufio.NewReader(line), version: "1.2"}
		_ = c.tryRaw(stompEncode("CONNECT", "", "accept-version:1.2", "client-id:"+id, "heart-beat:0,1000"))
		if f, err := c.read(); err != nil || f.command != "CONNECTED" {
			return
		} else if subscription != nil {
			_ = c.tryRaw(stompEncode("SUBSCRIBE", "", append([]string{"id:1", "ack:client-individual"}, subscription...)...))
		}
		work(c)
	})
}

func faultsNextFrame(c *stompClient) (stompFrame, bool) {
	f, err := c.read()
	return f, err == nil && f.command != "ERROR"
}

// faultsPublisher keeps what a client must keep to resume after a lost connection.
type faultsPublisher struct {
	*faultsLoad
	name, target string
	next         int
	// open has the messages that are not settled, and whether PUBREC has come for each.
	open map[int]bool
}

// run first repeats what is open. Then it sends bursts until the connection ends.
func (p *faultsPublisher) run(encode func(n int, again bool) string, write func(string), readAnswer func() bool) {
	for _, n := range slices.Sorted(maps.Keys(p.open)) {
		write(encode(n, true))
	}
	for {
		for len(p.open) > 0 {
			if !readAnswer() {
				return
			}
		}
		if !p.awaitTurn(p.name) {
			return
		}
		var burst strings.Builder
		for range 1 + rand.IntN(faultsMaxBurst) {
			p.open[p.next] = false
			burst.WriteString(encode(p.next, false))
			p.next++
		}
		p.send(p.name, p.next)
		write(burst.String())
	}
}

func (p *faultsPublisher) publishMQTT(c *mqttClient, qos int) {
	numbers := map[int]int{}
	p.run(func(n int, again bool) string {
		id := n%faultsPacketIDs + 1
		if numbers[id] = n; p.open[n] {
			return mqttFrame(mqttPUBREL, mqttInt(id, 2))
		}
		return mqttMessage{topic: p.target, qos: qos, id: id, dup: again, body: checkerBody(p.name, n)}.encode(mqtt5)
	}, func(packets string) { _ = c.tryWrite(packets) }, func() bool {
		answer, ok := faultsNextPacket(c)
		switch {
		case !ok:
		case answer.code != 0 && answer.kind != mqttPUBCOMP: // which may say "not found", if the first PUBREL was stored
			p.find("%s got %v", p.name, answer)
			return false
		case answer.kind == mqttPUBREC:
			p.open[numbers[answer.id]] = true
			c.tryAck(mqttPUBREL, answer.id)
		default:
			delete(p.open, numbers[answer.id])
		}
		return ok
	})
}

func (p *faultsPublisher) publishSTOMP(c *stompClient) {
	p.run(func(n int, _ bool) string {
		return stompEncode("SEND", checkerBody(p.name, n), "destination:"+stompName(p.target), "persistent:true", "receipt:"+strconv.Itoa(n))
	}, func(frames string) { _ = c.tryRaw(frames) }, func() bool {
		f, ok := faultsNextFrame(c)
		if n, err := strconv.Atoi(f.get("receipt-id")); ok && err == nil {
			delete(p.open, n)
		}
		return ok
	})
}

// readMQTT is the receiver of MQTT 5 section 4.3.3. held has the packet ids that await PUBREL.
func (l *faultsLoad) readMQTT(c *mqttClient, name string, held map[int]bool) {
	for p, ok := faultsNextPacket(c); ok; p, ok = faultsNextPacket(c) {
		switch {
		case p.kind == mqttPUBREL:
			delete(held, p.id)
			c.tryAck(mqttPUBCOMP, p.id)
		case p.kind != mqttPUBLISH || p.qos == 0:
			l.find("%s got %v", name, p)
		case p.qos == 1:
			l.receive(name, p.body)
			c.tryAck(mqttPUBACK, p.id)
		default:
			if !held[p.id] {
				l.receive(name, p.body)
			}
			held[p.id] = true
			c.tryAck(mqttPUBREC, p.id)
		}
	}
}

func (l *faultsLoad) readSTOMP(c *stompClient, name string) {
	for f, ok := faultsNextFrame(c); ok; f, ok = faultsNextFrame(c) {
		l.receive(name, f.body)
		_ = c.tryRaw(stompEncode("ACK", "", "id:"+f.get("ack")))
	}
}

// faultsRing is a queue of consecutive numbers. Each transaction takes some from its head, adds as many to its
// tail, and publishes those that it took. One that is lost, repeated or applied in part breaks a sequence.
type faultsRing struct {
	*faultsLoad
	name, queue string
	head        int
	// inDoubt is how many messages the COMMIT without a receipt takes, if there is one.
	inDoubt int
}

// turn runs transactions until the connection ends. The consumer is exclusive, so it gets nothing while the
// connection before it could still commit.
func (r *faultsRing) turn(c *stompClient) {
	const tx = "transaction:t"
	for isFirst := true; r.awaitTurn(r.name); {
		count, frames := 1+rand.IntN(faultsRingBatch), stompEncode("BEGIN", "", tx)
		for i := range count {
			for len(c.early) == 0 {
				if !r.read(c) {
					return
				}
			}
			f := c.early[0]
			if c.early = c.early[1:]; isFirst && f.body == strconv.Itoa(r.head+r.inDoubt) {
				r.head += r.inDoubt
			}
			if isFirst, r.inDoubt = false, 0; f.body != strconv.Itoa(r.head+i) {
				r.find("the ring gave %q in place of %d", f.body, r.head+i)
				return
			}
			frames += stompEncode("ACK", "", "id:"+f.get("ack"), tx) +
				stompEncode("SEND", strconv.Itoa(r.head+i+faultsRingSize), "destination:"+r.queue, "persistent:true", tx) +
				stompEncode("SEND", checkerBody(r.name, r.head+i), "destination:/topic/load/"+r.name, "persistent:true", tx)
		}
		// A shorter transaction in place of one that failed leaves numbers announced that the next one sends.
		r.inDoubt = count
		r.send(r.name, r.head+count)
		_ = c.tryRaw(frames + stompEncode("COMMIT", "", tx, "receipt:commit"))
		for r.inDoubt > 0 {
			if !r.read(c) {
				return
			}
		}
	}
}

func (r *faultsRing) read(c *stompClient) bool {
	f, ok := faultsNextFrame(c)
	if ok && f.command == "RECEIPT" {
		r.head, r.inDoubt = r.head+r.inDoubt, 0
	} else if ok {
		c.early = append(c.early, f)
	}
	return ok
}

// populate makes every client's session or subscription, and returns their work. Each member is the home of every
// kind of publisher and subscriber, and has queues whose senders and consumers are at home on the other two.
func (l *faultsLoad) populate() (clients []func()) {
	c, t := l.cluster, l.cluster.t
	on := func(member int, kind string) string { return c.nameOn(member%c.options.members, kind+"-%d") }
	onTopics, subscribers := map[string]bool{}, map[string]bool{} // whether each has QoS 2
	publisher := func(name, target string, qos int) {
		p := &faultsPublisher{faultsLoad: l, name: name, target: cmp.Or(target, "load/"+name), open: map[int]bool{}}
		if target == "" {
			onTopics[name] = qos == 2
		}
		if qos == 0 {
			clients = append(clients, func() { l.overSTOMP(name, nil, p.publishSTOMP) })
			return
		}
		mqttResume(t, c.gateway, name).disconnect()
		clients = append(clients, func() { l.overMQTT(name, func(c *mqttClient) { p.publishMQTT(c, qos) }) })
	}
	device := func(name, filter string) {
		mqttLeaveSubscribed(t, c.gateway, mqttLasting(mqtt5, name), filter, 2)
		held := map[int]bool{}
		clients = append(clients, func() { l.overMQTT(name, func(c *mqttClient) { l.readMQTT(c, name, held) }) })
	}
	app := func(name, destination, header string) {
		stompConnect(t, c.gateway, "client-id:"+name).subscribe("1", destination, "ack:client-individual", header).disconnect()
		clients = append(clients, func() {
			l.overSTOMP(name, []string{"destination:" + destination, header}, func(c *stompClient) { l.readSTOMP(c, name) })
		})
	}
	for m := range c.options.members {
		publisher(on(m, "qos1"), "", 1)
		publisher(on(m, "qos2"), "", 2)
		publisher(on(m, "stomp"), "", 0)
		device(on(m, "device"), "load/#")
		app(on(m, "app"), "/topic/load/#", "durable-subscription-name:all")
		subscribers[on(m, "device")], subscribers[on(m, "app")] = true, false

		publisher(on(m+1, "orderer"), on(m, "$queue/orders"), 2)
		device(on(m+2, "guest"), on(m, "$queue/orders"))
		l.expect(on(m+1, "orderer"), on(m+2, "guest"), true)
		publisher(on(m+2, "boss"), on(m, "$queue/jobs"), 0)
		app(on(m+1, "worker"), stompName(on(m, "$queue/jobs")), "exclusive:true")
		l.expect(on(m+2, "boss"), on(m+1, "worker"), false)

		ring := &faultsRing{faultsLoad: l, name: on(m+m%2, "turner"+strconv.Itoa(m)), queue: stompName(on(m, "$queue/ring"))}
		filler := stompConnect(t, c.gateway)
		for n := range faultsRingSize {
			filler.send(ring.queue, strconv.Itoa(n), "persistent:true")
		}
		filler.disconnect()
		onTopics[ring.name] = false
		clients = append(clients, func() { l.overSTOMP(ring.name, []string{"destination:" + ring.queue, "exclusive:true"}, ring.turn) })
	}
	for publisher, sendsOnce := range onTopics {
		for subscriber, takesOnce := range subscribers {
			l.expect(publisher, subscriber, sendsOnce && takesOnce)
		}
	}
	return clients
}
