//go:build linux

package main

// kind is what a row takes from its runs.
type kind uint8

const (
	throughput kind = iota
	latency
	sessionRate
	memory
)

// row is one load, and the peers that it is compared on.
type row struct {
	name, title string
	kind        kind
	// from and to are the protocols of the publishers and the subscribers.
	from, to string
	// flags are for pontoon bench, and come after those of the base load.
	flags string
	peers []string
}

const (
	mqtt, stomp              = "mqtt", "stomp"
	rabbitMQ, activeMQ, nats = "rabbitmq", "activemq", "nats"

	baseLoad = "--publishers 8 --size 256 --window 64"

	// A peer gets fewer sessions for its memory, since 10,000 take RabbitMQ minutes to make and remove.
	timedSessions, idleSessions, peerIdleSessions = 500, 10_000, 2000
)

var rows = []row{
	{"mqtt-stomp", "Guaranteed MQTT → STOMP", throughput, mqtt, stomp, "", []string{rabbitMQ, activeMQ}},
	{"stomp-mqtt", "Guaranteed STOMP → MQTT", throughput, stomp, mqtt, "", []string{rabbitMQ, activeMQ}},
	{"qos1", "QoS 1 MQTT → MQTT", throughput, mqtt, mqtt, "", []string{nats}},
	{"direct", "Direct MQTT → MQTT", throughput, mqtt, mqtt, "--qos 0", []string{nats}},
	{"fan-out", "Direct MQTT fan-out, 1 → 100", throughput, mqtt, mqtt, "--qos 0 --publishers 1 --subscribers 100", []string{nats}},
	{"direct-stomp", "Direct MQTT → STOMP", throughput, mqtt, stomp, "--qos 0", []string{activeMQ}},
	{"publishers", "Guaranteed MQTT → STOMP, 200 publishers with window 1", throughput, mqtt, stomp, "--publishers 200 --window 1", []string{rabbitMQ}},
	{"small", "Guaranteed MQTT → STOMP, 16-byte bodies", throughput, mqtt, stomp, "--size 16", []string{rabbitMQ}},
	{"large", "Guaranteed MQTT → STOMP, 64 KiB bodies", throughput, mqtt, stomp, "--size 65536", []string{rabbitMQ}},
	{"properties", "Guaranteed MQTT 5 → STOMP, 5 user properties", throughput, mqtt, stomp, "--mqtt-version 5 --properties 5", []string{rabbitMQ}},
	{"qos2", "QoS 2 MQTT → MQTT", throughput, mqtt, mqtt, "--qos 2", nil},
	{"wildcards", "QoS 1 MQTT → MQTT, 100,000 wildcards and 80,000 topics", throughput, mqtt, mqtt, "--wildcards 100000 --topics 10000", nil},
	{"latency", "Guaranteed MQTT → STOMP at 800 a second", latency, mqtt, stomp, "--rate 800", []string{activeMQ}},
	{"sessions", "New durable MQTT sessions, one after another", sessionRate, mqtt, mqtt, "", []string{rabbitMQ}},
	{"memory", "Idle durable MQTT connections with one subscription", memory, mqtt, mqtt, "", []string{rabbitMQ}},
}
