// Package placement says which member of a cluster has a client, queue, group or link.
package placement

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/topic"
)

// HashVersion is in the header of every journal, since another hash would look for data on other members.
const HashVersion = 1

// tokenSeparator stands between a connection's own token, which is in upper case, and its member.
const tokenSeparator = "m"

// Map is the placement under one configuration. It never changes.
type Map struct {
	config  *configs.Config
	members int
	// errorQueues has the dead-letter queue too.
	errorQueues map[string]bool
	// partitioned has a filter for each entry of such topics.
	partitioned []string
}

// New returns the map of a configuration, which for a lone gateway has one member.
func New(config *configs.Config) *Map {
	m := &Map{config: config, members: max(config.Cluster.Members, 1), errorQueues: map[string]bool{}}
	names := errorDestinations(config)
	if config.DeadLetter.Enabled && config.Store.Enabled {
		names = append(names, topic.QueuePrefix+config.DeadLetter.Queue)
	}
	for _, name := range names {
		if topic.IsQueue(name) {
			m.errorQueues[name] = true
		}
	}
	for _, t := range config.Topics {
		if m.isPartitioned(t.Topic) {
			m.partitioned = append(m.partitioned, strings.TrimPrefix(strings.TrimSuffix("/"+t.Topic, "/#")+"/#", "/"))
		}
	}
	return m
}

// errorDestinations returns where the configuration sends failed messages, with repeats.
func errorDestinations(config *configs.Config) (names []string) {
	for _, t := range config.Topics {
		names = append(names, config.AttributesFor(t.Topic).ErrorDestination)
	}
	for _, q := range config.Queues {
		names = append(names, config.AttributesFor(topic.QueuePrefix+q.Name).ErrorDestination)
	}
	for _, rule := range config.DeadLetter.Rules {
		names = append(names, rule.To)
	}
	for i := range config.Links {
		names = append(names, config.Links[i].Apply(configs.Attributes{}).ErrorDestination)
	}
	for i := range config.Policies.Messaging {
		names = append(names, config.Policies.Messaging[i].Apply(configs.Attributes{}).ErrorDestination)
	}
	return names
}

// Config returns the configuration that it was made of.
func (m *Map) Config() *configs.Config { return m.config }

// Members returns how many there are.
func (m *Map) Members() int { return m.members }

// ErrorQueues returns the queues that failed messages go to. The caller must not change it.
func (m *Map) ErrorQueues() map[string]bool { return m.errorQueues }

// OfKey returns the member that a text hashes to: FNV-1a, with MurmurHash3's last steps to mix its low bits.
func (m *Map) OfKey(key string) int {
	if m.members == 1 {
		return 0
	}
	hash := uint64(14695981039346656037)
	for i := range len(key) {
		hash = (hash ^ uint64(key[i])) * 1099511628211
	}
	return m.OfHash(hash)
}

// OfHash is OfKey for a number.
func (m *Map) OfHash(hash uint64) int {
	hash = (hash ^ hash>>33) * 0xff51afd7ed558ccd
	hash = (hash ^ hash>>33) * 0xc4ceb9fe1a85ec53
	return int((hash ^ hash>>33) % uint64(m.members))
}

// OfClient returns a client's home, where its session is and its publishes commit. All clients with
// neither id nor login share one, so each has one lane however many topics it sends to.
func (m *Map) OfClient(clientID, user string) int { return m.OfKey(cmp.Or(clientID, user)) }

// OfLink returns the member that has a link's outbox.
func (m *Map) OfLink(name string) int { return m.OfKey(name) }

// OfHello returns a connection's home.
func (m *Map) OfHello(hello *door.Hello) int {
	if hello.Link != "" {
		return m.OfLink(hello.Link)
	} else if hello.Client != nil {
		return m.OfClient(hello.ClientID, hello.Client.User)
	}
	return m.OfClient(hello.ClientID, "")
}

// OfName returns the member of a queue, a group or a temporary destination, named as MQTT does.
func (m *Map) OfName(name string) int {
	if rest, isTemporary := strings.CutPrefix(name, topic.TemporaryPrefix); isTemporary {
		token, _, _ := strings.Cut(rest, "/")
		if member, err := strconv.Atoi(token[strings.LastIndex(token, tokenSeparator)+1:]); err == nil && member >= 0 && member < m.members {
			return member
		}
	}
	return m.OfKey(name)
}

// Token returns the one for a connection's temporary destinations, from which OfName can tell its home.
func (m *Map) Token(own string, home int) string {
	if own == "" || m.members == 1 {
		return own
	}
	return own + tokenSeparator + strconv.Itoa(home)
}

// OfDurable returns the member of a durable subscription to topics. One that is a membership of a group
// is where the group is.
func (m *Map) OfDurable(name door.DurableName) int { return m.OfClient(name.ClientID, name.User) }

// IsSpread reports whether every member has a part of a queue or group: a failed message never leaves
// its member, and neither does one of a partitioned topic. What is sent to it goes to OfName.
func (m *Map) IsSpread(name string) bool {
	if m.members == 1 {
		return false
	} else if !topic.IsShared(name) {
		return m.errorQueues[name]
	}
	_, filter, err := topic.SplitShared(name)
	// An entry that covers the whole filter counts only if no deeper one overrules it.
	return err == nil && (m.isPartitioned(filter) || slices.ContainsFunc(m.partitioned, func(entry string) bool {
		return topic.Overlaps(entry, filter) && !topic.Covers(entry, filter)
	}))
}

func (m *Map) isPartitioned(filter string) bool {
	return m.config.AttributesFor(filter).Forwarding == "partitioned"
}

// Holds reports whether a member has all or a part of a queue, group or temporary destination.
func (m *Map) Holds(member int, name string) bool {
	return m.OfName(name) == member || m.IsSpread(name)
}

// HoldsFilter is Holds for what a client with a home may subscribe to.
func (m *Map) HoldsFilter(member, home int, filter string) bool {
	if topic.IsQueue(filter) || topic.IsShared(filter) {
		return m.Holds(member, filter)
	}
	return member == home
}

// PacketIDs returns the range that a session's deliveries from a member have. Its home has the lower
// half, and the others share the upper, so the client never meets one id for two messages.
func (m *Map) PacketIDs(member int, isHome bool) (first, last door.PacketID) {
	const half = door.MaxLinkPacketID / 2
	if isHome {
		return 1, half
	}
	share := half / door.PacketID(m.members)
	first = half + 1 + door.PacketID(member)*share
	return first, first + share - 1
}
