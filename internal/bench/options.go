// Package bench puts a load on any MQTT or STOMP server, and checks what comes back.
//
// Each publisher and its subscribers form a flow, whose ledger follows every message. Connections
// read, write and take their flow's lock a batch at a time, and allocate nothing for a message.
package bench

import (
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"pontoon/internal/dial"
	"pontoon/internal/mqtt/packet"
)

const (
	// stampBytes start each body: its sequence number, and when it was to be sent.
	stampBytes     = 16
	maxBodyBytes   = 128 << 20
	maxLead        = 1_000_000
	maxRate        = 1_000_000_000
	maxConnections = 50_000
	maxProperties  = 1000
	maxWildcards   = 1_000_000
	// maxTopics is of all publishers together, which keep the names ready.
	maxTopics = 1_000_000
	// packetIDs is how many identifiers MQTT has. STOMP receipts use the same numbers.
	packetIDs = 65535

	defaultPatience = 10 * time.Second
)

// Options describe a load.
type Options struct {
	PublishAt, SubscribeAt dial.Target
	// TLS is for both, as in Target.Dial.
	TLS *tls.Config
	// QoS 0 is Direct. On STOMP, 1 and 2 are Guaranteed and persistent.
	QoS uint8
	// Subscribers are for each publisher.
	Publishers, Subscribers int
	BodyBytes               int
	// Window bounds a publisher's unacknowledged messages, and Lead its undelivered ones.
	Window, Lead int
	// Rate is the messages a second of all publishers together. Zero is as many as the server takes.
	Rate        int
	Duration    time.Duration
	MQTTVersion string
	// Separator joins the levels of a STOMP topic.
	Separator string
	// Queue gives each publisher a queue, for which its subscribers compete.
	Queue bool
	// Properties is how many user properties or headers a message has. With any, it also has a content
	// type and correlation data.
	Properties int
	// Topics is how many a publisher sends to in turn.
	Topics int
	// Wildcards is how many further subscriptions there are, which match no message.
	Wildcards int

	// Sessions and PID, the server's process or 0, are for RunSessions.
	Sessions, PID int

	// patience bounds every wait for the server.
	patience time.Duration
}

var mqttVersions = map[string]packet.Version{"3.1.1": packet.V311, "5": packet.V5}

func (o *Options) check() error {
	for _, limit := range []struct {
		flag             string
		value, low, high int
	}{
		{"qos", int(o.QoS), 0, 2},
		{"publishers", o.Publishers, 1, maxConnections},
		{"subscribers", o.Subscribers, 1, maxConnections},
		{"size", o.BodyBytes, stampBytes, maxBodyBytes},
		{"window", o.Window, 1, packetIDs},
		{"lead", o.Lead, 1, maxLead},
		{"rate", o.Rate, 0, maxRate},
		{"properties", o.Properties, 0, maxProperties},
		{"topics", o.Topics, 1, maxTopics},
		{"wildcards", o.Wildcards, 0, maxWildcards},
	} {
		if limit.value < limit.low || limit.value > limit.high {
			return fmt.Errorf("--%s must be from %d to %d, not %d", limit.flag, limit.low, limit.high, limit.value)
		}
	}
	switch {
	case o.Subscribers+1 > maxConnections/o.Publishers:
		return fmt.Errorf("--publishers and --subscribers ask for more than %d connections", maxConnections)
	case o.Duration <= 0:
		return errors.New("--duration must be more than 0")
	case mqttVersions[o.MQTTVersion] == 0:
		return fmt.Errorf("--mqtt-version must be 3.1.1 or 5, not %q", o.MQTTVersion)
	case o.Separator == "":
		return errors.New("--separator must not be empty")
	}
	return nil
}

func (o *Options) checkLoad() error {
	switch {
	case o.Topics > maxTopics/o.Publishers:
		return fmt.Errorf("--publishers and --topics ask for more than %d topics", maxTopics)
	case o.Queue && (o.Topics > 1 || o.Wildcards > 0):
		return errors.New("--topics and --wildcards do not go with --queue")
	case o.Properties > 0 && o.PublishAt.Protocol == dial.MQTT && mqttVersions[o.MQTTVersion] != packet.V5:
		return errors.New("--properties needs a publisher that speaks MQTT 5 or STOMP")
	case o.PID != 0:
		return errors.New("--pid needs --sessions")
	}
	return nil
}

func (o *Options) checkSessions() error {
	switch {
	case o.Sessions < 1 || o.Sessions > maxConnections:
		return fmt.Errorf("--sessions must be from 1 to %d, not %d", maxConnections, o.Sessions)
	case o.QoS == 0 || o.Queue:
		return errors.New("--sessions makes durable subscriptions, so it needs topics and --qos 1 or 2")
	case o.SubscribeAt.String() != o.PublishAt.String():
		return errors.New("--sessions takes one URL")
	}
	return nil
}
