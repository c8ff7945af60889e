package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

var opsKills = flag.Int("kills", 6, "how often each run under load kills the gateway")

const (
	opsLoadBodyBytes = 2000
	opsMaxBurst      = 24
	// opsMaxLead is how far a publisher runs ahead of a subscriber, so that a small store is enough.
	opsMaxLead = 32
)

// opsLedger checks what subscribers get against what publishers sent. Each publisher numbers its
// messages from 0, and has a topic of its own.
type opsLedger struct {
	t       *testing.T
	mu      sync.Mutex
	changed *sync.Cond
	paused  bool
	sent    map[string]int            // by publisher
	got     map[string]map[string]int // by subscriber and publisher
}

func (l *opsLedger) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed.Broadcast()
}

func (l *opsLedger) receive(subscriber, topic, body string, exactlyOnce bool) {
	publisher := topic[strings.LastIndexByte(topic, '/')+1:]
	digits, _, _ := strings.Cut(body, " ")
	n, _ := strconv.Atoi(digits)
	l.update(func() {
		switch next := l.got[subscriber][publisher]; {
		case body != opsBody(n, opsLoadBodyBytes) || n >= l.sent[publisher]:
			l.t.Errorf("%s got %.20q from %s, which it never sent", subscriber, body, publisher)
		case n > next:
			l.t.Errorf("%s got %d from %s, and has not had %d", subscriber, n, publisher, next)
		case n < next && exactlyOnce:
			l.t.Errorf("%s got %d from %s twice", subscriber, n, publisher)
		}
		l.got[subscriber][publisher] = max(l.got[subscriber][publisher], n+1)
	})
}

// lead needs the lock.
func (l *opsLedger) lead(publisher string) int {
	return l.sent[publisher] - min(l.got["mqtt"][publisher], l.got["stomp"][publisher])
}

// burst returns the numbers of a publisher's next messages, or none once the load is paused.
func (l *opsLedger) burst(publisher string, random *rand.Rand) (numbers []int) {
	l.update(func() {
		for !l.paused && l.lead(publisher) > opsMaxLead {
			l.changed.Wait()
		}
		for count := 1 + random.IntN(opsMaxBurst); !l.paused && len(numbers) < count; l.sent[publisher]++ {
			numbers = append(numbers, l.sent[publisher])
		}
	})
	return numbers
}

// await waits for a condition on the ledger, or for a check to fail.
func (l *opsLedger) await(what string, holds func() bool) {
	l.t.Helper()
	eventually(l.t, what, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.t.Failed() || holds()
	})
}

// opsPublisher keeps what a client must keep to resume after a lost connection.
type opsPublisher struct {
	*opsLedger
	name   string
	random *rand.Rand
	// open has the messages that are not settled, and whether PUBREC has come for each.
	open map[int]bool
}

// run first repeats what is open. Then it sends bursts, until the load pauses or the connection ends.
func (p *opsPublisher) run(send func(n int, again bool), readAnswer func() bool) {
	for _, n := range slices.Sorted(maps.Keys(p.open)) {
		send(n, true)
	}
	for {
		for len(p.open) > 0 {
			if !readAnswer() {
				return
			}
		}
		numbers := p.burst(p.name, p.random)
		if numbers == nil {
			return
		}
		for _, n := range numbers {
			p.open[n] = false
			send(n, false)
		}
	}
}

func (p *opsPublisher) overMQTT(c *mqttClient, qos int) {
	const packetIDs = 2 * opsMaxBurst // few, so that one which the gateway fails to forget loses a message
	numbers := map[int]int{}
	p.run(func(n int, again bool) {
		id := n%packetIDs + 1
		if numbers[id] = n; p.open[n] {
			c.tryAck(mqttPUBREL, id)
			return
		}
		_ = c.tryWrite(mqttMessage{topic: "load/" + p.name, qos: qos, id: id, dup: again, body: opsBody(n, opsLoadBodyBytes)}.encode(mqtt5))
	}, func() bool {
		answer, err := c.read()
		switch {
		case err != nil:
			return false
		case answer.code != 0 && answer.kind != mqttPUBCOMP: // which may say "not found", if the first PUBREL was stored
			p.t.Errorf("%s got %v", p.name, answer)
			return false
		case answer.kind == mqttPUBREC:
			p.open[numbers[answer.id]] = true
			c.tryAck(mqttPUBREL, answer.id)
		case answer.kind == mqttPUBACK || answer.kind == mqttPUBCOMP:
			delete(p.open, numbers[answer.id])
		}
		return true
	})
}

func (p *opsPublisher) overSTOMP(c *stompClient) {
	p.run(func(n int, _ bool) {
		_ = c.tryRaw(stompEncode("SEND", opsBody(n, opsLoadBodyBytes), "destination:/topic/load/"+p.name, "persistent:true", "receipt:"+strconv.Itoa(n)))
	}, func() bool {
		f, err := c.read()
		if err != nil {
			return false
		}
		n, err := strconv.Atoi(f.get("receipt-id"))
		if err != nil || f.command != "RECEIPT" {
			p.t.Errorf("%s got %v", p.name, f)
			return false
		}
		delete(p.open, n)
		return true
	})
}

