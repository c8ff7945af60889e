// Package convert turns STOMP's names, headers and bodies into the neutral message and back, and
// says how that message looks on MQTT. It has no sockets, no storage and no clock.
package convert

import (
	"fmt"
	"strings"

	"pontoon/internal/stomp/dialect"
	"pontoon/internal/topic"
)

// Dialect is a STOMP listener's way of writing names and bodies.
type Dialect string

// The dialects. In all but the standard one, "." and "/" swap places.
const (
	Standard Dialect = "standard"
	ActiveMQ Dialect = "activemq"
	RabbitMQ Dialect = "rabbitmq"
	StompJMS Dialect = "stompjms"
)

func (d Dialect) traits() *dialect.Traits { return dialect.Of(string(d)) }

const (
	topicPrefix = "/topic/"
	queuePrefix = "/queue/"
)

// prefix is the start of a destination, with the start of the name that it stands for.
type prefix struct{ destination, name string }

var (
	commonPrefixes = []prefix{{topicPrefix, ""}, {queuePrefix, topic.QueuePrefix}}
	rabbitPrefixes = []prefix{{topicPrefix, ""}, {queuePrefix, topic.QueuePrefix},
		{"/exchange/amq.topic/", ""}, {"/amq/queue/", topic.QueuePrefix}}
)

// Name returns the neutral name of a destination, which is how MQTT would write it. A temporary
// destination has one only for its owner: see Peer.Name.
func (d Dialect) Name(destination string) (string, error) {
	prefixes := commonPrefixes
	if d.traits().Exchanges {
		prefixes = rabbitPrefixes
	}
	for _, p := range prefixes {
		rest, found := strings.CutPrefix(destination, p.destination)
		if !found {
			continue
		}
		if rest == "" {
			return "", errNoName(destination)
		}
		return p.name + d.swap(rest), nil
	}
	if _, _, found := cutTemporary(destination); found {
		return "", fmt.Errorf("%.100q is a temporary destination, which only its own connection can name so", destination)
	}
	return "", fmt.Errorf("%.100q does not start with /topic/, /queue/, /temp-queue/ or /temp-topic/", destination)
}

func errNoName(destination string) error {
	return fmt.Errorf("%.100q has no name after its prefix", destination)
}

// Filter returns the neutral filter of a destination that may hold the dialect's wildcards.
func (d Dialect) Filter(destination string) (string, error) {
	name, err := d.Name(destination)
	if err != nil || !d.traits().Dots || topic.IsTemporary(name) {
		return name, err
	}
	// Swapped like any other name, $share/GROUP/ would start a plain topic that never gets a message.
	if shared, found := strings.CutPrefix(name, "$share."); found {
		group, filter, _ := strings.Cut(shared, ".")
		name = topic.SharePrefix + d.swap(group) + "/" + filter
	}
	levels := strings.Split(name, "/")
	for i, level := range levels {
		if level == "*" {
			levels[i] = "+"
		} else if level != "" && level == d.traits().Rest {
			levels[i] = "#"
		}
	}
	return strings.Join(levels, "/"), nil
}

// Destination is the inverse of Name.
func (d Dialect) Destination(name string) string {
	if queue, found := strings.CutPrefix(name, topic.QueuePrefix); found && queue != "" {
		return queuePrefix + d.swap(queue)
	}
	return topicPrefix + d.swap(name)
}

func (d Dialect) swap(name string) string {
	if !d.traits().Dots {
		return name
	}
	return topic.SwapDots(name)
}
