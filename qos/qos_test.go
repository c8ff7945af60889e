package qos

import "testing"

func TestDeliveryLevelIsTheLowerOfBothUnlessPromoted(t *testing.T) {
	subscribers := []Subscriber{{Granted: 0}, {Granted: 1}, {Granted: 2}, {Granted: 0, Promotes: true}, {Granted: 1, Promotes: true}}
	for level, want := range map[Level][]uint8{
		Direct:        {0, 0, 0, 0, 1},
		NonPersistent: {0, 1, 1, 0, 1},
		AtLeastOnce:   {0, 1, 1, 0, 1},
		ExactlyOnce:   {0, 1, 2, 0, 1},
	} {
		for i, s := range subscribers {
			if got := level.Delivery(s); got != want[i] {
				t.Errorf("level %d to %+v: QoS %d, want %d", level, s, got, want[i])
			}
		}
	}
}

func TestFateOfACopy(t *testing.T) {
	for name, c := range map[string]struct {
		level      Level
		to         Subscriber
		queueQoS0  bool
		room, full Fate
	}{
		"Guaranteed to Guaranteed":         {AtLeastOnce, Subscriber{Granted: 1}, false, Keep, Refuse},
		"non-persistent to Guaranteed":     {NonPersistent, Subscriber{Granted: 2}, false, Keep, Refuse},
		"demoted":                          {ExactlyOnce, Subscriber{Online: true}, false, Pass, Miss},
		"demoted and away":                 {ExactlyOnce, Subscriber{}, true, Miss, Miss},
		"promoted":                         {Direct, Subscriber{Granted: 1, Promotes: true}, false, Keep, Miss},
		"QoS 0 to a connected session":     {Direct, Subscriber{Granted: 1, Online: true}, true, Pass, Miss},
		"QoS 0 to a session away":          {Direct, Subscriber{Granted: 1}, false, Miss, Miss},
		"QoS 0 queued for one that's away": {Direct, Subscriber{Granted: 1}, true, Keep, Miss},
	} {
		if room, full := c.level.Fate(c.to, c.queueQoS0), c.level.FateWhenFull(c.to); room != c.room || full != c.full {
			t.Errorf("%s: %d with room and %d when full, want %d and %d", name, room, full, c.room, c.full)
		}
	}
}

func TestTransportDecidesTheLevel(t *testing.T) {
	for transport, want := range map[Transport]struct {
		plain, withReceipt Level
		auto, clientAcks   uint8
	}{
		TransportAuto:       {Direct, NonPersistent, 0, 1},
		TransportDirect:     {Direct, Direct, 0, 0},
		TransportGuaranteed: {NonPersistent, NonPersistent, 1, 1},
	} {
		if transport.Send(false, false) != want.plain || transport.Send(false, true) != want.withReceipt || transport.Send(true, false) != ExactlyOnce {
			t.Errorf("%s gives a SEND the wrong level", transport)
		}
		if transport.Subscribe(false, false) != want.auto || transport.Subscribe(false, true) != want.clientAcks || transport.Subscribe(true, false) != 1 {
			t.Errorf("%s gives a subscription the wrong level", transport)
		}
	}
}
