package convert

import (
	"fmt"
	"strings"

	"pontoon/internal/message"
	"pontoon/internal/topic"
)

// temporaryPrefixes have the part of a name that follows its owner's token.
var temporaryPrefixes = [...]prefix{{"/temp-queue/", topic.TemporaryQueue}, {"/temp-topic/", topic.TemporaryTopic}}

// cutTemporary splits a temporary destination as its owner writes it.
func cutTemporary(destination string) (kind, rest string, found bool) {
	for _, p := range temporaryPrefixes {
		if rest, found := strings.CutPrefix(destination, p.destination); found {
			return p.name, rest, true
		}
	}
	return "", "", false
}

// Name is Dialect.Name, with the peer's temporary destinations too.
func (p *Peer) Name(destination string) (string, error) {
	kind, rest, found := cutTemporary(destination)
	switch {
	case !found || p.Token == "":
		return p.Dialect.Name(destination)
	case rest == "":
		return "", errNoName(destination)
	case topic.HasWildcard(rest):
		return "", fmt.Errorf("%.100q is a temporary destination, which cannot hold the wildcards + and #", destination)
	}
	return topic.TemporaryPrefix + p.Token + kind + p.Dialect.swap(rest), nil
}

// Filter is Dialect.Filter, with the peer's temporary destinations too.
func (p *Peer) Filter(destination string) (string, error) {
	if _, _, found := cutTemporary(destination); found {
		return p.Name(destination)
	}
	return p.Dialect.Filter(destination)
}

// Destination is the inverse of Name.
func (p *Peer) Destination(name string) string {
	if start, rest, own := p.cutOwn(name); own {
		return start + p.Dialect.swap(rest)
	}
	return p.Dialect.Destination(name)
}

// Owns reports whether name is one of the peer's temporary destinations.
func (p *Peer) Owns(name string) bool {
	_, _, own := p.cutOwn(name)
	return own
}

// SeesOwnNames reports whether a message names a temporary destination of the peer, which then sees
// it as no other subscriber does.
func (p *Peer) SeesOwnNames(m *message.Message) bool {
	return p.Owns(m.Topic) || m.Properties != nil && p.Owns(m.Properties.ReplyTo)
}

// cutOwn splits a name of the peer's own into the start of its destination and the rest.
func (p *Peer) cutOwn(name string) (start, rest string, own bool) {
	if name, own = strings.CutPrefix(name, topic.TemporaryPrefix); !own || p.Token == "" {
		return "", "", false
	}
	if name, own = strings.CutPrefix(name, p.Token); own {
		for _, kind := range temporaryPrefixes {
			if rest, found := strings.CutPrefix(name, kind.name); found && rest != "" {
				return kind.destination, rest, true
			}
		}
	}
	return "", "", false
}

// HoldsMessages reports whether name is that of a queue, temporary or not. A temporary topic is named
// like a queue, and is none.
func HoldsMessages(name string) bool {
	owned, temporary := strings.CutPrefix(name, topic.TemporaryPrefix)
	if !temporary {
		return topic.IsQueue(name)
	}
	return !strings.HasPrefix(owned[max(strings.IndexByte(owned, '/'), 0):], topic.TemporaryTopic)
}
