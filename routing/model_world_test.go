package routing

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"pontoon/internal/label"
)

const (
	modelDLQ    = "$queue/DLQ"
	modelErrors = "$queue/errors"
)

// modelWorld is what does not change in a run: a random configuration, and the clients.
type modelWorld struct {
	// entries has the attributes that each topic or queue sets, as the file writes them.
	entries      map[string]map[string]string
	maxPerSource int
	clients      []modelClient
	subs         []modelSub
	dlq, errors  int // among subs; dlq is negative if there is none
}

// modelClient is the only consumer of its subscriptions, so that all its deliveries can be foretold.
type modelClient struct {
	name             string
	session, durable bool
	window           int
	consumes         string // the filter, queue or group of a STOMP client
}

type modelSub struct {
	id, filter string
	client     int
	qos        uint8
	redOnly    bool   // it has a selector
	collects   string // the topic of a collecting queue
}

func (s modelSub) isQueue() bool { return strings.HasPrefix(s.filter, "$queue/") }

func (s modelSub) selector() string {
	if s.redOnly {
		return "colour = 'red'"
	}
	return ""
}

var modelDefaults = map[string]string{
	"pmsgdlv": "alldur", "usedlq": "true", "max_messages": "100000", "max_messages_behavior": "reject_new",
	"redelivery_limit": "6", "expiration_policy": "discard", "error_destination": "none", "no_subscribers": "accept", "strict_order": "false",
}

// modelValues are those that an entry may set. All times are multiples of modelSlot.
var modelValues = map[string][]string{
	"pmsgdlv":               {"all", "alldur", "allavail"},
	"npmsgdlv":              {"all", "alldur", "allavail"},
	"usedlq":                {"true", "false"},
	"max_messages":          {"1", "2", "3", "5", "8", "40"},
	"max_messages_behavior": {"reject_new", "discard_old"},
	"redelivery_limit":      {"0", "1", "2", "unlimited"},
	"redelivery_delay":      {"0s", "5s", "10s", "40s"},
	"expiration_policy":     {"discard", "log", "redirect", "redirect"},
	"error_destination":     {"none", "/queue/errors"},
	"no_subscribers":        {"accept", "refuse", "dead_letter", "dead_letter"},
	"strict_order":          {"false", "false", "true"},
}