// readMQTT is the receiver of MQTT 5 section 4.3.3. held has the packet ids that await PUBREL.
func (l *opsLedger) readMQTT(c *mqttClient, held map[int]bool) {
	for p, err := c.read(); err == nil; p, err = c.read() {
		switch p.kind {
		case mqttPUBLISH:
			if p.qos == 1 {
				l.receive("mqtt", p.topic, p.body, false)
				c.tryAck(mqttPUBACK, p.id)
				continue
			}
			if !held[p.id] {
				// A STOMP publisher's repeat is a new message, so only MQTT's QoS 2 comes once.
				l.receive("mqtt", p.topic, p.body, p.topic == "load/qos2")
			}
			held[p.id] = true
			c.tryAck(mqttPUBREC, p.id)
		case mqttPUBREL:
			delete(held, p.id)
			c.tryAck(mqttPUBCOMP, p.id)
		default:
			l.t.Errorf("the MQTT subscriber got %v", p)
		}
	}
}

func (l *opsLedger) readSTOMP(c *stompClient) {
	take := func(f stompFrame) {
		if f.command != "MESSAGE" {
			l.t.Errorf("the STOMP subscriber got %v", f)
			return
		}
		l.receive("stomp", f.get("destination"), f.body, false)
		_ = c.tryRaw(stompEncode("ACK", "", "id:"+f.get("ack")))
	}
	for _, f := range c.early {
		take(f)
	}
	for f, err := c.read(); err == nil; f, err = c.read() {
		take(f)
	}
}

func TestKillUnderLoadLosesNothingAndKeepsOrder(t *testing.T) {
	t.Parallel()
	// Each run passes more than 5 MB, so the small store takes it only by compacting all the while.
	small := "2MiB"
	if *clusterMode { // its members divide it
		small = fmt.Sprint(2**clusterMembers, "MiB")
	}
	for seed, maxSize := range []string{"auto", small, small} {
		t.Run(fmt.Sprintf("seed %d, max_size %s", seed, maxSize), func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, "log: {level: debug}\nstore: {max_size: "+maxSize+"}"+opsRingQueue)
			old := opsLeaveOldMessages(g)
			opsKillUnderLoad(g, uint64(seed), old)
			t.Logf("%d kills, at least %d of them during compaction; %d compactions finished", *opsKills, old.interrupted, old.compactions)
			if maxSize != "auto" && old.compactions == 0 {
				t.Error("the store was never compacted")
			}
		})
	}
}

func opsKillUnderLoad(g *gateway, seed uint64, old *opsOldMessages) {
	l := &opsLedger{t: g.t, sent: map[string]int{}, got: map[string]map[string]int{"mqtt": {}, "stomp": {}}}
	l.changed = sync.NewCond(&l.mu)
	names := []string{"qos1", "qos2", "stomp"}
	publishers := map[string]*opsPublisher{}
	for i, name := range names {
		publishers[name] = &opsPublisher{l, name, rand.New(rand.NewPCG(seed, uint64(i+1))), map[int]bool{}}
	}
	mqttLeaveSubscribed(g.t, g, mqttLasting(mqtt5, "device"), "load/#", 2)
	opsApp(g, "load/#")
	ring := opsFillRing(g, l, rand.New(rand.NewPCG(seed, 4)))
	g.crash()

	var clients sync.WaitGroup
	kill := func() {
		g.kill()
		l.update(func() { l.paused = true })
		clients.Wait()
	}
	defer kill()
	held, random := map[int]bool{}, rand.New(rand.NewPCG(seed, 0))
	for round := 0; !g.t.Failed(); round++ {
		l.paused = false
		before, more := maps.Clone(l.sent), 120+random.IntN(100)
		device, app := mqttResume(g.t, g, "device"), opsApp(g, "load/#")
		qos1, qos2, sender := mqttResume(g.t, g, "qos1"), mqttResume(g.t, g, "qos2"), stompConnect(g.t, g, "client-id:sender")
		worker, turned := opsRingWorker(g), ring.head
		if !device.connack.present || round > 0 && !qos2.connack.present {
			g.t.Fatal("a session was lost")
		}
		clients.Go(func() { l.readMQTT(device, held) })
		clients.Go(func() { l.readSTOMP(app) })
		clients.Go(func() { publishers["qos1"].overMQTT(qos1, 1) })
		clients.Go(func() { publishers["qos2"].overMQTT(qos2, 2) })
		clients.Go(func() { publishers["stomp"].overSTOMP(sender) })
		clients.Go(func() { ring.turn(worker) })
		l.await("every publisher has made progress", func() bool {
			return ring.head > turned+opsRingBatch && !slices.ContainsFunc(names, func(name string) bool { return l.sent[name] < before[name]+more })
		})
		if round == *opsKills {
			break
		}
		kill()
		old.noteKill()
		g.start()
	}
	l.update(func() { l.paused = true })
	l.await("both subscribers have every message", func() bool {
		return !slices.ContainsFunc(names, func(name string) bool { return l.lead(name) > 0 })
	})
	kill()
	g.start()
	ring.drain(g)
	old.receive()
}
