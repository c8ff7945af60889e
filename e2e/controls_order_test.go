package e2e

import (
	"fmt"
	"testing"
)

func TestControlsOneMessageOfAUnitIsOutAtATime(t *testing.T) {
	g := controlsStart(t, "redelivery_delay: 0s")
	controlsEach(g, "before a crash", func(t *testing.T, p controlsPlace) {
		p.send("a1", "unit-of-order:a")
		p.send("a2", "JMS_BEA_UnitOfOrder:a")
		p.send("b1", "unit-of-order:b")
		p.send("a3", "unit-of-order:a")
		p.send("free")
		c := p.consume()
		a1 := controlsWant(t, c.hold(t, "a1"), "unit-of-order:a")
		c.receive(t, "b1", "free")
		c.nothingMore()
		a1.settle()
		c.hold(t, "a2")
		c.nothingMore()
	})
	g.crash()
	controlsEach(g, "after it", func(t *testing.T, p controlsPlace) {
		c := p.consume()
		a2 := c.hold(t, "a2")
		c.nothingMore()
		a2.settle()
		c.receive(t, "a3")
		c.leave()
	})
	controlsEachShared(g, "a second consumer gets the head only when the first is lost", func(t *testing.T, p controlsPlace) {
		first := p.consume()
		p.send("1", "unit-of-order:a")
		p.send("2", "unit-of-order:a")
		first.hold(t, "1")
		second := p.consume()
		second.nothingMore()
		first.vanish()
		second.receive(t, "1", "2")
		second.leave()
	})
	controlsEach(g, "a delayed head holds its unit", func(t *testing.T, p controlsPlace) {
		p.delay(150, "soon", "unit-of-order:a")
		p.send("next", "unit-of-order:a")
		p.drain("soon", "next")
		p.delay(3600000, "late", "unit-of-order:a")
		p.send("behind", "unit-of-order:a")
		p.send("other", "unit-of-order:b")
		p.drain("other")
	})
	g.crash()
	controlsEach(g, "also after a crash", func(_ *testing.T, p controlsPlace) { p.drain() })
}

func TestControlsAHeadHoldsItsUnitThroughNacksAndTransactions(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `
templates: [{name: ordered, default_unit_of_order: destination, redelivery_delay: 50ms}]
queues: [{name: nack, template: ordered, redelivery_limit: 1}, {name: commit, template: ordered}, {name: abort, template: ordered}]`)
	pair := func(t *testing.T, queue string) (first, second *stompClient) {
		first = stompConnect(t, g).subscribe("1", queue, "ack:client-individual")
		first.sendEach(queue, "1", "2", "3")
		return first, stompConnect(t, g)
	}
	t.Run("a NACK, until the head is a dead letter", func(t *testing.T) {
		c, _ := pair(t, "/queue/nack")
		c.answer("NACK", c.message("1"))
		c.answer("NACK", c.message("1", "redelivered:true"))
		c.message("2")
		c.quiet()
		g.admin(t).deadLetters("/queue/nack", "1")
	})
	t.Run("an ACK in a transaction releases the next to the same consumer", func(t *testing.T) {
		c, other := pair(t, "/queue/commit")
		other.subscribe("1", "/queue/commit", "ack:client-individual")
		c.call("BEGIN", "", "transaction:t")
		for _, body := range []string{"1", "2", "3"} {
			c.answer("ACK", c.message(body), "transaction:t")
			other.quiet()
		}
		c.call("COMMIT", "", "transaction:t")
		g.admin(t).holds("/queues/commit")
	})
	t.Run("after an ABORT the unit starts again", func(t *testing.T) {
		c, other := pair(t, "/queue/abort")
		c.call("BEGIN", "", "transaction:t")
		c.answer("ACK", c.message("1"), "transaction:t")
		c.message("2")
		c.call("ABORT", "", "transaction:t")
		c.disconnect()
		consumer{stomp: other.subscribe("1", "/queue/abort", "ack:client-individual")}.receive(t, "1", "2", "3")
	})
}

func TestControlsADefaultUnitFollowsItsAttribute(t *testing.T) {
	g := controlsStart(t, "default_unit_of_order: none")
	for _, test := range []struct {
		by          string
		out, behind []string
	}{
		{"none", []string{"x1", "x2", "y1", "own"}, nil},
		{"destination", []string{"x1", "own"}, []string{"x2", "y1"}},
		{"topic", []string{"x1", "own"}, []string{"x2", "y1"}},
		{"publisher", []string{"x1", "y1", "own"}, []string{"x2"}},
	} {
		g.reload(controlsConfig("default_unit_of_order: " + test.by))
		controlsEach(g, test.by, func(t *testing.T, p controlsPlace) {
			for _, body := range []string{"x1", "x2", "y1"} {
				p.id = body[:1]
				p.send(body)
			}
			p.send("own", "unit-of-order:mine")
			c := p.consume()
			var out []taken
			for _, body := range test.out {
				out = append(out, c.hold(t, body))
			}
			c.nothingMore()
			for _, m := range out {
				m.settle()
			}
			c.receive(t, test.behind...)
			c.leave()
		})
	}
}

