// Package mapping turns names of one side of a link into names of the other, by the link's rules.
package mapping

import (
	"errors"
	"strings"

	"pontoon/internal/topic"
)

// Naming is one side's way of writing names: the gateway's own, MQTT's, or a STOMP dialect's.
type Naming string

// The namings.
const (
	Local    Naming = "local"
	MQTT     Naming = "mqtt"
	Standard Naming = "standard"
	ActiveMQ Naming = "activemq"
	Artemis  Naming = "artemis"
	RabbitMQ Naming = "rabbitmq"
)

// The prefixes that every STOMP dialect has.
const (
	TopicPrefix = "/topic/"
	QueuePrefix = "/queue/"
)

// name is a name or filter as a prefix, which is kept as it is written, and a path in MQTT's form.
type name struct{ prefix, path string }

func (n name) isQueue() bool {
	return topic.IsQueue(n.path) || n.prefix == QueuePrefix || n.prefix == "/amq/queue/"
}

func (n Naming) isSTOMP() bool { return n != Local && n != MQTT }

func (n Naming) swap(path string) string {
	if !n.isSTOMP() || n == Standard {
		return path
	}
	return topic.SwapDots(path)
}

// split reads a name as a rule has it.
func (n Naming) split(written string) (name, error) {
	if n == MQTT {
		return name{path: written}, nil
	} else if queue, isQueue := strings.CutPrefix(written, QueuePrefix); n == Local && isQueue {
		return name{path: topic.QueuePrefix + queue}, nil
	} else if n == Local {
		return name{path: strings.TrimPrefix(written, TopicPrefix)}, nil
	}
	prefixes := []string{TopicPrefix, QueuePrefix}
	if rest, found := strings.CutPrefix(written, "/exchange/"); found && n == RabbitMQ {
		exchange, _, _ := strings.Cut(rest, "/")
		prefixes = append(prefixes, "/exchange/"+exchange+"/", written)
	} else if n == RabbitMQ {
		prefixes = append(prefixes, "/amq/queue/")
	} else if n == Standard {
		prefixes = append(prefixes, "") // STOMP itself prescribes none
	}
	for _, prefix := range prefixes {
		if strings.HasPrefix(written, prefix) {
			return name{prefix, n.path(prefix, written)}, nil
		}
	}
	return name{}, errors.New("does not start with /topic/ or /queue/")
}

// path reads a name whose prefix is known. Artemis leaves that out.
func (n Naming) path(prefix, written string) string {
	rest := strings.TrimPrefix(written, prefix)
	if n == RabbitMQ && strings.HasPrefix(prefix, "/exchange/amq.topic/") {
		rest = strings.TrimPrefix(rest, TopicPrefix) // as it reports them
	}
	if n == RabbitMQ {
		rest = strings.ReplaceAll(rest, "%2F", "/")
	}
	return n.swap(rest)
}

// write is the inverse of split.
func (n Naming) write(x name) string {
	if n == RabbitMQ {
		return x.prefix + strings.ReplaceAll(n.swap(x.path), "/", "%2F")
	}
	return x.prefix + n.swap(x.path)
}

// wildcards returns how one level and all further levels are written.
func (n Naming) wildcards() (one, rest string) {
	switch n {
	case ActiveMQ:
		return "*", ">"
	case Artemis, RabbitMQ:
		return "*", "#"
	default:
		return "+", "#"
	}
}

// check returns why a path cannot be sent to. A device chooses parts of it, and must not be able to
// reach other destinations with it, or to set their options.
func (n Naming) check(path string) error {
	switch one, rest := n.wildcards(); {
	case !n.isSTOMP():
		return topic.CheckName(path)
	case n == ActiveMQ && strings.ContainsAny(path, ",?"):
		return errors.New("ActiveMQ takes a comma for a list of destinations, and a question mark for options")
	case n == Artemis && strings.Contains(path, "::"):
		return errors.New("Artemis takes :: for the name of one queue") //nolint:staticcheck // a proper name
	case n == RabbitMQ && strings.Contains(path, "%2F"):
		return errors.New("RabbitMQ takes %2F for a slash")
	case n != Standard && strings.Contains("/"+path+"/", "/"+one+"/"), n != Standard && strings.Contains("/"+path+"/", "/"+rest+"/"):
		return errors.New("one of its levels is a wildcard to the peer")
	}
	return nil
}
