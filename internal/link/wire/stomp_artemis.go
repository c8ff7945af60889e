package wire

import (
	"strings"

	"pontoon/internal/link/mapping"
)

// artemisWindowBytes stands for a window, which Artemis counts only in bytes.
const artemisWindowBytes = 4 << 20

// routingType is Artemis's word for the kind of a destination. It is empty for one that the peer named.
func routingType(destination string) string {
	if strings.HasPrefix(destination, mapping.QueuePrefix) {
		return "ANYCAST"
	} else if strings.HasPrefix(destination, mapping.TopicPrefix) {
		return "MULTICAST"
	}
	return ""
}

func bareName(destination string) string {
	if name, isQueue := strings.CutPrefix(destination, mapping.QueuePrefix); isQueue {
		return name
	}
	return strings.TrimPrefix(destination, mapping.TopicPrefix)
}

// fromArtemisAddress reads a reply-to as Artemis's JMS client writes it, which is no address to send to.
func fromArtemisAddress(address string) string {
	switch kind, name, _ := strings.Cut(address, "://"); {
	case name == "":
	case kind == "queue" || kind == "temp-queue":
		return mapping.QueuePrefix + name
	case kind == "topic" || kind == "temp-topic":
		return mapping.TopicPrefix + name
	}
	return address
}