func TestControlsAGroupStaysWithOneConsumerWhileAnyOfItIsOut(t *testing.T) {
	g := controlsStart(t, "redelivery_delay: 0s")
	controlsEachShared(g, "", func(t *testing.T, p controlsPlace) {
		first := p.consume()
		p.send("1", "JMSXGroupID:g")
		first.hold(t, "1")
		second := p.consume()
		for _, body := range []string{"2", "3", "4"} {
			p.send(body, "JMSXGroupID:g")
			controlsWant(t, first.hold(t, body), "JMSXGroupID:g")
		}
		second.nothingMore()
		first.vanish()
		second.receive(t, "1", "2", "3", "4")
	})
}

func TestControlsSortOrdersByKeysAndThenByArrival(t *testing.T) {
	const keys = "sort: [{key: JMSPriority, type: int, order: descending}, {key: n, type: int}]"
	g := controlsStart(t, keys)
	controlsEach(g, "fill", func(_ *testing.T, p controlsPlace) {
		p.send("low", "priority:1", "n:1")
		p.send("ten", "priority:9", "n:10")
		p.send("default", "n:1")
		p.send("nine", "priority:9", "n:9")
	})
	g.crash()
	controlsEach(g, "after a crash", func(_ *testing.T, p controlsPlace) {
		p.send("nine again", "priority:9", "n:9")
		p.drain("nine", "nine again", "ten", "default", "low")
		p.send("first", "priority:1")
		p.send("second", "priority:9")
	})
	g.reload(controlsConfig("notes: unsorted"))
	controlsEach(g, "after a reload that ends it", func(_ *testing.T, p controlsPlace) {
		p.drain("first", "second")
		p.send("low", "priority:1")
		p.send("high", "priority:9")
	})
	g.reload(controlsConfig(keys))
	controlsEach(g, "after a reload that brings it back", func(_ *testing.T, p controlsPlace) { p.drain("high", "low") })
}

func TestControlsSortKnowsEveryType(t *testing.T) {
	t.Parallel()
	tests := []struct {
		key, kind string
		rising    []string // headers
	}{
		{"v", "boolean", []string{"v:false", "v:true"}},
		{"v", "byte", []string{"v:-128", "v:9", "v:127"}},
		{"v", "short", []string{"v:-300", "v:-2", "v:1000"}},
		{"v", "int", []string{"v:-10", "v:9", "v:2147483647"}},
		{"v", "long", []string{"v:-9223372036854775808", "v:9007199254740992", "v:9007199254740993"}},
		{"v", "float", []string{"v:-2.5", "v:-0.5", "v:1e3"}},
		{"v", "double", []string{"v:-1e300", "v:0.1", "v:0.11"}},
		{"v", "string", []string{"v:10", "v:9", "v:a", "v:ab"}},
		{"JMSExpiration", "long", []string{"expiration:1000000", "expiration:2000000", "expiration:3000000"}},
		{"JMSMessageID", "string", nil},
	}
	config := "queues:\n"
	for i, test := range tests {
		for _, order := range []string{"ascending", "descending"} {
			config += fmt.Sprintf("  - {name: %s%d, sort: [{key: %s, type: %s, order: %s}]}\n", order, i, test.key, test.kind, order)
		}
	}
	g := startGateway(t, config)
	for i, test := range tests {
		t.Run(test.key+" "+test.kind, func(t *testing.T) {
			c, up, down := stompConnect(t, g), fmt.Sprint("/queue/ascending", i), fmt.Sprint("/queue/descending", i)
			rising := test.rising
			if rising == nil { // enough for the ids to gain a digit
				for n := range 40 {
					rising = append(rising, fmt.Sprint("n:", n))
				}
			}
			var falling []string
			for n := range rising {
				falling = append(falling, rising[len(rising)-1-n])
				c.send(down, rising[n], rising[n])
			}
			c.subscribe("down", down).messages(falling...)
			if test.rising == nil {
				falling = rising
			}
			for _, header := range falling {
				c.send(up, header, header)
			}
			c.subscribe("up", up).messages(rising...)
		})
	}
}
