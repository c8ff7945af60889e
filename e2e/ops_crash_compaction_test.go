package e2e

import (
	"bytes"
	"os"
	"strings"
)

const (
	opsOldCount = 100
	opsOldMark  = "an old message "
)

// opsOldMessages wait for an offline session through a whole run, so that compaction must copy
// them forward again and again.
type opsOldMessages struct {
	g           *gateway
	compactions int // that the killed processes finished
	interrupted int // kills that are known to have cut a compaction short
}

func opsOldBody(n int) string { return opsOldMark + opsBody(n, opsLoadBodyBytes) }

func opsLeaveOldMessages(g *gateway) *opsOldMessages {
	mqttLeaveSubscribed(g.t, g, mqttLasting(mqtt5, "absent"), "old", 1)
	mqttConnect(g.t, g, mqttHello{}).pour(opsOldCount, func(n int) mqttMessage {
		return mqttMessage{topic: "old", qos: 1, body: opsOldBody(n)}
	})
	return &opsOldMessages{g: g}
}

// noteKill looks at what a killed gateway has left. A compaction ends with a record of its own, so
// one was under way if the last record holds a copy of an old message.
func (o *opsOldMessages) noteKill() {
	o.compactions += strings.Count(o.g.output.String(), "compacted the journal")
	if o.g.cluster != nil { // its files are those of NATS
		return
	}
	blocks := opsBlocks(o.g)
	block, err := os.ReadFile(blocks[len(blocks)-1])
	opsCheck(o.g.t, err)
	if bytes.LastIndex(block, []byte(opsOldMark)) > bytes.LastIndex(block, []byte("PNTN")) {
		o.interrupted++
	}
}

// receive proves that each is still there, once and in order.
func (o *opsOldMessages) receive() {
	c := mqttResume(o.g.t, o.g, "absent")
	for n := range opsOldCount {
		c.receive(opsOldBody(n))
	}
	c.nothingMore(1)
}