func oneOf[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func newModelWorld(random *rand.Rand) *modelWorld {
	w := &modelWorld{entries: map[string]map[string]string{}, maxPerSource: oneOf(random, 1, 3, 1000), dlq: -1}
	hasDLQ := random.IntN(5) > 0
	for _, name := range []string{"#", "t", "t/a", "t/b", "u", "$queue/work", "$queue/collector"} {
		w.entries[name] = map[string]string{}
		for _, key := range slices.Sorted(maps.Keys(modelValues)) {
			always := name == "#" && (key == "max_messages" || key == "redelivery_delay")
			if (always || random.IntN(3) == 0) && (key != "no_subscribers" || name[0] != '$') {
				w.entries[name][key] = oneOf(random, modelValues[key]...)
			}
		}
		if !hasDLQ && w.entries[name]["no_subscribers"] == "dead_letter" {
			delete(w.entries[name], "no_subscribers")
		}
	}
	w.entries["#"]["dedup_window"] = "1m"
	plainQueue := func(maxMessages string) map[string]string {
		return map[string]string{"max_messages": maxMessages, "max_messages_behavior": "reject_new", "error_destination": "none", "strict_order": "false"}
	}
	w.entries[modelErrors] = plainQueue(oneOf(random, "2", "1000"))
	w.errors = w.addQueue(random, modelErrors, "")
	if hasDLQ {
		w.entries[modelDLQ] = plainQueue(oneOf(random, "2", "6", "30"))
		w.dlq = w.addQueue(random, modelDLQ, "")
	}
	w.addQueue(random, "$queue/work", "")
	w.addQueue(random, "$queue/collector", oneOf(random, "t/a", "t/b"))
	w.addSubscribers(random)
	w.clients = append(w.clients, modelClient{name: "device", session: true, window: 1}, modelClient{name: "app"})
	return w
}

func (w *modelWorld) add(random *rand.Rand, c modelClient, subs ...modelSub) {
	for _, s := range subs {
		s.client = len(w.clients)
		w.subs = append(w.subs, s)
	}
	c.window = oneOf(random, 1, 2, 4)
	w.clients = append(w.clients, c)
}

func (w *modelWorld) addQueue(random *rand.Rand, filter, collects string) int {
	name := strings.TrimPrefix(filter, "$queue/")
	w.add(random, modelClient{name: name, durable: true, consumes: filter}, modelSub{id: label.Queue.ID(name), filter: filter, qos: 1, collects: collects})
	return len(w.subs) - 1
}

// addSubscribers gives the topic u only subscribers that come and go, so that it often has none.
func (w *modelWorld) addSubscribers(random *rand.Rand) {
	anySub := func(more ...string) modelSub {
		return modelSub{filter: oneOf(random, append(more, "t/a", "t/b", "t/+")...), qos: 1, redOnly: random.IntN(3) == 0}
	}
	w.add(random, modelClient{name: "both", session: true, durable: true},
		modelSub{id: label.Session.ID("both", "t/a"), filter: "t/a", qos: oneOf[uint8](random, 1, 2)},
		modelSub{id: label.Session.ID("both", "t/b"), filter: "t/b", qos: oneOf[uint8](random, 1, 2)})

	s := anySub()
	s.id = label.Durable.ID("durable", "d")
	w.add(random, modelClient{name: "durable", durable: true, consumes: s.filter}, s)

	s = anySub()
	s.id, s.redOnly = label.Group.ID("g", s.filter), false
	w.add(random, modelClient{name: "member", durable: true, consumes: "$share/g/" + s.filter}, s)

	s = anySub("u", "u")
	s.id, s.qos = label.Session.ID("clean", s.filter), oneOf[uint8](random, 0, 1, 2)
	w.add(random, modelClient{name: "clean", session: true}, s)

	s = anySub("u", "u")
	s.qos = oneOf[uint8](random, 0, 1, 1, 1)
	w.add(random, modelClient{name: "passing", consumes: s.filter}, s)
}

// attribute returns what the first of the names sets, or else what the last of them inherits.
func (w *modelWorld) attribute(key string, names ...string) string {
	if strings.HasPrefix(names[len(names)-1], "t/") {
		names = append(names, "t")
	}
	for _, name := range append(names, "#") {
		if value, set := w.entries[name][key]; set {
			return value
		}
	}
	return modelDefaults[key]
}

// own returns an attribute of a subscription's backlog.
func (w *modelWorld) own(sub int, key string) string { return w.attribute(key, w.subs[sub].filter) }

func (w *modelWorld) number(sub int, key string) int {
	n, err := strconv.Atoi(w.own(sub, key))
	if err != nil {
		return 1 << 30 // unlimited
	}
	return n
}

func (w *modelWorld) redeliveryDelay(sub int) time.Duration {
	delay, _ := time.ParseDuration(w.own(sub, "redelivery_delay"))
	return delay
}

func (w *modelWorld) yaml() string {
	var topics, queues, subscriptions strings.Builder
	for _, name := range slices.Sorted(maps.Keys(w.entries)) {
		var attributes string
		for _, key := range slices.Sorted(maps.Keys(w.entries[name])) {
			attributes += fmt.Sprintf(", %s: %s", key, w.entries[name][key])
		}
		if i := slices.IndexFunc(w.subs, func(s modelSub) bool { return s.filter == name }); i >= 0 && w.subs[i].collects != "" {
			attributes += fmt.Sprintf(", topics: [%s]", w.subs[i].collects)
		}
		if queue, isQueue := strings.CutPrefix(name, "$queue/"); !isQueue {
			fmt.Fprintf(&topics, "  - {topic: %q%s}\n", name, attributes)
		} else if name != modelDLQ {
			fmt.Fprintf(&queues, "  - {name: %s%s}\n", queue, attributes)
		}
	}
	for _, s := range w.subs {
		switch c := w.clients[s.client]; {
		case !c.durable || s.isQueue():
		case c.session:
			fmt.Fprintf(&subscriptions, "  - {client_id: %s, topic: %s, qos: %d}\n", c.name, s.filter, s.qos)
		case c.consumes != s.filter:
			fmt.Fprintf(&subscriptions, "  - {topic: %s}\n", c.consumes)
		default:
			fmt.Fprintf(&subscriptions, "  - {client_id: %s, name: d, topic: %s, selector: %q}\n", c.name, s.filter, s.selector())
		}
	}
	letters := "{enabled: false}"
	if w.dlq >= 0 {
		letters = fmt.Sprintf("{max_messages: %s, max_per_source: %d}", w.entries[modelDLQ]["max_messages"], w.maxPerSource)
	}
	return fmt.Sprintf("store: {cache: 8KiB}\ndead_letter: %s\ntopics:\n%squeues:\n%ssubscriptions:\n%s", letters, &topics, &queues, &subscriptions)
}
